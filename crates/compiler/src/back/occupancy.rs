//! How the registers that a shader takes decide its wave size and the fibers that a core holds.

use crate::error::{Error, ErrorKind, Result};
use neep_hw::gpu::{BRANCH_STACK, MAX_REGISTERS};
use neep_hw::stage::{ComputeInterface, Footprint};
use neep_hw::{Gpu, Stage};
use neep_isa::statistics::{waves_per_core, waves_per_workgroup};

#[derive(Clone, Copy)]
pub struct Occupancy {
    pub gpu: &'static Gpu,
    compute: Option<ComputeInterface>,
    pub fixed_wave_size: Option<u32>,
}

impl Occupancy {
    /// `required` is the size that the API fixes, and `visible` the one that the shader can tell.
    pub fn new(
        gpu: &'static Gpu,
        stage: Stage,
        compute: Option<ComputeInterface>,
        required: Option<u32>,
        visible: Option<u32>,
    ) -> Self {
        let is_small = compute.is_some_and(|compute| compute.local_size.iter().product::<u32>() <= 64);
        let fixed_wave_size = if stage < Stage::Fragment { Some(64) } else { required.or(is_small.then_some(64)) };
        Self { gpu, compute, fixed_wave_size: fixed_wave_size.or(visible) }
    }

    /// Wide waves, while they leave enough of them to hide latency.
    pub fn wave_size(&self, registers: u32) -> u32 {
        self.fixed_wave_size.unwrap_or(if registers <= self.gpu.limits.register_file / 8 { 128 } else { 64 })
    }

    /// The wave size with which finished code can run, given its registers and its branch stack.
    pub fn final_wave_size(&self, footprint: Footprint, has_barrier: bool) -> Result<u32> {
        let preferred = self.wave_size(footprint.registers);
        let other = self.fixed_wave_size.unwrap_or(if preferred == 64 { 128 } else { 64 });
        let Some(obstacle) = self.obstacle(Footprint { wave_size: preferred, ..footprint }, has_barrier) else {
            return Ok(preferred);
        };
        match self.obstacle(Footprint { wave_size: other, ..footprint }, has_barrier) {
            None => Ok(other),
            Some(_) => Err(Error::new(ErrorKind::Limit, obstacle)),
        }
    }

    /// Why a shader cannot run with this footprint, if it cannot.
    fn obstacle(&self, footprint: Footprint, has_barrier: bool) -> Option<String> {
        let Footprint { branch_stack, wave_size, .. } = footprint;
        let need =
            format!("its divergent branches nest so deeply that they need {branch_stack} entries of the branch stack");
        if branch_stack.min(wave_size) > BRANCH_STACK {
            return Some(format!(
                "{need}, and a wave of {wave_size} fibers has {BRANCH_STACK}; nest them less, or require a subgroup size of 64"
            ));
        }
        let resident = waves_per_core(self.gpu, &footprint, self.compute.as_ref());
        let needed = self.waves_needed(wave_size, has_barrier);
        (resident < needed).then(|| {
            format!(
                "{need}, so a core holds {resident} of its waves, but its barrier needs all {needed} of a workgroup; \
                 nest them less, or use a smaller workgroup"
            )
        })
    }

    /// Waves launch in pairs, and at a barrier the whole workgroup must be resident.
    fn waves_needed(&self, wave_size: u32, has_barrier: bool) -> u32 {
        self.compute.filter(|_| has_barrier).map_or(2, |compute| waves_per_workgroup(&compute, wave_size))
    }

    pub fn fibers(&self, registers: u32) -> u32 {
        let wave_size = self.wave_size(registers);
        let footprint = Footprint { registers, wave_size, ..Footprint::default() };
        wave_size * waves_per_core(self.gpu, &footprint, self.compute.as_ref())
    }

    /// The most registers with which the shader runs at all.
    pub fn limit(&self, has_barrier: bool) -> u32 {
        let runs = |&registers: &u32| {
            let wave_size = self.wave_size(registers);
            self.gpu.waves_by_registers(registers, wave_size) >= self.waves_needed(wave_size, has_barrier)
        };
        (1..=MAX_REGISTERS).rev().find(runs).unwrap_or(1)
    }

    /// The most registers that cost no more occupancy than `registers` do.
    pub fn round_up(&self, registers: u32, limit: u32) -> u32 {
        let fibers = self.fibers(registers);
        (registers..=limit).take_while(|&more| self.fibers(more) >= fibers).last().unwrap_or(limit)
    }
}
