//! The consts through which Turnip's chained stages find each other's data.
//!
//! A listing does not say what its stage passes on. So in every case with such stages, a vertex is a position and the
//! `vec4` at location 0, a patch has three vertices on its way in, and a TCS writes one more `vec4` for the patch.

use neep_compiler::{ConstWord, Parameter};
use neep_hw::Stage;

pub const VERTEX_DWORDS: u32 = 8;
const INPUT_VERTICES: u32 = 3;
/// The place of location 0 in the primitive map. The position is at 0.
const FIRST_GENERIC: usize = 13;

/// In the parameter buffer, whose patches are aligned to 64 bytes.
pub fn patch_dwords(output_vertices: u32) -> u32 {
    (4 + VERTEX_DWORDS * output_vertices).next_multiple_of(16)
}

/// `output_vertices` is the TCS's.
pub fn parameters(stage: Stage, output_vertices: u32) -> Vec<ConstWord> {
    let (vertex_bytes, vertices) =
        (4 * VERTEX_DWORDS, if stage == Stage::TessEval { output_vertices } else { INPUT_VERTICES });
    let sizes = [vertex_bytes * INPUT_VERTICES, vertex_bytes, patch_dwords(output_vertices), vertices];
    let addresses =
        [Parameter::TessParameterAddress, Parameter::TessFactorAddress].map(|address| [address(0), address(1)]);
    sizes.map(ConstWord::Literal).into_iter().chain(addresses.concat().into_iter().map(ConstWord::Parameter)).collect()
}

/// Where a stage finds each input: in dwords within a patch for a TES, and otherwise in bytes within a vertex.
pub fn map(stage: Stage, output_vertices: u32) -> Vec<ConstWord> {
    let offsets = if stage == Stage::TessEval { [4, 4 + 4 * output_vertices] } else { [0, 16] };
    let mut map = vec![ConstWord::Unset; FIRST_GENERIC + 1];
    [map[0], map[FIRST_GENERIC]] = offsets.map(ConstWord::Literal);
    map
}
