//! Shaders, compiled by the installed Khronos tools.

use super::Gpu;
use ash::vk::{self, ShaderStageFlags as Stage};
use std::ffi::CString;
use std::fs;
use std::process::Command;

#[derive(Clone)]
pub struct Shader {
    pub stage: Stage,
    pub words: Vec<u32>,
    pub entry_point: CString,
    /// Ids, each with its 32-bit value.
    pub constants: Vec<(u32, u32)>,
}

fn stage(extension: &str) -> Stage {
    match extension {
        "vert" => Stage::VERTEX,
        "tesc" => Stage::TESSELLATION_CONTROL,
        "tese" => Stage::TESSELLATION_EVALUATION,
        "geom" => Stage::GEOMETRY,
        "frag" => Stage::FRAGMENT,
        "comp" => Stage::COMPUTE,
        "rgen" => Stage::RAYGEN_KHR,
        "rint" => Stage::INTERSECTION_KHR,
        "rahit" => Stage::ANY_HIT_KHR,
        "rchit" => Stage::CLOSEST_HIT_KHR,
        "rmiss" => Stage::MISS_KHR,
        "rcall" => Stage::CALLABLE_KHR,
        _ => panic!("no stage has the extension {extension}"),
    }
}

fn translate(tool: &str, extension: &str, source: &str) -> Shader {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("shader").with_extension(extension);
    let output = folder.path().join("out.spv");
    fs::write(&input, source).unwrap();
    let run = Command::new(tool).args(["--target-env", "vulkan1.3", "-o"]).args([&output, &input]).output();
    let run = run.unwrap_or_else(|error| panic!("{tool}: {error}; install glslang-tools and spirv-tools"));
    assert!(run.status.success(), "{}\n{source}", String::from_utf8_lossy(&[run.stdout, run.stderr].concat()));
    Shader::new(extension, bytemuck::pod_collect_to_vec(&fs::read(output).unwrap()))
}

/// `extension` names the stage, as in `comp`. The source gets `#version 460` unless it has a version.
pub fn glsl(extension: &str, source: &str) -> Shader {
    let version = if source.contains("#version") { "" } else { "#version 460\n" };
    translate("glslangValidator", extension, &format!("{version}{source}"))
}

/// Assembles SPIR-V 1.6.
pub fn assemble(extension: &str, source: &str) -> Shader {
    translate("spirv-as", extension, source)
}

impl Shader {
    pub fn new(extension: &str, words: Vec<u32>) -> Self {
        Self { stage: stage(extension), words, entry_point: c"main".into(), constants: Vec::new() }
    }

    pub fn entry(self, name: &str) -> Self {
        Self { entry_point: CString::new(name).unwrap(), ..self }
    }

    pub fn specialize(mut self, id: u32, value: u32) -> Self {
        self.constants.push((id, value));
        self
    }
}

impl Gpu {
    /// Lends the create-infos of some stages. Their modules are gone afterwards.
    pub fn with_stages<T>(
        &self,
        shaders: &[Shader],
        create: impl FnOnce(&[vk::PipelineShaderStageCreateInfo]) -> T,
    ) -> T {
        let entry = |(offset, &(constant_id, _))| vk::SpecializationMapEntry { constant_id, offset, size: 4 };
        let tables = shaders.iter().map(|shader| {
            let values: Vec<u32> = shader.constants.iter().map(|constant| constant.1).collect();
            ((0..).step_by(4).zip(&shader.constants).map(entry).collect(), values)
        });
        let tables: Vec<(Vec<_>, Vec<_>)> = tables.collect();
        let constants = tables.iter().map(|(entries, values)| {
            vk::SpecializationInfo::default().map_entries(entries).data(bytemuck::cast_slice(values))
        });
        let constants: Vec<_> = constants.collect();
        let stages = shaders.iter().zip(&constants).map(|(shader, constants)| {
            let info = vk::ShaderModuleCreateInfo::default().code(&shader.words);
            vk::PipelineShaderStageCreateInfo::default()
                .stage(shader.stage)
                .module(self.check(unsafe { self.device.create_shader_module(&info, None) }))
                .name(&shader.entry_point)
                .specialization_info(constants)
        });
        let stages: Vec<_> = stages.collect();
        let created = create(&stages);
        stages.iter().for_each(|stage| unsafe { self.device.destroy_shader_module(stage.module, None) });
        created
    }
}
