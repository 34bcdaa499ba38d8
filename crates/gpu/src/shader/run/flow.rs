//! The instructions that steer a wave: cat0 and cat7.

use std::borrow::Cow;
use std::sync::atomic::{Ordering, fence};

use neep_isa::{Flags, Instruction, Marks, Opcode, Operand};

use super::Run;
use crate::shader::wave::Stop;
use crate::{Fault, simd};

/// The fibers of a group of `getlast.w8`.
const GROUP: usize = 8;

/// Of the first group that has running fibers, all but the last.
fn all_but_last_of_first_group(running: u128) -> u128 {
    let first_lane = simd::lowest(running) / GROUP * GROUP;
    let group = running & ((1 << GROUP) - 1) << first_lane;
    let last = group.checked_ilog2().map_or(0, |lane| 1 << lane);
    group & !last
}

impl Run<'_> {
    /// Runs the instruction at `index`, and says whether the wave stops there.
    #[inline(always)]
    pub(super) fn steer(&mut self, instruction: &Instruction, index: usize) -> Result<Option<Stop>, Fault> {
        use Opcode::*;
        match instruction.opcode {
            End => return Ok(Some(Stop::End)),
            Chsh => return Ok(Some(Stop::Chain)),
            // Predication can switch a barrier off, as a branch around it would.
            Bar if self.wave.registers.enabled != 0 => return Ok(Some(Stop::Barrier)),
            Fence | Ccinv => fence(Ordering::SeqCst),
            Shpe => self.end_preamble(),
            AliasRt => self.alias_output(instruction),
            Kill => {
                let killed = self.holding(instruction.src[0]);
                self.wave.control.killed |= killed;
                self.wave.control.helpers |= killed;
            }
            Predt | Predf => {
                let condition = Operand::predicate(0).with(Marks::NEG, instruction.opcode == Predf);
                self.wave.registers.enabled = self.holding(condition);
                self.wave.control.enter_arm();
            }
            Prede => self.wave.control.leave_arms(),
            _ => {}
        }

        let taken = self.jumping(instruction);
        let control = &mut self.wave.control;
        control.branch(taken, index.wrapping_add_signed(instruction.offset as isize))?;
        if instruction.has(Flags::EQ) {
            control.stop_helpers();
            if control.is_finished() {
                // A wave of helpers stops short of `end` and hands nothing on, so its outputs may be pending (H10).
                control.scoreboard = None;
                return Ok(Some(Stop::End));
            }
            if control.address >= self.launch.program.end_of_quad_reads {
                self.wave.registers.keep_only(control.unfinished());
            }
        }
        let registers = &mut self.wave.registers;
        registers.enabled = if control.is_predicated { control.running & registers.enabled } else { control.running };

        let loops = instruction.offset <= 0 && taken != 0;
        // What a preamble keeps for itself would be lost at a stop.
        let can_stop = matches!(self.consts, Cow::Borrowed(_)) && self.set_aside.is_none();
        let turn_is_over = self.wave.budget < self.wave.yields_below;
        Ok((loops && can_stop && turn_is_over).then_some(Stop::Yield))
    }

    /// The running fibers in which a predicate holds.
    #[inline]
    fn holding(&self, predicate: Operand) -> u128 {
        let lanes = self.wave.registers.predicates[predicate.number() as usize % 4];
        self.wave.control.running & if predicate.has(Marks::NEG) { !lanes } else { lanes }
    }

    /// The fibers that go to an instruction's target.
    #[inline(always)]
    fn jumping(&mut self, instruction: &Instruction) -> u128 {
        use Opcode::*;
        let running = self.wave.control.running;
        let [p, q, ..] = instruction.src;
        match instruction.opcode {
            Jump => running,
            Br => self.holding(p),
            Braa => self.holding(p) & self.holding(q),
            Brao => self.holding(p) | self.holding(q),
            Bany if self.holding(p) != 0 => running,
            Ball if self.holding(p) == running => running,
            // All but the lowest.
            Getone => running & running.wrapping_sub(1),
            Getlast => all_but_last_of_first_group(running),
            Shps if self.skips_preamble() => running,
            _ => 0,
        }
    }
}
