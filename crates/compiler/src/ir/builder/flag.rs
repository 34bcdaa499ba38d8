//! Logic on conditions that may be inverted, which never spends an instruction on a negation.

use super::Builder;
use crate::ir::function::Value;
use crate::ir::op::{Number, Relation};

/// It is set where a boolean holds, or the other way round.
#[derive(Clone, Copy)]
pub(super) struct Flag {
    pub condition: Value,
    pub is_inverted: bool,
}

impl Flag {
    fn opposite(self) -> Self {
        Self { is_inverted: !self.is_inverted, ..self }
    }
}

impl Builder {
    pub(super) fn select_by(&mut self, flag: Flag, if_set: Value, if_clear: Value) -> Value {
        let [if_true, if_false] = if flag.is_inverted { [if_clear, if_set] } else { [if_set, if_clear] };
        self.select(flag.condition, if_true, if_false)
    }

    /// Each case takes one instruction: a & !b is a > b, and !a & !b is the opposite of a | b.
    pub(super) fn both(&mut self, first: Flag, second: Flag) -> Flag {
        let [a, b] = [first.condition, second.condition];
        let condition = match (first.is_inverted, second.is_inverted) {
            (false, false) => self.and(a, b),
            (false, true) => self.compare(Number::Unsigned, Relation::Gt, a, b),
            (true, false) => self.compare(Number::Unsigned, Relation::Gt, b, a),
            (true, true) => self.or(a, b),
        };
        Flag { condition, is_inverted: first.is_inverted && second.is_inverted }
    }

    pub(super) fn either(&mut self, first: Flag, second: Flag) -> Flag {
        self.both(first.opposite(), second.opposite()).opposite()
    }
}
