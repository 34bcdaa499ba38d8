//! Which primitives a pipeline's shaders take, and whether a topology gives them.

use crate::icd::error::{Error, Result};
use ash::vk::PrimitiveTopology as Topology;
use neep_compiler::{Shader, primitive_name};
use neep_hw::stage::Interface;

const MAX_PATCH_POINTS: u32 = 32;

/// What the stages after the vertex shader need from the input assembler.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Intake {
    /// Any points, lines or triangles.
    #[default]
    Primitives,
    Patches,
    /// A geometry shader's primitives, which have this many vertices.
    Geometry(u32),
}

impl Intake {
    /// Of shaders in pipeline order. `None` if they are not the stages before rasterisation.
    pub fn of<'a>(mut shaders: impl Iterator<Item = &'a Shader>) -> Option<Self> {
        let Interface::Vertex(_) = shaders.next()?.interface else { return None };
        Some(match shaders.next().map(|shader| &shader.interface) {
            Some(Interface::TessControl(_)) => Self::Patches,
            Some(Interface::Geometry(geometry)) => Self::Geometry(geometry.input_vertices),
            _ => Self::Primitives,
        })
    }

    pub fn check_topology(self, topology: Topology) -> Result {
        let need = match (self, vertices(topology)?) {
            (Self::Patches, Some(_)) => "the tessellation shaders need PATCH_LIST".into(),
            (Self::Primitives | Self::Geometry(_), None) => "the pipeline has no tessellation shaders".into(),
            (Self::Geometry(taken), Some(given)) if taken != given => {
                format!("the geometry shader takes {}", primitive_name(taken))
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("the topology is {topology:?}, but {need}")))
    }

    pub fn check_patch_points(self, points: u32) -> Result {
        if self == Self::Patches && !(1..=MAX_PATCH_POINTS).contains(&points) {
            let message = format!("patchControlPoints is {points}, but tessellation needs 1 to {MAX_PATCH_POINTS}");
            return Err(Error::invalid(message));
        }
        Ok(())
    }
}

/// The vertices of each primitive, or `None` for patches.
fn vertices(topology: Topology) -> Result<Option<u32>> {
    Ok(match topology {
        Topology::POINT_LIST => Some(1),
        Topology::LINE_LIST | Topology::LINE_STRIP => Some(2),
        Topology::TRIANGLE_LIST | Topology::TRIANGLE_STRIP | Topology::TRIANGLE_FAN => Some(3),
        Topology::LINE_LIST_WITH_ADJACENCY | Topology::LINE_STRIP_WITH_ADJACENCY => Some(4),
        Topology::TRIANGLE_LIST_WITH_ADJACENCY | Topology::TRIANGLE_STRIP_WITH_ADJACENCY => Some(6),
        Topology::PATCH_LIST => None,
        other => return Err(Error::invalid(format!("the device has no topology {other:?}"))),
    })
}
