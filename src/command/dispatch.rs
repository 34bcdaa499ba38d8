//! Compute dispatches.

use super::CommandBuffer;
use super::bind_point::BindPoint;
use super::executor::Executor;
use crate::icd::Obj;
use crate::icd::error::{Error, Result};
use crate::resource::buffer::Buffer;
use neep_compiler::Parameter;
use neep_gpu::Dispatch;
use neep_hw::draw::Counters;
use neep_hw::stage::Interface;

impl Executor<'_> {
    /// Runs the compute shader of the pipeline at a bind point, and counts its invocations.
    pub fn dispatch(
        &self,
        point: usize,
        groups: [u32; 3],
        stack_bytes: u32,
        parameters: &dyn Fn(Parameter) -> u32,
    ) -> Result<u64> {
        let bound = &self.bind_points[point];
        let pipeline = bound.pipeline()?;
        let run = || {
            let stage = pipeline.stages().next();
            let Some((stage, Interface::Compute(interface))) = stage.map(|stage| (stage, &stage.shader.interface))
            else {
                return Err(Error::lost("the pipeline has no compute shader"));
            };
            let program = stage.program(self.device)?;
            let consts = &self.consts(&stage.shader, parameters);
            let bindings = bound.bindings;
            let settings = self.device.settings.model;
            neep_gpu::dispatch(
                &self.memory(),
                &Dispatch { program, interface, consts, bindings, settings, groups, stack_bytes },
            )?;
            Ok(groups.iter().chain(&interface.local_size).map(|&count| u64::from(count)).product())
        };
        run().map_err(|error| error.about(pipeline))
    }

    fn dispatch_groups(&mut self, base: [u32; 3], groups: [u32; 3]) -> Result {
        let parameters = |parameter| match parameter {
            Parameter::GroupCount(axis) => groups[usize::from(axis)],
            Parameter::BaseGroup(axis) => base[usize::from(axis)],
            _ => 0,
        };
        if !groups.contains(&0) {
            let invocations = self.dispatch(BindPoint::COMPUTE, groups, 0, &parameters)?;
            self.queries.count(&Counters::default(), invocations);
        }
        Ok(())
    }
}

pub fn vkCmdDispatch(buffer: &Obj<CommandBuffer>, x: u32, y: u32, z: u32) {
    vkCmdDispatchBase(buffer, 0, 0, 0, x, y, z);
}

pub fn vkCmdDispatchBase(buffer: &Obj<CommandBuffer>, base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32) {
    buffer.record(move |executor| executor.dispatch_groups([base_x, base_y, base_z], [x, y, z]));
}

pub fn vkCmdDispatchIndirect(buffer: &Obj<CommandBuffer>, arguments: &Obj<Buffer>, offset: u64) {
    let address = arguments.address(offset);
    buffer.record(move |executor| executor.dispatch_groups([0; 3], executor.memory().load_dwords(address)?));
}
