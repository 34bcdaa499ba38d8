//! The driver's own programs, from `shaders/driver`. Each is compiled when it is first needed.

use super::program::Program;
use super::stages::{Request, ShaderModule, StageSource};
use super::variant::Variant;
use crate::device::Device;
use crate::icd::Obj;
use crate::icd::error::Result;
use crate::resource::descriptor::layout::ShaderLayout;
use neep_compiler::{Binding, DescriptorKind, KeyState, Layout};
use neep_hw::Stage;
use std::sync::OnceLock;

/// What a rectangle's fragments do.
#[derive(Clone, Copy)]
pub enum Builtin {
    Clear,
    Copy,
    Resolve,
    ScaleLayer,
    ScaleVolume,
}

#[derive(Default)]
pub struct Builtins([OnceLock<Program>; 5]);

/// The one descriptor that they have.
const SOURCE: Binding = Binding {
    set: 0,
    binding: 0,
    kind: DescriptorKind::CombinedImageSampler,
    count: 1,
    hardware_set: 0,
    base: 0,
    stride: 2,
    partially_bound: false,
};

fn source(stage: Stage, code: &[u8], specialization: Vec<(u32, u64)>) -> Result<StageSource> {
    let module = Obj::shared(ShaderModule::new(code)?);
    Ok(StageSource { stage, ray_stage: None, module, entry_point: "main".into(), specialization })
}

impl Builtin {
    fn compile(self, device: &Device) -> Result<Program> {
        let fragment: &[u8] = match self {
            Self::Clear => include_bytes!("../../shaders/driver/clear.frag.spv"),
            Self::Copy => include_bytes!("../../shaders/driver/copy.frag.spv"),
            Self::Resolve => include_bytes!("../../shaders/driver/resolve.frag.spv"),
            Self::ScaleLayer | Self::ScaleVolume => include_bytes!("../../shaders/driver/scale.frag.spv"),
        };
        let is_volume = matches!(self, Self::ScaleVolume);
        let stages = vec![
            source(Stage::Vertex, include_bytes!("../../shaders/driver/rectangle.vert.spv"), Vec::new())?,
            source(Stage::Fragment, fragment, vec![(0, is_volume.into())])?,
        ];
        let layout = ShaderLayout::new(Layout::new(vec![SOURCE]), false);
        let request = Request { stages, layout, state: KeyState::default(), capture_ir: false };
        Program::new(device, &[Variant::new(request.compile(&device.settings)?)])
    }
}

impl Builtins {
    pub fn get(&self, device: &Device, which: Builtin) -> Result<&Program> {
        let slot = &self.0[which as usize];
        if let Some(program) = slot.get() {
            return Ok(program);
        }
        let program = which.compile(device)?;
        Ok(slot.get_or_init(|| program))
    }
}
