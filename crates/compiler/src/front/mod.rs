//! The front end: SPIR-V to IR, with all lowering that is about SPIR-V or Vulkan.
//!
//! [`module`] scans the words once. A [`translator::Translator`] then walks the entry point in structured order,
//! inlining calls and splitting composites as it goes, and drives the IR's builder, which folds and numbers values.

#[macro_use]
mod fail;
#[macro_use]
mod emit;

mod agreement;
mod arithmetic;
mod composite;
mod control;
mod declare;
mod entry;
mod glsl;
mod image;
mod instruction;
mod io;
mod limits;
mod lines;
mod memory;
mod module;
mod order;
mod pipeline;
mod pointer;
mod ray_query;
mod ray_stage;
mod reach;
mod reader;
mod reflect;
mod sample;
mod subgroup;
mod sync;
mod translator;
mod types;
mod usage;

pub use emit::{Cell, Emitter, Matrix, Num, Values};
pub use entry::TessellationModes;
pub use pipeline::translate_pipeline;
pub use reflect::{EntryPoint, entry_points, infer_layout, infer_pipeline_layout};
