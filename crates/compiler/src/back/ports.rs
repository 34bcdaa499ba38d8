//! Tells the stage's state which registers its inputs and outputs have got.

use super::allocate::Allocation;
use super::mir::{Class, Mir, Ref};
use super::select::Ports;
use crate::ir::{Input, Output};
use crate::shader::{Shader, VaryingOutput};
use neep_hw::stage::{AttributeDestination, ColorSource, Interface, Prefetch, RegisterNumber};

pub fn describe(shader: &mut Shader, mir: &Mir, ports: &Ports, allocation: &Allocation) {
    let first = |part: Ref| allocation.number(part.reg) - part.offset;
    for &(input, part, mask) in &ports.inputs {
        describe_input(&mut shader.interface, input, first(part), mask);
    }
    if let Interface::Fragment(fragment) = &mut shader.interface {
        let used = ports.prefetches.iter().filter_map(|&(_, prefetch, part)| Some((prefetch, part?)));
        fragment.prefetches = used.map(|(prefetch, part)| Prefetch { register: first(part), ..prefetch }).collect();
    }
    for (&output, &part) in ports.outputs.iter().zip(ports.outputs_inst.map_or(&[][..], |id| mir.uses(id))) {
        let register = allocation.number(part.reg);
        match (output, &mut shader.interface) {
            (Output::Varying(varying), _) => shader.outputs.push(VaryingOutput { varying, register }),
            (Output::Color { target, component }, Interface::Fragment(fragment)) => {
                let color = ColorSource { register: first(part), half: mir.class(part.reg) == Class::Half, mask: 0 };
                fragment.colors[usize::from(target)].get_or_insert(color).mask |= 1 << component;
            }
            (Output::Depth, Interface::Fragment(fragment)) => fragment.depth = Some(register),
            (Output::SampleMask, Interface::Fragment(fragment)) => fragment.sample_mask_out = Some(register),
            (Output::StencilReference, Interface::Fragment(fragment)) => fragment.stencil_reference = Some(register),
            (Output::VertexFlags, Interface::Geometry(geometry)) => geometry.vertex_flags = register,
            _ => {}
        }
    }
    for captured in &mut shader.feedback.outputs {
        let output = shader.outputs.iter().find(|output| output.varying == captured.varying);
        captured.register = output.map_or(0, |output| output.register);
    }
}

fn describe_input(interface: &mut Interface, input: Input, register: RegisterNumber, mask: u8) {
    let field = match (input, interface) {
        (Input::Attribute(index), Interface::Vertex(vertex)) => {
            return vertex.attributes.push(AttributeDestination { location: index / 4, register, mask });
        }
        (Input::VertexId, Interface::Vertex(vertex)) => &mut vertex.vertex_id,
        (Input::InstanceId, Interface::Vertex(vertex)) => &mut vertex.instance_id,
        (Input::ViewIndex, Interface::Vertex(vertex)) => &mut vertex.view_index,
        (Input::TessCoord(_), Interface::TessEval(evaluation)) => &mut evaluation.tess_coord,
        (Input::RelativePatchId, Interface::TessEval(evaluation)) => &mut evaluation.relative_patch_id,
        (Input::PrimitiveId, Interface::TessEval(evaluation)) => &mut evaluation.primitive_id,
        (Input::Barycentric(kind, _), Interface::Fragment(fragment)) => &mut fragment.barycentrics[kind as usize],
        (Input::FragCoord(0), Interface::Fragment(fragment)) => &mut fragment.frag_coord_xy,
        (Input::FragCoord(_), Interface::Fragment(fragment)) => &mut fragment.frag_coord_zw,
        (Input::Face, Interface::Fragment(fragment)) => &mut fragment.face,
        (Input::SampleId, Interface::Fragment(fragment)) => &mut fragment.sample_id,
        (Input::SampleMask, Interface::Fragment(fragment)) => &mut fragment.sample_mask_in,
        (Input::CenterRhw, Interface::Fragment(fragment)) => &mut fragment.center_rhw,
        (Input::LocalId(_), Interface::Compute(compute)) => &mut compute.local_id,
        (Input::WorkgroupId(_), Interface::Compute(compute)) => &mut compute.workgroup_id,
        // What chained stages get is always in r0.
        _ => return,
    };
    *field = Some(register);
}
