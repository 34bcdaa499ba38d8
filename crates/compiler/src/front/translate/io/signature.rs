//! Sums up a translated stage's slots, so that it can be checked against its neighbours.

use super::Port;
use crate::emit::Scalar;
use crate::front::translate::Translator;
use crate::signature::Signature;
use neep_hw::Stage;

impl Translator<'_> {
    pub fn signature(&self) -> Signature {
        let mut signature = Signature::default();
        // HLSL compilers number a patch's variables and its vertices' apart, so both may be at one location.
        // The vertices' then stand for it.
        let mut of_vertices = [0u128; 2];
        for slot in &self.io.slots {
            let Port::Generic(index) = slot.port else { continue };
            let (bit, is_output) = (1u128 << index, self.io.is_output(slot));
            let components = if is_output { &mut signature.outputs } else { &mut signature.inputs };
            let has_patches = self.info.stage() == if is_output { Stage::TessControl } else { Stage::TessEval };
            let is_per_patch = has_patches && !slot.is_per_vertex;
            let of_vertices = &mut of_vertices[usize::from(is_output)];
            if is_per_patch && *of_vertices & bit != 0 {
                continue;
            }
            let set = |mask: &mut u128, holds: bool| *mask = if holds { *mask | bit } else { *mask & !bit };
            set(of_vertices, !is_per_patch);
            set(&mut components.declared, true);
            set(&mut components.used, if is_output { slot.is_written } else { slot.is_read });
            set(&mut components.floats, slot.scalar.is_float());
            set(&mut components.narrow, matches!(slot.scalar, Scalar::Float16 | Scalar::Int16 | Scalar::Int8));
            set(&mut components.per_patch, is_per_patch);
        }
        signature
    }
}
