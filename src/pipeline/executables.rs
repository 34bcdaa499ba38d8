//! `VK_KHR_pipeline_executable_properties`: each shader's statistics and listings.

use super::spirv_text;
use super::stages::all_ray_stages;
use super::variant::Executable;
use crate::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::{App, Enumeration, text_array, write_text};
use ash::vk::{self, ShaderStageFlags as Flags};
use neep_isa::listing::disassemble_words;

/// By hardware stage.
const STAGES: [(Flags, &str); 6] = [
    (Flags::VERTEX, "Vertex shader"),
    (Flags::TESSELLATION_CONTROL, "Tessellation control shader"),
    (Flags::TESSELLATION_EVALUATION, "Tessellation evaluation shader"),
    (Flags::GEOMETRY, "Geometry shader"),
    (Flags::FRAGMENT, "Fragment shader"),
    (Flags::COMPUTE, "Compute shader"),
];

fn executable<'a>(info: &'a App<vk::PipelineExecutableInfoKHR>) -> Result<&'a Executable> {
    let found = info.target().executables().nth(info.executable_index as usize);
    let missing = || Error::invalid(format!("there is no executable {}", info.executable_index)).about(info.target());
    found.ok_or_else(missing)
}

pub fn vkGetPipelineExecutablePropertiesKHR(
    _: &Device,
    info: &App<vk::PipelineInfoKHR>,
    out: Enumeration<vk::PipelineExecutablePropertiesKHR>,
) -> Result<vk::Result> {
    out.fill(info.target().executables(), |out, executable| {
        let shader = &executable.shader;
        let traces_rays = !shader.frames.is_empty();
        let (stages, description) =
            if traces_rays { (all_ray_stages(), "All ray-tracing shaders") } else { STAGES[shader.stage as usize] };
        out.stages = stages;
        out.name = text_array(shader.name());
        out.description = text_array(if shader.binning { "Vertex shader of the binning pass" } else { description });
        out.subgroup_size = shader.footprint.wave_size;
    })
}

pub fn vkGetPipelineExecutableStatisticsKHR(
    device: &Device,
    info: &App<vk::PipelineExecutableInfoKHR>,
    out: Enumeration<vk::PipelineExecutableStatisticKHR>,
) -> Result<vk::Result> {
    let executable = executable(info)?;
    let executed = device.settings.kernel.profiles().then(|| {
        let slots = executable.profile(device).iter().map(|executed| executed.slots).sum();
        ("Executed slots", "The issue slots that the model has executed", slots)
    });
    out.fill(executable.shader.statistics.list().chain(executed), |out, (name, description, value)| {
        write_text(&mut out.name, name);
        write_text(&mut out.description, description);
        out.format = vk::PipelineExecutableStatisticFormatKHR::UINT64;
        out.value = vk::PipelineExecutableStatisticValueKHR { u64: value };
    })
}

pub fn vkGetPipelineExecutableInternalRepresentationsKHR(
    device: &Device,
    info: &App<vk::PipelineExecutableInfoKHR>,
    out: Enumeration<vk::PipelineExecutableInternalRepresentationKHR>,
) -> Result<vk::Result> {
    let shader = &executable(info)?.shader;
    let wanted = !out.asks_for_count();
    let mut sources = info.target().retained.iter().flat_map(|request| &request.stages);
    let module = sources.find(|source| source.stage == shader.stage).map(|source| &source.module.words);
    let module = module.map(|words| if wanted { spirv_text::disassemble(words) } else { String::new() });
    let module = module.as_deref().map(|text| ("SPIR-V", "The module that the stage was compiled from", text));
    let generation = device.settings.gpu.generation;
    let assembly =
        if wanted { disassemble_words(&shader.code, generation).map_err(Error::invalid)? } else { String::new() };
    let ir = shader.ir.as_deref().map(|ir| ("Neep IR", "The optimised IR that the back end was given", ir));
    let assembly = Some(("IR3 Assembly", "The disassembly of the final binary", &assembly[..]));
    out.list_texts([module, ir, assembly].into_iter().flatten())
}
