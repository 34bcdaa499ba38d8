//! A wave, as the fixed function around the core sees it: its preloads and its outputs.

use neep_hw::stage::{Location, RegisterNumber};
use neep_isa::Operand;
use neep_isa::operand::{FIRST_SHARED, SHARED_END};

use super::Launch;
use super::control::Control;
use super::private::Private;
use super::program::Executed;
use super::registers::{Registers, insert_bits, locate, width_mask};
use crate::Fault;
use crate::simd::{Buffer, Row};
use crate::texture::Results;

/// The most registers in a cat5 instruction's s1 and s2 together: six coordinates, two gradients and an offset.
pub(super) const MAX_TEXTURE_SOURCES: usize = 16;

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
    /// Where the samples of a pixel lie, in sixteenths of it.
    pub samples: &'a [[u8; 2]],
}

/// The texture unit's results, and its sources after they have been widened.
#[derive(Default)]
pub(super) struct TextureRows {
    pub results: Results,
    /// Stands for `results` if all fibers have loaded the same.
    pub agreed: Option<[u32; 4]>,
    /// `results` has no denormal.
    pub are_flushed: bool,
    pub sources: [Buffer; MAX_TEXTURE_SOURCES],
}

/// The state of one wave. It can be started again and again, with any program.
#[derive(Default)]
pub struct Wave {
    pub(super) registers: Registers,
    pub(super) control: Control,
    pub(super) private: Private,
    pub(super) scratch: [Buffer; 4],
    pub(super) texture_rows: TextureRows,
    pub(super) size: usize,
    /// What it may still execute: see [`Settings::budget`](crate::Settings::budget).
    pub budget: u64,
    /// With less budget than this it stops at the next backward branch.
    pub yields_below: u64,
    /// Empty unless it is profiled.
    pub(super) executed: Vec<Executed>,
    /// The registers that texture prefetches have written.
    pub(super) prefetched: Vec<Operand>,
    pub(super) has_run: bool,
}

impl Wave {
    /// Puts the `active` fibers at the first instruction, with undefined registers.
    pub fn start(&mut self, launch: &Launch, active: u128, helpers: u128) {
        debug_assert_eq!(helpers & !active, 0);
        let footprint = launch.program.footprint();
        self.registers.reset(4 * footprint.registers as usize, active);
        if launch.program.end_of_quad_reads == 0 {
            self.registers.keep_only(active);
        }
        self.control.reset(active, helpers, footprint.branch_stack as usize);
        self.private.reset(launch.private_bytes, launch.settings.check_hazards);
        self.prefetched.clear();
        self.size = footprint.wave_size as usize;
        self.budget = launch.settings.budget;
        self.yields_below = 0;
        self.has_run = false;
    }

    /// The full register that holds a preload or an output, and the lowest bit that it has there.
    pub(super) fn find(&self, register: RegisterNumber, half: bool) -> Result<(usize, u32), Fault> {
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
        Ok(&mut self.registers.rows[full].edit(u32::MAX)[..self.size])
    }

    pub fn preload_half(&mut self, register: RegisterNumber, value: impl Fn(usize) -> u16) -> Result<(), Fault> {
        let (full, shift) = self.find(register, true)?;
        for (lane, bits) in
            self.registers.rows[full].edit(width_mask(true) << shift)[..self.size].iter_mut().enumerate()
        {
            *bits = insert_bits(*bits, value(lane).into(), width_mask(true), shift);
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

    fn check_output(&self, register: RegisterNumber, half: bool) -> Result<(usize, u32), Fault> {
        let place = self.find(register, half)?;
        if let Some(scoreboard) = &self.control.scoreboard {
            let output = Operand::register(register.into(), half);
            scoreboard.fibers.check_output(output).map_err(|breach| {
                Fault::new(breach.rule, format!("a shader ends while its output {}", breach.message))
            })?;
        }
        Ok(place)
    }

    /// The lanes of a full register, after the end.
    pub fn output(&self, register: RegisterNumber) -> Result<&[u32], Fault> {
        let (full, _) = self.check_output(register, false)?;
        Ok(&self.registers.rows[full].row()[..self.size])
    }

    /// The row that holds a register after the end, and the lowest bit that it has there.
    pub fn output_row(&self, register: RegisterNumber, half: bool) -> Result<(&Row, u32), Fault> {
        let (full, shift) = self.check_output(register, half)?;
        Ok((self.registers.rows[full].row(), shift))
    }

    /// The fibers that have executed `kill`.
    pub fn killed(&self) -> u128 {
        self.control.killed
    }
}
