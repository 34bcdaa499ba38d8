//! Derives each stage's variant key from the stages that are present and from the little state that changes code.

use crate::{Error, Source, VariantKey, entry_points};
use neep_hw::Stage;
use neep_hw::stage::Domain;
use serde::{Deserialize, Serialize};

/// All the state of a pipeline that a key may depend on. Captured pipelines store it under these names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct KeyState {
    /// Every optional pass is skipped.
    pub unoptimized: bool,
    /// Accesses outside a buffer or image must be harmless.
    pub robust: bool,
    /// The stages are a library's, and will be linked with others that are not known yet.
    pub partial: bool,
    /// The fragment shader runs for each sample.
    pub per_sample: bool,
    /// The views that are drawn; 0 without multiview.
    pub view_mask: u32,
    /// The wave size that a compute shader must have.
    pub wave_size: Option<u32>,
    /// A dispatch may start at another workgroup than 0.
    pub dispatch_base: bool,
}

/// The domain, which either tessellation stage may declare.
fn domain(sources: &[Source]) -> Result<Option<Domain>, Error> {
    for source in sources.iter().rev().filter(|it| matches!(it.stage, Stage::TessControl | Stage::TessEval)) {
        let entries = entry_points(source.words)?;
        let entry = entries.iter().find(|entry| entry.stage == source.stage && entry.name == source.entry_point);
        if let Some(domain) = entry.and_then(|entry| entry.tessellation.domain) {
            return Ok(Some(domain));
        }
    }
    Ok(None)
}

/// Sets the key of each source. They may be in any order.
///
/// It fails if a tessellation stage, whose domain the keys need, cannot be read.
pub fn assign_keys(sources: &mut [Source], state: KeyState) -> Result<(), Error> {
    let has_gs = sources.iter().any(|source| source.stage == Stage::Geometry);
    let tessellation = domain(sources)?;
    for source in sources {
        let stage = source.stage;
        let before_rasteriser = stage <= Stage::Geometry;
        source.key = VariantKey {
            unoptimized: state.unoptimized,
            robust: state.robust,
            has_gs: has_gs && before_rasteriser,
            tessellation: tessellation.filter(|_| before_rasteriser),
            tcs_stores_primitive_id: state.partial && stage == Stage::TessControl,
            safe_const_len: state.partial,
            per_sample: state.per_sample && stage == Stage::Fragment,
            view_mask: state.view_mask,
            wave_size: state.wave_size,
            dispatch_base: state.dispatch_base && stage == Stage::Compute,
        };
    }
    Ok(())
}
