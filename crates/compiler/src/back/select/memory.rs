//! Loads, stores and atomics, and reads of the const file at an index.

use super::Selector;
use super::address::Address;
use super::clusters::VectorAccess;
use super::draft::Draft;
use super::sources::{Src, bits_type, placeholder};
use crate::back::consts::factorize;
use crate::back::mir::{Effects, Field, Ref, Refs, Reg, component_mask};
use crate::ir::{Access, Atomic, BufferWrites, Memory, Op, Space, Value, Width};
use crate::rules::rule;
use neep_isa::{AtomicOp, Instruction, Opcode, Operand, OperandKind, Type};
use smallvec::SmallVec;

/// The offsets that `c<a0.x + n>` has room for.
const RELATIVE_OFFSETS: std::ops::Range<i32> = -512..512;
/// Of a larger offset, what is left over from a multiple of this stays in the operand.
const RELATIVE_STEP: u32 = 256;

/// The effects of a load from a class of memory.
pub fn load_effects(class: usize, access: Access) -> Effects {
    if access.has(Access::VOLATILE) {
        // It must keep its order even among other loads.
        Effects::write(class)
    } else if access.has(Access::READ_ONLY) {
        Effects::NONE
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
        Atomic::Exchange | Atomic::LongExchange => AtomicOp::Exchange,
        Atomic::CompareExchange | Atomic::LongCompareExchange => AtomicOp::CompareExchange,
    };
    let ty = match atomic {
        Atomic::SMin | Atomic::SMax => Type::S32,
        Atomic::LongExchange | Atomic::LongCompareExchange => Type::U64,
        _ => Type::U32,
    };
    (operation, ty)
}

fn access_type(memory: Memory, width: Width) -> Type {
    if memory.access.has(Access::BYTE) { Type::U8 } else { bits_type(width) }
}

impl<'a> Selector<'a> {
    fn address_of(&self, access: Value, mut memory: Memory) -> Address<'a> {
        let args = self.function.args(access);
        let writes =
            || self.buffer_writes.get_or_init(|| BufferWrites::new(self.function, |it| self.task.liveness.is_live(it)));
        if self.task.caches_loads
            && memory.space == Space::Buffer
            && !memory.access.has(Access::READ_ONLY)
            && writes().spares(self.function, access)
            && rule("select_unwritten_buffer")
        {
            memory.access = memory.access | Access::READ_ONLY;
        }
        Address { memory, args, offset: self.function[access].imm }
    }

    /// The arguments that follow an access's address.
    fn data_of(&self, access: Value, memory: Memory) -> &'a [Value] {
        &self.function.args(access)[memory.base_len() + 1..]
    }

    /// Selects the vector accesses that are anchored at a load or store.
    pub(super) fn select_access(&mut self, anchor: Value, memory: Memory) {
        for vector in self.clusters.take(anchor) {
            self.select_vector(anchor, vector, memory);
        }
    }

    fn select_vector(&mut self, anchor: Value, vector: VectorAccess, memory: Memory) {
        let op = self.function[anchor].op;
        if memory.space == Space::Registers {
            return if op.writes_memory() { self.store_to_array(anchor) } else { self.load_from_array(anchor) };
        }
        if op.writes_memory() {
            let stores: SmallVec<[Value; 4]> = vector.into_iter().flatten().collect();
            self.select_store(&stores, memory);
            return;
        }
        if op.has_effect() {
            // A volatile load needs a destination even if nothing reads it.
            self.ask(anchor);
        }
        // The components at either end that nothing has asked for are left out.
        let is_asked = |load: &Option<Value>| load.is_some_and(|load| self.regs[load.index()].is_some());
        if let Some(first) = vector.iter().position(is_asked)
            && let Some(last) = vector.iter().rposition(is_asked)
        {
            self.select_load(&vector[first..=last], memory);
        }
    }

    fn select_store(&mut self, stores: &[Value], memory: Memory) {
        let ty = access_type(memory, self.function[stores[0]].width);
        let mut draft = self.draft_store(self.address_of(stores[0], memory), ty);
        let data: SmallVec<[Value; 4]> = stores.iter().map(|&store| self.data_of(store, memory)[0]).collect();
        self.set_values(&mut draft, Instruction::DATA, &data);
        draft.code.count = stores.len() as u16;
        self.emit_ordered(draft.code, &[], &draft.uses, Effects::write(memory.space.class()));
    }

    fn select_load(&mut self, loads: &[Option<Value>], memory: Memory) {
        let first = loads[0].expect("a vector starts with a load that is asked for");
        let width = self.function[first].width;
        let address = self.address_of(first, memory);
        if memory.space == Space::Push {
            debug_assert_eq!(loads.len(), 1);
            let dwords = address.offset as i32 / 4;
            self.load_const(first, u32::from(self.consts.push_base).wrapping_add_signed(dwords));
            return;
        }
        if memory.has_dynamic_component() {
            return self.load_dynamic_component(first, address);
        }

        let mut draft = self.draft_load(address, access_type(memory, width));
        // Only `isam` has a write mask. The others write their holes too.
        let has_mask = draft.code.opcode == Opcode::Isam;
        let parts =
            (0..).zip(loads).filter_map(|(component, load)| match load.and_then(|load| self.regs[load.index()]) {
                Some(reg) => Some((component, reg)),
                None if has_mask => None,
                None => Some((component, self.temporary(width))),
            });
        let defs: Refs = Ref::vector(Field::Dst, parts).collect();
        draft.code.dst = placeholder(width);
        if has_mask {
            draft.code.mask = component_mask(&defs);
        } else {
            draft.code.count = loads.len() as u16;
        }
        self.emit_ordered(draft.code, &defs, &draft.uses, load_effects(memory.space.class(), address.memory.access));
    }

    /// `ldc` takes a constant component, so a dynamic one is picked from the whole vec4.
    fn load_dynamic_component(&mut self, load: Value, address: Address<'_>) {
        let dword = Src::full(self.plus_constant(address.index(), (address.offset as i32 >> 2) as u32));
        let [vec4, is_y_or_w, is_z_or_w] = [(Opcode::ShrB, 2), (Opcode::AndB, 1), (Opcode::AndB, 2)]
            .map(|(opcode, literal)| self.full_result(opcode, &[dword, Src::int(literal)]));

        let mut draft = Draft::new(Opcode::Ldc, Type::U32);
        draft.set_reg(0, vec4);
        self.bind_buffer(&mut draft, address);
        draft.code.dst = placeholder(Width::Full);
        draft.code.count = 4;
        let components: [Reg; 4] = std::array::from_fn(|_| self.temporary(Width::Full));
        let defs: Refs = Ref::vector(Field::Dst, (0..).zip(components)).collect();
        self.emit_ordered(draft.code, &defs, &draft.uses, load_effects(Space::Uniform.class(), address.memory.access));

        let [x, y, z, w] = components;
        let x_or_y = self.full_result(Opcode::SelB32, &[y, is_y_or_w, x].map(Src::full));
        let z_or_w = self.full_result(Opcode::SelB32, &[w, is_y_or_w, z].map(Src::full));
        self.alu(Opcode::SelB32, self.result(load), &[z_or_w, is_z_or_w, x_or_y].map(Src::full));
    }

    pub(super) fn select_table(&mut self, value: Value) {
        let table = self.function[value].imm as usize;
        self.load_const(value, self.consts.table_bases[table].into());
    }

    /// Reads the const at `base` plus the value's first argument.
    fn load_const(&mut self, value: Value, mut base: u32) {
        let mut index = self.function[value].arg(0);
        // Neighbouring elements share a0.x if the constant is taken out of their indices.
        if self.computed(index) == Some(Op::IAdd)
            && let Some(term) = self.function.constant(self.function[index].arg(1))
            && rule("select_relative_offset")
        {
            index = self.function[index].arg(0);
            base = base.wrapping_add(term);
        }
        let immediate = if RELATIVE_OFFSETS.contains(&(base as i32)) { base } else { base % RELATIVE_STEP };
        let a0 = self.load_a0_with_sum(index, base.wrapping_sub(immediate));
        let source = Operand::new(OperandKind::RelativeConst, immediate as i32);
        let code = Instruction::convert(Type::U32, placeholder(Width::Full), Type::U32, source);
        self.emit(code, &[Ref::dst(self.result(value))], &[a0]);
    }

    fn load_a0_with_sum(&mut self, index: Value, term: u32) -> Ref {
        let (factor, scale) = factorize(self.function, index);
        let is_scaled = scale > 1 && self.computed(index).is_some() && self.computed(factor).is_some();
        if term == 0 && is_scaled && self.task.folds && rule("select_index_scaled_into_half") {
            let factor = self.source(factor);
            let scaled = self.scaled_index(factor, scale);
            return self.load_a0_from_half(scaled);
        }
        let sum = if term == 0 { self.source(index) } else { Src::full(self.plus_constant(index, term)) };
        self.load_a0(sum)
    }

    pub(super) fn select_atomic(&mut self, value: Value, memory: Memory, atomic: Atomic) {
        let (operation, ty) = atomic_operation(atomic);
        let mut draft = self.draft_atomic(self.address_of(value, memory), ty);
        draft.code.atomic = operation;
        self.finish_atomic(value, draft, self.data_of(value, memory), memory.space.class());
    }

    /// Adds the operands and the result to an atomic that has its address.
    pub(super) fn finish_atomic(&mut self, value: Value, mut draft: Draft, data: &[Value], class: usize) {
        let mut defs = self.all_results(value);
        if draft.code.opcode == Opcode::AtomicB {
            // The operands follow the result in one vector, all of which is written. So they need their own.
            for (offset, &operand) in (defs.len() as u8..).zip(data) {
                let copy = self.disposable_reg(operand);
                let clobbered = self.temporary(Width::Full);
                draft.uses.push(Ref { offset, ..Ref::dst(copy) });
                defs.push(Ref { offset, continues: true, ..Ref::dst(clobbered) });
            }
        } else {
            self.set_values(&mut draft, Instruction::DATA, data);
        }
        draft.code.dst = placeholder(Width::Full);
        self.emit_ordered(draft.code, &defs, &draft.uses, Effects::write(class));
    }
}
