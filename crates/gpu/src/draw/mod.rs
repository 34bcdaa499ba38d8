//! The draw pipeline: the fixed function around the shader core.
//!
//! Vertices are assembled and shaded in batches, in the order of the draw. The primitives that come out are clipped and
//! set up, and then rasterised by several threads, each of which owns some bands of the framebuffer.

mod assembly;
mod blend;
mod clip;
mod depth;
mod feedback;
mod fetch;
mod fragment;
mod geometry;
mod patch;
mod primitive;
mod raster;
mod setup;
mod stage;
mod tessellator;
mod varyings;

#[cfg(test)]
mod tests;

use crate::{Bindings, Fault, Launch, Memory, Program, Settings};
use assembly::Assembler;
use fetch::VertexStage;
use fragment::FragmentStage;
use geometry::GeometryStage;
use neep_hw::Gpu;
use neep_hw::draw::{Counters, DrawState, Topology};
use neep_hw::stage::{Interface, Linkage};
use patch::PatchStage;
use primitive::Primitives;
use stage::{Mesh, Producer};

/// One stage of a draw.
#[derive(Clone, Copy)]
pub struct DrawShader<'a> {
    pub program: &'a Program,
    pub interface: &'a Interface,
    /// The start of its const file.
    pub consts: &'a [u32],
}

/// All that the GPU is told for one draw.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    pub gpu: &'a Gpu,
    pub state: &'a DrawState,
    pub linkage: &'a Linkage,
    pub bindings: Bindings,
    pub settings: Settings,
    /// In any order. Only the vertex shader is needed.
    pub shaders: &'a [DrawShader<'a>],
}

/// Runs a draw to its end.
pub fn draw(memory: &Memory, draw: &Draw) -> Result<Counters, Fault> {
    let state = draw.state;
    let (mut vertex, mut control, mut evaluation, mut geometry, mut fragment) = (None, None, None, None, None);
    for shader in draw.shaders {
        let launch = Launch::new(shader.program, memory, draw.bindings, shader.consts, draw.settings);
        match shader.interface {
            Interface::Vertex(interface) => vertex = Some(VertexStage::new(memory, state, launch, interface)?),
            Interface::TessControl(interface) => control = Some((launch, interface)),
            Interface::TessEval(interface) => evaluation = Some((launch, interface)),
            Interface::Geometry(interface) => geometry = Some(GeometryStage { launch, interface }),
            Interface::Fragment(interface) => {
                let wave_size = shader.program.footprint().wave_size as usize;
                fragment = Some(FragmentStage { launch, interface, wave_size });
            }
            Interface::Compute(_) => return Err(bad_state("a draw has a compute shader")),
        }
    }
    let vertex = vertex.ok_or_else(|| bad_state("a draw has no vertex shader"))?;
    let patches = match (control, evaluation, state.call.topology) {
        (Some(control), Some(evaluation), Topology::Patches(1..=32)) => {
            Some(PatchStage::new(memory, draw, control, evaluation)?)
        }
        (None, None, topology) if !matches!(topology, Topology::Patches(_)) => None,
        _ => return Err(bad_state("patches of 1 to 32 points go with both tessellation shaders, and only with them")),
    };

    let mut primitives = Primitives::new(memory, draw, fragment.as_ref())?;
    let finish = |producer: &dyn Producer, mesh: &Mesh, primitives: &mut Primitives| match &geometry {
        Some(geometry) => geometry.run(producer, mesh, primitives),
        None => stage::shade_mesh(producer, mesh, primitives),
    };
    let keeps_adjacency = geometry.is_some();
    let views = (0..32).filter(|view| state.view_mask.max(1) >> view & 1 != 0);
    for view in views {
        primitives.begin_view(view)?;
        Assembler::new(memory, state, keeps_adjacency)?.run(|batch| {
            let counters = &mut primitives.counters;
            counters.input_vertices += batch.indices_read;
            counters.input_primitives += batch.mesh.ids.len() as u64;
            counters.vertex_invocations += batch.vertices.len() as u64;
            let producer = vertex.producer(&batch.vertices, view);
            match &patches {
                Some(patches) => patches.run(&producer, &batch.mesh, &mut primitives, &finish),
                None => finish(&producer, &batch.mesh, &mut primitives),
            }
        })?;
    }
    primitives.finish()
}

fn bad_state(message: &str) -> Fault {
    Fault::new("state", message)
}

/// The bytes of a buffer that may be unbound.
fn bound<'a>(memory: &'a Memory, buffer: neep_hw::draw::Span) -> Result<crate::Span<'a>, Fault> {
    if buffer.bytes == 0 { Ok(crate::Span::EMPTY) } else { memory.span(buffer.address, buffer.bytes) }
}
