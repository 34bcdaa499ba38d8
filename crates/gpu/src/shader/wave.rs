//! A wave, as the fixed function around the core sees it: preloads, a run, and outputs.

use neep_hw::stage::{Location, Prefetch, RegisterNumber};
use neep_isa::Operand;
use neep_isa::check::Scoreboard;
use neep_isa::operand::{FIRST_SHARED, SHARED_END};

use super::control::Control;
use super::local::Private;
use super::program::Executed;
use super::registers::{Buffer, Registers, locate};
use super::run::Run;
use super::{Launch, sampling};
use crate::Fault;
use crate::texture::Results;

/// Why a wave has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    End,
    /// `chsh`.
    Chain,
    /// It waits for the rest of its workgroup, and may then run on.
    Barrier,
    /// Its turn is over, and it may run on at any time.
    Yield,
}

/// The varying storage of a fragment wave. Rows have the wave's size.
pub trait Varyings {
    fn interpolate(&self, location: Location, i: &[u32], j: &[u32], out: &mut [u32]);
    fn flat(&self, location: Location, out: &mut [u32]);
}

/// What a wave can reach besides GPU memory.
pub struct Surroundings<'a> {
    /// Shared memory, or the memory between chained stages.
    pub local: &'a mut [u8],
    pub varyings: Option<&'a dyn Varyings>,
    /// The samples of a pixel.
    pub samples: u32,
}

/// The texture unit's results, and its sources after they have been widened.
pub(super) struct TextureRows {
    pub results: Results,
    pub sources: [[u32; 128]; sampling::MAX_SOURCES],
}

impl Default for TextureRows {
    fn default() -> Self {
        TextureRows { results: [[0; 128]; 4], sources: [[0; 128]; sampling::MAX_SOURCES] }
    }
}

/// The state of one wave. It can be started again and again, with any program.
#[derive(Default)]
pub struct Wave {
    pub(super) registers: Registers,
    pub(super) control: Control,
    pub(super) private: Private,
    pub(super) scratch: [Buffer; 4],
    pub(super) texture_rows: Box<TextureRows>,
    pub(super) size: usize,
    /// What it may still execute: see [`Settings::budget`](crate::Settings::budget).
    pub budget: u64,
    /// With less budget than this it stops at the next backward branch.
    pub yields_below: u64,
    /// Empty unless it is profiled.
    pub(super) executed: Vec<Executed>,
    prefetched: Vec<Operand>,
    has_run: bool,
}

impl Wave {
    /// Puts the `active` fibers at the first instruction, with undefined registers.
    pub fn start(&mut self, launch: &Launch, active: u128, helpers: u128) {
        let footprint = launch.program.footprint();
        self.registers.reset(4 * footprint.registers as usize, active);
        self.control.reset(active, helpers, footprint.branch_stack as usize);
        self.private.reset(launch.private_bytes, launch.settings.check_hazards);
        self.prefetched.clear();
        self.size = footprint.wave_size as usize;
        self.budget = launch.settings.budget;
        self.yields_below = 0;
        self.has_run = false;
    }

    /// The full register that holds a preload or an output, and the lowest bit that it has there.
    fn find(&self, register: RegisterNumber, half: bool) -> Result<(usize, u32), Fault> {
        let (full, shift) = locate(register.into(), half);
        if full >= self.registers.count || u32::from(register) >= FIRST_SHARED {
            let register = Operand::register(register.into(), half);
            return Err(Fault::new("state", format!("the preload or output {register} is outside the footprint")));
        }
        Ok((full, shift))
    }

    /// The lanes of a full register.
    pub fn preload(&mut self, register: RegisterNumber) -> Result<&mut [u32], Fault> {
        let (full, _) = self.find(register, false)?;
        Ok(&mut self.registers.rows[full][..self.size])
    }

    pub fn preload_half(&mut self, register: RegisterNumber, value: impl Fn(usize) -> u16) -> Result<(), Fault> {
        let (full, shift) = self.find(register, true)?;
        for (lane, bits) in self.registers.rows[full][..self.size].iter_mut().enumerate() {
            *bits = *bits & !(0xffff << shift) | u32::from(value(lane)) << shift;
        }
        Ok(())
    }

    pub fn preload_shared(&mut self, register: u32, value: u32) -> Result<(), Fault> {
        if !(FIRST_SHARED..SHARED_END).contains(&register) {
            return Err(Fault::new("state", "a preload that must be in a shared register is not"));
        }
        self.registers.write_shared(Operand::full(register), value);
        Ok(())
    }

    /// Samples at (`s`, `t`) before the first instruction. The results are pending on `(sy)`.
    pub fn prefetch(&mut self, launch: &Launch, prefetch: &Prefetch, s: &[u32], t: &[u32]) -> Result<(), Fault> {
        if prefetch.register > 63 {
            return Err(Fault::new("state", "a prefetch writes a register whose number is above 63"));
        }
        let results = &mut self.texture_rows.results;
        sampling::prefetch(launch, prefetch, [s, t], self.control.running, results)?;
        for component in (0..4).filter(|component| prefetch.mask >> component & 1 != 0) {
            self.find(prefetch.register + component, prefetch.half)?;
            let register = Operand::register((prefetch.register + component).into(), prefetch.half);
            let row = &mut self.texture_rows.results[usize::from(component)];
            if prefetch.half {
                sampling::narrow_texels(row, self.registers.wide);
            }
            self.registers.write(register, row);
            self.prefetched.push(register);
        }
        Ok(())
    }

    /// Runs to the end or to a barrier.
    pub fn run(&mut self, launch: &Launch, surroundings: &mut Surroundings) -> Result<Stop, Fault> {
        let (program, settings) = (launch.program, launch.settings);
        if !self.has_run && settings.check_hazards && !program.is_proven(&self.prefetched) {
            let scoreboard: &mut Scoreboard = self.control.scoreboard.insert(Box::default());
            self.prefetched.iter().for_each(|&register| scoreboard.fibers.prefetch(register));
        }
        self.has_run = true;
        self.executed.clear();
        if settings.profile {
            self.executed.resize(program.instructions.len(), Executed::default());
        }
        let stop = Run::new(self, launch, surroundings).finish();
        if settings.profile {
            program.add_to_profile(&self.executed);
        }
        stop
    }

    fn check_output(&self, register: RegisterNumber, half: bool) -> Result<(usize, u32), Fault> {
        let place = self.find(register, half)?;
        if let Some(scoreboard) = &self.control.scoreboard {
            scoreboard.fibers.check_output(Operand::register(register.into(), half)).map_err(|breach| {
                Fault::new(breach.rule, format!("a shader ends while its output {}", breach.message))
            })?;
        }
        Ok(place)
    }

    /// The lanes of a full register, after the end.
    pub fn output(&self, register: RegisterNumber) -> Result<&[u32], Fault> {
        let (full, _) = self.check_output(register, false)?;
        Ok(&self.registers.rows[full][..self.size])
    }

    /// The value in each lane of a half register, after the end.
    pub fn output_half(&self, register: RegisterNumber) -> Result<impl Fn(usize) -> u16, Fault> {
        let (full, shift) = self.check_output(register, true)?;
        let row = &self.registers.rows[full];
        Ok(move |lane: usize| (row[lane] >> shift) as u16)
    }

    /// The fibers that have executed `kill`.
    pub fn killed(&self) -> u128 {
        self.control.killed
    }
}
