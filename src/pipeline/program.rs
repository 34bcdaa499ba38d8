//! A pipeline's shaders as packets in GPU memory.

use super::consts::{GivenConsts, draw_parameters, load_literals};
use super::variant::{Executable, Variant};
use crate::device::Device;
use crate::device::gpu_memory::{Block, PrivateBuffer};
use crate::icd::error::{Error, Result};
use neep_compiler::Shader;
use neep_hw::Stage;
use neep_hw::stage::{FragmentInterface, Interface, Linkage};
use neep_hw::write::{Code, GeometryStages, Packets, Stream};
use std::sync::Arc;

/// The stages that run together: in a dispatch, in the binning pass, or where fragments are made.
#[derive(Default)]
pub struct StageSet {
    pub stream: Stream,
    pub consts: Vec<GivenConsts>,
    /// The vertex shader's vec4 for them, if it reads them.
    pub draw_parameters: Option<u32>,
    /// The stream and the code.
    _blocks: Vec<Block>,
    _private: Vec<PrivateBuffer>,
}

#[derive(Default)]
pub struct Program {
    pub main: StageSet,
    pub binning: StageSet,
    pub geometry: GeometryStages,
    pub fragment: FragmentInterface,
    pub view_mask: u32,
    pub local_size: [u32; 3],
}

/// Writes the packets of a [`StageSet`].
struct Writer<'a> {
    device: &'a Device,
    packets: Packets,
    set: StageSet,
}

impl<'a> Writer<'a> {
    fn new(device: &'a Device, computes: bool) -> Self {
        let mut packets = Packets::new(device.settings.gpu);
        packets.forget_programs(computes);
        Self { device, packets, set: StageSet::default() }
    }

    fn add_stage(&mut self, executable: &Executable) -> Result {
        let shader @ &Shader { stage, footprint, ref interface, .. } = &executable.shader;
        let code = executable.load(self.device)?;
        let private = self.device.memory.private(self.device.settings.gpu, footprint.private_bytes)?;
        let instructions = shader.code.len() as u32;
        let (address, has_early_preamble) = (code.address(), shader.statistics.early_preamble);
        self.packets.enable_stage(&Code { stage, address, instructions, footprint, interface, has_early_preamble });
        self.packets.set_private_memory(stage, private.memory);
        let consts = executable.consts(code);
        load_literals(&mut self.packets, stage, &consts);
        self.set.consts.extend(GivenConsts::of(stage, &consts));
        self.set.draw_parameters = self.set.draw_parameters.or(draw_parameters(&consts));
        self.set._blocks.push(code.clone());
        self.set._private.push(private);
        Ok(())
    }

    fn finish(mut self) -> Result<StageSet> {
        let (block, stream) = self.device.memory.upload_packets(&self.packets)?;
        self.set._blocks.push(block);
        Ok(StageSet { stream, ..self.set })
    }
}

fn geometry_stages(executables: &[&Executable]) -> GeometryStages {
    let mut stages = GeometryStages::default();
    for executable in executables {
        match &executable.shader.interface {
            Interface::Vertex(vertex) => stages.vertex = vertex.clone(),
            &Interface::TessControl(control) => stages.tessellation.get_or_insert_default().0 = control,
            &Interface::TessEval(evaluation) => stages.tessellation.get_or_insert_default().1 = evaluation,
            &Interface::Geometry(geometry) => stages.geometry = Some(geometry),
            _ => {}
        }
    }
    stages
}

fn fragment_shader<'a>(executables: &[&'a Executable]) -> Option<(&'a Shader, &'a FragmentInterface)> {
    let shader = &executables.last()?.shader;
    if let Interface::Fragment(interface) = &shader.interface { Some((shader, interface)) } else { None }
}

/// Connects the stages, which are in pipeline order. It compiles nothing.
fn link(executables: &[&Executable]) -> Result<Linkage> {
    let producer = executables.iter().rfind(|executable| executable.shader.stage < Stage::Fragment);
    let producer = producer.ok_or_else(|| Error::invalid("the pipeline has no vertex shader"))?;
    Ok(neep_compiler::link(&producer.shader, fragment_shader(executables).map(|(shader, _)| shader))?)
}

fn graphics_set(
    device: &Device,
    executables: &[&Executable],
    stages: &GeometryStages,
    view_mask: u32,
) -> Result<StageSet> {
    let linkage = link(executables)?;
    let mut writer = Writer::new(device, false);
    for stage in [Stage::Vertex, Stage::TessControl, Stage::TessEval, Stage::Geometry, Stage::Fragment] {
        match executables.iter().find(|executable| executable.shader.stage == stage) {
            Some(executable) => writer.add_stage(executable)?,
            None => writer.packets.disable_stage(stage),
        }
    }
    let packets = &mut writer.packets;
    packets.set_view_mask(view_mask);
    packets.set_geometry_stages(stages);
    packets.set_outputs(stages, &linkage);
    match fragment_shader(executables) {
        Some((shader, interface)) => packets.set_fragment_inputs(interface, shader.footprint.wave_size, &linkage),
        None => packets.set_fragment_inputs(&FragmentInterface::default(), 0, &linkage),
    }
    writer.finish()
}

impl Program {
    /// `variants` are in pipeline order.
    pub fn new(device: &Device, variants: &[Arc<Variant>]) -> Result<Self> {
        let all = || variants.iter().flat_map(|variant| &variant.executables);
        let main: Vec<&Executable> = all().filter(|executable| !executable.shader.binning).collect();
        if let [compute] = main[..]
            && let Interface::Compute(interface) = &compute.shader.interface
        {
            let mut writer = Writer::new(device, true);
            writer.add_stage(compute)?;
            writer.packets.set_compute_interface(interface, compute.shader.footprint);
            return Ok(Self { main: writer.finish()?, local_size: interface.local_size, ..Self::default() });
        }

        // Only a vertex shader that feeds the rasteriser has a shorter form for binning.
        let mut binning: Vec<&Executable> = all().filter(|executable| executable.shader.binning).collect();
        if binning.is_empty() {
            binning.extend(main.iter().filter(|executable| executable.shader.stage < Stage::Fragment));
        }
        let view_mask = main.first().map_or(0, |vertex| vertex.shader.key.view_mask);
        let geometry = geometry_stages(&main);
        Ok(Self {
            main: graphics_set(device, &main, &geometry, view_mask)?,
            binning: graphics_set(device, &binning, &geometry_stages(&binning), view_mask)?,
            geometry,
            fragment: fragment_shader(&main).map(|(_, interface)| interface.clone()).unwrap_or_default(),
            view_mask,
            ..Self::default()
        })
    }
}
