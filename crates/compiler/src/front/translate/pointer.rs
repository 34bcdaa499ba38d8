//! Access chains, and the instructions that compare pointers.
//!
//! Only a pointer that is stored, selected or put in a composite is materialised as IR values.

use super::Translator;
use crate::emit::{Num, Scalar};
use crate::error::Result;
use crate::front::pointer::{Pointer, Root};
use crate::front::reader::{Id, Instruction};
use crate::front::types::{Kind, POINTER_SCALARS, TypeId};
use crate::front::usage::Usage;
use crate::front::values::{Definition, Meaning, Operand};
use crate::ir::{Number, Op as Ir, Space, Value};
use crate::layout::DescriptorKind;
use spirv::{Op, StorageClass};

/// What keeping a pointer costs, for the memory that it takes.
const POINTER_STEPS: usize = 4;
/// Below this size, an offset within an array is a 24-bit product.
const SMALL_ARRAY_BYTES: u64 = 1 << 23;

impl Translator<'_> {
    #[inline]
    pub fn keep_pointer(&mut self, pointer: Pointer) -> Meaning {
        self.budget.charge(POINTER_STEPS);
        Meaning::Pointer(self.values.add_pointer(pointer))
    }

    #[inline]
    pub fn define_pointer(&mut self, id: Id, ty: TypeId, pointer: Pointer) -> Result<()> {
        let meaning = self.keep_pointer(pointer);
        self.values.define(id, ty, meaning)
    }

    #[inline]
    pub fn pointer(&mut self, id: Id) -> Result<Pointer> {
        let mut pointer = match self.definition(id)? {
            Definition { meaning: Meaning::Pointer(index), .. } => self.values.pointer(index),
            _ => self.recover_pointer(id)?,
        };
        pointer.usage = pointer.usage.with(Usage::NON_UNIFORM, self.module.is_non_uniform(id));
        Ok(pointer)
    }

    /// Adds a pointer's IR values to the pool, and gives the first. They are the two words of an address, or else:
    ///
    /// 1. its number in the value table plus 1, by which it is found again wherever that stays constant;
    /// 2. its set plus 1, so that only a null pointer has 0;
    /// 3. its descriptor's index;
    /// 4. its whole offset.
    #[inline(never)]
    pub fn materialize_pointer(&mut self, id: Id, ty: TypeId) -> Result<u32> {
        let pointer = self.pointer(id)?;
        let first = self.values.mark();
        if let Root::Memory(Space::Global) = pointer.root {
            let address = self.whole_address(pointer);
            self.values.push_num(address);
        } else {
            self.budget.charge(POINTER_STEPS);
            let [index, set] = pointer.base;
            let origin = self.b.int(self.values.add_pointer(pointer) + 1);
            let set = self.b.iadd_imm(set, 1);
            let offset = ir!(self.b, iadd_imm(shl_imm(pointer.offset, pointer.shift.into()), pointer.constant));
            self.values.extend(&[origin, set, index, offset]);
        }
        let scalars = self.values.mark() - first;
        ensure!(
            scalars == self.types[ty].scalars as usize,
            "%{id} points into another storage class than its type says"
        );
        Ok(first as u32)
    }

    fn whole_address(&mut self, pointer: Pointer) -> Num {
        let base = Num::long(pointer.base[0], pointer.base[1]);
        let offset = Num::long(self.b.shl_imm(pointer.offset, pointer.shift.into()), Value::ZERO);
        ir!(self.b, operate_imm(Ir::IAdd, operate(Ir::IAdd, base, offset), pointer.constant.into()))
    }

    /// The reverse of [`Self::materialize_pointer`].
    #[inline(never)]
    fn recover_pointer(&mut self, id: Id) -> Result<Pointer> {
        let operand = self.operand(id)?;
        let Kind::Pointer { class, pointee: Some(ty), .. } = self.types[operand.ty].kind else {
            return Err(invalid!("%{id} is not a pointer"));
        };
        let &[origin, set, index, offset] = self.values.scalars(operand) else {
            let base = [0, 1].map(|word| self.values.get(operand.first + word));
            // Any two addresses may be equal, whatever their types say.
            return Ok(Pointer { base, usage: Usage::ALIASED, ..Pointer::new(Root::Memory(Space::Global), ty) });
        };
        let known = self.b.as_constant(origin).and_then(|origin| self.values.find_pointer(origin.wrapping_sub(1)));
        if let Some(pointer) = known.filter(|pointer| pointer.ty == ty) {
            return Ok(pointer);
        }
        // Otherwise it is a variable pointer, of which only its IR values are known.
        let is_buffer_array = self.types[ty].is_array() && self.types[self.types.innermost(ty)].is_block;
        let root = match class {
            StorageClass::StorageBuffer if is_buffer_array => Root::ChosenBuffers,
            StorageClass::StorageBuffer => Root::Memory(Space::Buffer),
            StorageClass::Workgroup => Root::Memory(Space::Shared),
            _ => {
                return Err(invalid!(
                    "%{id} is chosen at run time, which a pointer to the storage class {class:?} may not be"
                ));
            }
        };
        let base = [index, self.b.iadd_imm(set, u32::MAX)];
        Ok(Pointer { base, offset, usage: Usage::UNKNOWN, ..Pointer::new(root, ty) })
    }

    /// A pointer to descriptors that has reached one buffer is a pointer to its memory.
    pub fn resolve_buffer(&self, pointer: Pointer) -> Pointer {
        match (pointer.root, self.types[pointer.ty].kind) {
            (_, Kind::Array { .. }) => pointer,
            (Root::Descriptors { space: Some(space), .. }, _) => Pointer { root: Root::Memory(space), ..pointer },
            (Root::ChosenBuffers, _) => Pointer { root: Root::Memory(Space::Buffer), ..pointer },
            _ => pointer,
        }
    }

    /// Whether decorations give the layout of a space.
    pub fn is_laid_out(&self, space: Space) -> bool {
        match space {
            Space::Private => false,
            Space::Shared => self.workgroup.has_explicit_layout(),
            _ => true,
        }
    }

    pub fn access_chain(&mut self, inst: Instruction<'_>, has_element: bool) -> Result<()> {
        let ty = self.result_type(inst)?;
        let mut pointer = self.pointer(inst.word(3)?)?;
        if has_element {
            self.step_across(&mut pointer, inst.word(3)?, inst.word(4)?)?;
        }
        for &id in inst.rest(4 + usize::from(has_element)) {
            let index = self.integer(id, Number::Signed)?;
            if matches!(pointer.root, Root::Descriptors { .. }) && self.module.is_non_uniform(id) {
                pointer.usage |= Usage::NON_UNIFORM;
            }
            self.step_into(&mut pointer, index)?;
        }
        let Kind::Pointer { pointee: Some(pointee), .. } = self.types[ty].kind else {
            return Err(invalid!("the result is not a pointer"));
        };
        self.require_type(inst.word(2)?, pointee, pointer.ty)?;
        self.define_pointer(inst.word(2)?, ty, pointer)
    }

    /// The distance between the elements of the array that the pointer `id` points into.
    fn pointer_stride(&mut self, id: Id, pointer: Pointer) -> Result<u32> {
        let ty = self.definition(id)?.ty;
        Ok(match (pointer.root, self.types[ty].kind) {
            (Root::Memory(space), Kind::Pointer { stride: stride @ 1.., .. }) if self.is_laid_out(space) => stride,
            (Root::Memory(_), _) => self.types[pointer.ty].bytes,
            (Root::Local(_), _) => self.types[pointer.ty].scalars,
            _ => 0,
        })
    }

    /// The `Element` operand of `OpPtrAccessChain`, which may be negative.
    fn step_across(&mut self, pointer: &mut Pointer, id: Id, element: Id) -> Result<()> {
        let stride = self.pointer_stride(id, *pointer)?;
        let index = self.integer(element, Number::Signed)?;
        match pointer.root {
            Root::Memory(Space::Global) => {
                let element = self.scalar(element)?;
                let element = self.b.extend(element, Number::Signed, Scalar::Int64);
                let bytes = self.b.operate_imm(Ir::IMul, element, stride.into());
                let moved = self.b.operate(Ir::IAdd, Num::long(pointer.base[0], pointer.base[1]), bytes);
                pointer.base = [moved.low, moved.high];
            }
            // A block is not within an array in memory, so its neighbours are the next descriptors.
            Root::Memory(Space::Buffer) if self.types[pointer.ty].is_block => self.skip_buffers(pointer, index),
            _ => self.advance(pointer, index, stride, 0),
        }
        Ok(())
    }

    /// Moves a pointer on by `count` storage buffers, within whichever binding it is in.
    #[inline(never)]
    fn skip_buffers(&mut self, pointer: &mut Pointer, count: Value) {
        let [descriptor, set] = pointer.base;
        self.budget.charge(self.layout.bindings().len());
        let bindings = self.layout.bindings_holding(|kind| kind == DescriptorKind::StorageBuffer);
        let mut distance = count;
        for binding in bindings.filter(|binding| binding.stride != 1) {
            let place = self.b.iadd_imm(descriptor, binding.base.wrapping_neg());
            let is_in_range = ir!(self.b, ult(place, int(binding.count.saturating_mul(binding.stride))));
            let is_in_binding = ir!(self.b, and(is_in_range, equal(set, int(binding.hardware_set.into()))));
            distance = ir!(self.b, select(is_in_binding, imul_imm(count, binding.stride), distance));
        }
        pointer.base[0] = self.b.iadd(descriptor, distance);
        pointer.usage = pointer.usage.without(Usage::BOUND) | Usage::NON_UNIFORM;
    }

    /// Adds `index` · `stride`, for an array of `length` elements, or of any number if that is 0.
    #[inline]
    fn advance(&mut self, pointer: &mut Pointer, mut index: Value, stride: u32, length: u32) {
        if let Some(index) = self.b.as_constant(index) {
            pointer.constant = pointer.constant.wrapping_add(index.wrapping_mul(stride));
            return;
        }
        if let Root::Memory(Space::Uniform) = pointer.root {
            // The columns of a row-major matrix lie within each other, and reach past the last of these strides.
            let overlaps = stride <= 8 && matches!(self.types[pointer.ty].kind, Kind::Vector { .. });
            self.note_indexed_uniform(*pointer, stride.checked_mul(length).filter(|_| !overlaps));
        }
        // The hardware checks only what goes through a descriptor, and robustness does not cover addresses.
        let robust = self.info.key().robust;
        let is_checked = matches!(pointer.root, Root::Memory(Space::Uniform | Space::Buffer));
        let is_address = matches!(pointer.root, Root::Memory(Space::Global));
        if robust && length > 0 && !is_checked && !is_address {
            index = ir!(self.b, umin(index, int(length - 1)));
        }
        // An index that the hardware is to catch must not wrap round into the buffer.
        let is_small = length > 0 && u64::from(length) * u64::from(stride) < SMALL_ARRAY_BYTES;
        let is_bounded = is_small && !(is_checked && robust);

        // The offset counts the largest unit that the hardware can scale and that divides every stride so far.
        let word_shift = if let Root::Memory(space) = pointer.root { space.index_shift(4) } else { 0 };
        let shift = word_shift.min(stride.trailing_zeros() as u8);
        if pointer.offset == Value::ZERO {
            pointer.shift = shift;
        } else if shift < pointer.shift {
            pointer.offset = self.b.shl_imm(pointer.offset, (pointer.shift - shift).into());
            pointer.shift = shift;
        }
        let scaled = self.b.scale_index(index, stride >> pointer.shift, is_bounded);
        pointer.offset = self.b.iadd(pointer.offset, scaled);
    }

    /// Notes that the array of so many bytes at a pointer is indexed.
    fn note_indexed_uniform(&mut self, pointer: Pointer, bytes: Option<u32>) {
        let end = bytes.filter(|&bytes| bytes > 0).and_then(|bytes| pointer.constant.checked_add(bytes));
        match (pointer.base.map(|word| self.b.as_constant(word)), end) {
            ([Some(descriptor), Some(set)], Some(end)) if !self.info.key().robust => {
                self.indexed_uniforms.add(set, descriptor, pointer.constant..end);
            }
            _ => self.indexed_uniforms.add_unbounded(),
        }
    }

    /// Moves a pointer to one part of the composite that it points to.
    #[inline]
    pub fn step_into(&mut self, pointer: &mut Pointer, index: Value) -> Result<()> {
        let whole = pointer.ty;
        let (part, length) = match self.types[whole].kind {
            Kind::Vector { element, count } | Kind::Matrix { column: element, count } => (element, count),
            Kind::Array { element, length, .. } => (element, length),
            Kind::Struct { .. } => return self.step_into_member(pointer, index),
            _ => return Err(invalid!("type %{} has no parts to index", self.types[whole].id)),
        };
        pointer.ty = part;
        match pointer.root {
            Root::Memory(space) => {
                let stride = self.types.stride(whole, self.is_laid_out(space).then_some(pointer.matrix));
                self.advance(pointer, index, stride, length);
            }
            Root::Vertices(slots) => {
                pointer.root = Root::Ports(slots);
                pointer.base[0] = index;
            }
            Root::Descriptors { space, stride, count } => {
                let elements = self.types.element_count(part);
                // What is left of the binding from the element on.
                let count =
                    self.b.as_constant(index).map_or(0, |index| count.saturating_sub(index.saturating_mul(elements)));
                if count == 0 {
                    pointer.usage = pointer.usage.without(Usage::BOUND);
                }
                let descriptors = self.b.scale_index(index, stride.wrapping_mul(elements), true);
                pointer.base[0] = self.b.iadd(pointer.base[0], descriptors);
                pointer.root = Root::Descriptors { space, stride, count };
                *pointer = self.resolve_buffer(*pointer);
            }
            Root::ChosenBuffers => {
                let buffers = self.b.imul_imm(index, self.types.element_count(part));
                self.skip_buffers(pointer, buffers);
                *pointer = self.resolve_buffer(*pointer);
            }
            _ => self.advance(pointer, index, self.types[part].scalars, length),
        }
        Ok(())
    }

    #[inline]
    fn step_into_member(&mut self, pointer: &mut Pointer, index: Value) -> Result<()> {
        let member = self.b.as_constant(index).and_then(|index| self.types.members(pointer.ty).get(index as usize));
        let member =
            member.ok_or_else(|| invalid!("an index names no member of type %{}", self.types[pointer.ty].id))?;
        let offset = match pointer.root {
            Root::Memory(space) if self.is_laid_out(space) => member.offset,
            Root::Memory(_) => member.plain_offset,
            _ => member.first_scalar,
        };
        pointer.ty = member.ty;
        pointer.matrix = member.matrix;
        pointer.usage |= member.usage;
        pointer.constant = pointer.constant.wrapping_add(offset);
        Ok(())
    }

    /// `OpPtrEqual`, `OpPtrNotEqual` and `OpPtrDiff`.
    pub fn compare_pointers(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let left = self.operand(inst.word(3)?)?;
        let right = self.operand_of(inst.word(4)?, left.ty)?;
        let pointer = self.pointer(inst.word(3)?)?;
        if op == Op::PtrDiff {
            let stride = self.pointer_stride(inst.word(3)?, pointer)?;
            let scalar = self.result_scalar(inst)?;
            let [x, y] = [left, right].map(|side| self.pointer_position(side));
            let bytes = self.b.operate(Ir::ISub, x, y);
            let elements = ir!(self.b, signed_quotient(bytes, num(x.scalar, stride.into())));
            let difference = self.b.extend(elements, Number::Signed, scalar);
            return self.define_num(inst, difference);
        }
        // A pointer's number in the value table says nothing of what it points to.
        let first = if left.len == POINTER_SCALARS { 1 } else { 0 };
        let mut is_same = Value::ONE;
        for (&x, &y) in self.values.scalars(left).iter().zip(self.values.scalars(right)).skip(first) {
            is_same = ir!(self.b, and(is_same, equal(x, y)));
        }
        let result = if op == Op::PtrEqual { is_same } else { self.b.logical_not(is_same) };
        self.define(inst, &[result])
    }

    /// The address or the offset of a materialised pointer.
    fn pointer_position(&self, pointer: Operand) -> Num {
        match *self.values.scalars(pointer) {
            [low, high] => Num::long(low, high),
            _ => Num::word(self.values.get(pointer.first + POINTER_SCALARS - 1)),
        }
    }
}
