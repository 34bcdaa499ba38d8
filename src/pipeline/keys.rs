//! Derives each stage's variant key from the stages that are present and from the little state that changes code.

use neep_compiler::{Error, Source, VariantKey, entry_points};
use neep_hw::Stage;
use neep_hw::stage::Domain;
use serde::{Deserialize, Serialize};

/// All the state of a pipeline that a key may depend on. Captured pipelines store it under these names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct KeyState {
    pub unoptimized: bool,
    pub robust: bool,
    /// The stages are a library's, and will be linked with others that are not known yet.
    pub partial: bool,
    pub per_sample: bool,
    pub view_mask: u32,
    /// Of a compute shader.
    pub wave_size: Option<u32>,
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
pub fn assign_keys(sources: &mut [Source], state: KeyState) -> Result<(), Error> {
    let has_gs = sources.iter().any(|source| source.stage == Stage::Geometry);
    let tessellation = domain(sources)?;
    for source in sources {
        let (stage, mut key) = (source.stage, VariantKey::default());
        key.unoptimized = state.unoptimized;
        key.robust = state.robust;
        key.has_gs = has_gs && stage <= Stage::Geometry;
        key.tessellation = tessellation.filter(|_| stage <= Stage::Geometry);
        key.tcs_stores_primitive_id = state.partial && stage == Stage::TessControl;
        key.safe_const_len = state.partial;
        key.per_sample = state.per_sample && stage == Stage::Fragment;
        key.view_mask = state.view_mask;
        key.wave_size = state.wave_size;
        key.dispatch_base = state.dispatch_base && stage == Stage::Compute;
        source.key = key;
    }
    Ok(())
}
