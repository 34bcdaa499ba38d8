//! Sums up a translated stage's slots, so that it can be checked against its neighbours.

use super::Port;
use crate::front::translate::Translator;
use crate::ir::Width;
use crate::signature::Signature;
use neep_hw::Stage;

impl Translator<'_> {
    pub fn signature(&self) -> Signature {
        let mut signature = Signature::default();
        for slot in &self.io.slots {
            let Port::Generic(index) = slot.port else { continue };
            let bit = 1u128 << index;
            let (components, patch_stage, is_used) = if self.io.is_output(slot) {
                (&mut signature.outputs, Stage::TessControl, slot.is_written)
            } else {
                (&mut signature.inputs, Stage::TessEval, slot.is_read)
            };
            let is_per_patch = self.info.stage() == patch_stage && !slot.is_per_vertex;
            // HLSL compilers number a patch's variables and its vertices' apart, so both may be at one location.
            // The vertices' then stand for it.
            let of_vertices = components.declared & !components.per_patch;
            if is_per_patch && of_vertices & bit != 0 {
                continue;
            }
            let set = |mask: &mut u128, holds: bool| *mask = if holds { *mask | bit } else { *mask & !bit };
            set(&mut components.declared, true);
            set(&mut components.used, is_used);
            set(&mut components.floats, slot.scalar.is_float());
            set(&mut components.narrow, slot.scalar.width() == Width::Half);
            set(&mut components.per_patch, is_per_patch);
        }
        signature
    }
}
