//! Integer and bit operations, and the three-source instructions that fuse two of them.

use super::Selector;
use super::alu::{CAT2_IMMEDIATE, WIDE_IMMEDIATE};
use super::sources::{Src, SrcKind};
use crate::back::mir::{InstId, Reg};
use crate::ir::{Op, Scope, Value, Width};
use crate::rules::rule;
use neep_isa::{Flags, Opcode};

/// The bits of each factor that `mull.u` and `mul.u24` read, and that `mad.s24` reads below the sign.
const MULL_BITS: u32 = 16;
const MUL_U24_BITS: u32 = 24;
const MAD_S24_BITS: u32 = 23;

impl Selector<'_> {
    pub(super) fn compute_integer(&mut self, value: Value, dst: Reg) -> InstId {
        let inst = self.function[value];
        let [x, y] = [inst.arg(0), inst.arg(1)];
        let special = match inst.op {
            Op::IAdd => self.fuse_sum(x, y, dst).or_else(|| self.fuse_sum(y, x, dst)),
            Op::And | Op::Or => self.fuse_bits(inst.op, x, y, dst).or_else(|| self.fuse_bits(inst.op, y, x, dst)),
            Op::IMul if inst.width == Width::Full => Some(self.multiply(x, y, dst)),
            _ => None,
        };
        if let Some(id) = special {
            return id;
        }
        let mut sources = [Src::int(0); 3];
        for (source, &arg) in sources.iter_mut().zip(self.function.args(value)) {
            *source = self.source(arg);
        }
        sources[0].abs = inst.op == Op::IAbs;
        let opcode = plain_opcode(inst.op);
        let id = self.alu(opcode, dst, &sources[..opcode.arity()]);
        self.mir.code_mut(id).flags = match inst.op {
            Op::SAddSat | Op::UAddSat | Op::USubSat => Flags::SAT,
            Op::Dot4 { mixed: true } => Flags::MIXED,
            _ => Flags::empty(),
        };
        id
    }

    /// Whether a value is known to have no bit set above its lowest `count`.
    fn fits_in_bits(&self, value: Value, count: u32) -> bool {
        self.function[value].bits >> count == 0
    }

    /// The factors for `mull.u`, if both are short and one is so by a mask, which that instruction need not wait for.
    fn without_masks(&self, x: Value, y: Value) -> Option<[Value; 2]> {
        let unmasked = |factor: Value| {
            let inst = &self.function[factor];
            let is_masked = self.task.folds
                && self.computed(factor) == Some(Op::And)
                && self.function.constant(inst.arg(1)) == Some(u16::MAX.into());
            if is_masked { inst.arg(0) } else { factor }
        };
        let are_short = self.fits_in_bits(x, MULL_BITS) && self.fits_in_bits(y, MULL_BITS);
        let factors = are_short.then(|| [x, y].map(unmasked))?;
        (factors != [x, y] && rule("select_mull_of_masked")).then_some(factors)
    }

    /// The hardware has no 32-bit multiplication, so that takes up to three instructions.
    fn multiply(&mut self, x: Value, y: Value, dst: Reg) -> InstId {
        if let Some([x, y]) = self.without_masks(x, y) {
            let sources = [self.source(x), self.source(y)];
            return self.alu(Opcode::MullU, dst, &sources);
        }
        let first = self.source(x);
        let second = self.source(y);
        if self.fits_in_bits(x, MUL_U24_BITS) && self.fits_in_bits(y, MUL_U24_BITS) && rule("select_mul_u24") {
            return self.alu(Opcode::MulU24, dst, &[first, second]);
        }
        let low_product = self.full_result(Opcode::MullU, &[first, second]);
        // Each factor that may have high bits adds them times the other's low bits. At least one does.
        if self.fits_in_bits(x, MULL_BITS) && rule("select_short_first_factor") {
            return self.alu(Opcode::MadshM16, dst, &[first, second, Src::full(low_product)]);
        }
        if self.fits_in_bits(y, MULL_BITS) && rule("select_short_second_factor") {
            return self.alu(Opcode::MadshM16, dst, &[second, first, Src::full(low_product)]);
        }
        let partial = self.full_result(Opcode::MadshM16, &[second, first, Src::full(low_product)]);
        self.alu(Opcode::MadshM16, dst, &[first, second, Src::full(partial)])
    }

    /// The a of a << 1, if sums are all that use it and each can add a twice instead.
    fn as_doubling(&self, term: Value) -> Option<Value> {
        let inst = &self.function[term];
        let doubles = matches!(inst.op, Op::Shl) && inst.width == Width::Full && inst.arg(1) == Value::ONE;
        let can_fold = self.task.folds && self.task.gpu.has_extended_cat3 && !self.in_preamble;
        let is_near = inst.block == self.block && inst.scope == Scope::Fiber;
        let gains = doubles && can_fold && is_near && self.is_only_added(term);
        (gains && rule("select_sad_of_doubling")).then_some(inst.arg(0))
    }

    /// `term` + `addend` in one instruction, if there is one that also computes `term`.
    fn fuse_sum(&mut self, term: Value, addend: Value, dst: Reg) -> Option<InstId> {
        if let Some(doubled) = self.as_doubling(term) {
            let [doubled, addend] = [self.source(doubled), self.source(addend)];
            return Some(self.alu(Opcode::SadS32, dst, &[doubled, doubled, addend]));
        }
        let op = self.foldable(term)?;
        let inst = self.function[term];
        let [x, y] = [inst.arg(0), inst.arg(1)];
        let is_full = inst.width == Width::Full;
        let is_small_factor = |factor| is_full && self.fits_in_bits(factor, MAD_S24_BITS);
        let has_small_addend = is_small_factor(addend) && self.function[addend].scope == Scope::Fiber;
        let (opcode, second) = match (op, self.function.constant(y)) {
            (Op::IMul24, _) if rule("select_mad_s24") => (Opcode::MadS24, self.source(y)),
            (Op::IMul, _) if is_small_factor(x) && is_small_factor(y) && rule("select_mad_of_small_factors") => {
                (Opcode::MadS24, self.source(y))
            }
            (Op::IMul, _)
                if is_full
                    && self.function[y].bits.trailing_zeros() >= MULL_BITS
                    && rule("select_mad_of_high_digit") =>
            {
                let sources = [x, y, addend].map(|value| self.source(value));
                return Some(self.alu(Opcode::MadshM16, dst, &sources));
            }
            (Op::Shl, Some(count @ ..MAD_S24_BITS)) if is_small_factor(x) && rule("select_mad_of_shift") => {
                (Opcode::MadS24, Src::int(1 << count))
            }
            // `sad` is a plain sum of three.
            (Op::IAdd, _) if self.task.gpu.has_extended_cat3 && rule("select_sad") => {
                let opcode = if is_full { Opcode::SadS32 } else { Opcode::SadS16 };
                (opcode, self.source(y))
            }
            // A sum in which nothing carries is an `or`.
            _ if inst.bits & self.function[addend].bits == 0 && rule("select_sum_as_or") => {
                return self.fuse_bits(Op::Or, term, addend, dst);
            }
            _ => return None,
        };
        let first = self.source(x);
        let is_shared = matches!(first.kind, SrcKind::Reg(_)) && !self.is_per_fiber(first.kind);
        let is_shared_by_immediate =
            is_shared && matches!(second.kind, SrcKind::Literal(bits) if bits <= CAT2_IMMEDIATE as u32);
        let addend = self.source(addend);
        // One factor would first be moved to a register. The product takes no longer, and is read late as an addend.
        if opcode == Opcode::MadS24 && is_shared_by_immediate && has_small_addend && rule("select_product_as_addend") {
            let product = self.full_result(Opcode::MulS24, &[first, second]);
            return Some(self.alu(opcode, dst, &[Src::int(1), addend, Src::full(product)]));
        }
        let [first, second] = self.register_second(first, second);
        Some(self.alu(opcode, dst, &[first, second, addend]))
    }

    /// `outer`, which is `And` or `Or`, of `term` and `other` in one instruction, if there is one that also computes
    /// `term`.
    fn fuse_bits(&mut self, outer: Op, term: Value, other: Value, dst: Reg) -> Option<InstId> {
        let opcode = match (self.foldable(term)?, outer) {
            (Op::Shr, Op::And) => Opcode::Shrm,
            (Op::Shl, Op::And) => Opcode::Shlm,
            (Op::Shr, Op::Or) => Opcode::Shrg,
            (Op::Shl, Op::Or) => Opcode::Shlg,
            (Op::And, Op::Or) => Opcode::Andg,
            _ => return None,
        };
        let shifted = self.function[term].arg(0);
        let count = self.function[term].arg(1);
        // These instructions take no consts, and a `mov` for one would undo the gain.
        let is_register = |value: Value| self.computed(value).is_some();
        let is_immediate = |value: Value| self.function.constant(value).is_some_and(|bits| bits <= WIDE_IMMEDIATE);
        let is_encodable = |value: Value| is_register(value) || is_immediate(value);
        if !is_register(shifted) || !is_encodable(count) || !is_encodable(other) || !rule("select_shift_and_combine") {
            return None;
        }
        let sources = [count, shifted, other].map(|value| self.source(value));
        Some(self.alu(opcode, dst, &sources))
    }
}

fn plain_opcode(op: Op) -> Opcode {
    use Opcode::*;
    match op {
        Op::IAdd | Op::UAddSat => AddU,
        Op::SAddSat => AddS,
        Op::ISub | Op::USubSat => SubU,
        Op::IMul | Op::IMul24 => MulS24,
        Op::IAbs => AbsnegS,
        Op::SMin => MinS,
        Op::SMax => MaxS,
        Op::UMin => MinU,
        Op::UMax => MaxU,
        Op::And => AndB,
        Op::Or => OrB,
        Op::Xor => XorB,
        Op::Not => NotB,
        Op::Shl => ShlB,
        Op::Shr => ShrB,
        Op::Ashr => AshrB,
        Op::Clz => ClzB,
        Op::ClzSigned => ClzS,
        Op::BitReverse => BfrevB,
        Op::BitCount => CbitsB,
        Op::Dot4 { .. } => Dp4acc,
        _ => unreachable!("the optimiser lowers {op:?}"),
    }
}
