//! The pipeline and the descriptor sets that are bound.

use super::scratch::Scratch;
use crate::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::{Obj, Shared};
use crate::pipeline::Pipeline;
use crate::resource::descriptor::layout::DYNAMIC_SET;
use ash::vk;
use neep_gpu::Bindings;

/// What is bound for one kind of pipeline.
pub struct BindPoint {
    pub pipeline: Option<Shared<Pipeline>>,
    pub bindings: Bindings,
}

impl BindPoint {
    pub const GRAPHICS: usize = 0;
    pub const COMPUTE: usize = 1;
    pub const RAY_TRACING: usize = 2;

    pub fn new(device: &Device, scratch: &Scratch, point: usize) -> Self {
        let mut bindings = Bindings { border_colors: device.border_colors.address(), ..Bindings::default() };
        bindings.sets[DYNAMIC_SET] = scratch.dynamic_set(point).address;
        Self { pipeline: None, bindings }
    }

    pub fn index(point: vk::PipelineBindPoint) -> usize {
        match point {
            vk::PipelineBindPoint::GRAPHICS => Self::GRAPHICS,
            vk::PipelineBindPoint::COMPUTE => Self::COMPUTE,
            _ => Self::RAY_TRACING,
        }
    }

    pub fn pipeline(&self) -> Result<&Obj<Pipeline>> {
        self.pipeline.as_deref().ok_or_else(|| Error::lost("no pipeline is bound"))
    }
}
