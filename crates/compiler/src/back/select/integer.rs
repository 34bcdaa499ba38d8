//! Integer and bit operations, and the three-source instructions that join two of them.

use super::Selector;
use super::operands::Source;
use crate::back::mir::{InstId, Reg};
use crate::ir::{Op, Value, Width};
use neep_isa::{Flags, Opcode};

/// The largest immediate of `shrm` and its kin.
const WIDE_IMMEDIATE: u32 = 4095;

impl Selector<'_> {
    pub(super) fn compute_integer(&mut self, value: Value, dst: Reg) -> InstId {
        use Opcode::*;
        let inst = self.function[value];
        let (x, y) = (inst.arg(0), inst.arg(1));
        let joined = match inst.op {
            Op::IAdd => self.join_sum(x, y, dst).or_else(|| self.join_sum(y, x, dst)),
            Op::And | Op::Or => self.join_bits(inst.op, x, y, dst).or_else(|| self.join_bits(inst.op, y, x, dst)),
            Op::IMul if inst.width == Width::Full => Some(self.multiply(x, y, dst)),
            _ => None,
        };
        if let Some(id) = joined {
            return id;
        }
        let (opcode, flags) = match inst.op {
            Op::SAddSat => (AddS, Flags::SAT),

            Op::UAddSat => (AddU, Flags::SAT),
            Op::USubSat => (SubU, Flags::SAT),
            Op::Dot4 { mixed: true } => (Dp4acc, Flags::MIXED),
            op => (plain_opcode(op), Flags::empty()),
        };
        let mut sources = [Source::int(0); 3];
        sources.iter_mut().zip(self.function.args(value)).for_each(|(source, &arg)| *source = self.source(arg));
        sources[0].abs = inst.op == Op::IAbs;
        let id = self.alu(opcode, dst, &sources[..opcode.arity()]);
        self.mir[id].code.flags = flags;
        id
    }

    fn bits(&self, value: Value) -> u32 {
        self.function[value].bits
    }

    fn multiply(&mut self, x: Value, y: Value, dst: Reg) -> InstId {
        let (first, second) = (self.source(x), self.source(y));
        if (self.bits(x) | self.bits(y)) >> 24 == 0 {
            return self.alu(Opcode::MulU24, dst, &[first, second]);
        }
        // Each factor that may have high bits adds them times the other's low bits.
        let mut sum = self.temporary(Width::Full);
        let mut last = self.alu(Opcode::MullU, sum, &[first, second]);
        let mut crossings = [(x, second, first), (y, first, second)]
            .into_iter()
            .filter(|&(wide, ..)| self.function[wide].bits >> 16 != 0)
            .peekable();
        while let Some((_, low, high)) = crossings.next() {
            let next = if crossings.peek().is_some() { self.temporary(Width::Full) } else { dst };
            last = self.alu(Opcode::MadshM16, next, &[low, high, Source::full(sum)]);
            sum = next;
        }
        last
    }

    /// `term` + `other` in one instruction, if there is one that also computes `term`.
    fn join_sum(&mut self, term: Value, other: Value, dst: Reg) -> Option<InstId> {
        let inst = self.function[term];
        let (x, y) = (inst.arg(0), inst.arg(1));
        let is_full = inst.width == Width::Full;
        let count = self.function.constant(y);
        let (opcode, second) = match self.foldable(term)? {
            Op::IMul24 => (Opcode::MadS24, self.source(y)),
            Op::IMul if is_full && (self.bits(x) | self.bits(y)) >> 23 == 0 => (Opcode::MadS24, self.source(y)),
            Op::Shl if is_full && self.bits(x) >> 23 == 0 && count.is_some_and(|count| count < 23) => {
                (Opcode::MadS24, Source::int(1 << count?))
            }
            Op::IAdd if self.task.gpu.has_extended_cat3 => {
                (if is_full { Opcode::SadS32 } else { Opcode::SadS16 }, self.source(y))
            }
            _ if inst.bits & self.bits(other) == 0 => return self.join_bits(Op::Or, term, other, dst),
            _ => return None,
        };
        let (first, addend) = (self.source(x), self.source(other));
        let [first, second] = self.register_second(first, second);
        Some(self.alu(opcode, dst, &[first, second, addend]))
    }

    /// `term` and or or `other` in one instruction, if there is one that also computes `term`.
    fn join_bits(&mut self, outer: Op, term: Value, other: Value, dst: Reg) -> Option<InstId> {
        let opcode = match (self.foldable(term)?, outer) {
            (Op::Shr, Op::And) => Opcode::Shrm,
            (Op::Shl, Op::And) => Opcode::Shlm,
            (Op::Shr, Op::Or) => Opcode::Shrg,
            (Op::Shl, Op::Or) => Opcode::Shlg,
            (Op::And, Op::Or) => Opcode::Andg,
            _ => return None,
        };
        let (x, y) = (self.function[term].arg(0), self.function[term].arg(1));
        let fits = |value: Value| {
            self.computed(value).is_some() || self.function.constant(value).is_some_and(|bits| bits <= WIDE_IMMEDIATE)
        };
        if !(self.computed(x).is_some() && fits(y) && fits(other)) {
            return None;
        }
        let sources = [y, x, other].map(|value| self.source(value));
        Some(self.alu(opcode, dst, &sources))
    }
}

fn plain_opcode(op: Op) -> Opcode {
    use Opcode::*;
    match op {
        Op::IAdd => AddU,
        Op::ISub => SubU,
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
