//! Operands: where a value is, and what it takes to make an instruction accept it.

use super::Selector;
use crate::back::consts::Slot;
use crate::back::mir::{Class, Field, InstId, Ref, Refs, Reg};
use crate::ir::{Op, Value, Width, float_from_bits};
use neep_isa::operand::FLOAT_TABLE;
use neep_isa::{Instruction, Opcode, Operand, OperandKind, Type};
use smallvec::SmallVec;

/// The values between two uses of a helper, past which it is made again rather than kept in a register.
const HELPER_REACH: u32 = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Reg(Reg),
    Const(u16),
    /// A const that the preamble must wait for.
    CopiedConst(u16),
    Literal(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub place: Place,
    pub width: Width,
    pub neg: bool,
    pub abs: bool,
}

impl Source {
    pub fn new(place: Place, width: Width) -> Self {
        Self { place, width, neg: false, abs: false }
    }

    pub fn full(reg: Reg) -> Self {
        Self::new(Place::Reg(reg), Width::Full)
    }

    pub fn int(bits: u32) -> Self {
        Self::new(Place::Literal(bits), Width::Full)
    }

    pub fn negated(self, is_negated: bool) -> Self {
        Self { neg: self.neg != is_negated, ..self }
    }
}

/// What a helper instruction makes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Helper {
    Copy(Place, Width),
    Narrowed(Place),
    HalfCondition(Value),
    Sum(Place, u32),
}

pub fn bits_type(width: Width) -> Type {
    if width == Width::Half { Type::U16 } else { Type::U32 }
}

/// Stands for a register until it has a number.
pub fn register(width: Width) -> Operand {
    Operand::register(0, width == Width::Half)
}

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
    Table,
    Between(i32, i32),
}

const ONLY_REGISTERS: Accepts = Accepts { consts: false, shared: false, immediates: Immediates::None };

impl Selector<'_> {
    /// Where a value is, without asking for a register.
    pub(super) fn uniform_place(&self, value: Value) -> Option<Place> {
        let inst = &self.function[value];
        match self.consts.slots[value.index()] {
            Slot::Given(slot) => Some(Place::Const(slot)),
            Slot::Copied(slot) if self.in_preamble => Some(Place::CopiedConst(slot)),
            Slot::Copied(slot) | Slot::CopiedAndLoaded(slot) | Slot::Stored(slot) if !self.in_preamble => {
                Some(Place::Const(slot))
            }
            _ => matches!(inst.op, Op::Const | Op::Undefined).then_some(Place::Literal(inst.imm)),
        }
    }

    /// The operation that makes `value`, if the code that is being selected has to compute it.
    pub(super) fn computed(&self, value: Value) -> Option<Op> {
        self.uniform_place(value).is_none().then(|| self.function[value].op)
    }

    /// As `computed`, if also the one user may take the work over without doing it more often.
    pub(super) fn foldable(&self, value: Value) -> Option<Op> {
        let is_alone = self.task.liveness.uses[value.index()] == 1 && self.task.optimizes;
        self.computed(value).filter(|_| is_alone && self.is_near(value))
    }

    pub(super) fn is_near(&self, value: Value) -> bool {
        self.in_preamble
            || self.function[self.function[value].block].innermost_loop == self.function[self.block].innermost_loop
    }

    pub(super) fn source(&mut self, value: Value) -> Source {
        let place = self.uniform_place(value).unwrap_or_else(|| Place::Reg(self.ask(value)));
        Source::new(place, self.function[value].width)
    }

    /// Looks through signs: gives the value under them, and whether it is negated and made absolute.
    pub(super) fn peel(&self, mut value: Value, takes_abs: bool) -> (Value, bool, bool) {
        let (mut neg, mut abs) = (false, false);
        loop {
            match self.computed(value) {
                Some(Op::FNeg) => neg ^= !abs,
                Some(Op::FAbs) if takes_abs => abs = true,
                _ => return (value, neg, abs),
            }
            value = self.function[value].arg(0);
        }
    }

    pub(super) fn float_source(&mut self, value: Value, takes_abs: bool) -> Source {
        let (value, neg, abs) = self.peel(value, takes_abs);
        Source { neg, abs, ..self.source(value) }
    }

    pub(super) fn is_per_fiber(&self, place: Place) -> bool {
        matches!(place, Place::Reg(reg) if self.mir.class(reg) != Class::Shared)
    }

    /// A per-fiber register that holds the value.
    pub(super) fn reg(&mut self, value: Value) -> Reg {
        let source = self.source(value);
        self.reg_of(source.place, source.width)
    }

    pub(super) fn reg_of(&mut self, place: Place, width: Width) -> Reg {
        match place {
            Place::Reg(reg) if self.is_per_fiber(place) => reg,
            _ => self.helper(Helper::Copy(place, width), width, |this, dst| this.mov(dst, Source::new(place, width))),
        }
    }

    /// As `reg`, but a copy is made for this use alone, so that it is free to go wherever the use needs it.
    pub(super) fn own_reg(&mut self, value: Value) -> Reg {
        let source = self.source(value);
        match source.place {
            Place::Reg(reg) if self.is_per_fiber(source.place) => reg,
            _ => self.copy_of(source),
        }
    }

    pub(super) fn copy_of(&mut self, source: Source) -> Reg {
        let dst = self.temporary(source.width);
        self.mov(dst, source);
        dst
    }

    pub(super) fn temporary(&mut self, width: Width) -> Reg {
        self.mir.new_reg(Class::of(width))
    }

    /// Adds the references of a vector operand, and gives the operand.
    pub(super) fn vector(&mut self, values: &[Value], index: usize, uses: &mut Refs) -> Operand {
        let regs: SmallVec<[Reg; 8]> = match values {
            &[value] => [self.reg(value)].into_iter().collect(),
            _ => values.iter().map(|&value| self.own_reg(value)).collect(),
        };
        uses.extend(Ref::vector(Field::Src(index as u8), (0..).zip(regs)));
        values.first().map_or(Operand::NONE, |&value| register(self.function[value].width))
    }

    /// The result of the last instruction that `make` emits. It is made once for uses that are close together.
    pub(super) fn helper(&mut self, helper: Helper, width: Width, make: impl FnOnce(&mut Self, Reg) -> InstId) -> Reg {
        let position = self.position;
        if let Some((id, latest)) =
            self.helpers.get_mut(&helper).filter(|(_, latest)| latest.0.abs_diff(position.0) < HELPER_REACH)
        {
            *latest = position;
            self.emitted.push(*id);
            return self.mir.defs(*id)[0].reg;
        }
        let (dst, emitted) = (self.temporary(width), self.emitted.len());
        let id = make(self, dst);
        // One that needed others before it cannot move to an earlier use alone.
        if self.emitted.len() == emitted + 1 {
            self.helpers.insert(helper, (id, position));
        }
        dst
    }

    /// A register that holds a full value plus a constant.
    pub(super) fn sum(&mut self, value: Value, constant: u32) -> Reg {
        let source = self.source(value);
        match source.place {
            Place::Literal(bits) => self.reg_of(Place::Literal(bits.wrapping_add(constant)), Width::Full),
            place if constant == 0 => self.reg_of(place, Width::Full),
            place => self.helper(Helper::Sum(place, constant), Width::Full, |this, dst| {
                this.alu(Opcode::AddU, dst, &[source, Source::int(constant)])
            }),
        }
    }

    /// Loads a0.x with a full value.
    pub(super) fn load_a0(&mut self, index: Source) {
        let narrowed = self
            .helper(Helper::Narrowed(index.place), Width::Half, |this, dst| this.cov(dst, Type::U16, index, Type::U32));
        self.cov(Reg::A0, Type::S16, Source::new(Place::Reg(narrowed), Width::Half), Type::S16);
    }

    pub(super) fn load_a1(&mut self, bits: u32) -> Ref {
        self.mov(Reg::A1, Source::new(Place::Literal(bits), Width::Half));
        Ref::new(Reg::A1, Field::Implied)
    }

    pub(super) fn mov(&mut self, dst: Reg, source: Source) -> InstId {
        let ty = bits_type(source.width);
        self.cov(dst, ty, source, ty)
    }

    pub(super) fn cov(&mut self, dst: Reg, to: Type, source: Source, from: Type) -> InstId {
        let mut uses = Refs::new();
        let operand = match source.place {
            Place::Literal(bits) => Operand::immediate(bits as i32),
            // The const holds a half's bits, which only an integer operation reads as they are.
            Place::Const(_) if from == Type::F16 => {
                let reg = self.reg_of(source.place, source.width);
                operand(Place::Reg(reg), 0, &mut uses)
            }
            place => operand(place, 0, &mut uses),
        };
        self.emit(Instruction::convert(to, register(Width::Full), from, operand), &[Ref::dst(dst)], &uses)
    }

    /// A cat2, cat3 or cat4 instruction. Sources that it cannot take as they are go through the const file or a register.
    pub(super) fn alu(&mut self, opcode: Opcode, dst: Reg, sources: &[Source]) -> InstId {
        use Opcode::*;
        let mut code = Instruction::new(opcode);
        code.dst = Operand::register(0, self.mir.class(dst) == Class::Half);
        let mut uses = Refs::new();
        let immediates = if opcode.is_float() { Immediates::Table } else { Immediates::Between(-511, 511) };
        let mut accepts = Accepts { consts: true, shared: true, immediates };
        for (index, &source) in sources.iter().enumerate() {
            match (opcode.category(), opcode) {
                (2, _) => {}
                (3, _) if index == 1 => accepts = ONLY_REGISTERS,
                (3, Shrm | Shlm | Shrg | Shlg | Andg) => {
                    accepts = Accepts { consts: false, shared: true, immediates: Immediates::Between(0, 4095) }
                }
                (3, Dp4acc) | (4, _) => accepts = ONLY_REGISTERS,
                _ => accepts = Accepts { consts: true, shared: true, immediates: Immediates::None },
            }
            let operand = self.fit(source, opcode.is_float(), accepts, index, &mut uses);
            // cat2 has one immediate, and one const or shared register.
            if operand.is_immediate() {
                accepts.immediates = Immediates::None;
            } else if operand.is_const() || uses.last().is_some_and(|used| !self.is_per_fiber(Place::Reg(used.reg))) {
                (accepts.consts, accepts.shared) = (false, false);
            }
            code.src[index] = operand.with_half(source.width == Width::Half);
        }
        self.emit(code, &[Ref::dst(dst)], &uses)
    }

    fn fit(&mut self, source: Source, is_float: bool, accepts: Accepts, index: usize, uses: &mut Refs) -> Operand {
        let Source { mut place, width, neg, abs } = source;
        let mut fits = match place {
            Place::Reg(_) => accepts.shared || self.is_per_fiber(place),
            Place::Const(_) | Place::CopiedConst(_) => accepts.consts && !(is_float && width == Width::Half),
            Place::Literal(_) => false,
        };
        if let Place::Literal(bits) = place {
            let number = float_from_bits(width, bits);
            let signed = if width == Width::Half { i32::from(bits as i16) } else { bits as i32 };
            match accepts.immediates {
                Immediates::Between(low, high) if (low..=high).contains(&signed) => return Operand::immediate(signed),
                Immediates::Table => {
                    if let Some(entry) = FLOAT_TABLE.iter().position(|&entry| entry == number.abs()) {
                        return Operand::float_table(entry as u32).with_neg(neg != (number.is_sign_negative() && !abs));
                    }
                }
                _ => {}
            }
            // A half float operation converts its const from 32 bits.
            let stored = if is_float && width == Width::Half { number.to_bits() } else { bits };
            if let Some(slot) = accepts.consts.then(|| self.consts.literal(stored)).flatten() {
                (place, fits) = (Place::Const(slot), true);
            }
        }
        if !fits {
            place = Place::Reg(self.reg_of(place, width));
        }
        Operand { neg, abs, ..operand(place, index, uses) }
    }
}

fn operand(place: Place, index: usize, uses: &mut Refs) -> Operand {
    match place {
        Place::Reg(reg) => {
            uses.push(Ref::src(reg, index));
            Operand::new(OperandKind::Register, 0)
        }
        Place::Const(slot) => Operand::constant(slot.into()),
        Place::CopiedConst(slot) => {
            uses.push(Ref::new(Reg::COPIED_CONSTS, Field::Implied));
            Operand::constant(slot.into())
        }
        Place::Literal(bits) => Operand::immediate(bits as i32),
    }
}
