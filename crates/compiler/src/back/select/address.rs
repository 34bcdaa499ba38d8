//! The addressing modes of each kind of memory.
//!
//! An address in the IR is a base, an index and a constant offset in bytes. Each function here starts an instruction,
//! puts as much of the constant as it can into the immediate, and adds the rest to the index. The rest is a round
//! number, so that neighbouring accesses share the sum.

use super::Selector;
use super::descriptors::Descriptor;
use super::draft::Draft;
use super::sources::Src;
use crate::back::mir::Reg;
use crate::ir::{Memory, Op, Space, Value, Width};
use crate::rules::rule;
use neep_isa::{Condition, Flags, Generation, Opcode, Operand, Type};

/// The immediate offsets of `ldl`, `ldg` and their kin lie within this many bytes, to either side.
const BYTE_REACH: u32 = 4096;
/// The vec4 that `ldc` reaches without a register.
const LDC_REACH: u32 = 256;
/// The masks of the immediate offsets of `isam.v`, and of `ldib` and `stib`, in elements.
const ISAM_OFFSET_MASK: u32 = 255;
const LDIB_OFFSET_MASK: u32 = 127;
/// `ldg.a` and `stg.a` have a shift and an offset in elements, both below this.
const SCALED_REACH: u32 = 4;
/// From the a7xx they have no shift, and an offset in bytes below this.
const UNSCALED_REACH: u32 = 256;

/// The address of one access.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub memory: Memory,
    /// The base, and then the index. A buffer's base is its descriptor, a global one is two words, and others have
    /// none.
    pub args: &'a [Value],
    pub offset: u32,
}

impl Address<'_> {
    pub fn index(&self) -> Value {
        self.args[self.memory.base_len()]
    }
}

impl Selector<'_> {
    pub(super) fn draft_load(&mut self, address: Address<'_>, ty: Type) -> Draft {
        match address.memory.space {
            Space::Uniform => self.draft_uniform(address),
            Space::Buffer if self.is_cacheable(address.memory) => self.draft_cached(address, ty),
            Space::Buffer => self.draft_buffer(Opcode::Ldib, address, ty),
            Space::Global => self.draft_global(Opcode::Ldg, Opcode::LdgA, address, ty),
            Space::Shared => self.draft_local(Opcode::Ldl, address, ty),
            Space::InterStage => self.draft_local(Opcode::Ldlw, address, ty),
            Space::Private => self.draft_local(Opcode::Ldp, address, ty),
            Space::Push | Space::Registers => unreachable!("a move reads these"),
        }
    }

    pub(super) fn draft_store(&mut self, address: Address<'_>, ty: Type) -> Draft {
        match address.memory.space {
            Space::Buffer => self.draft_buffer(Opcode::Stib, address, ty),
            Space::Global => self.draft_global(Opcode::Stg, Opcode::StgA, address, ty),
            Space::Shared => self.draft_local(Opcode::Stl, address, ty),
            Space::InterStage => self.draft_local(Opcode::Stlw, address, ty),
            Space::Private => self.draft_local(Opcode::Stp, address, ty),
            Space::Uniform | Space::Push => unreachable!("the front end refuses stores to constant memory"),
            Space::Registers => unreachable!("a move writes these"),
        }
    }

    /// Atomics have no immediate offset.
    pub(super) fn draft_atomic(&mut self, address: Address<'_>, ty: Type) -> Draft {
        match address.memory.space {
            Space::Buffer if ty == Type::U64 && self.task.gpu.generation == Generation::A7xx => {
                // There its index counts 16 bits.
                let dwords = self.plus_constant(address.index(), address.offset >> address.memory.shift);
                let halves = self.full_result(Opcode::ShlB, &[Src::full(dwords), Src::int(1)]);
                let mut draft = Draft::new(Opcode::AtomicB, ty);
                draft.set_reg(0, halves);
                self.bind_buffer(&mut draft, address);
                draft
            }
            Space::Buffer => self.draft_buffer(Opcode::AtomicB, address, ty),
            Space::Global => {
                let mut draft = Draft::new(Opcode::AtomicG, ty);
                draft.set_regs(0, &self.whole_address(address));
                draft
            }
            _ => {
                let mut draft = Draft::new(Opcode::AtomicL, ty);
                draft.set_reg(0, self.plus_constant(address.index(), address.offset));
                draft
            }
        }
    }

    /// Sets the operand of `ldc` or `ldc.k` that counts vec4.
    pub(super) fn set_vec4_index(&mut self, draft: &mut Draft, index: Value, constant: u32) {
        if index == Value::ZERO && constant < LDC_REACH {
            draft.code.src[0] = Operand::immediate(constant as i32);
        } else {
            draft.set_reg(0, self.plus_constant(index, constant));
        }
    }

    pub(super) fn bind_buffer(&mut self, draft: &mut Draft, address: Address<'_>) {
        let descriptor = self.source(address.args[0]);
        self.bind(draft, address.memory.set, descriptor, address.memory.access);
    }

    fn draft_uniform(&mut self, address: Address<'_>) -> Draft {
        let mut draft = Draft::new(Opcode::Ldc, Type::U32);
        let vec4s = (address.offset as i32).div_euclid(16);
        self.set_vec4_index(&mut draft, address.index(), vec4s as u32);
        // Its immediate is the first component.
        draft.code.offset = (address.offset / 4 % 4) as i32;
        self.bind_buffer(&mut draft, address);
        draft
    }

    /// Whether a load may go through the texture cache, which is faster but does not see stores.
    fn is_cacheable(&self, memory: Memory) -> bool {
        self.task.gpu.has_16bit_buffers && self.task.caches_loads && Op::Load(memory).is_pure()
    }

    /// Sets the operand that counts elements, with as much of the constant in the immediate as `mask` has room for.
    fn set_element(&mut self, draft: &mut Draft, address: Address<'_>, mask: u32) {
        let elements = address.offset as i32 >> address.memory.shift;
        // The hardware's sum is what is checked against the buffer's end, but a negative part must not stand alone.
        let immediate = if elements < 0 { 0 } else { elements & mask as i32 };
        draft.set_reg(0, self.plus_constant(address.index(), (elements - immediate) as u32));
        draft.code.offset = immediate;
    }

    fn draft_cached(&mut self, address: Address<'_>, ty: Type) -> Draft {
        let mut draft = Draft::new(Opcode::Isam, ty);
        draft.code.flags = Flags::VECTOR;
        self.set_element(&mut draft, address, ISAM_OFFSET_MASK);
        let buffer = Descriptor { set: address.memory.set, index: address.args[0] };
        let no_sampler = Descriptor { index: Value::ZERO, ..buffer };
        self.bind_texture(&mut draft, buffer, no_sampler, address.memory.access);
        draft
    }

    fn draft_buffer(&mut self, opcode: Opcode, address: Address<'_>, ty: Type) -> Draft {
        let mut draft = Draft::new(opcode, ty);
        let has_immediate = self.task.gpu.has_16bit_buffers && opcode != Opcode::AtomicB;
        self.set_element(&mut draft, address, if has_immediate { LDIB_OFFSET_MASK } else { 0 });
        self.bind_buffer(&mut draft, address);
        draft
    }

    fn draft_local(&mut self, opcode: Opcode, address: Address<'_>, ty: Type) -> Draft {
        let mut draft = Draft::new(opcode, ty);
        let offset = address.offset;
        let is_in_reach = (-(BYTE_REACH as i32)..BYTE_REACH as i32).contains(&(offset as i32));
        let immediate = if is_in_reach { offset } else { offset % BYTE_REACH };
        draft.set_reg(0, self.plus_constant(address.index(), offset - immediate));
        draft.code.offset = immediate as i32;
        draft
    }

    /// `plain` takes a base and bytes, and `scaled` a base and an index.
    fn draft_global(&mut self, plain: Opcode, scaled: Opcode, address: Address<'_>, ty: Type) -> Draft {
        let mut draft = Draft::new(plain, ty);
        if address.index() == Value::ZERO && address.offset < BYTE_REACH {
            self.set_global_base(&mut draft, address);
            draft.code.offset = address.offset as i32;
        } else if self.task.gpu.generation >= Generation::A7xx {
            self.set_unscaled_address(&mut draft, address);
        } else if address.offset.is_multiple_of(ty.bytes()) {
            draft.code.opcode = scaled;
            self.set_global_base(&mut draft, address);
            self.set_scaled_index(&mut draft, address);
        } else {
            draft.set_regs(0, &self.whole_address(address));
        }
        draft
    }

    /// Accesses that lie close together share one copy of a base that is in the const file.
    fn set_global_base(&mut self, draft: &mut Draft, address: Address<'_>) {
        let words = [self.reg(address.args[0]), self.reg(address.args[1])];
        draft.set_regs(0, &words);
    }

    /// Uses the index of `ldg.a` or `stg.a` that counts bytes, if those surely fit in its 32 bits.
    fn set_unscaled_address(&mut self, draft: &mut Draft, address: Address<'_>) {
        let shift = u32::from(address.memory.shift);
        let most_bytes = u64::from(self.function[address.index()].bits) << shift;
        let immediate = address.offset % UNSCALED_REACH;
        let rest = address.offset - immediate;
        if most_bytes + u64::from(rest) > u32::MAX.into() {
            return draft.set_regs(0, &self.whole_address(address));
        }
        draft.code.opcode = if draft.code.opcode == Opcode::Ldg { Opcode::LdgBytes } else { Opcode::StgBytes };
        draft.code.offset = immediate as i32;
        self.set_global_base(draft, address);
        let bytes = if shift == 0 || address.index() == Value::ZERO {
            self.plus_constant(address.index(), rest)
        } else {
            let index = self.plus_constant(address.index(), rest >> shift);
            self.full_result(Opcode::ShlB, &[Src::full(index), Src::int(shift)])
        };
        draft.set_reg(1, bytes);
    }

    fn set_scaled_index(&mut self, draft: &mut Draft, address: Address<'_>) {
        let elements = address.offset >> address.memory.shift;
        let immediate = elements % SCALED_REACH;
        let mut index = address.index();
        // The hardware's shift keeps the bits that a 32-bit one would lose, so there must be none.
        let shift = &self.function[index];
        if self.computed(index) == Some(Op::Shl)
            && elements == immediate
            && let Some(count @ ..SCALED_REACH) = self.function.constant(shift.arg(1))
            && self.function[shift.arg(0)].bits.leading_zeros() >= count
            && rule("select_scaled_index")
        {
            index = shift.arg(0);
            draft.code.shift = count as u8;
        }
        draft.set_reg(1, self.plus_constant(index, elements - immediate));
        draft.code.offset = immediate as i32;
    }

    /// The two words of a global address, with its index and its constant added in.
    fn whole_address(&mut self, address: Address<'_>) -> [Reg; 2] {
        let mut words = [self.own_reg(address.args[0]), self.own_reg(address.args[1])];
        if address.index() != Value::ZERO {
            let index = self.source(address.index());
            let bytes = self.full_result(Opcode::ShlB, &[index, Src::int(address.memory.shift.into())]);
            words = self.add_to_address(words, Src::full(bytes));
        }
        if address.offset != 0 {
            words = self.add_to_address(words, Src::int(address.offset));
        }
        words
    }

    fn add_to_address(&mut self, [low, high]: [Reg; 2], term: Src) -> [Reg; 2] {
        let new_low = self.full_result(Opcode::AddU, &[Src::full(low), term]);
        // There is no carry flag, but a sum that has wrapped is less than its terms.
        let carry = self.temporary(Width::Full);
        let compare = self.alu(Opcode::CmpsU, carry, &[Src::full(new_low), term]);
        self.mir.code_mut(compare).condition = Condition::Lt;
        let new_high = self.full_result(Opcode::AddU, &[Src::full(high), Src::full(carry)]);
        [new_low, new_high]
    }
}
