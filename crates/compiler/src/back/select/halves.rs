//! Reads the halves of a packed word where they are. Half registers overlay full ones, so that takes no instruction.

use super::Selector;
use crate::back::mir::Reg;
use crate::ir::{Input, Number, Op, Value, Width};
use crate::rules::rule;
use neep_isa::Type;

/// One half of a full value.
#[derive(Clone, Copy)]
struct Half {
    word: Value,
    is_high: bool,
}

impl Selector<'_> {
    /// The register of the word that a half value is cut from, and whether it is the high half of that.
    pub(super) fn packed_half(&mut self, value: Value) -> Option<(Reg, bool)> {
        let inst = &self.function[value];
        let truncates =
            matches!(self.computed(value)?, Op::Convert { from: Number::Unsigned, to: Number::Unsigned, .. });
        // Elsewhere the whole word would stay live for the sake of one half.
        if !truncates || inst.width != Width::Half || inst.block != self.block {
            return None;
        }
        let truncated = inst.arg(0);
        let half = match self.as_extended_half(truncated) {
            Some((half, _)) => half,
            // Its own instruction can write a half register.
            None if self.foldable(truncated).is_some_and(Op::is_alu) => return None,
            None => Half { word: truncated, is_high: false },
        };
        (self.can_read(half) && rule("select_packed_half")).then(|| (self.ask(half.word), half.is_high))
    }

    /// The same, with the half's type, for a full integer that only extends a half and is to become a float.
    pub(super) fn packed_field(&mut self, value: Value, from: Type, to: Type) -> Option<(Reg, bool, Type)> {
        let (half, half_type) = self.as_extended_half(value).filter(|_| self.foldable(value).is_some())?;
        let keeps_number = matches!((from, half_type), (Type::S32, _) | (Type::U32, Type::U16));
        (keeps_number && to.is_float() && self.can_read(half) && rule("select_packed_field"))
            .then(|| (self.ask(half.word), half.is_high, half_type))
    }

    fn as_extended_half(&self, value: Value) -> Option<(Half, Type)> {
        let inst = Some(&self.function[value]).filter(|inst| inst.width == Width::Full)?;
        let op = self.computed(value).filter(|op| matches!(op, Op::And | Op::Shr | Op::Ashr))?;
        let (is_high, ty) = match (op, self.function.constant(inst.arg(1))?) {
            (Op::And, 0xffff) => (false, Type::U16),
            (Op::Shr, u16::BITS) => (true, Type::U16),
            (Op::Ashr, u16::BITS) => (true, Type::S16),
            _ => return None,
        };
        Some((Half { word: inst.arg(0), is_high }, ty))
    }

    fn can_read(&self, half: Half) -> bool {
        let is_per_fiber = self.computed(half.word).is_some_and(|op| !matches!(op, Op::Input(Input::WorkgroupId(_))));
        self.task.reads_packed_halves && !self.in_preamble && is_per_fiber
    }
}
