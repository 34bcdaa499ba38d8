//! Pipelines: create-info → stages, layout and variant keys → caches or compiler → code and fixed state.

pub mod cache;
pub mod capture;
pub mod deferred;
pub mod executables;
pub mod factory;
pub mod intake;
mod makeup;
mod plan;
pub mod rays;
mod spirv_text;
pub mod stages;
pub mod state;
pub mod variant;

use crate::device::Device;
use crate::icd::error::Error;
use crate::icd::{Allocator, Owned, object};
use ash::vk;
use neep_hw::stage::Linkage;
use rays::Rays;
use stages::Request;
use state::FixedState;
use std::sync::Arc;
use variant::{Executable, Variant};

pub struct Pipeline {
    /// One for stages that were compiled together, and so two after a fast link.
    variants: Vec<Arc<Variant>>,
    pub fixed: FixedState,
    /// Present in a graphics pipeline library.
    library_parts: Option<vk::GraphicsPipelineLibraryFlagsEXT>,
    /// Present in a complete graphics pipeline.
    pub linkage: Option<Arc<Linkage>>,
    /// The sources of `variants`, if they are kept for link-time optimisation or to be shown.
    retained: Vec<Request>,
    /// Present in a ray-tracing pipeline.
    pub rays: Option<Box<Rays>>,
}

object!(Pipeline = vk::Pipeline);

impl Pipeline {
    pub fn executables(&self) -> impl Iterator<Item = &Executable> {
        self.variants.iter().flat_map(|variant| &variant.executables)
    }

    /// The executables that a draw or dispatch runs. The model has no binning pass.
    pub fn stages(&self) -> impl Iterator<Item = &Executable> {
        self.executables().filter(|executable| !executable.shader.binning)
    }
}

pub fn vkDestroyPipeline(_: &Device, _: Option<Owned<Pipeline>>, _: Allocator) {}

impl From<neep_compiler::Error> for Error {
    fn from(error: neep_compiler::Error) -> Self {
        Self::invalid(error.stage().map_or_else(|| error.to_string(), |stage| format!("{}: {error}", stage.name())))
    }
}
