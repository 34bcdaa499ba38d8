//! Interface matching: whether the inputs of a stage fit the outputs of the one before it.
//!
//! Applications ship stages that read a location which nothing writes, and that disagree on signedness or on inputs
//! that they never read. Those pass. What is refused would give a value that is certainly wrong.

use crate::error::{Error, ErrorKind, Result};
use crate::shader::{Shader, Varying};
use neep_hw::Stage;
use neep_hw::stage::{Domain, Interface};

/// Checks a stage against the one before it. Stages between which another is missing have nothing to agree on.
pub fn check_fit(producer: &Shader, consumer: &Shader) -> Result<()> {
    use Stage::*;
    let are_neighbours = matches!(
        (producer.stage, consumer.stage),
        (Vertex, TessControl)
            | (TessControl, TessEval)
            | (Vertex | TessEval, Geometry | Fragment)
            | (Geometry, Fragment)
    );
    if !are_neighbours {
        return Ok(());
    }
    let mismatch = primitive_mismatch(producer, consumer)
        .or_else(|| type_mismatch(producer, consumer))
        .or_else(|| missing_component(producer, consumer));
    mismatch.map_or(Ok(()), |message| Err(Error::new(ErrorKind::Invalid, message).in_stage(consumer.stage)))
}

/// What a geometry shader's input primitive is called.
pub fn primitive_name(vertices: u32) -> &'static str {
    match vertices {
        1 => "points",
        2 => "lines",
        3 => "triangles",
        4 => "lines with adjacency",
        _ => "triangles with adjacency",
    }
}

fn primitive_mismatch(producer: &Shader, consumer: &Shader) -> Option<String> {
    let (Interface::TessEval(tessellator), Interface::Geometry(geometry)) = (&producer.interface, &consumer.interface)
    else {
        return None;
    };
    let vertices = match tessellator.domain {
        _ if tessellator.point_mode => 1,
        Domain::Isolines => 2,
        Domain::Triangles | Domain::Quads => 3,
    };
    let [taken, produced] = [geometry.input_vertices, vertices].map(primitive_name);
    (taken != produced).then(|| format!("the geometry shader takes {taken}, but the tessellator gives {produced}"))
}

fn type_mismatch(producer: &Shader, consumer: &Shader) -> Option<String> {
    let outputs = &producer.signature.outputs;
    let inputs = &consumer.signature.inputs;
    let different =
        (outputs.floats ^ inputs.floats) | (outputs.narrow ^ inputs.narrow) | (outputs.per_patch ^ inputs.per_patch);
    let index = lowest(different & outputs.used & inputs.used)?;
    let [writer, reader] = [producer, consumer].map(|shader| shader.stage.name());
    let [written, read] = [outputs, inputs].map(|components| components.describe(index));
    Some(format!("at location {}, the {writer} writes {written} but the {reader} reads {read}", index / 4))
}

/// An input that is wider than its output, if what it adds is used.
fn missing_component(producer: &Shader, consumer: &Shader) -> Option<String> {
    let outputs = &producer.signature.outputs;
    let inputs = &consumer.signature.inputs;
    let missing = inputs.used & outputs.whole_locations() & !outputs.declared;
    if missing == 0 {
        return None;
    }
    let index = lowest(missing & needed_inputs(consumer))?;
    let [writer, reader] = [producer, consumer].map(|shader| shader.stage.name());
    let location = index / 4;
    let component = ["x", "y", "z", "w"][index as usize % 4];
    Some(format!("at location {location}, the {reader} reads component {component}, which the {writer}'s output lacks"))
}

/// SPIR-V loads a whole vector to use a part of it. Only of a fragment shader do we know which parts those are.
fn needed_inputs(shader: &Shader) -> u128 {
    if shader.stage != Stage::Fragment {
        return u128::MAX;
    }
    shader.inputs.iter().fold(0, |mask, input| match input.varying {
        Varying::Generic(index) => mask | 1 << index,
        _ => mask,
    })
}

fn lowest(mask: u128) -> Option<u32> {
    (mask != 0).then(|| mask.trailing_zeros())
}
