//! What the branches on the way to the current block say about their conditions.

use super::Builder;
use crate::ir::function::{Block, Terminator, Test, Value};
use crate::ir::op::{Number, Op};
use crate::rules::rule;

impl Builder {
    /// Notes the outcome of the test that leads to `block`, if that is the only way there.
    pub(super) fn note_decision(&mut self, block: Block) {
        let [only] = self.function[block].predecessors[..] else { return };
        let Terminator::Branch(Test::Each(condition), [if_true, _]) = self.function[only].terminator else { return };
        let outcome = block == if_true;
        self.decisions.insert((condition, outcome), block);

        // If a & b holds, both do. If a | b does not, neither does.
        let test = self.function[condition];
        let deciding_op = if outcome { Op::And } else { Op::Or };
        if test.op == deciding_op && test.is_boolean() && rule("decided-operands") {
            self.decisions.insert((test.arg(0), outcome), block);
            self.decisions.insert((test.arg(1), outcome), block);
        }
    }

    /// A constant in place of a condition that the branches on the way here have settled.
    pub fn settled(&mut self, condition: Value) -> Value {
        if self.decisions.is_empty() {
            return condition;
        }
        let inverse = self.existing_inverse(condition);
        let is_known = |outcome: bool| {
            let is_known_by_inverse = || inverse.is_some_and(|inverse| self.is_decided(inverse, !outcome));
            (self.is_decided(condition, outcome) && rule("decided-condition"))
                || (is_known_by_inverse() && rule("decided-inverse"))
        };
        if is_known(true) {
            Value::ONE
        } else if is_known(false) {
            Value::ZERO
        } else {
            condition
        }
    }

    fn is_decided(&self, condition: Value, outcome: bool) -> bool {
        self.decisions.get(&(condition, outcome)).is_some_and(|block| self.states[block.index()].dominates)
    }

    /// The opposite of a comparison of integers, if the function has it already.
    fn existing_inverse(&mut self, condition: Value) -> Option<Value> {
        let test = self.function[condition];
        let Op::Compare(number @ (Number::Signed | Number::Unsigned), relation) = test.op else { return None };
        self.values
            .entry(&self.function, Op::Compare(number, relation.inverse()), test.width, 0, &test.args[..2])
            .value()
    }
}
