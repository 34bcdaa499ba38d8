//! The front end: SPIR-V to IR, with all lowering that is about SPIR-V or Vulkan.
#![allow(dead_code)]

#[macro_use]
mod fail;

mod entry;
mod limits;
mod module;
mod order;
mod reader;
mod reflect;

pub use entry::TessellationModes;
pub use reflect::{EntryPoint, entry_points, infer_layout};
