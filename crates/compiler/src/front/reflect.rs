//! The entry points of a module, for callers that have no pipeline state.

use super::entry::{Entry, Modes, TessellationModes};
use super::limits;
use super::module::Module;
use crate::error::{Error, Result};
use neep_hw::Stage;

/// One entry point of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EntryPoint {
    /// The name that a pipeline selects it by.
    pub name: String,
    /// The stage that it is written for.
    pub stage: Stage,
    /// Which stage of a ray-tracing pipeline it is, if any.
    pub ray_stage: Option<crate::RayStage>,
    /// Its tessellation modes, if it is a tessellation stage.
    pub tessellation: TessellationModes,
}

/// The entry points of a SPIR-V module. Those of stages that Neep lacks are left out; having only such is an error.
pub fn entry_points(words: &[u32]) -> std::result::Result<Vec<EntryPoint>, Error> {
    let module = Module::scan(words)?;
    let entries: Vec<Entry<'_>> = Entry::all(&module).collect::<Result<_>>()?;
    let first = entries.first().ok_or_else(|| invalid!("the module has no entry point"))?;
    // Finding each entry point's modes takes a search through all of them.
    if module.entry_instructions.len() * entries.len() > limits::WORK as usize {
        return Err(over_limit!("the module has {} entry points", entries.len()));
    }
    let mut found = Vec::new();
    for entry in &entries {
        if let Some(stage) = entry.stage() {
            let tessellation = Modes::of(&module, entry)?.tessellation;
            found.push(EntryPoint { name: entry.name.owned(), stage, ray_stage: entry.ray_stage(), tessellation });
        }
    }
    if found.is_empty() { Err(unsupported!("{:?} shaders", first.model)) } else { Ok(found) }
}
