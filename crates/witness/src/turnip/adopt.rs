//! Turns Turnip's listings into shaders. What the SPIR-V fixes, such as the workgroup's size, stays as Neep found it.

use anyhow::{Context, Result};
use neep_compiler::{ConstWord, Parameter, Shader, Varying, VaryingInput, VaryingOutput};
use neep_hw::Gpu;
use neep_hw::stage::*;
use neep_isa::listing::Listing;
use neep_isa::{Instruction, Opcode};

use super::header::{Header, Port};
use super::{Listings, chained};

/// A listing gives neither of these, so they are generous.
const BRANCH_STACK: u32 = 32;
const PRIVATE_BYTES: u32 = 4096;

pub fn replace(shaders: &mut [Shader], listings: &Listings, gpu: &Gpu) -> Result<()> {
    let patch_vertices = shaders.iter().find_map(|shader| match shader.interface {
        Interface::TessControl(interface) => Some(interface.output_vertices),
        _ => None,
    });
    for shader in shaders {
        let name = shader.name();
        let (_, text) =
            listings.iter().find(|(other, _)| other == name).with_context(|| format!("Turnip has no {name}"))?;
        adopt(shader, text, patch_vertices.unwrap_or(0), gpu).context(name)?;
    }
    Ok(())
}

fn adopt(shader: &mut Shader, text: &str, patch_vertices: u32, gpu: &Gpu) -> Result<()> {
    let (listing, header) = (Listing::parse(text)?, &Header(text));
    let code = &listing.instructions;
    shader.code = listing.encode()?;
    shader.lines.clear();
    shader.footprint = Footprint {
        registers: header.figure("full")?,
        wave_size: 64 << header.figure("double_threadsize")?,
        const_len: header.figure("constlen")?,
        branch_stack: BRANCH_STACK,
        private_bytes: if code.iter().any(|instruction| instruction.opcode == Opcode::Stp) { PRIVATE_BYTES } else { 0 },
    };
    shader.consts = consts(header, shader, patch_vertices);
    let chained_dwords =
        if code.iter().any(|instruction| instruction.opcode == Opcode::Chsh) { chained::VERTEX_DWORDS } else { 0 };
    if chained_dwords == 0 {
        shader.outputs = outputs(header, &shader.outputs);
    }
    match &mut shader.interface {
        Interface::Vertex(interface) => *interface = vertex(header, chained_dwords),
        Interface::TessControl(interface) => interface.patch_dwords = chained::patch_dwords(patch_vertices),
        Interface::TessEval(interface) => {
            interface.tess_coord = header.preload("TESS_COORD");
            interface.relative_patch_id = header.preload("REL_PATCH_ID_IR3");
            interface.primitive_id = header.preload("PRIMITIVE_ID");
            interface.chained_vertex_dwords = chained_dwords;
        }
        Interface::Geometry(interface) => {
            interface.vertex_flags = header.output("GS_VERTEX_FLAGS").context("no vertex flags")?
        }
        Interface::Fragment(interface) => {
            *interface = fragment(header, code, interface)?;
            shader.inputs = inputs(header, code);
        }
        Interface::Compute(interface) => {
            interface.local_id = header.preload("LOCAL_INVOCATION_ID");
            interface.workgroup_id = header.preload("WORKGROUP_ID");
            interface.shared_bytes = gpu.limits.shared_bytes;
        }
    }
    Ok(())
}

fn consts(header: &Header, shader: &Shader, patch_vertices: u32) -> Vec<ConstWord> {
    use ConstWord::{Literal, Unset};
    let wave_size = shader.footprint.wave_size;
    let axes = |parameter: fn(u8) -> Parameter| [0, 1, 2].map(|axis| ConstWord::Parameter(parameter(axis)));
    let driver_parameters = match shader.interface {
        Interface::Compute(ComputeInterface { local_size, .. }) => {
            let (groups, base) = (axes(Parameter::GroupCount), axes(Parameter::BaseGroup));
            [
                &groups[..],
                &[Unset],
                &base,
                &[Literal(wave_size)],
                &local_size.map(Literal),
                &[Literal(wave_size.ilog2())],
            ]
            .concat()
        }
        Interface::Fragment(_) => vec![Literal(wave_size)],
        _ => [Parameter::DrawId, Parameter::BaseVertex, Parameter::BaseInstance].map(ConstWord::Parameter).into(),
    };
    let areas = [
        ("push_consts", (0..64).map(ConstWord::PushConstant).collect()),
        ("driver_params", driver_parameters),
        ("primitive_param", chained::parameters(shader.stage, patch_vertices)),
        ("primitive_map", chained::map(shader.stage, patch_vertices)),
    ];
    let placed = areas.into_iter().flat_map(|(name, words)| header.area(name).zip(words));
    let mut consts = vec![Unset; 4 * shader.footprint.const_len as usize];
    for (number, word) in placed.chain(header.literals().map(|(number, bits)| (number, Literal(bits)))) {
        consts.get_mut(number).into_iter().for_each(|place| *place = word);
    }
    consts
}

/// One component of the varying that a port names.
fn varying(port: &Port, component: u8) -> Option<Varying> {
    Some(match (port.name.strip_prefix("VARYING_SLOT_")?, component) {
        ("POS", _) => Varying::Position(component),
        ("CLIP_DIST0", _) => Varying::ClipDistance(component),
        ("PRIMITIVE_ID", 0) => Varying::PrimitiveId,
        (name, _) => Varying::Generic(4 * name.strip_prefix("VAR")?.parse::<u8>().ok()? + component),
    })
}

/// A listing does not say how many clip distances there are, but Neep's `own` outputs do.
fn outputs(header: &Header, own: &[VaryingOutput]) -> Vec<VaryingOutput> {
    let scalars = |port: Port<'_>| {
        (0..4)
            .filter_map(|at| Some(VaryingOutput { varying: varying(&port, at)?, register: port.register + at }))
            .collect::<Vec<_>>()
    };
    let exists = |output: &VaryingOutput| {
        !matches!(output.varying, Varying::ClipDistance(_)) || own.iter().any(|own| own.varying == output.varying)
    };
    header.ports("outputs").flat_map(scalars).filter(exists).collect()
}

/// The varyings that the code does not interpolate are flat.
fn inputs(header: &Header, code: &[Instruction]) -> Vec<VaryingInput> {
    let is_flat = |location: u8| {
        let mut copies = code.iter().filter(|instruction| instruction.opcode == Opcode::FlatB);
        copies.any(|copy| (0..=copy.repeat.into()).contains(&(i32::from(location) - copy.src[0].value)))
    };
    let mut inputs = Vec::new();
    for port in header.ports("inputs") {
        for component in (0..4).filter(|component| port.mask >> component & 1 != 0) {
            let location = port.location + component;
            inputs.extend(varying(&port, component).map(|varying| VaryingInput {
                varying,
                location,
                flat: is_flat(location),
            }));
        }
    }
    inputs
}

fn vertex(header: &Header, chained_vertex_dwords: u32) -> VertexInterface {
    let attribute = |Port { name, register, mask, .. }| {
        let location = name.strip_prefix("VERT_ATTRIB_GENERIC")?.parse().ok()?;
        (mask != 0).then_some(AttributeDestination { location, register, mask })
    };
    VertexInterface {
        attributes: header.ports("inputs").filter_map(attribute).collect(),
        vertex_id: header.preload("VERTEX_ID"),
        instance_id: header.preload("INSTANCE_ID"),
        view_index: header.preload("VIEW_INDEX"),
        chained_vertex_dwords,
    }
}

fn fragment(header: &Header, code: &[Instruction], own: &FragmentInterface) -> Result<FragmentInterface> {
    let kinds = ["PERSP_PIXEL", "PERSP_CENTROID", "PERSP_SAMPLE", "LINEAR_PIXEL", "LINEAR_CENTROID", "LINEAR_SAMPLE"];
    let color = |index: usize| {
        let port = header.ports("outputs").find(|port| port.name == format!("FRAG_RESULT_DATA{index}"))?;
        Some(ColorSource { register: port.register, half: port.half, mask: 0xf })
    };
    let coordinate = header.ports("inputs").find(|port| port.name == "SYSTEM_VALUE_FRAG_COORD");
    Ok(FragmentInterface {
        barycentrics: kinds.map(|kind| header.preload(&format!("BARYCENTRIC_{kind}"))),
        frag_coord_xy: coordinate.as_ref().map(|port| port.register),
        frag_coord_zw: coordinate.filter(|port| port.mask & 0b1100 != 0).map(|port| port.register + 2),
        face: header.preload("FRONT_FACE"),
        sample_id: header.preload("SAMPLE_ID"),
        sample_mask_in: header.preload("SAMPLE_MASK_IN"),
        center_rhw: header.preload("BARYCENTRIC_PERSP_CENTER_RHW"),
        prefetches: header.prefetches()?,
        colors: std::array::from_fn(color),
        depth: header.output("FRAG_RESULT_DEPTH"),
        sample_mask_out: header.output("FRAG_RESULT_SAMPLE_MASK"),
        stencil_reference: header.output("FRAG_RESULT_STENCIL"),
        needs_helpers: true,
        has_kill: code.iter().any(|instruction| instruction.opcode == Opcode::Kill),
        ..own.clone()
    })
}
