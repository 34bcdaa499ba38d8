//! Atomics and barriers.

use super::Translator;
use crate::emit::{Scalar, Values};
use crate::error::Result;
use crate::front::info::NARROW_WAVE;
use crate::front::pointer::Root;
use crate::front::reader::{Id, Instruction};
use crate::front::usage::Usage;
use crate::ir::{Atomic, Fence, Op as Ir, Space, Value, Width};
use neep_hw::Stage;
use spirv::{MemorySemantics as Semantics, Op, Scope};

/// Whether a barrier of this execution scope holds the whole workgroup. Vulkan allows no wider scope, but old releases
/// of glslang gave `barrier()` the device's.
fn waits_for_workgroup(scope: u32) -> bool {
    !matches!(Scope::from_u32(scope), Some(Scope::Subgroup | Scope::Invocation))
}

impl Translator<'_> {
    fn semantics(&mut self, id: Id) -> Result<Semantics> {
        self.known(id).map(Semantics::from_bits_retain)
    }

    /// The fence that orders the kinds of memory that `semantics` names.
    fn fence_for(&self, semantics: Semantics) -> Option<Fence> {
        // Old releases of glslang wrote `groupMemoryBarrier()` with cross-workgroup memory alone.
        if semantics.intersects(Semantics::UNIFORM_MEMORY | Semantics::IMAGE_MEMORY | Semantics::CROSS_WORKGROUP_MEMORY)
        {
            Some(Fence::Buffers)
        } else if self.info.stage() == Stage::TessControl {
            semantics.contains(Semantics::OUTPUT_MEMORY).then_some(Fence::Global)
        } else {
            (self.info.stage() == Stage::Compute && semantics.contains(Semantics::WORKGROUP_MEMORY))
                .then_some(Fence::Shared)
        }
    }

    fn fence(&mut self, fence: Option<Fence>) {
        if let Some(fence) = fence {
            self.b.apply(Ir::Fence(fence), Width::Full, 0, &[]);
        }
    }

    pub fn wait_for_workgroup(&mut self, fence: Option<Fence>) {
        match self.info.stage() {
            Stage::Compute if self.workgroup.invocations() > NARROW_WAVE => {
                self.fence(fence);
                self.b.apply(Ir::Barrier { global: true }, Width::Full, 0, &[]);
            }
            // A workgroup within one wave, as every patch is, has only its accesses to order.
            Stage::Compute => self.fence(fence.max(Some(Fence::Shared))),
            _ => self.fence(fence.max(Some(Fence::Global))),
        }
    }

    pub fn barrier(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let semantics = self.semantics(inst.word(if op == Op::ControlBarrier { 3 } else { 2 })?)?;
        let fence = self.fence_for(semantics);
        if op == Op::ControlBarrier && waits_for_workgroup(self.known(inst.word(1)?)?) {
            // Old releases of glslang wrote `barrier()` with no semantics, though it orders shared memory.
            self.wait_for_workgroup(fence.max(Some(Fence::Shared)));
        } else {
            self.fence(fence);
        }
        Ok(())
    }

    pub fn atomic(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let at = if op == Op::AtomicStore { 1 } else { 3 };
        let (mut pointer, semantics) = (self.pointer(inst.word(at)?)?, self.semantics(inst.word(at + 2)?)?);
        pointer.usage = pointer.usage | Usage::VOLATILE;
        let ty = &self.types[pointer.ty];
        if ty.scalars != 1 || !matches!(ty.scalar, Some(Scalar::Int32 | Scalar::Float32)) {
            return Err(unsupported!("atomics on anything but a 32-bit number"));
        }
        let mut data = Values::new();
        let operands =
            if matches!(op, Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak) { at + 4 } else { at + 3 };
        for &id in inst.rest(operands).iter().take(2) {
            let operand = self.operand_of(id, pointer.ty)?;
            data.push(self.values.get(operand.first));
        }
        let atomic = match op {
            Op::AtomicLoad | Op::AtomicStore => None,
            Op::AtomicExchange => Some(Atomic::Exchange),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => Some(Atomic::CompareExchange),
            Op::AtomicSMin => Some(Atomic::SMin),
            Op::AtomicUMin => Some(Atomic::UMin),
            Op::AtomicSMax => Some(Atomic::SMax),
            Op::AtomicUMax => Some(Atomic::UMax),
            Op::AtomicAnd => Some(Atomic::And),
            Op::AtomicOr => Some(Atomic::Or),
            Op::AtomicXor => Some(Atomic::Xor),
            _ => Some(Atomic::Add),
        };
        match op {
            Op::AtomicIIncrement => data.push(Value::ONE),
            Op::AtomicIDecrement => data.push(self.b.int(u32::MAX)),
            Op::AtomicISub => data.iter_mut().for_each(|term| *term = self.b.ineg(*term)),
            _ => {}
        }
        ensure!(
            atomic.is_some() || data.len() == usize::from(op == Op::AtomicStore),
            "the operands do not suit the atomic"
        );

        let both = Semantics::ACQUIRE_RELEASE | Semantics::SEQUENTIALLY_CONSISTENT;
        let fence = self.fence_for(semantics);
        self.fence(fence.filter(|_| semantics.intersects(both | Semantics::RELEASE)));
        let first = self.values.mark();
        match (pointer.root, atomic) {
            (Root::Texel(texel), _) => self.texel_atomic(texel, pointer.usage, atomic, &data),
            (_, None) if op == Op::AtomicLoad => self.load(pointer)?,
            (_, None) => self.store_values(pointer, &data)?,
            (Root::Memory(space @ (Space::Buffer | Space::Global | Space::Shared)), Some(atomic)) => {
                let address = self.address(space, pointer);
                let sets = self.candidate_sets(address, pointer.base[1]);
                let old = self.b.at_address(address, sets, &mut |b, address| {
                    Values::from_slice(&[b.atomic(address, atomic, &data)])
                });
                self.values.extend(&old);
            }
            _ => return Err(invalid!("the pointer's storage class has no atomics")),
        }
        self.fence(fence.filter(|_| semantics.intersects(both | Semantics::ACQUIRE)));
        if op == Op::AtomicStore { Ok(()) } else { self.define_from(inst, first) }
    }
}
