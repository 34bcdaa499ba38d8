//! Loads and stores through pointers.

use super::Translator;
use crate::emit::{Emitter, Leaf, SetChoice, Values};
use crate::error::Result;
use crate::front::pointer::{Pointer, Root};
use crate::front::reader::{Id, Instruction};
use crate::front::types::{Kind, Leaves, TypeId};
use crate::front::usage::Usage;
use crate::front::values::Operand;
use crate::ir::{Access, Address, Local, Memory, Op, Space, Value};
use crate::layout::DescriptorKind;
use smallvec::SmallVec;
use spirv::MemoryAccess;

/// The `maxPushConstantsSize` of the driver.
const PUSH_CONSTANT_BYTES: u32 = 256;

/// Makes a pointer volatile if a memory operand asks that the access happen as written.
#[inline]
fn with_operands(mut pointer: Pointer, mask: Option<u32>) -> Pointer {
    let Some(mask) = mask.map(MemoryAccess::from_bits_retain) else { return pointer };
    let is_coherent = mask.intersects(MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE);
    // Shared memory has no cache, and so is coherent anyway.
    let is_shared = matches!(pointer.root, Root::Memory(Space::Shared));
    if mask.contains(MemoryAccess::VOLATILE) || (is_coherent && !is_shared) {
        pointer.usage |= Usage::VOLATILE;
    }
    pointer
}

impl Translator<'_> {
    pub fn load_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let pointer = with_operands(self.pointer(inst.word(3)?)?, inst.optional(4));
        let first = self.values.mark();
        self.require_type(inst.word(2)?, self.result_type(inst)?, pointer.ty)?;
        self.b.exact = self.info.is_exact();
        self.load(pointer)?;
        self.define_from(inst, first)
    }

    pub fn store_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let pointer = with_operands(self.pointer(inst.word(1)?)?, inst.optional(3));
        self.store_id(pointer, inst.word(2)?)
    }

    pub fn copy_memory(&mut self, inst: Instruction<'_>) -> Result<()> {
        // One operand may serve both pointers, and a second seldom differs, so each gets the demands of both.
        let mask = inst.optional(3).map(|mask| mask | second_mask(inst, mask));
        let target = with_operands(self.pointer(inst.word(1)?)?, mask);
        let source = with_operands(self.pointer(inst.word(2)?)?, mask);
        let first = self.values.mark() as u32;
        self.require_type(inst.word(2)?, source.ty, target.ty)?;
        self.load(source)?;
        self.store(target, Operand { ty: source.ty, first, len: self.values.mark() as u32 - first })
    }

    #[inline]
    pub fn store_id(&mut self, pointer: Pointer, id: Id) -> Result<()> {
        let operand = self.operand_of(id, pointer.ty)?;
        self.store(pointer, operand)
    }

    pub fn store_values(&mut self, pointer: Pointer, values: &[Value]) -> Result<()> {
        let operand = Operand { ty: pointer.ty, first: self.values.mark() as u32, len: values.len() as u32 };
        self.values.extend(values);
        self.store(pointer, operand)
    }

    /// Adds the scalars that a pointer points to to the pool.
    #[inline]
    pub fn load(&mut self, pointer: Pointer) -> Result<()> {
        match pointer.root {
            Root::Local(local) => self.load_slots(local, pointer.offset, pointer.constant, pointer.ty),
            Root::Ports(slots) => self.load_ports(slots, pointer, None),
            Root::Memory(space) => self.load_memory(space, pointer),
            // The descriptor is a uniform buffer's, and the structure starts with its own address.
            Root::Descriptors { .. } if self.types[pointer.ty].kind == Kind::AccelerationStructure => {
                self.load_memory(Space::Uniform, pointer)
            }
            Root::Descriptors { space: None, stride, .. } if !self.types[pointer.ty].is_array() => {
                self.load_handles(pointer, stride);
                Ok(())
            }
            Root::Vertices(_) | Root::Descriptors { .. } | Root::ChosenBuffers => {
                self.for_each_element(pointer, &mut |this, element, _| this.load(element))
            }
            Root::Texel(_) => Err(invalid!("only atomics may use a pointer to a texel")),
        }
    }

    /// Adds the handle of an image or a sampler to the pool, or both of a combined one.
    fn load_handles(&mut self, pointer: Pointer, stride: u32) {
        let [index, set] = pointer.base;
        let usage = self.b.int(pointer.usage.0.into());
        self.values.extend(&[set, index, usage]);
        if let Kind::SampledImage(_) = self.types[pointer.ty].kind {
            // The sampler's descriptor follows the image's, if the binding has one.
            let sampler = self.b.iadd_imm(index, u32::from(stride > 1));
            self.values.extend(&[set, sampler, usage]);
        }
    }

    #[inline]
    pub fn store(&mut self, pointer: Pointer, operand: Operand) -> Result<()> {
        self.spend_on(pointer.ty)?;
        match pointer.root {
            Root::Local(local) if pointer.offset == Value::ZERO => self.store_slots(local, pointer.constant, operand),
            Root::Local(local) => {
                for (slot, &value) in (0..).zip(self.values.scalars(operand)) {
                    let offset = self.b.iadd_imm(pointer.offset, pointer.constant.wrapping_add(slot));
                    self.b.store_indexed(local, offset, value);
                }
            }
            Root::Ports(slots) => self.store_ports(slots, pointer, operand)?,
            Root::Vertices(_) => self.for_each_element(pointer, &mut |this, element, index| {
                let len = this.types[element.ty].scalars;
                this.store(element, Operand { ty: element.ty, first: operand.first + index * len, len })
            })?,
            Root::Memory(space @ (Space::Buffer | Space::Global | Space::Shared | Space::Private)) => {
                let (leaves, address) = self.find_leaves(space, pointer);
                let sets = self.candidate_sets(address, pointer.base[1]);
                let values = self.values.scalars(operand);
                self.b.at_address(address, sets, &mut |b, address| {
                    b.store_leaves(address, &leaves, values);
                    Values::new()
                });
            }
            _ => return Err(invalid!("the pointer cannot be stored through")),
        }
        Ok(())
    }

    #[inline(never)]
    fn for_each_element(
        &mut self,
        array: Pointer,
        visit: &mut dyn FnMut(&mut Self, Pointer, u32) -> Result<()>,
    ) -> Result<()> {
        self.spend_on(array.ty)?;
        for index in 0..self.types.part_count(array.ty) {
            let mut element = array;
            let constant = self.b.int(index);
            self.step_into(&mut element, constant)?;
            visit(self, element, index)?;
        }
        Ok(())
    }

    /// Adds a value to the pool from a local's slots, starting at `offset` + `slot`.
    #[inline]
    pub fn load_slots(&mut self, local: Local, offset: Value, mut slot: u32, ty: TypeId) -> Result<()> {
        self.spend_on(ty)?;
        let b = &mut self.b;
        self.types.visit_scalars(ty, &mut |scalar| {
            let loaded = match offset {
                Value::ZERO => b.load_local(local, slot, scalar.width()),
                _ => ir!(b, load_indexed(local, iadd_imm(offset, slot), scalar.width())),
            };
            self.values.push(b.clear_spare_bits(scalar, loaded));
            slot = slot.wrapping_add(1);
        });
        Ok(())
    }

    #[inline]
    pub fn store_slots(&mut self, local: Local, first: u32, operand: Operand) {
        for (slot, &value) in (0..).zip(self.values.scalars(operand)) {
            self.b.store_local(local, first.wrapping_add(slot), value);
        }
    }

    /// The address that a pointer into memory holds, with set 0.
    pub fn address(&self, space: Space, pointer: Pointer) -> Address {
        let mut usage = pointer.usage;
        let has_descriptor = matches!(space, Space::Uniform | Space::Buffer);
        if !has_descriptor || self.b.as_constant(pointer.base[0]).is_some() {
            usage = usage.without(Usage::NON_UNIFORM);
        }
        match space {
            // These cannot change while the shader runs.
            Space::Uniform | Space::Push => usage = usage.without(Usage::VOLATILE),
            // Blocks in shared memory overlay one another, so one that is not written may still change.
            Space::Shared => usage = usage.without(Usage::NON_WRITABLE),
            _ => {}
        }
        let access = usage.access().with(Access::ROBUST, self.info.key().robust && space == Space::Buffer);
        Address {
            memory: Memory { shift: pointer.shift, ..Memory::new(space, 0, access) },
            base: pointer.base,
            offset: pointer.offset,
            constant: pointer.constant,
        }
    }

    /// The sets that an address may be in, if it goes through a descriptor. `set` holds the number of the actual one.
    pub fn candidate_sets(&self, address: Address, set: Value) -> SetChoice {
        match address.memory.space {
            Space::Uniform | Space::Buffer => self.sets_holding(set, |kind| kind == DescriptorKind::StorageBuffer),
            _ => SetChoice::NONE,
        }
    }

    /// The sets that `set` may name: itself if it is constant, or else each that has a binding that `suits`.
    pub fn sets_holding(&self, set: Value, suits: fn(DescriptorKind) -> bool) -> SetChoice {
        let bit = |number: u32| if number < self.b.gpu.limits.descriptor_sets { 1 << number } else { 0 };
        if let Some(known) = self.b.as_constant(set) {
            return SetChoice { set, candidates: bit(known) };
        }
        let bindings = self.layout.bindings_holding(suits);
        let candidates = bindings.fold(0, |sets, binding| sets | bit(binding.hardware_set.into()));
        SetChoice { set, candidates }
    }

    fn find_leaves(&self, space: Space, mut pointer: Pointer) -> (SmallVec<[Leaf; 16]>, Address) {
        let found = Leaves::of(&self.types, pointer.ty, self.is_laid_out(space).then_some(pointer.matrix));
        pointer.usage = pointer.usage.with(Usage::VOLATILE, found.is_volatile);
        (found.leaves, self.address(space, pointer))
    }

    #[inline(never)]
    fn load_memory(&mut self, space: Space, pointer: Pointer) -> Result<()> {
        self.spend_on(pointer.ty)?;
        let (leaves, address) = self.find_leaves(space, pointer);
        let is_past_push_constants = |leaf: &Leaf| leaf.offset.saturating_add(pointer.constant) >= PUSH_CONSTANT_BYTES;
        if space == Space::Push && leaves.iter().any(is_past_push_constants) {
            return Err(over_limit!("the push constants take more than {PUSH_CONSTANT_BYTES} bytes"));
        }
        let sets = self.candidate_sets(address, pointer.base[1]);
        let load = &mut |b: &mut Emitter, address| leaves.iter().map(|&leaf| b.load_leaf(address, leaf)).collect();
        self.values.extend(&self.b.at_address(address, sets, load));
        Ok(())
    }

    pub fn array_length(&mut self, inst: Instruction<'_>) -> Result<()> {
        let mut pointer = self.pointer(inst.word(3)?)?;
        let member = self.b.int(inst.word(4)?);
        self.step_into(&mut pointer, member)?;
        let (Root::Memory(Space::Buffer), Kind::Array { length: 0, stride: stride @ 1.., .. }) =
            (pointer.root, self.types[pointer.ty].kind)
        else {
            return Err(invalid!("the member is not a run-time array with a stride, in a storage buffer"));
        };
        let address = self.address(Space::Buffer, pointer);
        let sets = self.candidate_sets(address, pointer.base[1]);
        let length = self.b.at_address(address, sets, &mut |b, address| {
            let Memory { set, access, .. } = address.memory;
            // The descriptor counts the smallest units that the GPU can access.
            let units = b.unary(Op::BufferSize { set, access }, address.base[0]);
            let unit_bytes = b.smallest_access(Space::Buffer);
            let bytes = b.shl_imm(units, unit_bytes.ilog2());
            // A null descriptor has no bytes, not even those before the array.
            let start = ir!(b, iadd_imm(byte_offset(address), address.constant));
            let within = if start == Value::ZERO { bytes } else { b.binary(Op::USubSat, bytes, start) };
            Values::from_slice(&[ir!(b, binary(Op::UDiv, within, int(stride)))])
        });
        self.define(inst, &length)
    }
}

/// The mask of the second memory operand of an `OpCopyMemory`, or 0.
fn second_mask(inst: Instruction<'_>, first: u32) -> u32 {
    let with_operand =
        MemoryAccess::ALIGNED | MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
    inst.optional(4 + (first & with_operand.bits()).count_ones() as usize).unwrap_or(0)
}
