//! Types, constants and variables.

use super::entry::LocalSize;
use super::module::WHOLE;
use super::pointer::{Pointer, Root};
use super::reader::{Id, Instruction};
use super::translator::{Definition, Meaning, Translator, type_in};
use super::types::{Kind, MatrixLayout, Scalar, TypeId};
use super::usage::Usage;
use crate::error::Result;
use crate::ir::{Address, Fence, Space, Test, Value};
use crate::layout::DescriptorKind;
use neep_hw::Stage;
use neep_hw::gpu::{DESCRIPTOR_SETS, MAX_WAVES, SHARED_MEMORY};
use smallvec::SmallVec;
use spirv::{BuiltIn, Decoration, Dim, Op, StorageClass};

/// From this version on, an entry point lists every global variable that it uses.
const LISTS_ALL_VARIABLES: u32 = 0x1_0400;

impl<'a> Translator<'a> {
    /// Reads the module's declarations and the entry point's inputs and outputs.
    pub fn declare(&mut self) -> Result<()> {
        let mut size_constant = None;
        for inst in self.module.declared() {
            self.declare_one(inst, &mut size_constant)
                .and_then(|()| self.spend(1))
                .map_err(|error| inst.blame(error))?;
        }
        if self.source.ray_stage.is_some() {
            self.local_size[0] = crate::ray::WORKGROUP;
        } else if self.stage == Stage::Compute {
            self.find_local_size(size_constant)?;
        }
        self.declare_interface()
    }

    fn declare_one(&mut self, inst: Instruction<'a>, size_constant: &mut Option<Id>) -> Result<()> {
        let Some(op) = inst.op() else { return Ok(()) };
        match op {
            Op::Variable => {
                self.initialized.extend(inst.optional(4).map(|_| inst));
                self.note_writable_binding(inst)?;
            }
            Op::Constant | Op::SpecConstant => self.declare_number(inst, op)?,
            Op::ConstantTrue | Op::ConstantFalse => self.define(inst, &[truth(op == Op::ConstantTrue)])?,
            Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let given = self.specialized(inst.word(2)?).map(|bits| bits as u32 != 0);
                self.define(inst, &[truth(given.unwrap_or(op == Op::SpecConstantTrue))])?;
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                self.construct(inst)?;
                if self.stage == Stage::Compute
                    && self.module.decoration(inst.word(2)?, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32)
                {
                    *size_constant = Some(inst.word(2)?);
                }
            }
            Op::ConstantNull | Op::Undef => self.fill(inst, op == Op::Undef)?,
            Op::SpecConstantOp => self.declare_operation(inst)?,
            Op::Line | Op::NoLine | Op::Nop | Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {}
            _ if op.is_type() || op == Op::TypeForwardPointer => {
                let length = if op == Op::TypeArray { self.array_elements(inst.word(3)?)? } else { 0 };
                let ty = self.types.declare(self.module, inst, op, length, |id| type_in(&self.definitions, id))?;
                self.set_definition(inst.word(1)?, ty, Meaning::Type)?;
            }
            _ if op.is_debug() || op.is_annotation() => {}
            _ => return Err(unsupported!("this instruction outside a function")),
        }
        Ok(())
    }

    /// Remembers a storage buffer or image that may be written, since another variable may share its binding.
    fn note_writable_binding(&mut self, inst: Instruction<'_>) -> Result<()> {
        let Ok((class, _, pointee)) = self.variable_type(inst) else { return Ok(()) };
        let element = self.types.innermost(pointee);
        let is_storage = match self.types[element].kind {
            Kind::Image(image) => image.storage,
            _ => class == StorageClass::StorageBuffer || self.types[element].is_buffer_block,
        };
        let id = inst.word(2)?;
        if !is_storage || self.module.has(id, Decoration::NonWritable) {
            return Ok(());
        }
        let members = self.types.members(element);
        self.work += members.len() as u64 / 16;
        let is_writable = members.is_empty() || members.iter().any(|member| !member.usage.has(Usage::NON_WRITABLE));
        if is_writable && let Some(number) = self.module.decoration(id, Decoration::Binding) {
            let set = self.module.decoration(id, Decoration::DescriptorSet).unwrap_or(0);
            self.writable_bindings.push((set, number, id));
        }
        Ok(())
    }

    /// Whether a variable other than `id` may write through a binding.
    fn is_written_by_another(&mut self, set: u32, number: u32, id: Id) -> bool {
        self.work += self.writable_bindings.len() as u64 / 16;
        let mut writers = self.writable_bindings.iter();
        writers.any(|&(their_set, their_number, writer)| (their_set, their_number) == (set, number) && writer != id)
    }

    /// Applications specialise an array that they then do not use to no elements. It gets one.
    fn array_elements(&mut self, id: Id) -> Result<u32> {
        let length = self.known(id)?;
        ensure!(length > 0 || !self.module.declaration(id)?.is(Op::Constant), "an array has no elements");
        Ok(length.max(1))
    }

    fn specialized(&mut self, id: Id) -> Option<u64> {
        let wanted = self.module.decoration(id, Decoration::SpecId)?;
        self.work += self.source.specialization.len() as u64 / 16;
        self.source.specialization.iter().find(|&&(found, _)| found == wanted).map(|&(_, bits)| bits)
    }

    fn declare_number(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let (scalar, first) = (self.result_shape(inst)?.0, self.pool.len());
        ensure!(scalar != Scalar::Bool, "the result is not a number");
        let written = u64::from(inst.optional(4).unwrap_or(0)) << 32 | u64::from(inst.word(3)?);
        let given = if op == Op::SpecConstant { self.specialized(inst.word(2)?) } else { None };
        let number = self.b.num(scalar, given.unwrap_or(written));
        self.push(number);
        self.define_from(inst, first)
    }

    /// The builder folds the operation, since its operands are constants.
    fn declare_operation(&mut self, inst: Instruction<'_>) -> Result<()> {
        let opcode = inst.word(3)?;
        let is_within = |first: Op, last: Op| (first as u32..=last as u32).contains(&opcode);
        ensure!(
            is_within(Op::VectorShuffle, Op::CompositeInsert)
                || is_within(Op::ConvertFToU, Op::QuantizeToF16)
                || is_within(Op::Bitcast, Op::FMod)
                || is_within(Op::LogicalEqual, Op::Not),
            "opcode {opcode} cannot make a constant"
        );
        let mut words: SmallVec<[u32; 8]> = SmallVec::from_slice(&[0, inst.word(1)?, inst.word(2)?]);
        words.extend_from_slice(inst.rest(4));
        words[0] = (words.len() as u32) << 16 | opcode;
        let plain = Instruction::read(&words, 0)?;
        self.translate(plain, plain.op().ok_or_else(|| invalid!("opcode {opcode} is unknown"))?)
    }

    fn find_local_size(&mut self, size_constant: Option<Id>) -> Result<()> {
        self.local_size = match (size_constant, self.modes.local_size) {
            (Some(id), _) => {
                let words = self.words(id, crate::ir::Number::Unsigned)?;
                let sizes: SmallVec<[u32; 3]> = words.iter().filter_map(|&word| self.b.as_constant(word)).collect();
                sizes.into_inner().map_err(|_| invalid!("the workgroup size %{id} is not three constants"))?
            }
            (_, Some(LocalSize::Literals(sizes))) => sizes,
            (_, Some(LocalSize::Constants([x, y, z]))) => [self.known(x)?, self.known(y)?, self.known(z)?],
            (None, None) => return Err(invalid!("the entry point has no workgroup size")),
        };
        ensure!(self.invocations() > 0, "the workgroup size {:?} is empty", self.local_size);
        if self.invocations() > 128 * MAX_WAVES {
            return Err(over_limit!("a workgroup of {:?} has more fibers than a core holds", self.local_size));
        }
        Ok(())
    }

    /// The fibers of a workgroup.
    pub fn invocations(&self) -> u32 {
        self.local_size.into_iter().fold(1, u32::saturating_mul)
    }

    /// The storage class of a variable, its pointer type, and the type that it holds.
    pub fn variable_type(&self, inst: Instruction<'_>) -> Result<(StorageClass, TypeId, TypeId)> {
        let ty = self.result_type(inst)?;
        match self.types[ty].kind {
            Kind::Pointer { class, pointee: Some(pointee), .. } if class as u32 == inst.word(3)? => {
                Ok((class, ty, pointee))
            }
            _ => Err(invalid!("the result is not a pointer to the variable's storage class")),
        }
    }

    pub fn function_variable(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (class, ty, pointee) = self.variable_type(inst)?;
        ensure!(class == StorageClass::Function, "a variable in a function has the storage class {class:?}");
        let pointer = self.new_variable(pointee)?;
        self.define_pointer(inst.word(2)?, ty, pointer)?;
        inst.optional(4).map_or(Ok(()), |initializer| self.store_id(pointer, initializer))
    }

    pub fn new_variable(&mut self, ty: TypeId) -> Result<Pointer> {
        let scalars = self.spend_on(ty)?;
        Ok(Pointer::new(Root::Local(self.b.new_local(scalars)), ty))
    }

    /// Defines a global variable at its first use, so that one which the entry point ignores costs nothing.
    #[inline(never)]
    pub fn define_global(&mut self, id: Id) -> Result<Definition> {
        let inst = self.module.declaration(id)?;
        ensure!(inst.is(Op::Variable), "%{id} is not a value that is defined here");
        let (class, ty, pointee) = self.variable_type(inst).map_err(|error| inst.blame(error))?;
        let mut pointer = match class {
            StorageClass::Private => self.new_variable(pointee)?,
            StorageClass::PushConstant => Pointer::new(Root::Memory(Space::Push), pointee),
            // Those of the interface were cleared before the entry point began.
            StorageClass::Workgroup if inst.optional(4).is_some() && !self.calls.is_empty() => {
                return Err(invalid!("%{id} has an initialiser, but is not in the entry point's interface"));
            }
            StorageClass::Workgroup => self.allot_shared(pointee)?,
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant => {
                self.bind(id, class, pointee)?
            }
            StorageClass::RayPayloadKHR
            | StorageClass::IncomingRayPayloadKHR
            | StorageClass::CallableDataKHR
            | StorageClass::IncomingCallableDataKHR
            | StorageClass::HitAttributeKHR
            | StorageClass::ShaderRecordBufferKHR => self.ray_variable(class, pointee)?,
            StorageClass::Input | StorageClass::Output => {
                return Err(invalid!("%{id} is not in the entry point's interface"));
            }
            _ => return Err(unsupported!("%{id}, a variable of the storage class {class:?}")),
        };
        let own = self.module.decorations(id).filter(|found| found.member == WHOLE);
        pointer.usage = own.fold(pointer.usage, |usage, found| usage | Usage::decorated(found.kind));
        self.define_pointer(id, ty, pointer)?;
        Ok(self.definitions[id as usize])
    }

    fn allot_shared(&mut self, ty: TypeId) -> Result<Pointer> {
        self.require_stage(Stage::Compute)?;
        self.spend_on(ty)?;
        let is_block = self.types[self.types.innermost(ty)].is_block;
        self.shared_is_laid_out |= is_block;
        let start = if is_block { 0 } else { self.shared_bytes.next_multiple_of(self.types[ty].alignment.max(4)) };
        let bytes = if is_block { self.types.extent(ty, MatrixLayout::default()) } else { self.types[ty].bytes };
        self.shared_bytes = self.shared_bytes.max(start.saturating_add(bytes));
        if self.shared_bytes > SHARED_MEMORY {
            return Err(over_limit!("the workgroup's variables take more than {SHARED_MEMORY} bytes"));
        }
        Ok(Pointer { constant: start, ..Pointer::new(Root::Memory(Space::Shared), ty) })
    }

    /// Finds a resource's descriptors in the pipeline layout.
    fn bind(&mut self, id: Id, class: StorageClass, ty: TypeId) -> Result<Pointer> {
        use DescriptorKind::*;
        let set = self.module.decoration(id, Decoration::DescriptorSet).unwrap_or(0);
        let number = self.module.decoration(id, Decoration::Binding).ok_or_else(|| invalid!("%{id} has no binding"))?;
        let binding = self.layout.find(set, number).filter(|found| u32::from(found.hardware_set) < DESCRIPTOR_SETS);
        let binding =
            binding.ok_or_else(|| invalid!("the layout lacks binding {number} of set {set}, which %{id} uses"))?;
        let element = &self.types[self.types.innermost(ty)];
        let (space, suits) = match (class, element.kind) {
            (StorageClass::UniformConstant, Kind::Sampler) => {
                (None, matches!(binding.kind, Sampler | CombinedImageSampler))
            }
            (StorageClass::UniformConstant, Kind::Image(image) | Kind::SampledImage(image)) if image.storage => {
                (None, binding.kind == StorageImage)
            }
            (StorageClass::UniformConstant, Kind::SampledImage(image)) if image.dim != Dim::DimBuffer => {
                (None, binding.kind == CombinedImageSampler)
            }
            (StorageClass::UniformConstant, Kind::Image(_) | Kind::SampledImage(_)) => {
                (None, matches!(binding.kind, Texture | CombinedImageSampler))
            }
            (StorageClass::UniformConstant, Kind::AccelerationStructure) => {
                (None, binding.kind == AccelerationStructure)
            }
            (StorageClass::UniformConstant, _) => return Err(unsupported!("%{id}, a resource of this type")),
            (StorageClass::Uniform, _) if !element.is_buffer_block => {
                (Some(Space::Uniform), binding.kind == UniformBuffer)
            }
            _ => (Some(Space::Buffer), binding.kind == StorageBuffer),
        };
        ensure!(
            suits || binding.kind == Mutable,
            "binding {number} of set {set} is a {:?} in the layout, which does not suit %{id}",
            binding.kind
        );
        let is_second = element.kind == Kind::Sampler && binding.kind == CombinedImageSampler;
        let index = self.b.int(binding.base.wrapping_add(is_second.into()));
        let root = Root::Descriptors { space, stride: binding.stride, count: binding.count };
        let usage = Usage::default()
            .with(Usage::BOUND, !binding.partially_bound)
            .with(Usage::ALIASED, self.is_written_by_another(set, number, id))
            .with(Usage::LEVELS, binding.kind == StorageImage && binding.stride > 1);
        let base = [index, self.b.int(binding.hardware_set.into())];
        Ok(self.settled(Pointer { base, usage, ..Pointer::new(root, ty) }))
    }

    /// Gives the global variables their initial values.
    pub fn initialize_globals(&mut self) -> Result<()> {
        for inst in self.initialized.clone() {
            self.initialize(inst).and_then(|()| self.spend(1)).map_err(|error| inst.blame(error))?;
        }
        if self.shared_bytes > 0 {
            self.clear_shared();
        }
        Ok(())
    }

    fn initialize(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (id, class) = (inst.word(2)?, self.variable_type(inst)?.0);
        self.spend(self.entry.interface.len() as u32 / 16)?;
        // A private variable that is missing from the interface may be used all the same, and its value costs nothing
        // if it is not.
        let would_be_listed = match class {
            StorageClass::Private => false,
            StorageClass::Output => true,
            _ => self.module.words[1] >= LISTS_ALL_VARIABLES,
        };
        if would_be_listed && !self.entry.interface.contains(&id) {
            return Ok(());
        }
        match class {
            StorageClass::Workgroup if self.stage == Stage::Compute => self.pointer(id).map(drop),
            StorageClass::Workgroup => Ok(()),
            StorageClass::Private | StorageClass::Output => {
                let pointer = self.pointer(id)?;
                self.store_id(pointer, inst.word(4)?)
            }
            _ => Err(invalid!("a variable of the storage class {class:?} has an initialiser")),
        }
    }

    /// Zeroes the shared memory that is allotted so far. Vulkan allows no other initialiser there.
    fn clear_shared(&mut self) {
        self.shared_bytes = self.shared_bytes.next_multiple_of(4);
        let (index, step, end) = (self.local_index(), 4 * self.invocations(), self.shared_bytes);
        let offset = ir!(self.b, cell(umin(shl_imm(index, 2), int(end - 4))));
        self.b.repeat_until(|b| {
            let current = b.get(offset);
            b.store(Address::within(Space::Shared, current, 0), Value::ZERO);
            let next = b.iadd_imm(current, step);
            b.set(offset, next);
            Test::Each(ir!(b, uge(next, int(end))))
        });
        self.wait_for_workgroup(Some(Fence::Shared));
    }
}

fn truth(holds: bool) -> Value {
    if holds { Value::ONE } else { Value::ZERO }
}
