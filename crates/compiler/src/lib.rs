//! Compiles SPIR-V pipelines to Adreno ir3 machine code.

#![forbid(unsafe_code)]

mod analysis;
mod back;
pub mod bvh;
mod debug;
#[macro_use]
mod emit;
mod error;
#[cfg(test)]
mod filetest;
mod front;
mod ir;
mod keys;
mod layout;
mod linkage;
mod matching;
mod opt;
mod pipeline;
mod ray;
mod request;
mod rules;
mod shader;
mod signature;
mod varyings;

pub use debug::{DebugOptions, ParseDebugError, Pass, PassSet};
pub use error::{Error, ErrorKind};
pub use front::{EntryPoint, TessellationModes, entry_points, infer_layout, infer_pipeline_layout};
pub use keys::{KeyState, assign_keys};
pub use layout::{Binding, DescriptorKind, Layout};
pub use linkage::link;
pub use matching::primitive_name;
pub use pipeline::compile;
pub use request::{Options, RayStage, Source, VariantKey};
pub use shader::{
    ConstWord, Feedback, FeedbackOutput, Overflow, Parameter, Shader, ShaderTable, SourceFile, SourceMap, Varying,
    VaryingInput, VaryingOutput, Workload,
};
