//! Neep's Vulkan driver. It compiles pipelines to Adreno ir3 and runs them on a model of the GPU.
//!
//! Applications reach it through the Khronos loader. Each Vulkan command is the safe function of the same name, and
//! `icd` holds all that is unsafe.

#![deny(unsafe_code)]
// Commands have Vulkan's names and parameters.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod buffer;
mod capture;
mod command;
mod debug;
mod descriptor;
mod device;
mod error;
mod format;
mod graphics;
mod host_memory;
mod icd;
mod image;
mod instance;
mod memory;
mod physical;
mod pipeline;
mod query;
mod queue;
mod ray;
mod render_pass;
mod sampler;
mod settings;
mod sync;
mod wsi;

#[cfg(fuzzing)]
pub use pipeline::cache::fuzz_cache_reader;
