//! How the registers that a shader takes decide its wave size and the fibers that a core holds.

use neep_isa::gpu::MAX_REGISTERS;
use neep_isa::stage::{ComputeInterface, Footprint};
use neep_isa::statistics::{waves_per_core, waves_per_workgroup};
use neep_isa::{Gpu, Stage};

#[derive(Clone, Copy)]
pub struct Occupancy {
    gpu: &'static Gpu,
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
        self.fixed_wave_size.unwrap_or(if registers <= self.gpu.register_file / 8 { 128 } else { 64 })
    }

    pub fn fibers(&self, registers: u32) -> u32 {
        let wave_size = self.wave_size(registers);
        let footprint = Footprint { registers, wave_size, ..Footprint::default() };
        wave_size * waves_per_core(self.gpu, &footprint, self.compute.as_ref())
    }

    /// The most registers with which the shader runs at all. At a barrier, the whole workgroup must be resident.
    pub fn limit(&self, has_barrier: bool) -> u32 {
        let runs = |&registers: &u32| {
            let wave_size = self.wave_size(registers);
            let needed = self.compute.filter(|_| has_barrier).map_or(2, |it| waves_per_workgroup(&it, wave_size));
            self.gpu.waves_by_registers(registers, wave_size) >= needed
        };
        (1..=MAX_REGISTERS).rev().find(runs).unwrap_or(1)
    }

    /// The most registers that cost no more occupancy than `registers` do.
    pub fn round_up(&self, registers: u32, limit: u32) -> u32 {
        let fibers = self.fibers(registers);
        (registers..=limit).take_while(|&more| self.fibers(more) >= fibers).last().unwrap_or(limit)
    }
}
