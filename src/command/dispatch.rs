//! Compute dispatches.

use super::CommandBuffer;
use super::bind_point::BindPoint;
use super::recorder::Recorder;
use crate::icd::Obj;
use crate::icd::error::{Done, Result, Void};
use crate::pipeline::consts::GivenConsts;
use crate::resource::buffer::Buffer;
use neep_compiler::{ConstWord, Parameter};
use neep_hw::Stage;
use neep_hw::write::PrivateMemory;

/// A number that a dispatch needs.
#[derive(Clone, Copy)]
pub enum Operand<T = u32> {
    Known(T),
    /// It is in memory when the dispatch runs.
    At(u64),
}

impl Operand<[u32; 3]> {
    pub fn along(self, axis: u8) -> Operand {
        match self {
            Operand::Known(numbers) => Operand::Known(numbers[usize::from(axis)]),
            Operand::At(address) => Operand::At(address + 4 * u64::from(axis)),
        }
    }
}

impl Recorder {
    /// Runs the compute shader of the pipeline at a bind point. `private` replaces the shader's own private memory.
    pub(super) fn dispatch(
        &mut self,
        point: usize,
        groups: Operand<[u32; 3]>,
        private: Option<PrivateMemory>,
        parameter: &dyn Fn(Parameter) -> Operand,
    ) -> Result {
        let pipeline = self.bind_points[point].pipeline()?.clone();
        let program = &pipeline.baked()?.program;
        self.fold_sets(point)?;
        self.out.blame(Some(&pipeline));
        let packets = self.out.packets();
        packets.call(program.main.stream);
        packets.bind_sets(true, &self.bind_points[point].sets);
        if let Some(private) = private {
            packets.set_private_memory(Stage::Compute, private);
        }
        program.main.consts.iter().for_each(|given| self.load_consts(given, parameter));

        self.out.blame(Some(&pipeline));
        match groups {
            Operand::Known(groups) => self.out.packets().dispatch(program.local_size, groups),
            Operand::At(address) => self.out.packets().dispatch_indirect(program.local_size, address),
        }
        self.dirty.unified = true;
        Ok(())
    }

    fn load_consts(&mut self, given: &GivenConsts, parameter: &dyn Fn(Parameter) -> Operand) {
        let known = |which| if let Operand::Known(value) = parameter(which) { value } else { 0 };
        let source = |word: &ConstWord| match *word {
            ConstWord::Parameter(which) if let Operand::At(address) = parameter(which) => Some(address),
            _ => None,
        };
        let values = given.values(&self.push_constants, known);
        if given.words.iter().all(|word| source(word).is_none()) {
            return self.out.packets().load_consts(given.stage, given.first, values);
        }

        // The command processor completes a copy in memory, and then loads that.
        let copy = self.out.data(bytemuck::cast_slice(&values.collect::<Vec<u32>>()));
        for (word, address) in given.words.iter().zip((copy..).step_by(4)) {
            source(word).inspect(|&from| self.packets().copy_number(address, from, false));
        }
        self.dirty.posted = true;
        self.barrier();
        let vec4s = given.first..given.first + given.words.len() as u32 / 4;
        self.packets().load_consts_from(given.stage, vec4s, copy);
    }
}

fn record_dispatch(buffer: &CommandBuffer, base: [u32; 3], groups: Operand<[u32; 3]>) -> Void {
    let parameter = |parameter| match parameter {
        Parameter::GroupCount(axis) => groups.along(axis),
        Parameter::BaseGroup(axis) => Operand::Known(base[usize::from(axis)]),
        _ => Operand::Known(0),
    };
    buffer.record(|recorder| recorder.dispatch(BindPoint::COMPUTE, groups, None, &parameter))
}

pub fn vkCmdDispatch(buffer: &Obj<CommandBuffer>, x: u32, y: u32, z: u32) -> Void {
    vkCmdDispatchBase(buffer, 0, 0, 0, x, y, z)
}

pub fn vkCmdDispatchBase(
    buffer: &Obj<CommandBuffer>,
    base_x: u32,
    base_y: u32,
    base_z: u32,
    x: u32,
    y: u32,
    z: u32,
) -> Void {
    if [x, y, z].contains(&0) {
        return Ok(Done);
    }
    record_dispatch(buffer, [base_x, base_y, base_z], Operand::Known([x, y, z]))
}

pub fn vkCmdDispatchIndirect(buffer: &Obj<CommandBuffer>, arguments: &Obj<Buffer>, offset: u64) -> Void {
    record_dispatch(buffer, [0; 3], Operand::At(arguments.address(offset)))
}
