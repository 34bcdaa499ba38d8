//! Loads, stores and atomics.

use super::Selector;
use super::operands::{Place, Source, bits_type, register};
use crate::back::mir::{Effects, Field, Ref, Refs, Reg};
use crate::ir::{Access, Atomic, Memory, Op, Space, Value, Width};
use neep_isa::{AtomicOp, Binding, Condition, Flags, IndexMode, Instruction, Opcode, Operand, OperandKind, Type};
use smallvec::SmallVec;

/// The immediate offsets of `ldl`, `ldg` and their kin, in bytes.
const BYTE_OFFSETS: std::ops::Range<i32> = -4096..4096;

/// An instruction that is being put together.
pub struct Draft {
    pub code: Instruction,
    pub uses: Refs,
}

impl Draft {
    pub fn new(opcode: Opcode, ty: Type) -> Self {
        Self { code: Instruction { ty, ..Instruction::new(opcode) }, uses: Refs::new() }
    }

    pub fn set(&mut self, index: usize, reg: Reg) {
        self.code.src[index] = register(Width::Full);
        self.uses.push(Ref::src(reg, index));
    }

    pub fn set_pair(&mut self, index: usize, regs: [Reg; 2]) {
        self.code.src[index] = register(Width::Full);
        self.uses.extend(Ref::vector(Field::Src(index as u8), (0..).zip(regs)));
    }
}

pub fn effects_of(class: usize, access: Access, writes: bool) -> Effects {
    if writes || access.has(Access::VOLATILE) {
        Effects::write(class)
    } else if access.has(Access::READ_ONLY) {
        Effects::default()
    } else {
        Effects::read(class)
    }
}

pub fn atomic_operation(atomic: Atomic) -> (AtomicOp, Type) {
    let operation = match atomic {
        Atomic::Add => AtomicOp::Add,
        Atomic::SMin | Atomic::UMin => AtomicOp::Min,
        Atomic::SMax | Atomic::UMax => AtomicOp::Max,
        Atomic::And => AtomicOp::And,
        Atomic::Or => AtomicOp::Or,
        Atomic::Xor => AtomicOp::Xor,
        Atomic::Exchange => AtomicOp::Exchange,
        Atomic::CompareExchange => AtomicOp::CompareExchange,
    };
    (operation, if matches!(atomic, Atomic::SMin | Atomic::SMax) { Type::S32 } else { Type::U32 })
}

impl Selector<'_> {
    pub(super) fn select_access(&mut self, anchor: Value) {
        let Some(run) = self.clusters.take(anchor) else { return };
        let inst = self.function[anchor];
        let (Op::Load(memory) | Op::Store(memory)) = inst.op else { return };
        let is_store = inst.op.writes_memory();
        if !is_store && inst.op.has_effect() {
            // A volatile load needs a destination even if nothing reads it.
            self.ask(anchor);
        }
        let is_wanted =
            |value: &Option<Value>| value.is_some_and(|value| is_store || self.regs[value.index()].is_some());
        let (Some(first), Some(last)) = (run.iter().position(is_wanted), run.iter().rposition(is_wanted)) else {
            return;
        };
        let run = &run[first..=last];
        let (args, offset) = (self.function.args(anchor), run[0].map_or(0, |value| self.function[value].imm));
        let ty = if memory.access.has(Access::BYTE) { Type::U8 } else { bits_type(inst.width) };
        let mut draft = match memory.space {
            Space::Push => {
                return self
                    .load_const(anchor, u32::from(self.consts.push_base).wrapping_add((offset as i32 / 4) as u32));
            }
            Space::Uniform => self.address_uniform(memory, args, offset),
            Space::Buffer if !is_store && self.is_cached(memory) => self.address_cached(memory, args, offset, ty),
            Space::Buffer => {
                self.address_buffer([Opcode::Ldib, Opcode::Stib][usize::from(is_store)], memory, args, offset, ty)
            }
            Space::Global => self.address_global(is_store, memory, args, offset, ty),
            Space::Shared => self.address_local([Opcode::Ldl, Opcode::Stl][usize::from(is_store)], args[0], offset, ty),
            Space::InterStage => {
                self.address_local([Opcode::Ldlw, Opcode::Stlw][usize::from(is_store)], args[0], offset, ty)
            }
            Space::Private => {
                self.address_local([Opcode::Ldp, Opcode::Stp][usize::from(is_store)], args[0], offset, ty)
            }
        };
        let mut defs = Refs::new();
        if is_store {
            let data: SmallVec<[Value; 4]> =
                run.iter().flatten().map(|&store| self.function.args(store)[memory.base_len() + 1]).collect();
            draft.code.src[Instruction::DATA] = self.vector(&data, Instruction::DATA, &mut draft.uses);
        } else {
            let is_masked = draft.code.opcode == Opcode::Isam;
            let parts = (0..).zip(run).filter_map(|(component, value)| {
                let asked = value.and_then(|value| self.regs[value.index()]);
                Some((component, asked.or_else(|| (!is_masked).then(|| self.temporary(inst.width)))?))
            });
            defs.extend(Ref::vector(Field::Dst, parts));
            draft.code.dst = register(inst.width);
        }
        if draft.code.opcode == Opcode::Isam {
            draft.code.mask = defs.iter().fold(0, |mask, def| mask | 1 << def.offset);
        } else {
            draft.code.count = run.len() as u16;
        }
        self.emit_ordered(draft.code, &defs, &draft.uses, effects_of(memory.space.class(), memory.access, is_store));
    }

    pub(super) fn select_table(&mut self, value: Value) {
        self.load_const(value, self.consts.table_bases[self.function[value].imm as usize].into());
    }

    /// Reads the const at `base` plus the value's first argument.
    fn load_const(&mut self, value: Value, mut base: u32) {
        let mut index = self.function[value].arg(0);
        if self.computed(index) == Some(Op::IAdd)
            && let Some(term) = self.function.constant(self.function[index].arg(1))
        {
            (index, base) = (self.function[index].arg(0), base.wrapping_add(term));
        }
        let near = if (-512..512).contains(&(base as i32)) { base } else { base & 255 };
        let index = if near == base { self.source(index) } else { Source::full(self.sum(index, base - near)) };
        self.load_a0(index);
        let code = Instruction::convert(
            Type::U32,
            register(Width::Full),
            Type::U32,
            Operand::new(OperandKind::RelativeConst, near as i32),
        );
        self.emit(code, &[Ref::dst(self.result(value))], &[Ref::new(Reg::A0, Field::Implied)]);
    }

    /// Names a cat6 descriptor.
    pub(super) fn bind(&mut self, draft: &mut Draft, set: u8, index: Source, access: Access) {
        draft.code.binding = Binding { set: Some(set), ..Binding::default() };
        if let Place::Literal(index @ ..256) = index.place {
            draft.code.binding.index = index as u8;
            return;
        }
        draft.code.binding.mode =
            if access.has(Access::NON_UNIFORM) { IndexMode::NonUniform } else { IndexMode::Uniform };
        let reg = self.reg_of(index.place, Width::Full);
        draft.set(Instruction::INDEX, reg);
    }

    pub(super) fn set_vector_offset(&mut self, draft: &mut Draft, index: Value, vectors: u32) {
        if index == Value::ZERO && vectors < 256 {
            draft.code.src[0] = Operand::immediate(vectors as i32);
        } else {
            let reg = self.sum(index, vectors);
            draft.set(0, reg);
        }
    }

    fn address_uniform(&mut self, memory: Memory, args: &[Value], offset: u32) -> Draft {
        let mut draft = Draft::new(Opcode::Ldc, Type::U32);
        self.set_vector_offset(&mut draft, args[1], (offset as i32 >> 4) as u32);
        draft.code.offset = (offset / 4 % 4) as i32;
        let descriptor = self.source(args[0]);
        self.bind(&mut draft, memory.set, descriptor, memory.access);
        draft
    }

    /// Whether a load may go through the texture cache, which is faster but does not see stores.
    fn is_cached(&self, memory: Memory) -> bool {
        self.task.gpu.has_16bit_buffers && self.task.optimizes && Op::Load(memory).is_pure()
    }

    /// Sets the element operand, with as much of the constant as the immediate's `mask` has room for.
    fn set_element(&mut self, draft: &mut Draft, memory: Memory, index: Value, offset: u32, mask: u32) {
        let elements = (offset as i32 >> memory.shift) as u32;
        // The hardware's sum is what is checked against the buffer's end, but a negative part must not stand alone.
        let near = if (elements as i32) < 0 { 0 } else { elements & mask };
        let reg = self.sum(index, elements - near);
        draft.set(0, reg);
        draft.code.offset = near as i32;
    }

    fn address_cached(&mut self, memory: Memory, args: &[Value], offset: u32, ty: Type) -> Draft {
        let mut draft = Draft::new(Opcode::Isam, ty);
        draft.code.flags = Flags::VECTOR;
        self.set_element(&mut draft, memory, args[1], offset, 255);
        self.bind_texture(&mut draft, [memory.set; 2], [args[0], Value::ZERO], memory.access);
        draft
    }

    fn address_buffer(&mut self, opcode: Opcode, memory: Memory, args: &[Value], offset: u32, ty: Type) -> Draft {
        let mut draft = Draft::new(opcode, ty);
        let has_immediate = self.task.gpu.has_16bit_buffers && opcode != Opcode::AtomicB;
        self.set_element(&mut draft, memory, args[1], offset, if has_immediate { 127 } else { 0 });
        let descriptor = self.source(args[0]);
        self.bind(&mut draft, memory.set, descriptor, memory.access);
        draft
    }

    fn address_local(&mut self, opcode: Opcode, index: Value, offset: u32, ty: Type) -> Draft {
        let mut draft = Draft::new(opcode, ty);
        let near = if BYTE_OFFSETS.contains(&(offset as i32)) { offset } else { offset % BYTE_OFFSETS.end as u32 };
        let reg = self.sum(index, offset - near);
        draft.set(0, reg);
        draft.code.offset = near as i32;
        draft
    }

    fn address_global(&mut self, is_store: bool, memory: Memory, args: &[Value], offset: u32, ty: Type) -> Draft {
        let mut draft = Draft::new(if is_store { Opcode::Stg } else { Opcode::Ldg }, ty);
        let (mut index, elements) = (args[2], offset >> memory.shift);
        if index == Value::ZERO && offset < BYTE_OFFSETS.end as u32 {
            draft.code.src[0] = self.vector(&args[..2], 0, &mut draft.uses);
            draft.code.offset = offset as i32;
            return draft;
        }
        if !offset.is_multiple_of(ty.bytes()) {
            let pair = self.whole_address(memory, args, offset);
            draft.set_pair(0, pair);
            return draft;
        }
        draft.code.opcode = if is_store { Opcode::StgA } else { Opcode::LdgA };
        draft.code.src[0] = self.vector(&args[..2], 0, &mut draft.uses);
        if self.computed(index) == Some(Op::Shl)
            && let Some(count @ ..4) = self.function.constant(self.function[index].arg(1)).filter(|_| elements < 4)
            && self.function[self.function[index].arg(0)].bits.leading_zeros() >= count
        {
            (index, draft.code.shift) = (self.function[index].arg(0), count as u8);
        }
        let reg = self.sum(index, elements & !3);
        draft.set(1, reg);
        draft.code.offset = (elements & 3) as i32;
        draft
    }

    /// A global address with its index and its constant added in.
    fn whole_address(&mut self, memory: Memory, args: &[Value], offset: u32) -> [Reg; 2] {
        let mut pair = [args[0], args[1]].map(|word| self.own_reg(word));
        let mut terms: SmallVec<[Source; 2]> = SmallVec::new();
        if args[2] != Value::ZERO {
            let (index, bytes) = (self.source(args[2]), self.temporary(Width::Full));
            self.alu(Opcode::ShlB, bytes, &[index, Source::int(memory.shift.into())]);
            terms.push(Source::full(bytes));
        }
        terms.extend((offset != 0).then_some(Source::int(offset)));
        for term in terms {
            let [low, carry, high] = [Width::Full; 3].map(|width| self.temporary(width));
            self.alu(Opcode::AddU, low, &[Source::full(pair[0]), term]);
            let compare = self.alu(Opcode::CmpsU, carry, &[Source::full(low), term]);
            self.mir[compare].code.condition = Condition::Lt;
            self.alu(Opcode::AddU, high, &[Source::full(pair[1]), Source::full(carry)]);
            pair = [low, high];
        }
        pair
    }

    pub(super) fn select_atomic(&mut self, value: Value, memory: Memory, atomic: Atomic) {
        let (args, offset) = (self.function.args(value), self.function[value].imm);
        let data = &args[memory.base_len() + 1..];
        let (operation, ty) = atomic_operation(atomic);
        let mut draft = Draft::new(if memory.space == Space::Global { Opcode::AtomicG } else { Opcode::AtomicL }, ty);
        match memory.space {
            Space::Buffer => draft = self.address_buffer(Opcode::AtomicB, memory, args, offset, ty),
            Space::Global => {
                let pair = self.whole_address(memory, args, offset);
                draft.set_pair(0, pair);
            }
            _ => {
                let address = self.sum(args[0], offset);
                draft.set(0, address);
            }
        }
        draft.code.atomic = operation;
        self.finish_atomic(value, draft, data, memory.space.class());
    }

    pub(super) fn finish_atomic(&mut self, value: Value, mut draft: Draft, data: &[Value], class: usize) {
        let mut defs = Refs::from_elem(Ref::dst(self.ask(value)), 1);
        if draft.code.opcode == Opcode::AtomicB {
            // The operands follow the result, and the whole vector is written.
            for (offset, &operand) in (1..).zip(data) {
                let source = self.source(operand);
                let (copy, clobbered) = (self.copy_of(source), self.temporary(Width::Full));
                draft.uses.push(Ref { offset, ..Ref::dst(copy) });
                defs.push(Ref { offset, continues: true, ..Ref::dst(clobbered) });
            }
        } else {
            draft.code.src[Instruction::DATA] = self.vector(data, Instruction::DATA, &mut draft.uses);
        }
        draft.code.dst = register(Width::Full);
        self.emit_ordered(draft.code, &defs, &draft.uses, Effects::write(class));
    }
}
