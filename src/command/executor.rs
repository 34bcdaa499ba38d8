//! The state of a command buffer while the queue runs it, and the way from that state to the model.

use super::Commands;
use super::active_queries::ActiveQueries;
use super::bind_point::BindPoint;
use super::graphics::Graphics;
use super::scratch::{BIND_POINTS, Scratch};
use crate::device::Device;
use crate::device::limits::MAX_PUSH_CONSTANT_BYTES;
use crate::icd::error::{Error, Result};
use crate::pipeline::Pipeline;
use neep_compiler::{ConstWord, Parameter, Shader};
use neep_gpu::{Bindings, Draw, DrawShader, Memory};
use neep_hw::blit::Blit;
use neep_hw::draw::{Counters, DrawState};
use std::ffi::CString;

/// Fills the const words that nothing should read, so that a read shows.
const GARBAGE: u32 = 0xdead_beef;

pub struct Executor<'a> {
    pub device: &'a Device,
    pub scratch: &'a Scratch,
    pub bind_points: [BindPoint; BIND_POINTS],
    pub push_constants: [[u8; 4]; MAX_PUSH_CONSTANT_BYTES / 4],
    pub graphics: Graphics,
    pub ray_stack_bytes: u32,
    pub queries: ActiveQueries,
    /// The labelled regions that are open.
    pub regions: Vec<CString>,
}

impl<'a> Executor<'a> {
    pub fn new(device: &'a Device, scratch: &'a Scratch) -> Self {
        Self {
            device,
            scratch,
            bind_points: std::array::from_fn(|point| BindPoint::new(device, scratch, point)),
            push_constants: [[0; 4]; _],
            graphics: Graphics::default(),
            ray_stack_bytes: 0,
            queries: ActiveQueries::default(),
            regions: Vec::new(),
        }
    }

    pub fn run(&mut self, commands: &Commands) -> Result {
        commands.iter().try_for_each(|command| command(self))
    }

    /// GPU memory as it is now.
    pub fn memory(&self) -> Memory {
        self.device.space.view()
    }

    pub fn blit(&self, blit: &Blit) -> Result {
        Ok(neep_gpu::blit(&self.memory(), blit)?)
    }

    pub fn tess_factor_address(&self) -> u64 {
        self.scratch.tess_factors()
    }

    /// The start of a shader's const file.
    pub fn consts(&self, shader: &Shader, parameters: &dyn Fn(Parameter) -> u32) -> Vec<u32> {
        let half = |address: u64, high: u8| (address >> (32 * high)) as u32;
        let value = |word: &ConstWord| match *word {
            ConstWord::Literal(bits) => bits,
            ConstWord::PushConstant(index) => {
                self.push_constants.get(usize::from(index)).copied().map_or(0, u32::from_le_bytes)
            }
            ConstWord::Parameter(Parameter::TessFactorAddress(high)) => half(self.tess_factor_address(), high),
            ConstWord::Parameter(Parameter::TessParameterAddress(high)) => half(self.scratch.tess_parameters(), high),
            ConstWord::Parameter(parameter) => parameters(parameter),
            _ => GARBAGE,
        };
        shader.consts.iter().map(value).collect()
    }

    /// Runs the bound graphics pipeline, and adds what it counted to the active queries.
    pub fn draw(&mut self, state: &DrawState, parameters: &dyn Fn(Parameter) -> u32) -> Result<Counters> {
        let bound = &self.bind_points[BindPoint::GRAPHICS];
        let pipeline = bound.pipeline()?;
        let outcome = self.draw_with(pipeline, bound.bindings, state, parameters);
        let counters = outcome.map_err(|error| error.about(pipeline))?;
        self.queries.count(&counters, 0);
        Ok(counters)
    }

    fn draw_with(
        &self,
        pipeline: &Pipeline,
        bindings: Bindings,
        state: &DrawState,
        parameters: &dyn Fn(Parameter) -> u32,
    ) -> Result<Counters> {
        let linkage = pipeline.linkage.as_deref().ok_or_else(|| Error::lost("the pipeline cannot draw"))?;
        let consts: Vec<Vec<u32>> = pipeline.stages().map(|stage| self.consts(&stage.shader, parameters)).collect();
        let mut shaders = Vec::new();
        for (stage, consts) in pipeline.stages().zip(&consts) {
            shaders.push(DrawShader {
                program: stage.program(self.device)?,
                interface: &stage.shader.interface,
                consts,
                bindings,
            });
        }
        let settings = &self.device.settings;
        let draw = Draw { gpu: settings.gpu, state, linkage, settings: settings.model, shaders: &shaders };
        Ok(neep_gpu::draw(&self.memory(), &draw)?)
    }
}
