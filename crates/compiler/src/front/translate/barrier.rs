//! Barriers and fences.

use super::Translator;
use crate::error::Result;
use crate::front::info::NARROW_WAVE;
use crate::front::reader::{Id, Instruction};
use crate::ir::{Fence, Op as Ir, Width};
use neep_hw::Stage;
use spirv::{MemorySemantics as Semantics, Op, Scope};

/// Whether a barrier of this execution scope holds the whole workgroup. Vulkan allows no wider scope, but old releases
/// of glslang gave `barrier()` the device's.
fn waits_for_workgroup(scope: u32) -> bool {
    !matches!(Scope::from_u32(scope), Some(Scope::Subgroup | Scope::Invocation))
}

impl Translator<'_> {
    pub fn semantics(&mut self, id: Id) -> Result<Semantics> {
        self.known(id).map(Semantics::from_bits_retain)
    }

    /// The fence that orders the kinds of memory that `semantics` names.
    pub fn fence_for(&self, semantics: Semantics) -> Option<Fence> {
        // Old releases of glslang wrote `groupMemoryBarrier()` with cross-workgroup memory alone.
        let buffers = Semantics::UNIFORM_MEMORY | Semantics::IMAGE_MEMORY | Semantics::CROSS_WORKGROUP_MEMORY;
        match self.info.stage() {
            _ if semantics.intersects(buffers) => Some(Fence::Buffers),
            Stage::TessControl if semantics.contains(Semantics::OUTPUT_MEMORY) => Some(Fence::Global),
            Stage::Compute if semantics.contains(Semantics::WORKGROUP_MEMORY) => Some(Fence::Shared),
            _ => None,
        }
    }

    pub fn fence(&mut self, fence: Option<Fence>) {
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
}
