//! Compiles SPIR-V pipelines to Adreno ir3 machine code.
//!
//! The crate knows nothing of Vulkan's types and needs no GPU. [`compile`] takes the stages of one pipeline, the places
//! of its descriptors and some options, and gives a [`Shader`] for each stage. A shader is plain data: the code, what to
//! put in the const file, the registers of its inputs and outputs, and what the code costs.
//!
//! ```
//! use neep_compiler::{Context, Gpu, KeyState, Options, Source, Stage, assign_keys, infer_layout};
//!
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
//! fn read_module(path: &str) -> std::io::Result<Vec<u32>> {
//!     Ok(std::fs::read(path)?.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
//! }
//! let vertex = read_module("shaders/lit.vert.spv")?;
//! let fragment = read_module("shaders/lit.frag.spv")?;
//!
//! let mut sources = [Source::new(Stage::Vertex, &vertex, "main"), Source::new(Stage::Fragment, &fragment, "main")];
//! assign_keys(&mut sources, KeyState { robust: true, ..KeyState::default() })?;
//! // A driver builds the layout with `Layout::new`. Without one, the modules can tell.
//! let layout = infer_layout(&[&vertex, &fragment])?;
//! let options = Options::new(Gpu::named("a660").expect("Neep knows this GPU"));
//!
//! let mut context = Context::new();
//! let shaders = context.compile(&sources, &layout, &options)?;
//!
//! let names: Vec<_> = shaders.iter().map(|shader| shader.name()).collect();
//! assert_eq!(names, ["VS", "FS", "Binning VS"]);
//! println!("the fragment shader takes {} registers", shaders[1].footprint.registers);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # What goes in
//!
//! - A [`Source`] is one stage: a module, an entry point and specialisation constants. [`entry_points`] lists what a
//!   module offers.
//! - Its [`VariantKey`] holds the pipeline state that changes its code. [`assign_keys`] derives the keys of all stages.
//!   A pipeline with tessellation or a geometry shader needs them.
//! - A [`Layout`] says where each descriptor is.
//! - [`Options`] name the [`Gpu`]. [`Options::partial`] compiles half a pipeline, and [`link`] joins the halves without
//!   compiling again.
//!
//! # Errors
//!
//! Any words end in code or in an [`Error`], which names the stage and, where one is to blame, the instruction. A panic
//! or an [`ErrorKind::Internal`] is a fault of the compiler. [`Options::validate`] makes it check its own work, and
//! [`DebugOptions`] help to find the pass at fault.
//!
//! What the compiler decides, such as which loops it unrolls, goes to the [`log`] crate at the debug level.
//!
//! # Threads
//!
//! A compile runs on the calling thread and shares nothing with others, so any number may run at once.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod analysis;
mod back;
pub mod bvh;
mod colors;
mod const_shares;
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
mod sets;
mod shader;
mod signature;
mod varyings;
mod ycbcr;

pub use debug::{DebugOptions, ParseDebugError, Pass, PassSet};
pub use error::{Error, ErrorKind};
pub use front::{EntryPoint, TessellationModes, entry_points, infer_layout, infer_pipeline_layout};
pub use keys::{KeyState, assign_keys};
pub use layout::{Binding, DescriptorKind, Layout};
pub use linkage::link;
pub use matching::primitive_name;
pub use pipeline::{Context, compile};
pub use request::{Options, RayStage, Source, VariantKey};
pub use shader::{
    ConstWord, Feedback, FeedbackOutput, Overflow, Parameter, Shader, ShaderTable, SourceFile, SourceMap, Varying,
    VaryingInput, VaryingOutput, Workload,
};
pub use ycbcr::{ChannelSource, ColorModel, Conversion};

// What the signatures above name, so that a program needs no other crate.
pub use neep_hw::gpu::{self, Gpu};
pub use neep_hw::stage::{self, Domain, Footprint, Interface, Location, RegisterNumber, Spacing, Stage};
pub use neep_isa::Statistics;
