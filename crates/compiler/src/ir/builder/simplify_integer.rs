//! Algebraic rules for integers and bits.

use super::Builder;
use crate::ir::function::{Scope, Value};
use crate::ir::op::{Number, Op, Width};

impl Builder {
    /// For a commutative operation, `y` is at least as uniform as `x`.
    pub(super) fn simplify_integer(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        if let Some(constant) = self.as_constant(y) {
            return self.simplify_with_constant(op, x, constant);
        }
        let (left, right) = (self.function[x], self.function[y]);
        let width = left.width;
        Some(match op {
            Op::ISub | Op::Xor if x == y => self.constant(width, 0),
            Op::And | Op::Or | Op::SMin | Op::SMax | Op::UMin | Op::UMax if x == y => x,
            Op::And if left.bits & right.bits == 0 => self.constant(width, 0),
            Op::Shl | Op::Shr | Op::Ashr if left.bits == 0 => self.constant(width, 0),
            // The hardware masks the count.
            Op::Shl | Op::Shr | Op::Ashr
                if right.op == Op::And && self.as_constant(right.arg(1)) == Some(width.bits() - 1) =>
            {
                self.binary(op, x, right.arg(0))
            }
            Op::ISub if left.op == Op::IAdd && left.arg(0) == y => left.arg(1),
            Op::ISub if left.op == Op::IAdd && left.arg(1) == y => left.arg(0),
            Op::ISub if right.op == Op::ISub && right.arg(0) == x => right.arg(1),
            Op::ISub => {
                // x - (x >> n << n) is how a remainder arrives.
                let (shifted, count) = self.constant_operation(y, Op::Shl)?;
                (self.constant_operation(shifted, Op::Shr)? == (x, count)).then(|| self.and_imm(x, (1 << count) - 1))?
            }
            Op::IAdd if right.op == Op::ISub && self.as_constant(right.arg(0)) == Some(0) => self.isub(x, right.arg(1)),
            Op::IAdd if left.op == Op::ISub && self.as_constant(left.arg(0)) == Some(0) => self.isub(y, left.arg(1)),
            // Uniform terms gather, so that the preamble adds them.
            Op::IAdd if right.scope == Scope::Draw && left.op == op && left.scope == Scope::Fiber => {
                let gathered = (self.function[left.arg(1)].scope == Scope::Draw).then(|| self.iadd(left.arg(1), y))?;
                self.iadd(left.arg(0), gathered)
            }
            Op::IMul if right.scope == Scope::Draw && left.scope == Scope::Fiber => match left.op {
                Op::IMul if self.function[left.arg(1)].scope == Scope::Draw => {
                    let gathered = self.binary(op, left.arg(1), y);
                    self.binary(op, left.arg(0), gathered)
                }
                // The copies of an unrolled loop then share one product.
                Op::IAdd if self.as_constant(left.arg(1)).is_some() => {
                    let [shared, step] = [0, 1].map(|side| self.binary(op, left.arg(side), y));
                    self.iadd(shared, step)
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    /// The operands of `value`, if it is `op` with a constant second one.
    fn constant_operation(&self, value: Value, op: Op) -> Option<(Value, u32)> {
        let inst = &self.function[value];
        if inst.op == op { Some((inst.arg(0), self.as_constant(inst.arg(1))?)) } else { None }
    }

    fn with_constant(&mut self, op: Op, x: Value, constant: u32) -> Value {
        let y = self.constant(self.width(x), constant);
        self.binary(op, x, y)
    }

    fn simplify_with_constant(&mut self, op: Op, x: Value, constant: u32) -> Option<Value> {
        let inst = self.function[x];
        let (width, bits, all) = (inst.width, inst.bits, inst.width.mask());
        let is_non_negative = bits <= all >> 1;
        match op {
            Op::IAdd | Op::Or | Op::Xor | Op::Shl | Op::Shr | Op::Ashr | Op::UMax if constant == 0 => return Some(x),
            Op::SMax if constant == 0 && is_non_negative => return Some(x),
            Op::UMin if bits <= constant => return Some(x),
            Op::SMin if bits <= constant && constant <= all >> 1 => return Some(x),
            Op::ISub => return Some(self.iadd_imm(x, constant.wrapping_neg())),
            Op::IMul | Op::IMul24 if constant == 0 => return Some(self.constant(width, 0)),
            Op::IMul | Op::IMul24 if constant.is_power_of_two() => {
                return Some(self.shl_imm(x, constant.trailing_zeros()));
            }
            Op::IMul | Op::IMul24 if constant == all => return Some(self.ineg(x)),
            Op::And if bits & constant == 0 => return Some(self.constant(width, 0)),
            Op::And if bits & !constant == 0 => return Some(x),
            Op::Or if bits & !constant == 0 => return Some(self.constant(width, constant)),
            Op::Xor if constant == all => return Some(self.unary(Op::Not, x)),
            Op::Xor if constant == 1 && bits == 1 && width == Width::Full => return Some(self.logical_not(x)),
            Op::Shl | Op::Shr | Op::Ashr if constant >= width.bits() => {
                return Some(self.with_constant(op, x, constant % width.bits()));
            }
            Op::Shr if bits >> constant == 0 => return Some(self.constant(width, 0)),
            Op::Shl if (bits << constant) & all == 0 => return Some(self.constant(width, 0)),
            Op::Ashr if is_non_negative => return Some(self.shr_imm(x, constant)),
            _ => {}
        }
        if inst.op == Op::Or && matches!(op, Op::And | Op::Shr) {
            // Taking a field out of what was just packed.
            let kept = if op == Op::And { constant } else { all << constant };
            let lost = (0..2).find(|&side| self.possible_bits(inst.arg(side)) & kept == 0);
            if let Some(side) = lost {
                return Some(self.with_constant(op, inst.arg(1 - side), constant));
            }
        }
        if let (Op::And, Op::Convert { from: Number::Signed, to: Number::Signed, .. }) = (op, inst.op)
            && constant <= 0xffff
            && width == Width::Full
        {
            let unsigned = self.resize(inst.arg(0), Number::Unsigned, width);
            return Some(self.and_imm(unsigned, constant));
        }
        let (source, first) = self.constant_operation(x, inst.op).filter(|_| self.function.args(x).len() == 2)?;
        Some(match (op, inst.op) {
            (Op::IAdd, Op::IAdd) => self.iadd_imm(source, first.wrapping_add(constant)),
            (Op::IMul, Op::IMul) => self.imul_imm(source, first.wrapping_mul(constant)),
            (Op::IMul, Op::Shl) => self.imul_imm(source, constant << first),
            (Op::Shl, Op::IMul) => self.imul_imm(source, first << constant),
            (Op::Shl, Op::IMul24) if u64::from(first) << constant < 1 << 23 => {
                self.with_constant(Op::IMul24, source, first << constant)
            }
            (Op::And, Op::And) => self.and_imm(source, first & constant),
            (Op::Or, Op::Or) => self.with_constant(op, source, first | constant),
            (Op::Xor, Op::Xor) => self.with_constant(op, source, first ^ constant),
            (Op::Shl, Op::Shl) | (Op::Shr, Op::Shr) | (Op::Ashr, Op::Ashr) if first + constant < width.bits() => {
                self.with_constant(op, source, first + constant)
            }
            (Op::Shr, Op::Shl) if first == constant => self.and_imm(source, all >> constant),
            (Op::Shl, Op::Shr | Op::Ashr) if first == constant => self.and_imm(source, all << constant),
            // No bit falls off the top, so the two shifts are one.
            (Op::Shr, Op::Shl) if self.possible_bits(source) <= all >> first => match first.checked_sub(constant) {
                Some(left) => self.shl_imm(source, left),
                None => self.shr_imm(source, constant - first),
            },
            (Op::And, Op::Ashr) if constant <= all >> first => {
                let shifted = self.shr_imm(source, first);
                self.and_imm(shifted, constant)
            }
            _ => return None,
        })
    }
}
