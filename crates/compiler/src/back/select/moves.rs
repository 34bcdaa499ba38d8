//! Moves and conversions, and getting values into the registers that an instruction needs them in.

use super::Selector;
use super::sources::{Src, SrcKind, bits_type, placeholder};
use crate::back::mir::{Class, Field, InstId, Ref, Refs, Reg};
use crate::ir::{Value, Width};
use crate::rules::rule;
use neep_isa::{Instruction, Opcode, Operand, Type};
use smallvec::SmallVec;

/// The instructions between two uses of a reusable result, past which it is made again rather than kept in a register.
const REUSE_DISTANCE: usize = 64;

/// A result that no value of the IR stands for, and that several instructions may need.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ReuseKey {
    Copy(SrcKind, Width),
    Narrowed(SrcKind),
    Demoted(SrcKind),
    HalfCondition(Value),
    Sum(SrcKind, u32),
    Step(Opcode, SrcKind, u32),
    /// The copy at this place of a vector.
    Component(u8, [Option<Value>; 4]),
}

pub struct Reusable {
    id: InstId,
    /// How many instructions there were when it was last needed.
    last_use: usize,
}

impl Selector<'_> {
    pub(super) fn temporary(&mut self, width: Width) -> Reg {
        self.mir.new_reg(Class::of(width))
    }

    /// The register that `make` fills, with the instruction that it gives. Uses that are close together share one.
    pub(super) fn reuse_or_make(
        &mut self,
        key: ReuseKey,
        width: Width,
        make: impl FnOnce(&mut Self, Reg) -> InstId,
    ) -> Reg {
        let position = self.mir.insts.len();
        if let Some(known) = self.reusable.get_mut(&key)
            && position - known.last_use < REUSE_DISTANCE
        {
            // This use comes earlier in the program, so the instruction moves here.
            known.last_use = position;
            self.emitted.push(known.id);
            return self.mir.defs(known.id)[0].reg;
        }
        let dst = self.temporary(width);
        let emitted_before = self.emitted.len();
        let id = make(self, dst);
        debug_assert_eq!(self.mir.defs(id)[0].reg, dst);
        // One that needed others before it cannot move to an earlier use alone.
        if self.emitted.len() == emitted_before + 1 {
            self.reusable.insert(key, Reusable { id, last_use: position });
        }
        dst
    }

    /// A per-fiber register that holds the value.
    pub(super) fn reg(&mut self, value: Value) -> Reg {
        let source = self.source(value);
        self.reg_of(source.kind, source.width)
    }

    pub(super) fn reg_of(&mut self, kind: SrcKind, width: Width) -> Reg {
        match kind {
            SrcKind::Reg(reg) if self.is_per_fiber(kind) => reg,
            _ => {
                self.reuse_or_make(ReuseKey::Copy(kind, width), width, |this, dst| this.mov(dst, Src::new(kind, width)))
            }
        }
    }

    /// As `reg`, but any copy is made for this use alone, so that it is free to go wherever the use needs it.
    pub(super) fn own_reg(&mut self, value: Value) -> Reg {
        let source = self.source(value);
        self.own_reg_of(source)
    }

    fn own_reg_of(&mut self, source: Src) -> Reg {
        match source.kind {
            SrcKind::Reg(reg) if self.is_per_fiber(source.kind) => reg,
            _ => self.copy_of(source),
        }
    }

    pub(super) fn copy_of(&mut self, source: Src) -> Reg {
        let dst = self.temporary(source.width);
        self.mov(dst, source);
        dst
    }

    /// As `own_reg`, but equal vectors share their copies, and so all their registers.
    fn component_reg(&mut self, values: &[Value], place: usize) -> Reg {
        let source = self.source(values[place]);
        if self.is_per_fiber(source.kind) || values.len() > 4 || !rule("select_shared_vector") {
            return self.own_reg_of(source);
        }
        let key = ReuseKey::Component(place as u8, std::array::from_fn(|index| values.get(index).copied()));
        self.reuse_or_make(key, source.width, |this, dst| this.mov(dst, source))
    }

    /// Adds to `uses` the references of a vector that is source `index`, and gives its operand.
    pub(super) fn vector(&mut self, values: &[Value], index: usize, uses: &mut Refs) -> Operand {
        let Some(&first) = values.first() else { return Operand::NONE };
        if values.len() == 1 {
            uses.push(Ref::src(self.reg(first), index));
        } else {
            let regs: SmallVec<[Reg; 8]> = (0..values.len()).map(|place| self.component_reg(values, place)).collect();
            uses.extend(Ref::vector(Field::Src(index as u8), (0..).zip(regs)));
        }
        placeholder(self.function[first].width)
    }

    /// Loads a0.x with a full value, and gives the use of it.
    pub(super) fn load_a0(&mut self, index: Src) -> Ref {
        let narrow = |this: &mut Self, dst| this.cov(dst, Type::U16, index, Type::U32);
        let narrowed = self.reuse_or_make(ReuseKey::Narrowed(index.kind), Width::Half, narrow);
        self.load_a0_from_half(narrowed)
    }

    pub(super) fn load_a0_from_half(&mut self, index: Reg) -> Ref {
        self.cov(Reg::A0, Type::S16, Src::new(SrcKind::Reg(index), Width::Half), Type::S16);
        Ref::new(Reg::A0, Field::Implied)
    }

    /// Loads a1.x with a constant, and gives the use of it.
    pub(super) fn load_a1(&mut self, bits: u32) -> Ref {
        debug_assert!(bits <= u16::MAX.into());
        self.mov(Reg::A1, Src::new(SrcKind::Literal(bits), Width::Half));
        Ref::new(Reg::A1, Field::Implied)
    }

    pub(super) fn mov(&mut self, dst: Reg, source: Src) -> InstId {
        let ty = bits_type(source.width);
        self.cov(dst, ty, source, ty)
    }

    pub(super) fn cov(&mut self, dst: Reg, to: Type, source: Src, from: Type) -> InstId {
        debug_assert!(!source.neg && !source.abs, "cat1 has no modifiers");
        let kind = match source.kind {
            // The const holds a half's bits, which only an integer operation reads as they are.
            SrcKind::Const(_) if from == Type::F16 => SrcKind::Reg(self.reg_of(source.kind, source.width)),
            kind => kind,
        };
        let mut uses = Refs::new();
        let operand = self.operand(kind, 0, &mut uses);
        self.emit(Instruction::convert(to, placeholder(Width::Full), from, operand), &[Ref::dst(dst)], &uses)
    }
}
