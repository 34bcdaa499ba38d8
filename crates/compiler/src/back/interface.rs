//! Fills in what the driver must tell the hardware about a stage: what it does, and which registers its inputs and
//! outputs have got.

use super::mir::{Class, Mir, Ref};
use super::regalloc::Allocation;
use super::select::Ports;
use crate::analysis::Liveness;
use crate::ir::{Input, Op, Output, Program, Terminator, Width};
use crate::shader::{Shader, VaryingOutput};
use neep_hw::Stage;
use neep_hw::stage::{AttributeDestination, ColorSource, FragmentInterface, Interface, Prefetch, RegisterNumber};

/// Notes what a fragment shader does that the fixed function must allow for.
pub fn describe_fragment(fragment: &mut FragmentInterface, program: &Program, liveness: &Liveness) {
    let function = &program.function;
    let has_subgroups = program.subgroup_size.is_some();
    for value in function.values().filter(|&value| liveness.is_live(value)) {
        let op = function[value].op;
        fragment.needs_helpers |= op.needs_helpers() || (has_subgroups && op.is_convergent());
        fragment.has_kill |= matches!(op, Op::Demote);
        fragment.writes_memory |= match op {
            Op::Store(memory) => !memory.space.is_per_fiber(),
            _ => matches!(op, Op::Atomic(..) | Op::ImageStore(_) | Op::ImageAtomic(..)),
        };
    }
    fragment.has_kill |= function.blocks.iter().any(|block| block.terminator == Terminator::Discard);
}

/// The first register of the vector that `part` is in.
fn vector_start(allocation: &Allocation, part: Ref) -> RegisterNumber {
    allocation.number(part.reg) - part.offset
}

pub fn describe_registers(shader: &mut Shader, mir: &Mir, ports: &Ports, allocation: &Allocation) {
    for port in &ports.inputs {
        describe_input(&mut shader.interface, port.first, vector_start(allocation, port.part), port.mask);
    }
    if let Interface::Fragment(fragment) = &mut shader.interface {
        for port in &ports.prefetches {
            if let Some(part) = port.part {
                fragment.prefetches.push(Prefetch { register: vector_start(allocation, part), ..port.prefetch });
            }
        }
    }
    if let Some(id) = ports.outputs_inst {
        debug_assert_eq!(ports.outputs.len(), mir.uses(id).len());
        shader.outputs.reserve(if shader.stage < Stage::Fragment { ports.outputs.len() } else { 0 });
        for (&output, &part) in ports.outputs.iter().zip(mir.uses(id)) {
            describe_output(shader, output, part, mir, allocation);
        }
    }
    if let Interface::Fragment(fragment) = &mut shader.interface {
        for constant in &ports.constant_colors {
            let unwritten = ColorSource { register: 0, half: constant.width == Width::Half, mask: 0 };
            fragment.colors[usize::from(constant.target)].get_or_insert(unwritten).mask |= 1 << constant.component;
            fragment.aliased_colors |= 1 << constant.index();
        }
    }
    for captured in &mut shader.feedback.outputs {
        let output = shader.outputs.iter().find(|output| output.varying == captured.varying);
        captured.register = output.map_or(0, |output| output.register);
    }
}

fn describe_output(shader: &mut Shader, output: Output, part: Ref, mir: &Mir, allocation: &Allocation) {
    let register = allocation.number(part.reg);
    match (output, &mut shader.interface) {
        (Output::Varying(varying), _) => shader.outputs.push(VaryingOutput { varying, register }),
        (Output::Color { target, component }, Interface::Fragment(fragment)) => {
            let half = mir.class(part.reg) == Class::Half;
            let unwritten = ColorSource { register: vector_start(allocation, part), half, mask: 0 };
            let color = fragment.colors[usize::from(target)].get_or_insert(unwritten);
            color.mask |= 1 << component;
        }
        (Output::Depth, Interface::Fragment(fragment)) => fragment.depth = Some(register),
        (Output::SampleMask, Interface::Fragment(fragment)) => fragment.sample_mask_out = Some(register),
        (Output::StencilReference, Interface::Fragment(fragment)) => fragment.stencil_reference = Some(register),
        (Output::VertexFlags, Interface::Geometry(geometry)) => geometry.vertex_flags = register,
        // What goes to a chained stage is always in r0.
        _ => {}
    }
}

fn describe_input(interface: &mut Interface, input: Input, register: RegisterNumber, mask: u8) {
    let field = match (input, interface) {
        (Input::Attribute(index), Interface::Vertex(vertex)) => {
            vertex.attributes.push(AttributeDestination { location: index / 4, register, mask });
            return;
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
