//! How the registers that a shader takes decide its wave size and the fibers that a core holds.

use crate::error::{Error, ErrorKind, Result};
use neep_hw::stage::{ComputeInterface, Footprint, Interface};
use neep_hw::{Gpu, Stage};
use neep_isa::statistics::{waves_per_core, waves_per_workgroup};

/// The two wave sizes, in fibers.
pub const NARROW_WAVE: u32 = 64;
pub const WIDE_WAVE: u32 = 128;
/// Waves launch in pairs.
const FEWEST_WAVES: u32 = 2;
/// Wide waves are used while a fiber takes no more than one part in so many of the register file.
const WIDE_WAVE_SHARE: u32 = 8;
/// In vec4. A shader with such arrays keeps at least as many for all else.
const MOST_ARRAY_REGISTERS: u32 = 16;

#[derive(Clone, Copy)]
pub struct Occupancy {
    gpu: &'static Gpu,
    compute: Option<ComputeInterface>,
    /// The wave size, unless it is left to follow from the registers.
    pub fixed_wave_size: Option<u32>,
    /// The vec4 that arrays have to themselves. The counts of registers here leave them out, but a footprint has them.
    pub array_registers: u32,
}

/// The dwords of arrays that may get registers of their own. Where a barrier could leave few registers, there are none.
pub fn array_register_budget(gpu: &Gpu, interface: &Interface) -> u32 {
    let Interface::Compute(compute) = interface else { return 4 * MOST_ARRAY_REGISTERS };
    let holds_workgroup =
        gpu.waves_by_registers(2 * MOST_ARRAY_REGISTERS, WIDE_WAVE) >= waves_per_workgroup(compute, WIDE_WAVE);
    if holds_workgroup { 4 * MOST_ARRAY_REGISTERS } else { 0 }
}

impl Occupancy {
    /// `required` is the size that the API fixes, and `visible` the one that the shader can tell.
    pub fn new(
        gpu: &'static Gpu,
        stage: Stage,
        compute: Option<ComputeInterface>,
        required: Option<u32>,
        visible: Option<u32>,
        array_dwords: u32,
    ) -> Self {
        let fits_narrow_wave = compute.is_some_and(|compute| compute.local_size.iter().product::<u32>() <= NARROW_WAVE);
        let fixed_wave_size = if stage < Stage::Fragment || gpu.limits.widest_wave == NARROW_WAVE {
            // The stages before rasterisation have no wide waves, and on some GPUs no stage has.
            Some(NARROW_WAVE)
        } else if required.is_some() {
            required
        } else if fits_narrow_wave {
            Some(NARROW_WAVE)
        } else {
            visible
        };
        Self { gpu, compute, fixed_wave_size, array_registers: array_dwords.div_ceil(4) }
    }

    /// Wide waves, while they leave enough of them to hide latency.
    fn preferred_wave_size(&self, registers: u32) -> u32 {
        let is_light = registers <= self.gpu.limits.register_file / WIDE_WAVE_SHARE;
        self.fixed_wave_size.unwrap_or(if is_light { WIDE_WAVE } else { NARROW_WAVE })
    }

    /// The wave size with which finished code can run, given its registers and its branch stack.
    pub fn final_wave_size(&self, footprint: Footprint, has_barrier: bool) -> Result<u32> {
        let obstacle_at = |wave_size| self.obstacle(Footprint { wave_size, ..footprint }, has_barrier);
        let preferred = self.preferred_wave_size(footprint.registers);
        let Some(obstacle) = obstacle_at(preferred) else { return Ok(preferred) };
        let other = if preferred == NARROW_WAVE { WIDE_WAVE } else { NARROW_WAVE };
        if self.fixed_wave_size.is_none() && obstacle_at(other).is_none() {
            return Ok(other);
        }
        Err(Error::new(ErrorKind::Limit, obstacle))
    }

    /// Why a shader cannot run with this footprint, if it cannot. Its registers are within the limit, so the cause can
    /// only be its branch stack.
    fn obstacle(&self, footprint: Footprint, has_barrier: bool) -> Option<String> {
        let Footprint { branch_stack, wave_size, .. } = footprint;
        let available = self.gpu.limits.branch_stack;
        let resident = waves_per_core(self.gpu, &footprint, self.compute.as_ref());
        let needed = self.waves_needed(wave_size, has_barrier);
        // A wave cannot be parked at more addresses than it has fibers.
        let consequence = if branch_stack.min(wave_size) > available {
            format!(
                "and a wave of {wave_size} fibers has {available}; nest them less, or require a subgroup size of \
                 {NARROW_WAVE}"
            )
        } else if resident < needed {
            format!(
                "so a core holds {resident} of its waves, but its barrier needs all {needed} of a workgroup; \
                 nest them less, or use a smaller workgroup"
            )
        } else {
            return None;
        };
        Some(format!(
            "its divergent branches nest so deeply that they need {branch_stack} entries of the branch stack, \
             {consequence}"
        ))
    }

    /// The waves that a core must hold at once. At a barrier, that is the whole workgroup.
    fn waves_needed(&self, wave_size: u32, has_barrier: bool) -> u32 {
        match &self.compute {
            Some(compute) if has_barrier => waves_per_workgroup(compute, wave_size),
            _ => FEWEST_WAVES,
        }
    }

    /// The fibers that a core holds of a shader with so many registers.
    pub fn fibers(&self, registers: u32) -> u32 {
        let registers = registers + self.array_registers;
        let wave_size = self.preferred_wave_size(registers);
        let footprint = Footprint { registers, wave_size, ..Footprint::default() };
        wave_size * waves_per_core(self.gpu, &footprint, self.compute.as_ref())
    }

    /// The most registers with which the shader runs at all.
    pub fn register_limit(&self, has_barrier: bool) -> u32 {
        let can_run = |&registers: &u32| {
            let wave_size = self.preferred_wave_size(registers);
            self.gpu.waves_by_registers(registers, wave_size) >= self.waves_needed(wave_size, has_barrier)
        };
        (1..=self.gpu.limits.registers).rev().find(can_run).unwrap_or(1) - self.array_registers
    }

    /// The most registers that cost no more occupancy than `registers` do.
    pub fn round_up(&self, registers: u32, limit: u32) -> u32 {
        let fibers = self.fibers(registers);
        (registers..=limit).take_while(|&more| self.fibers(more) >= fibers).last().unwrap_or(limit)
    }
}
