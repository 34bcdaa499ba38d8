//! How the stages of a pipeline divide the const file.
//!
//! Each stage is sure of the safe length, and a fragment shader also of what its tables need beyond that. The stages
//! are generated from the last, which runs most often, to the first. Each may take all that is left and that the others
//! are not sure of.

use neep_hw::Stage;
use neep_hw::gpu::Limits;

/// The dwords of constant tables that fit the safe const length and a compute shader's, beside all else.
const SAFE_TABLES: usize = 256;
const COMPUTE_TABLES: usize = 704;
/// A const length grows in steps of four vec4.
const DWORDS_PER_STEP: usize = 16;
const DWORDS_PER_VEC4: usize = 4;

/// The dwords of constant tables that a stage may have. `stages` is their number, unless others may join them later.
pub fn table_budget(limits: &Limits, stage: Stage, stages: Option<usize>) -> usize {
    match (stage, stages) {
        (Stage::Compute, _) => COMPUTE_TABLES,
        (Stage::Fragment, Some(stages)) => {
            let unpromised = limits.graphics_consts - stages as u32 * limits.safe_consts;
            SAFE_TABLES + DWORDS_PER_VEC4 * unpromised as usize
        }
        _ => SAFE_TABLES,
    }
}

/// The const length, in vec4, that a graphics stage with so many dwords of tables is sure of.
pub fn promised(limits: &Limits, table_dwords: usize) -> u32 {
    let excess = table_dwords.saturating_sub(SAFE_TABLES).next_multiple_of(DWORDS_PER_STEP);
    limits.safe_consts + (excess / DWORDS_PER_VEC4) as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use neep_hw::gpu::A660;

    #[test]
    fn the_promises_fit_the_file() {
        let limits = &A660.limits;
        for stages in 1..=5 {
            let fragment = promised(limits, table_budget(limits, Stage::Fragment, Some(stages)));
            let others = (stages as u32 - 1) * promised(limits, table_budget(limits, Stage::Vertex, Some(stages)));
            assert_eq!(fragment + others, limits.graphics_consts);
        }
        assert_eq!(promised(limits, table_budget(limits, Stage::Fragment, None)), limits.safe_consts);
    }
}
