//! Algebraic rules for comparisons and selections.

use super::Builder;
use super::flag::Flag;
use crate::ir::function::{Inst, Scope, Value};
use crate::ir::op::{Number, Op, Relation, Rounding, Width};
use crate::rules::rule;

fn boolean(holds: bool) -> Value {
    if holds { Value::ONE } else { Value::ZERO }
}

/// With a NaN, both a < b and a >= b are false.
fn has_inverse(number: Number, relation: Relation) -> bool {
    number != Number::Float || matches!(relation, Relation::Eq | Relation::Ne)
}

impl Builder {
    /// `y` is at least as uniform as `x`, so a constant is `y`.
    pub(super) fn simplify_compare(&mut self, number: Number, relation: Relation, x: Value, y: Value) -> Option<Value> {
        use Relation::*;
        let left = self.function[x];
        // (c ? j : k) < y = c ? (j < y) : (k < y), in which both arms fold.
        if self.as_constant(y).is_some()
            && let Some((condition, arms)) = self.as_compared_choice(number, x)
            && rule("compare-into-selection")
        {
            let [if_true, if_false] = arms.map(|arm| self.compare(number, relation, arm, y));
            return Some(self.select(condition, if_true, if_false));
        }
        if let Some(known) = self.compare_minimum(number, relation, x, y) {
            return Some(known);
        }
        match number {
            Number::Float if x == y && matches!(relation, Lt | Gt) && rule("float-below-itself") => Some(Value::ZERO),
            // A NaN breaks every rule below.
            Number::Float => self.simplify_float_compare(relation, x, self.as_float(y)?),
            _ if x == y && rule("compare-with-itself") => Some(boolean(matches!(relation, Le | Ge | Eq))),
            // Where the sign does not matter, unsigned is the one spelling, and the only one that has further rules.
            Number::Signed => {
                let are_non_negative = left.is_non_negative() && self.function[y].is_non_negative();
                let ignores_sign = matches!(relation, Eq | Ne) || are_non_negative;
                (ignores_sign && rule("compare-as-unsigned")).then(|| self.compare(Number::Unsigned, relation, x, y))
            }
            Number::Unsigned => self.simplify_unsigned_compare(relation, x, self.as_constant(y)?),
        }
    }

    /// A number that is one of two constants, with the condition that picks the first.
    fn as_compared_choice(&mut self, number: Number, value: Value) -> Option<(Value, [Value; 2])> {
        match self.constant_arms(value) {
            Some(arms) => Some((self.function[value].arg(0), arms)),
            None if number == Number::Float => self.as_choice_of_constants(value),
            None => None,
        }
    }

    /// min(a, j) < k holds if j < k does. The same goes for `<=`, and for the opposites of both.
    fn compare_minimum(&mut self, number: Number, relation: Relation, x: Value, y: Value) -> Option<Value> {
        let minimum = match number {
            Number::Unsigned => Op::UMin,
            Number::Signed => Op::SMin,
            Number::Float => return None,
        };
        let outcome = match relation {
            Relation::Lt | Relation::Le => Value::ONE,
            Relation::Gt | Relation::Ge => Value::ZERO,
            Relation::Eq | Relation::Ne => return None,
        };
        self.function.as_operation_with_constant(x, minimum).and(self.as_constant(y))?;
        let for_greatest = self.compare(number, relation, self.function[x].arg(1), y);
        (for_greatest == outcome && rule("compare-minimum")).then_some(outcome)
    }

    fn simplify_unsigned_compare(&mut self, relation: Relation, x: Value, constant: u32) -> Option<Value> {
        use Relation::*;
        let left = self.function[x];
        // The possible bits, read as a number, are also the largest value.
        let largest = left.bits;
        Some(match (relation, constant) {
            (Lt | Ge, 0) if rule("nothing-is-below-zero") => boolean(relation == Ge),
            (Lt | Ge, _) if largest < constant && rule("always-below") => boolean(relation == Lt),
            (Le | Gt, _) if largest <= constant && rule("never-above") => boolean(relation == Le),
            (Eq | Ne, _) if constant & !left.bits != 0 && rule("never-equal") => boolean(relation == Ne),
            (Gt, 0) | (Ge, 1) if rule("above-zero") => {
                let zero = self.constant(left.width, 0);
                self.not_equal(x, zero)
            }
            (Ne, 0) | (Eq, 1) if left.is_boolean() && rule("boolean-is-true") => x,
            (Ne, 1) if left.is_boolean() && rule("boolean-is-not-true") => self.logical_not(x),
            (Eq, 0) => self.simplify_is_zero(x)?,
            _ => self.compare_without_term(relation, x, constant)?,
        })
    }

    /// a + j < k = a < k - j, if the sum cannot wrap. The same holds for each relation.
    fn compare_without_term(&mut self, relation: Relation, sum: Value, constant: u32) -> Option<Value> {
        let (rest, term) = self.function.as_operation_with_constant(sum, Op::IAdd)?;
        let width = self.width(sum);
        if self.possible_bits(rest) > width.mask() - term {
            return None;
        }
        let Some(difference) = constant.checked_sub(term) else {
            return rule("term-is-above")
                .then(|| boolean(matches!(relation, Relation::Gt | Relation::Ge | Relation::Ne)));
        };
        let difference = self.constant(width, difference);
        rule("compare-without-term").then(|| self.compare(Number::Unsigned, relation, rest, difference))
    }

    /// a >= 0 & a < b is one unsigned test against max(b, 0), which the preamble makes. So is its opposite, with `Or`.
    /// The `other` test may stand last in a chain of them.
    pub(super) fn merge_range_tests(&mut self, op: Op, test: Value, other: Value) -> Option<Value> {
        if !matches!(self.function[test].op, Op::Compare(Number::Signed, _)) {
            return None;
        }
        let chain = self.function[other];
        if chain.op != op {
            return self.range_test(op, test, other).or_else(|| self.range_test(op, other, test));
        }
        (0..2).find_map(|side| {
            let merged = self.range_test(op, chain.arg(side), test).filter(|_| rule("range-test-in-chain"))?;
            Some(self.binary(op, chain.arg(1 - side), merged))
        })
    }

    fn range_test(&mut self, op: Op, lower: Value, upper: Value) -> Option<Value> {
        let below = if op == Op::And { Relation::Lt } else { Relation::Ge };
        let [lower, upper] = [lower, upper].map(|test| self.function[test]);
        let (number, bound) = (upper.arg(0), upper.arg(1));
        let is_range = lower.op == Op::Compare(Number::Signed, below.inverse())
            && upper.op == Op::Compare(Number::Signed, below)
            && lower.arg(0) == number
            && self.as_constant(lower.arg(1)) == Some(0);
        (is_range && self.function[bound].scope != Scope::Fiber && rule("range-test")).then(|| {
            let size = self.binary_imm(Op::SMax, bound, 0);
            self.compare(Number::Unsigned, below, number, size)
        })
    }

    fn simplify_is_zero(&mut self, x: Value) -> Option<Value> {
        let inst = self.function[x];
        match inst.op {
            Op::Compare(number, relation) => (has_inverse(number, relation) && rule("invert-comparison"))
                .then(|| self.compare(number, relation.inverse(), inst.arg(0), inst.arg(1))),
            Op::ISub | Op::Xor if rule("difference-is-zero") => Some(self.equal(inst.arg(0), inst.arg(1))),
            _ => None,
        }
    }

    /// The arms of `value`, if it is a selection between two constants.
    pub(super) fn constant_arms(&self, value: Value) -> Option<[Value; 2]> {
        let inst = &self.function[value];
        let arms = (inst.op == Op::Select).then(|| [inst.arg(1), inst.arg(2)])?;
        arms.iter().all(|&arm| self.as_constant(arm).is_some()).then_some(arms)
    }

    pub(super) fn simplify_select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        self.pick_arm(condition, if_true, if_false)
            .or_else(|| self.shorten_selection(condition, if_true, if_false))
            .or_else(|| self.selection_as_logic(condition, if_true, if_false))
            .or_else(|| self.selection_as_bound(condition, if_true, if_false))
            .or_else(|| self.merge_selections(condition, if_true, if_false))
    }

    /// a < b ? a : b = min(a, b), and likewise for max. For floats, the bound gives a number where the selection may
    /// give a NaN, and either of two zeros.
    fn selection_as_bound(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let test = self.function[condition];
        let Op::Compare(number, relation) = test.op else { return None };
        let is_below = match relation {
            Relation::Lt | Relation::Le => true,
            Relation::Gt | Relation::Ge => false,
            Relation::Eq | Relation::Ne => return None,
        };
        let picks_least = match [test.arg(0), test.arg(1)] {
            compared if compared == [if_true, if_false] => is_below,
            compared if compared == [if_false, if_true] => !is_below,
            _ => return None,
        };
        let [least, greatest] = match number {
            Number::Float if self.exact || test.exact => return None,
            // The arms could be integers that are only compared as floats, and a bound would flush a small one to 0.
            Number::Float if !self.is_computed_float(if_true) && !self.is_computed_float(if_false) => return None,
            Number::Float => [Op::FMin, Op::FMax],
            Number::Signed => [Op::SMin, Op::SMax],
            Number::Unsigned => [Op::UMin, Op::UMax],
        };
        rule("select-as-bound").then(|| self.binary(if picks_least { least } else { greatest }, if_true, if_false))
    }

    fn is_computed_float(&self, value: Value) -> bool {
        use Op::*;
        let op = self.function[value].op;
        op.is_special_function() || matches!(op, FAdd | FMul | FMin | FMax | FSat | FFloor | Interpolate(_))
    }

    /// c ? (d ? a : b) : b = (c & d) ? a : b, and likewise with the arms of either exchanged. Nested branches give these.
    /// All components of a vector share the logic, and it need not wait for the arms.
    fn merge_selections(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        [(if_true, if_false, false), (if_false, if_true, true)].into_iter().find_map(|(arm, common, is_inverted)| {
            let inner = self.function[arm];
            if !matches!(inner.op, Op::Select) || !inner.args[1..].contains(&common) {
                return None;
            }
            let tests = [condition, inner.arg(0)].map(|test| self.function[test]);
            if !tests.iter().all(Inst::is_boolean) || inner.scope != Scope::Fiber || !rule("merge-selections") {
                return None;
            }
            let has_common_first = inner.arg(1) == common;
            let other = inner.arg(if has_common_first { 2 } else { 1 });
            let reaches_inner = Flag { condition, is_inverted };
            let picks_other = self.both(reaches_inner, Flag { condition: inner.arg(0), is_inverted: has_common_first });
            Some(self.select_by(picks_other, other, common))
        })
    }

    /// The rules by which a selection is just one of its arms.
    fn pick_arm(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let settled = self.settled(condition);
        if let Some(known) = self.function[settled].known_value()
            && rule("select-by-known-condition")
        {
            return Some(if known != 0 { if_true } else { if_false });
        }
        if if_true == if_false && rule("select-equal-arms") {
            return Some(if_true);
        }
        if self.function[if_false].op == Op::Undefined && rule("select-undefined-second") {
            return Some(if_true);
        }
        if self.function[if_true].op == Op::Undefined && rule("select-undefined-first") {
            return Some(if_false);
        }
        None
    }

    /// The rules that leave a selection, but with operands from further back.
    fn shorten_selection(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let test = self.function[condition];
        let first = self.function[if_true];
        let second = self.function[if_false];
        // `sel` compares with zero by itself. Boolean arms keep their boolean condition, to become logic below.
        let has_wide_arm = first.bits | second.bits > 1;
        if has_wide_arm && test.arg(1) == Value::ZERO {
            match test.op {
                Op::Compare(Number::Unsigned, Relation::Ne) if rule("select-on-not-zero") => {
                    return Some(self.select(test.arg(0), if_true, if_false));
                }
                Op::Compare(Number::Unsigned, Relation::Eq) if rule("select-on-zero") => {
                    return Some(self.select(test.arg(0), if_false, if_true));
                }
                _ => {}
            }
        }
        // a < b ? 0 : a / b = a / b
        if if_true == Value::ZERO && self.is_zero_quotient_test(&test, if_false) && rule("needless-guard-of-quotient") {
            return Some(if_false);
        }
        // Within an arm, the condition is known.
        if first.op == Op::Select && first.arg(0) == condition && rule("select-again-in-first") {
            return Some(self.select(condition, first.arg(1), if_false));
        }
        if second.op == Op::Select && second.arg(0) == condition && rule("select-again-in-second") {
            return Some(self.select(condition, if_true, second.arg(2)));
        }
        None
    }

    /// The rules that turn a selection into an operation with fewer operands.
    fn selection_as_logic(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let is_flag = |value: Value| self.possible_bits(value) == 1;
        if if_true == Value::ONE && if_false == Value::ZERO && rule("select-true-or-false") {
            return Some(self.not_equal(condition, Value::ZERO));
        }
        if if_true == Value::ZERO && if_false == Value::ONE && rule("select-false-or-true") {
            return Some(self.logical_not(condition));
        }
        // c ? a : false = c & a
        let is_else_false = if_false == Value::ZERO || if_false == condition;
        if is_else_false && is_flag(condition) && is_flag(if_true) && rule("select-as-and") {
            return Some(self.and(condition, if_true));
        }
        // c ? true : b = c | b
        let is_then_true = if_true == Value::ONE || if_true == condition;
        if is_then_true && is_flag(condition) && is_flag(if_false) && rule("select-as-or") {
            return Some(self.or(condition, if_false));
        }
        // !b ? a : b = a | b, which is how a short-circuit "or" arrives.
        if self.function[if_true].is_boolean() && is_flag(if_false) && self.is_opposite(condition, if_false) {
            return Some(self.or(if_true, if_false));
        }
        // c ? a : true = !c | a, and c ? false : b = !c & b
        if is_flag(condition) && is_flag(if_true) && if_false == Value::ONE && rule("select-as-or-not") {
            return Some(self.join_with_opposite(Op::Or, if_true, condition));
        }
        if is_flag(condition) && is_flag(if_false) && if_true == Value::ZERO && rule("select-as-and-not") {
            return Some(self.join_with_opposite(Op::And, if_false, condition));
        }
        // c ? a + 1 : a = a + c, which is how programs count.
        let is_count = self.function.as_operation_with_constant(if_true, Op::IAdd) == Some((if_false, 1));
        if is_count
            && self.width(if_false) == Width::Full
            && self.function[condition].is_boolean()
            && rule("select-as-count")
        {
            return Some(self.iadd(if_false, condition));
        }
        // c ? 1.0 : 0.0 = float(c), which needs no constants.
        let is_one_or_zero = self.as_float(if_true) == Some(1.0) && self.as_constant(if_false) == Some(0);
        if is_one_or_zero && is_flag(condition) && rule("select-as-conversion") {
            let width = self.width(if_true);
            return Some(self.convert(condition, Number::Unsigned, Number::Float, width, Rounding::Zero));
        }
        None
    }

    /// `flag` and, or else or, the opposite of `condition`, in one instruction.
    fn join_with_opposite(&mut self, op: Op, flag: Value, condition: Value) -> Value {
        if matches!(self.function[condition].op, Op::Compare(number, relation) if has_inverse(number, relation)) {
            let opposite = self.logical_not(condition);
            return self.binary(op, flag, opposite);
        }
        self.compare(Number::Unsigned, if op == Op::And { Relation::Gt } else { Relation::Ge }, flag, condition)
    }

    /// Whether `test` says that the dividend of `quotient` is below its divisor.
    fn is_zero_quotient_test(&self, test: &Inst, quotient: Value) -> bool {
        let operands = match test.op {
            Op::Compare(Number::Unsigned, Relation::Lt) => [test.arg(0), test.arg(1)],
            Op::Compare(Number::Unsigned, Relation::Gt) => [test.arg(1), test.arg(0)],
            _ => return false,
        };
        self.division_of(quotient).is_some_and(|division| division.operands == operands)
    }

    /// Whether `condition` holds just where the boolean `other` does not.
    pub(super) fn is_opposite(&self, condition: Value, other: Value) -> bool {
        let test = &self.function[condition];
        let Op::Compare(number, relation) = test.op else { return false };
        if test.negates(other) {
            return rule("short-circuit-after-not");
        }
        let other = &self.function[other];
        let is_inverse = has_inverse(number, relation) && other.op == Op::Compare(number, relation.inverse());
        is_inverse && test.args == other.args && rule("short-circuit-after-inverse")
    }
}
