//! Emits cat2, cat3 and cat4 instructions, and gives each source a form that its field can encode.
//!
//! A literal is an immediate if it can be, and otherwise a const. Whatever is left goes through a register.

use super::Selector;
use super::moves::ReuseKey;
use super::sources::{Src, SrcKind};
use crate::back::mir::{Class, InstId, Ref, Refs, Reg};
use crate::ir::{Value, Width, float_from_bits};
use neep_isa::operand::FLOAT_TABLE;
use neep_isa::{Instruction, Marks, Opcode, Operand, Type};

/// The largest immediate of an integer cat2 instruction, of either sign.
pub const CAT2_IMMEDIATE: i32 = 511;
/// The largest immediate of `shrm` and its kin.
pub const WIDE_IMMEDIATE: u32 = 4095;

/// The forms that one source of an instruction may take, beside a per-fiber register.
#[derive(Clone, Copy)]
struct Accepts {
    consts: bool,
    shared: bool,
    immediates: Immediates,
}

#[derive(Clone, Copy, PartialEq)]
enum Immediates {
    None,
    FloatTable,
    Between(i32, i32),
}

impl Accepts {
    const ONLY_REGISTERS: Self = Self { consts: false, shared: false, immediates: Immediates::None };

    /// For the first source of cat2, which has one immediate, and one const or shared register.
    fn cat2(opcode: Opcode) -> Self {
        let immediates = if opcode.is_float() {
            Immediates::FloatTable
        } else {
            Immediates::Between(-CAT2_IMMEDIATE, CAT2_IMMEDIATE)
        };
        Self { consts: true, shared: true, immediates }
    }

    fn take_const(&mut self) {
        self.consts = false;
        self.shared = false;
    }

    fn cat3_or_cat4(opcode: Opcode, index: usize) -> Self {
        use Opcode::*;
        match opcode {
            _ if opcode.category() == 4 || index == 1 => Self::ONLY_REGISTERS,
            Dp4acc => Self::ONLY_REGISTERS,
            Shrm | Shlm | Shrg | Shlg | Andg => {
                Self { consts: false, shared: true, immediates: Immediates::Between(0, WIDE_IMMEDIATE as i32) }
            }
            _ => Self { consts: true, shared: true, immediates: Immediates::None },
        }
    }
}

impl Immediates {
    /// The immediate for a source that is the literal `bits`, if there is one.
    fn encode(self, bits: u32, source: Src) -> Option<Operand> {
        match self {
            Immediates::None => None,
            Immediates::Between(low, high) => {
                let signed = if source.width == Width::Half { i32::from(bits as i16) } else { bits as i32 };
                (low..=high).contains(&signed).then(|| Operand::immediate(signed))
            }
            Immediates::FloatTable => {
                let number = float_from_bits(source.width, bits);
                let entry = FLOAT_TABLE.iter().position(|&entry| entry == number.abs())?;
                let is_negative = number.is_sign_negative() && !source.abs;
                Some(Operand::float_table(entry as u32).with(Marks::NEG, is_negative != source.neg))
            }
        }
    }
}

impl Selector<'_> {
    /// `dst` may have the other width than the sources, which converts the result.
    pub(super) fn alu(&mut self, opcode: Opcode, dst: Reg, sources: &[Src]) -> InstId {
        debug_assert!(matches!(opcode.category(), 2..=4));
        debug_assert_eq!(sources.len(), opcode.arity(), "{opcode:?}");
        let mut code = Instruction::new(opcode);
        code.dst = Operand::register(0, self.mir.class(dst) == Class::Half);
        let mut uses = Refs::new();
        let mut left_for_cat2 = Accepts::cat2(opcode);
        for (index, &source) in sources.iter().enumerate() {
            let accepts = || if opcode.category() == 2 { left_for_cat2 } else { Accepts::cat3_or_cat4(opcode, index) };
            // Most sources are of the first two kinds.
            let operand = match source.kind {
                SrcKind::Reg(reg) if self.is_per_fiber(source.kind) => {
                    uses.push(Ref::src(reg, index));
                    source.modifying(Operand::full(0))
                }
                SrcKind::Const(slot) if accepts().consts && source.width == Width::Full => {
                    left_for_cat2.take_const();
                    source.modifying(Operand::constant(slot.into()))
                }
                _ => {
                    let operand = self.encodable(source, opcode.is_float(), accepts(), index, &mut uses);
                    let reads_shared = uses.last().is_some_and(|used| self.mir.class(used.reg) == Class::Shared);
                    if operand.is_immediate() {
                        left_for_cat2.immediates = Immediates::None;
                    } else if operand.is_const() || reads_shared {
                        left_for_cat2.take_const();
                    }
                    operand
                }
            };
            code.src[index] = operand.with_half(source.width == Width::Half);
        }
        self.emit(code, &[Ref::dst(dst)], &uses)
    }

    /// As `alu`, into a new full register.
    pub(super) fn full_result(&mut self, opcode: Opcode, sources: &[Src]) -> Reg {
        let result = self.temporary(Width::Full);
        self.alu(opcode, result, sources);
        result
    }

    #[inline(never)]
    fn encodable(&mut self, source: Src, is_float: bool, accepts: Accepts, index: usize, uses: &mut Refs) -> Operand {
        // A half float operation converts its const from 32 bits, so it cannot read one that holds a half's own bits.
        let converts_consts = is_float && source.width == Width::Half;
        let source = if source.is_demoted && !(is_float && accepts.consts) { self.demote(source) } else { source };
        let direct = match source.kind {
            kind if source.is_demoted => Some(kind),
            SrcKind::HalfOf(..) => Some(source.kind),
            SrcKind::Reg(_) => (accepts.shared || self.is_per_fiber(source.kind)).then_some(source.kind),
            SrcKind::Const(_) | SrcKind::CopiedConst(_) | SrcKind::Relative(_) => {
                (accepts.consts && !converts_consts).then_some(source.kind)
            }
            SrcKind::Literal(bits) => {
                if let Some(immediate) = accepts.immediates.encode(bits, source) {
                    return immediate;
                }
                let stored = if converts_consts { float_from_bits(Width::Half, bits).to_bits() } else { bits };
                if accepts.consts { self.consts.literal(stored).map(SrcKind::Const) } else { None }
            }
        };
        let kind = direct.unwrap_or_else(|| SrcKind::Reg(self.reg_of(source.kind, source.width)));
        source.modifying(self.operand(kind, index, uses))
    }

    /// Rounds a const into a register, for a source that cannot read it itself.
    fn demote(&mut self, source: Src) -> Src {
        let full = Src::new(source.kind, Width::Full);
        let round = |this: &mut Self, dst| this.cov(dst, Type::F16, full, Type::F32);
        let reg = self.reuse_or_make(ReuseKey::Demoted(source.kind), Width::Half, round);
        Src { kind: SrcKind::Reg(reg), is_demoted: false, ..source }
    }

    /// Orders two operands that commute for cat3, whose second source must be a register. A plain const is the better
    /// one to move there, since the copy outlasts a0.x.
    pub(super) fn register_second(&self, first: Src, second: Src) -> [Src; 2] {
        let is_register = self.is_per_fiber(second.kind) || matches!(second.kind, SrcKind::HalfOf(..));
        let moves_second = matches!((first.kind, second.kind), (SrcKind::Relative(_), SrcKind::Const(_)));
        if is_register || moves_second { [first, second] } else { [second, first] }
    }

    /// A register that holds a full value plus a constant.
    pub(super) fn plus_constant(&mut self, value: Value, constant: u32) -> Reg {
        let source = self.source(value);
        match source.kind {
            SrcKind::Literal(bits) => self.reg_of(SrcKind::Literal(bits.wrapping_add(constant)), Width::Full),
            kind if constant == 0 => self.reg_of(kind, Width::Full),
            kind => self.reuse_or_make(ReuseKey::Sum(kind, constant), Width::Full, |this, dst| {
                this.alu(Opcode::AddU, dst, &[source, Src::int(constant)])
            }),
        }
    }
}
