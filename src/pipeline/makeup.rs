//! Checks what a pipeline is made of: the stages that it has, and the parts that its libraries bring.

use super::Pipeline;
use super::stages::{StageSource, all_ray_stages};
use crate::icd::error::{Error, Result};
use crate::icd::{App, Obj};
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, ShaderStageFlags as Stages};
use neep_hw::Stage;

/// Checks that a stage is one of the `allowed` stages of a `kind` of pipeline.
pub fn check_stage(stage: Stages, allowed: Stages, kind: &str) -> Result {
    match allowed.contains(stage) {
        true => Ok(()),
        false => Err(Error::invalid(format!("a {kind} pipeline cannot have a {stage:?} stage"))),
    }
}

pub fn check_pre_rasterization(stages: &[StageSource]) -> Result {
    let has = |stage: Stage| stages.iter().any(|source| source.stage == stage);
    let lack = match (has(Stage::Vertex), has(Stage::TessControl), has(Stage::TessEval)) {
        (false, _, _) => "no vertex shader",
        (_, true, false) => "a tessellation control shader but no evaluation shader",
        (_, false, true) => "a tessellation evaluation shader but no control shader",
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("the pipeline has {lack}")))
}

/// Checks that the stages trace rays, and that each place in a group holds a stage of the right kind.
pub fn check_ray_stages(info: &App<vk::RayTracingPipelineCreateInfoKHR>) -> Result {
    for shader in info.shaders() {
        check_stage(shader.stage, all_ray_stages(), "ray-tracing")?;
    }
    for (number, group) in info.shader_groups().iter().enumerate() {
        let general = Stages::RAYGEN_KHR | Stages::MISS_KHR | Stages::CALLABLE_KHR;
        let places: &[_] = match group.ty {
            vk::RayTracingShaderGroupTypeKHR::GENERAL => &[("generalShader", group.general_shader, general)],
            _ => &[
                ("closestHitShader", group.closest_hit_shader, Stages::CLOSEST_HIT_KHR),
                ("anyHitShader", group.any_hit_shader, Stages::ANY_HIT_KHR),
                ("intersectionShader", group.intersection_shader, Stages::INTERSECTION_KHR),
            ],
        };
        for &(place, index, allowed) in places.iter().filter(|&&(_, index, _)| index != vk::SHADER_UNUSED_KHR) {
            let found = match info.shaders().get(index as usize) {
                Some(shader) if allowed.contains(shader.stage) => continue,
                Some(shader) => format!("a {:?} stage", shader.stage),
                None => format!("stage {index}, but the pipeline has {}", info.shaders().len()),
            };
            return Err(Error::invalid(format!("the {place} of group {number} is {found}")));
        }
    }
    Ok(())
}

/// The parts of a create-info and of its libraries, each of which must be given once.
pub fn join_parts(own: Parts, libraries: &[&Obj<Pipeline>]) -> Result<Parts> {
    let mut all = own;
    for library in libraries {
        let no_library = || Error::invalid("a linked pipeline is not a graphics pipeline library").about(library);
        let parts = library.library_parts.ok_or_else(no_library)?;
        if all.intersects(parts) {
            return Err(Error::invalid(format!("the pipeline is given {:?} twice", all & parts)).about(library));
        }
        all |= parts;
    }
    Ok(all)
}

pub fn check_complete(parts: Parts, needed: Parts) -> Result {
    match needed & !parts {
        missing if missing.is_empty() => Ok(()),
        missing => Err(Error::invalid(format!("the pipeline is no library, but lacks {missing:?}"))),
    }
}
