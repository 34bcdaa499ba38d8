//! The loop that issues a wave's instructions. Each module here runs one kind of them.

mod atomic;
mod buffers;
mod descriptors;
mod elements;
mod exchange;
mod flow;
mod global;
mod local;
mod preamble;
mod rays;
mod record;
mod sampling;
mod varyings;

use std::borrow::Cow;
use std::ops::Range;

use neep_isa::check::{Addresses, Scoreboard};
use neep_isa::{Instruction, Opcode, Operand};

use super::Launch;
use super::program::{Executed, Step, Unit};
use super::registers::{SharedRegisters, nth};
use super::wave::{Stop, Surroundings, Varyings, Wave};
use super::{alu, convert};
use crate::mask::components;
use crate::{Fault, simd};

/// The model takes about as long over this many fibers of a memory access as over one arithmetic instruction.
const LANES_PER_ACCESS: u32 = 8;
/// It takes about as long over one ray as over this many arithmetic instructions.
const RAY_COST: u32 = 4;

impl Wave {
    /// Runs to the end or to a barrier.
    pub fn run(&mut self, launch: &Launch, surroundings: &mut Surroundings) -> Result<Stop, Fault> {
        let Launch { program, settings, .. } = *launch;
        if !self.has_run && settings.check_hazards && !program.is_proven(&self.prefetched, launch.outputs.as_deref()) {
            let scoreboard: &mut Scoreboard = self.control.scoreboard.insert(Box::default());
            for &register in &self.prefetched {
                scoreboard.fibers.prefetch(register);
            }
        }
        self.has_run = true;
        self.executed.clear();
        if settings.profile {
            self.executed.resize(program.instructions.len(), Executed::default());
        }

        let mut index = 0;
        let mut run = Run::new(self, launch, surroundings);
        let stop = simd::widest(
            #[inline(always)]
            || run.issue(&mut index),
        );
        if settings.profile {
            program.add_to_profile(&self.executed);
        }
        stop.map_err(|fault| fault.at(program.site(index)))
    }
}

/// A wave on its way to the next stop.
struct Run<'a> {
    wave: &'a mut Wave,
    launch: &'a Launch<'a>,
    /// The wave's own only while it runs the preamble.
    consts: Cow<'a, [u32]>,
    /// The wave's shared registers, while it runs an early preamble.
    set_aside: Option<SharedRegisters>,
    local: &'a mut [u8],
    varyings: Option<&'a dyn Varyings>,
    samples: &'a [[u8; 2]],
}

impl<'a> Run<'a> {
    fn new(wave: &'a mut Wave, launch: &'a Launch<'a>, surroundings: &'a mut Surroundings) -> Self {
        let Surroundings { local, varyings, samples } = surroundings;
        let consts = Cow::from(launch.prepared_consts.get().unwrap_or(&launch.loaded_consts));
        Run { wave, launch, consts, set_aside: None, local, varyings: *varyings, samples }
    }

    /// Keeps `index` at the instruction that is running.
    #[inline(always)]
    fn issue(&mut self, index: &mut usize) -> Result<Stop, Fault> {
        let Launch { program, settings, .. } = *self.launch;
        let observed = settings.profile || self.wave.control.scoreboard.is_some();
        let steps = &program.steps[..];
        loop {
            let control = &mut self.wave.control;
            *index = control.address;
            let mut step = &steps[*index];
            if *index == control.next_parked() {
                control.resume(&program.instructions[*index..], settings.check_hazards)?;
                self.wave.registers.enabled = control.running;
            }
            if step.stretch_end as usize > *index && !observed && self.run_stretch(step, index)? {
                if *index == self.wave.control.next_parked() {
                    continue;
                }
                step = &steps[*index];
            }
            let control = &mut self.wave.control;
            let instruction = &program.instructions[*index];
            control.address += 1;
            self.spend(1)?;
            if observed {
                self.observe(instruction, *index)?;
            }
            match step.unit {
                Unit::Idle => {}
                Unit::Alu => self.compute(step.operations.clone(), index)?,
                Unit::Flow => {
                    if let Some(stop) = self.steer(instruction, *index)? {
                        return Ok(stop);
                    }
                }
                Unit::Alias => {
                    self.alias(instruction);
                    continue;
                }
                // Predication has left no fiber to do it for.
                _ if self.wave.registers.enabled == 0 && !instruction.dst.is_shared() => {}
                Unit::Exchange => {
                    self.spend_on_lanes(LANES_PER_ACCESS)?;
                    self.exchange(instruction)?;
                }
                Unit::Varying => {
                    self.spend_on_lanes(LANES_PER_ACCESS)?;
                    self.read_varyings(instruction)?;
                }
                Unit::Texture => {
                    self.spend_on_lanes(1)?;
                    self.sample(instruction, step.source_counts)?;
                }
                Unit::Atomic => {
                    self.spend_on_lanes(1)?;
                    self.access_memory(instruction)?;
                }
                Unit::Ray => {
                    self.spend(RAY_COST * self.wave.registers.enabled.count_ones())?;
                    self.intersect(instruction)?;
                }
                Unit::Memory => {
                    self.spend_on_lanes(LANES_PER_ACCESS)?;
                    self.access_memory(instruction)?;
                }
            }
            self.wave.registers.aliases.clear();
            if step.gives_up {
                self.wave.registers.give_up(&program.given_up[*index]);
            }
        }
    }

    /// Runs the arithmetic from `first` up to the next place where anything else happens, without a look at each
    /// instruction, and moves `index` there. It does nothing, and says so, if the budget would end on the way.
    #[inline(always)]
    fn run_stretch(&mut self, first: &Step, index: &mut usize) -> Result<bool, Fault> {
        let (mut end, mut operations_end) = (first.stretch_end as usize, first.stretch_operations_end);
        if self.wave.control.next_parked() < end {
            end = self.wave.control.next_parked();
            operations_end = self.launch.program.steps[end].operations.start;
        }
        let Some(left) = self.wave.budget.checked_sub((end - *index) as u64) else { return Ok(false) };
        self.wave.budget = left;
        self.compute(first.operations.start..operations_end, index)?;
        self.wave.registers.aliases.clear();
        self.wave.control.address = end;
        *index = end;
        Ok(true)
    }

    /// `alias.tex`. Nothing runs between it and its texture instruction, so a const can be read now.
    fn alias(&mut self, instruction: &Instruction) {
        let source = instruction.src[0];
        let value =
            if source.is_register() { source } else { Operand::immediate(self.aliased_constant(instruction) as i32) };
        self.wave.registers.aliases.add(instruction.dst, value);
    }

    /// Runs some operations. On a fault, `index` is left at the instruction that has caused it.
    #[inline(always)]
    fn compute(&mut self, operations: Range<u32>, index: &mut usize) -> Result<(), Fault> {
        if operations.is_empty() {
            return Ok(());
        }
        let operations = &self.launch.program.operations[operations.start as usize..operations.end as usize];
        let Wave { registers, control, scratch: [scratch, ..], .. } = &mut *self.wave;
        alu::execute_all(operations, registers, &self.consts, &control.helpers, scratch).map_err(|(fault, at)| {
            *index = at;
            fault
        })
    }

    #[inline]
    fn spend(&mut self, instructions: u32) -> Result<(), Fault> {
        let left = self.wave.budget.checked_sub(instructions.into());
        self.wave.budget = left.ok_or_else(|| exhausted(self.launch.settings.budget))?;
        Ok(())
    }

    /// Counts one more instruction for every `lanes` enabled fibers.
    #[inline(always)]
    fn spend_on_lanes(&mut self, lanes: u32) -> Result<(), Fault> {
        self.spend(self.wave.registers.enabled.count_ones() / lanes)
    }

    /// The enabled fibers whose stores and atomics take effect.
    #[inline]
    fn live(&self) -> u128 {
        self.wave.registers.enabled & !self.wave.control.helpers
    }

    /// Counts an instruction and checks its hazards.
    #[inline(never)]
    fn observe(&mut self, instruction: &Instruction, index: usize) -> Result<(), Fault> {
        let registers = &self.wave.registers;
        if let Some(executed) = self.wave.executed.get_mut(index) {
            executed.times += 1;
            executed.lanes += u64::from(registers.enabled.count_ones());
        }
        if self.wave.control.scoreboard.is_none() {
            return Ok(());
        }
        let mut addresses = Addresses { a0: None, a1: Some(registers.read_first(Operand::A1)) };
        if instruction.dst.is_relative() || instruction.src.iter().any(|source| source.is_relative()) {
            let mut least = i16::MAX;
            let mut most = i16::MIN;
            simd::each(self.live(), |lane| {
                least = least.min(registers.a0(lane));
                most = most.max(registers.a0(lane));
            });
            addresses.a0 = Some(least.into()..=most.into());
        }
        self.wave.control.check(instruction, self.launch.gpu(), &addresses)
    }

    /// The value of an operand that must be the same in all fibers.
    fn uniform(&mut self, operand: Operand, what: &str) -> Result<u32, Fault> {
        // Helper invocations may disagree, unless there are no others.
        let lanes = if self.live() != 0 { self.live() } else { self.wave.registers.enabled };
        let Wave { registers, scratch: [scratch, ..], .. } = &mut *self.wave;
        let differs = || Fault::new("uniform", format!("{what} differs from fiber to fiber"));
        match lanes {
            0 => Ok(registers.read_first(operand)),
            _ => registers.common(operand, lanes, scratch).ok_or_else(differs),
        }
    }

    /// Writes the components in `mask` of the texture unit's results, as f16 if it `narrows`.
    fn write_results(&mut self, instruction: &Instruction, mask: u8, narrows: bool) {
        let Wave { registers, texture_rows, .. } = &mut *self.wave;
        if let Some(values) = texture_rows.agreed.take() {
            for component in components(mask).map(usize::from) {
                let bits = if narrows { (convert::NARROW_TEXEL.lane)(values[component]) } else { values[component] };
                registers.broadcast(nth(instruction.dst, component), bits);
            }
            return;
        }
        let are_flushed = std::mem::take(&mut texture_rows.are_flushed) && !narrows;
        for component in components(mask).map(usize::from) {
            let row = &mut texture_rows.results[component];
            if narrows {
                convert::NARROW_TEXEL.apply(row, registers.wide);
            }
            registers.take_floats(nth(instruction.dst, component), row, are_flushed);
        }
    }

    #[inline(never)]
    fn access_memory(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        use Opcode::*;
        match instruction.opcode {
            Ldg | LdgA | LdgBytes | Stg | StgA | StgBytes | AtomicG => self.access_global(instruction),
            Ldl | Ldlw | Stl | Stlw | AtomicL => self.access_local(instruction),
            Ldp | Stp => self.access_private(instruction),
            Stc => self.store_consts(instruction),
            Stsc => self.copy_push_constants(instruction),
            LdgK => self.copy_global(instruction),
            _ => self.access_resource(instruction),
        }
    }
}

#[cold]
fn exhausted(budget: u64) -> Fault {
    Fault::new("budget", format!("a shader has spent its budget of {budget} instructions without finishing"))
}
