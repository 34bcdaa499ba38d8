//! Algebraic rules for comparisons and selections.

use super::Builder;
use crate::ir::function::Value;
use crate::ir::op::{Number, Op, Relation, Rounding, Width};

impl Builder {
    /// `y` is at least as uniform as `x`.
    pub(super) fn simplify_compare(&mut self, number: Number, relation: Relation, x: Value, y: Value) -> Option<Value> {
        use Relation::*;
        let inner = self.function[x];
        let truth = |holds: bool| if holds { Value::ONE } else { Value::ZERO };
        if inner.op == Op::Select && self.as_constant(y).is_some() {
            let arms = [inner.arg(1), inner.arg(2)];
            if arms.iter().all(|&arm| self.as_constant(arm).is_some()) {
                let [if_true, if_false] = arms.map(|arm| self.compare(number, relation, arm, y));
                return Some(self.select(inner.arg(0), if_true, if_false));
            }
        }
        if number == Number::Float {
            return None;
        }
        if x == y {
            return Some(truth(matches!(relation, Le | Ge | Eq)));
        }
        let is_non_negative = (inner.bits | self.possible_bits(y)) <= inner.width.mask() >> 1;
        if number == Number::Signed {
            return (matches!(relation, Eq | Ne) || is_non_negative)
                .then(|| self.compare(Number::Unsigned, relation, x, y));
        }
        let constant = self.as_constant(y)?;
        let is_boolean = inner.bits == 1 && inner.width == Width::Full;
        Some(match (relation, constant) {
            (Lt | Ge, 0) => truth(relation == Ge),
            (Lt | Ge, _) if inner.bits < constant => truth(relation == Lt),
            (Le | Gt, _) if inner.bits <= constant => truth(relation == Le),
            (Eq | Ne, _) if constant & !inner.bits != 0 => truth(relation == Ne),
            (Gt, 0) | (Ge, 1) => {
                let zero = self.constant(inner.width, 0);
                self.not_equal(x, zero)
            }
            (Ne, 0) | (Eq, 1) if is_boolean => x,
            (Ne, 1) if is_boolean => self.logical_not(x),
            (Eq, 0) => match inner.op {
                Op::Compare(number, relation) if number != Number::Float || matches!(relation, Eq | Ne) => {
                    self.compare(number, relation.inverse(), inner.arg(0), inner.arg(1))
                }
                Op::ISub | Op::Xor => self.equal(inner.arg(0), inner.arg(1)),
                _ => return None,
            },
            _ => return None,
        })
    }

    pub(super) fn simplify_select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let (test, first, second) = (self.function[condition], self.function[if_true], self.function[if_false]);
        let is_boolean = test.bits == 1;
        Some(match test.op {
            Op::Const | Op::Undefined => [if_false, if_true][usize::from(test.imm != 0)],
            _ if if_true == if_false || second.op == Op::Undefined => if_true,
            _ if first.op == Op::Undefined => if_false,
            // `sel` compares with zero by itself.
            Op::Compare(Number::Unsigned, Relation::Ne)
                if test.arg(1) == Value::ZERO && first.bits | second.bits > 1 =>
            {
                self.select(test.arg(0), if_true, if_false)
            }
            Op::Compare(Number::Unsigned, Relation::Eq)
                if test.arg(1) == Value::ZERO && first.bits | second.bits > 1 =>
            {
                self.select(test.arg(0), if_false, if_true)
            }
            _ if first.op == Op::Select && first.arg(0) == condition => self.select(condition, first.arg(1), if_false),
            _ if second.op == Op::Select && second.arg(0) == condition => {
                self.select(condition, if_true, second.arg(2))
            }
            _ if (if_true, if_false) == (Value::ONE, Value::ZERO) => self.not_equal(condition, Value::ZERO),
            _ if (if_true, if_false) == (Value::ZERO, Value::ONE) => self.logical_not(condition),
            _ if is_boolean && first.bits == 1 && (if_false == Value::ZERO || if_false == condition) => {
                self.and(condition, if_true)
            }
            _ if is_boolean && second.bits == 1 && (if_true == Value::ONE || if_true == condition) => {
                self.or(condition, if_false)
            }
            // !a ? b : a, which is how a short-circuit "or" arrives.
            _ if first.bits == 1
                && second.bits == 1
                && first.width == Width::Full
                && self.is_negation(condition, if_false) =>
            {
                self.or(if_true, if_false)
            }
            _ if is_boolean && self.as_float(if_true) == Some(1.0) && self.as_constant(if_false) == Some(0) => {
                self.convert(condition, Number::Unsigned, Number::Float, first.width, Rounding::Zero)
            }
            _ => return None,
        })
    }

    fn is_negation(&self, first: Value, second: Value) -> bool {
        let (inst, other) = (&self.function[first], &self.function[second]);
        match (inst.op, other.op) {
            (Op::Compare(Number::Unsigned, Relation::Eq), _) if inst.args[..2] == [second, Value::ZERO] => true,
            (Op::Compare(number, relation), Op::Compare(same, opposite)) => {
                number != Number::Float && (number, relation.inverse()) == (same, opposite) && inst.args == other.args
            }
            _ => false,
        }
    }
}
