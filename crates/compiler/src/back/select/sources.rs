//! Where a value is to be had, and what may be folded into the instruction that reads it.

use super::Selector;
use crate::back::consts::Slot;
use crate::back::mir::{Class, Field, Ref, Refs, Reg};
use crate::ir::{Block, Number, Op, Value, Width};
use crate::rules::rule;
use neep_isa::{Marks, Operand, OperandKind, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SrcKind {
    Reg(Reg),
    /// The low half of a full register, or else the high one.
    HalfOf(Reg, bool),
    Const(u16),
    /// A const that the preamble must wait for.
    CopiedConst(u16),
    Literal(u32),
    /// The indexed load with this number, as a const relative to a0.x.
    Relative(u16),
}

/// A source with its modifiers, before it is known whether the instruction can take it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Src {
    pub kind: SrcKind,
    pub width: Width,
    pub neg: bool,
    pub abs: bool,
    /// It is a const that holds a full float, which a half float operation rounds as it reads it.
    pub is_demoted: bool,
}

impl Src {
    pub fn new(kind: SrcKind, width: Width) -> Self {
        Self { kind, width, neg: false, abs: false, is_demoted: false }
    }

    pub fn full(reg: Reg) -> Self {
        Self::new(SrcKind::Reg(reg), Width::Full)
    }

    pub fn int(bits: u32) -> Self {
        Self::new(SrcKind::Literal(bits), Width::Full)
    }

    pub fn modifying(self, operand: Operand) -> Operand {
        operand.with(Marks::NEG, self.neg).with(Marks::ABS, self.abs)
    }

    pub fn negated_if(self, negates: bool) -> Self {
        Self { neg: self.neg != negates, ..self }
    }
}

/// A float, and the modifiers that make another value of it. `abs` applies before `neg`.
pub struct Modified {
    pub value: Value,
    pub neg: bool,
    pub abs: bool,
}

/// The type that moves a value's bits unchanged.
pub fn bits_type(width: Width) -> Type {
    Class::of(width).bits_type()
}

pub fn number_type(number: Number, width: Width) -> Type {
    match (number, width) {
        (Number::Float, Width::Half) => Type::F16,
        (Number::Float, Width::Full) => Type::F32,
        (Number::Signed, Width::Half) => Type::S16,
        (Number::Signed, Width::Full) => Type::S32,
        (Number::Unsigned, Width::Half) => Type::U16,
        (Number::Unsigned, Width::Full) => Type::U32,
    }
}

/// Stands for a register until it has a number.
pub fn placeholder(width: Width) -> Operand {
    Operand::register(0, width == Width::Half)
}

impl Selector<'_> {
    /// Makes `kind` source `index` of the next instruction, and adds to `uses` the register that this reads.
    #[inline(always)]
    pub(super) fn operand(&mut self, kind: SrcKind, index: usize, uses: &mut Refs) -> Operand {
        match kind {
            SrcKind::Reg(reg) => {
                uses.push(Ref::src(reg, index));
                Operand::new(OperandKind::Register, 0)
            }
            SrcKind::HalfOf(reg, is_high) => {
                uses.push(Ref { reads_half: true, ..Ref::src(reg, index) });
                self.mir.reads_packed_halves = true;
                Operand::new(OperandKind::Register, is_high.into())
            }
            SrcKind::Const(slot) => Operand::constant(slot.into()),
            SrcKind::CopiedConst(slot) => {
                uses.push(Ref::new(Reg::COPIED_CONSTS, Field::Implied));
                Operand::constant(slot.into())
            }
            SrcKind::Literal(bits) => Operand::immediate(bits as i32),
            SrcKind::Relative(number) => self.relative_operand(number, uses),
        }
    }

    /// Whether the instruction that is being selected can read an indexed load itself. One that is further away would
    /// have to load a0.x again. Those that read it together have the same element.
    #[cold]
    fn is_in_reach(&self, number: u16) -> bool {
        let load = &self.consts.indexed[usize::from(number)];
        let is_in_block = self.function[load.value].block == self.block;
        is_in_block && (load.value..=load.reach).contains(&self.position)
    }

    /// The const or the literal that holds a value, if the code that is being selected need not compute it.
    #[inline(always)]
    pub(super) fn without_register(&self, value: Value) -> Option<SrcKind> {
        let slot = self.consts.slots[value.index()];
        if slot == Slot::None { self.function[value].known_value().map(SrcKind::Literal) } else { self.const_in(slot) }
    }

    #[inline]
    fn const_in(&self, slot: Slot) -> Option<SrcKind> {
        match slot {
            Slot::Given(slot) => Some(SrcKind::Const(slot)),
            Slot::Indexed(number) if self.is_in_reach(number) => Some(SrcKind::Relative(number)),
            Slot::Copied(slot) if self.in_preamble => Some(SrcKind::CopiedConst(slot)),
            Slot::Copied(slot) | Slot::CopiedAndLoaded(slot) | Slot::Stored(slot) if !self.in_preamble => {
                Some(SrcKind::Const(slot))
            }
            _ => None,
        }
    }

    /// The operation that makes `value`, if the code that is being selected has to compute it.
    pub(super) fn computed(&self, value: Value) -> Option<Op> {
        self.without_register(value).is_none().then(|| self.function[value].op)
    }

    /// As `computed`, if also its one user may take the work over without doing it more often.
    pub(super) fn foldable(&self, value: Value) -> Option<Op> {
        let has_one_user = self.task.liveness.uses[value.index()] == 1;
        self.computed(value).filter(|_| self.task.folds && has_one_user && self.is_in_current_loop(value))
    }

    pub(super) fn is_in_current_loop(&self, value: Value) -> bool {
        let loop_of = |block: Block| self.function[block].innermost_loop;
        let own_block = self.function[value].block;
        self.in_preamble || loop_of(own_block) == loop_of(self.block)
    }

    /// Asks for the value's register, unless it is a const or a literal.
    #[inline(always)]
    pub(super) fn source(&mut self, value: Value) -> Src {
        let kind = self.without_register(value).unwrap_or_else(|| SrcKind::Reg(self.ask(value)));
        Src::new(kind, self.function[value].width)
    }

    /// Looks through negations, and through absolute values if the reader `takes_abs`.
    #[inline(always)]
    pub(super) fn strip_modifiers(&self, value: Value, takes_abs: bool) -> Modified {
        let mut found = Modified { value, neg: false, abs: false };
        while matches!(self.function[found.value].op, Op::FNeg | Op::FAbs) {
            match self.computed(found.value) {
                // A negation under an absolute value has no effect.
                Some(Op::FNeg) if found.abs => {}
                Some(Op::FNeg) if rule("select_neg_modifier") => found.neg = !found.neg,
                Some(Op::FAbs) if takes_abs && rule("select_abs_modifier") => found.abs = true,
                _ => break,
            }
            found.value = self.function[found.value].arg(0);
        }
        found
    }

    #[inline]
    fn modified_source(&mut self, value: Value, takes_abs: bool) -> Src {
        let may_fold = matches!(self.function[value].op, Op::FNeg | Op::FAbs | Op::Convert { .. });
        if may_fold { self.folded_source(value, takes_abs) } else { self.source(value) }
    }

    #[inline(never)]
    fn folded_source(&mut self, value: Value, takes_abs: bool) -> Src {
        let Modified { value, neg, abs } = self.strip_modifiers(value, takes_abs);
        Src { neg, abs, ..self.demoted_const(value).unwrap_or_else(|| self.packed_source(value)) }
    }

    /// As `source`, but a half may stay in the word that it is packed in.
    pub(super) fn packed_source(&mut self, value: Value) -> Src {
        match self.packed_half(value) {
            Some((word, is_high)) => Src::new(SrcKind::HalfOf(word, is_high), Width::Half),
            None => self.source(value),
        }
    }

    fn demoted_const(&self, value: Value) -> Option<Src> {
        let inst = &self.function[value];
        if !self.task.folds || !inst.truncates_to_half() {
            return None;
        }
        let kind = self.without_register(inst.arg(0)).filter(|kind| matches!(kind, SrcKind::Const(_)))?;
        rule("select_demoted_const").then_some(Src { is_demoted: true, ..Src::new(kind, Width::Half) })
    }

    /// A float source of cat2 or cat4, which have `(neg)` and `(abs)`.
    pub(super) fn float_source(&mut self, value: Value) -> Src {
        self.modified_source(value, true)
    }

    /// A float source of cat3, which has only `(neg)`.
    pub(super) fn negatable_source(&mut self, value: Value) -> Src {
        self.modified_source(value, false)
    }

    pub(super) fn is_per_fiber(&self, kind: SrcKind) -> bool {
        matches!(kind, SrcKind::Reg(reg) if self.mir.class(reg) != Class::Shared)
    }
}
