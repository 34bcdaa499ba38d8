//! The loop that issues a wave's instructions, and those that steer it.

use std::borrow::Cow;
use std::sync::atomic::{Ordering, fence};

use neep_isa::check::Addresses;
use neep_isa::{Flags, Instruction, Opcode, Operand};

use super::Launch;
use super::program::Unit;
use super::wave::{Stop, Surroundings, Varyings, Wave};
use crate::{Fault, simd};

/// The model takes about as long over this many fibers of a memory access as over one arithmetic instruction.
const LANES_PER_ACCESS: u32 = 8;

/// A wave on its way to the next stop.
pub(super) struct Run<'a> {
    pub wave: &'a mut Wave,
    pub launch: &'a Launch<'a>,
    /// The wave's own only while it runs the preamble.
    pub consts: Cow<'a, [u32]>,
    pub local: &'a mut [u8],
    pub varyings: Option<&'a dyn Varyings>,
    pub samples: u32,
    predicated: bool,
}

impl<'a> Run<'a> {
    pub fn new(wave: &'a mut Wave, launch: &'a Launch<'a>, surroundings: &'a mut Surroundings) -> Self {
        let Surroundings { local, varyings, samples } = surroundings;
        let consts = Cow::from(launch.prepared_consts.get().unwrap_or(&launch.loaded_consts));
        Run { wave, launch, consts, local, varyings: *varyings, samples: *samples, predicated: false }
    }

    pub fn finish(mut self) -> Result<Stop, Fault> {
        let mut index = 0;
        self.issue(&mut index).map_err(|fault| fault.at(self.launch.program.place(index)))
    }

    /// Keeps `index` at the instruction that is running.
    fn issue(&mut self, index: &mut usize) -> Result<Stop, Fault> {
        let (program, settings) = (self.launch.program, self.launch.settings);
        let observed = settings.profile || self.wave.control.scoreboard.is_some();
        loop {
            let control = &mut self.wave.control;
            *index = control.address;
            let instruction = &program.instructions[*index];
            if *index == control.next_parked() {
                control.resume(instruction, settings.check_hazards)?;
                self.wave.registers.enabled = control.running;
            }
            control.address += 1;
            self.spend(1)?;
            if observed {
                self.observe(instruction, *index)?;
            }
            match &program.units[*index] {
                Unit::Idle => {}
                Unit::Alu(operations) => operations.iter().try_for_each(|operation| self.compute(operation))?,
                Unit::Flow => {
                    if let Some(stop) = self.steer(instruction, *index)? {
                        return Ok(stop);
                    }
                }
                _ if self.wave.registers.enabled == 0 && !instruction.dst.is_shared() => {}
                Unit::Exchange => self.spend_on_lanes(LANES_PER_ACCESS).and_then(|()| self.exchange(instruction))?,
                Unit::Varying => {
                    self.spend_on_lanes(LANES_PER_ACCESS).and_then(|()| self.read_varyings(instruction))?
                }
                Unit::Texture => self.spend_on_lanes(1).and_then(|()| self.sample(instruction))?,
                Unit::Atomic => self.spend_on_lanes(1).and_then(|()| self.access_memory(instruction))?,
                Unit::Memory => self.spend_on_lanes(LANES_PER_ACCESS).and_then(|()| self.access_memory(instruction))?,
            }
        }
    }

    #[inline]
    fn spend(&mut self, instructions: u32) -> Result<(), Fault> {
        let left = self.wave.budget.checked_sub(instructions.into());
        self.wave.budget = left.ok_or_else(|| exhausted(self.launch.settings.budget))?;
        Ok(())
    }

    /// Counts one more instruction for every `lanes` enabled fibers.
    #[inline]
    fn spend_on_lanes(&mut self, lanes: u32) -> Result<(), Fault> {
        self.spend(self.wave.registers.enabled.count_ones() / lanes)
    }

    /// The enabled fibers whose stores and atomics take effect.
    #[inline]
    pub fn live(&self) -> u128 {
        self.wave.registers.enabled & !self.wave.control.helpers
    }

    /// Counts an instruction and checks its hazards.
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
            let (mut least, mut most) = (i16::MAX, i16::MIN);
            simd::each(self.live(), |lane| {
                let value = registers.addresses[0][lane] as i16;
                (least, most) = (least.min(value), most.max(value));
            });
            addresses.a0 = Some(least.into()..=most.into());
        }
        self.wave.control.check(instruction, self.launch.program.gpu(), &addresses)
    }

    /// cat0 and cat7.
    fn steer(&mut self, instruction: &Instruction, index: usize) -> Result<Option<Stop>, Fault> {
        use Opcode::*;
        let Wave { control, registers, .. } = &mut *self.wave;
        let running = control.running;
        let holding = |predicate: Operand| {
            let lanes = registers.predicates[predicate.number() as usize % 4];
            running & if predicate.neg { !lanes } else { lanes }
        };
        let (p, q) = (holding(instruction.src[0]), holding(instruction.src[1]));
        let all_if = |condition: bool| if condition { running } else { 0 };
        let mut taken = 0;
        match instruction.opcode {
            End => return Ok(Some(Stop::End)),
            Chsh => return Ok(Some(Stop::Chain)),
            Bar => return Ok(Some(Stop::Barrier)),
            Fence => fence(Ordering::SeqCst),
            Jump => taken = running,
            Br => taken = p,
            Braa => taken = p & q,
            Brao => taken = p | q,
            Bany => taken = all_if(p != 0),
            Ball => taken = all_if(p == running),
            Getone => taken = running & running.wrapping_sub(1),
            Getlast => {
                let group = running & 0xff << (simd::lowest(running) & !7);
                taken = group & !(1 << group.max(1).ilog2());
            }
            Shps => {
                if let Some(consts) = self.launch.prepared_consts.get() {
                    (self.consts, taken) = (Cow::from(consts), running);
                }
            }
            Shpe => self.consts = Cow::from(self.launch.prepared_consts.get_or_init(|| self.consts.to_vec())),
            Kill => (control.killed, control.helpers) = (control.killed | p, control.helpers | p),
            Predt | Predf => {
                registers.enabled = holding(Operand::predicate(0).with_neg(instruction.opcode == Predf));
                self.predicated = true;
                control.enter_arm();
            }
            Prede => {
                self.predicated = false;
                control.leave_arms();
            }
            _ => {}
        }
        control.branch(taken, index.wrapping_add_signed(instruction.offset as isize))?;
        if instruction.has(Flags::EQ) {
            control.stop_helpers(self.predicated);
            if control.running == 0 && control.next_parked() == usize::MAX {
                return Ok(Some(Stop::End));
            }
        }
        registers.enabled = control.running & if self.predicated { registers.enabled } else { u128::MAX };
        // A preamble's own consts would be lost at a stop.
        let is_loop = instruction.offset <= 0 && taken != 0 && matches!(self.consts, Cow::Borrowed(_));
        Ok((is_loop && self.wave.budget < self.wave.yields_below).then_some(Stop::Yield))
    }

    fn access_memory(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        use Opcode::*;
        match instruction.opcode {
            Ldg | LdgA | Stg | StgA | AtomicG => self.access_global(instruction),
            Ldl | Ldlw | Stl | Stlw | AtomicL => self.access_local(instruction),
            Ldp | Stp => self.access_private(instruction),
            Stc => self.store_consts(instruction),
            _ => self.access_resource(instruction),
        }
    }
}

#[cold]
fn exhausted(budget: u64) -> Fault {
    Fault::new("budget", format!("a shader has spent its budget of {budget} instructions without finishing"))
}
