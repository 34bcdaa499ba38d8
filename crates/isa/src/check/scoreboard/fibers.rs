//! The hazards that concern only the fibers that made them.

use super::outstanding::{Outstanding, Pieces, pieces};
use super::timing::{awaited, elapsed_slots};
use crate::access::Access;
use crate::alias::AliasTable;
use crate::check::{Breach, breach};
use crate::instruction::{Flags, Instruction};
use crate::opcode::Opcode;
use crate::operand::{A0, Marks, Operand};
use neep_hw::gpu::{Gpu, Latencies};

/// An ALU result on its way to one piece.
#[derive(Clone, Copy, Debug)]
struct InFlight {
    piece: u32,
    half: bool,
    /// The slots since the write; below 0 while its instruction is still issuing.
    age: i32,
}

bitflags::bitflags! {
    /// What has happened on a path that rules out some later instructions.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    struct History: u8 {
        /// `(eq)`.
        const HELPERS_STOPPED = 1 << 0;
        /// `(ul)`, with no reload of a0.x since.
        const A0_RELEASED = 1 << 1;
        /// `(ei)`.
        const VARYINGS_RELEASED = 1 << 2;
        /// `ldlv`, with no `(ss)` since.
        const VARYING_PENDING = 1 << 3;
        const KILLED = 1 << 4;
        /// `(eolm)`.
        const LOCAL_MEMORY_RELEASED = 1 << 5;
        /// `(eogm)`.
        const MEMORY_RELEASED = 1 << 6;
    }
}

/// What is tracked for each group of fibers that take one path.
#[derive(Clone, Debug, Default)]
pub struct Fibers {
    pub(super) outstanding: Outstanding,
    in_flight: Vec<InFlight>,
    /// What was written after `(eq)`, and so not for helper invocations.
    without_helpers: Pieces,
    /// What `(last)` has given up, and nothing has written since.
    undefined: Pieces,
    history: History,
}

impl Fibers {
    /// Notes that the wave issued an instruction in which these fibers took no part.
    pub fn watch(&mut self, instruction: &Instruction, gpu: &Gpu) {
        let flags = awaited(instruction);
        if !flags.is_empty() {
            self.wait(flags);
        }
        self.elapse(elapsed_slots(instruction, instruction.is_scalar(gpu)), &gpu.latencies);
    }

    pub(super) fn wait(&mut self, flags: Flags) {
        self.outstanding.wait(flags);
        if flags.contains(Flags::SS) {
            self.history.remove(History::VARYING_PENDING);
        }
    }

    /// Lets slots pass, and forgets the results that are then there for every reader.
    pub(super) fn elapse(&mut self, slots: u32, latencies: &Latencies) {
        let settled = i32::from(latencies.alu_to_other.max(latencies.alu_to_alu));
        self.in_flight.retain_mut(|write| {
            write.age += slots as i32;
            write.age < settled
        });
    }

    /// Takes in fibers that came by another path, and tells whether that added anything.
    pub fn merge(&mut self, other: &Fibers) -> bool {
        let mut grown = self.outstanding.merge(&other.outstanding);
        grown |= self.without_helpers.merge(&other.without_helpers);
        grown |= self.undefined.merge(&other.undefined);
        for &write in &other.in_flight {
            grown |= self.merge_in_flight(write);
        }
        grown |= !self.history.contains(other.history);
        self.history |= other.history;
        grown
    }

    /// Keeps the younger of two writes of a piece, and tells whether that is `write`.
    fn merge_in_flight(&mut self, write: InFlight) -> bool {
        match self.in_flight.iter_mut().find(|own| own.piece == write.piece && own.half == write.half) {
            Some(own) if own.age <= write.age => return false,
            Some(own) => own.age = write.age,
            None => self.in_flight.push(write),
        }
        true
    }

    /// Notes that a texture prefetch writes the register.
    pub fn prefetch(&mut self, register: Operand) {
        self.outstanding.results_on_sy.insert(&pieces(register, 1));
    }

    /// Whether any result is still pending on a flag.
    pub fn has_pending_results(&self) -> bool {
        !self.outstanding.results_on_ss.is_empty() || !self.outstanding.results_on_sy.is_empty()
    }

    /// Checks that `end` or `chmask` may hand the register on.
    pub fn check_output(&self, register: Operand) -> Result<(), Breach> {
        self.outstanding.check(&Access::read(register, 1))
    }

    /// H23.
    pub(in crate::check) fn check_defined(&self, read: &Access) -> Result<(), Breach> {
        if self.undefined.meets(&read.pieces()) {
            return breach("H23", format!("{} is read after (last), without a new value", read.operand));
        }
        Ok(())
    }

    /// Checks an access of a register that each fiber has for itself.
    pub(super) fn check(
        &self,
        instruction: &Instruction,
        access: &Access,
        latencies: &Latencies,
    ) -> Result<(), Breach> {
        self.outstanding.check(access)?;
        // H7: a write needs no slots.
        if access.writes {
            return Ok(());
        }
        if access.operand.number() == A0 && self.history.contains(History::A0_RELEASED) {
            return breach("H19", "a0.x is used after (ul), without a reload");
        }
        self.check_defined(access)?;
        self.check_delay(instruction, access, latencies)
    }

    /// H1 to H5.
    fn check_delay(&self, instruction: &Instruction, read: &Access, latencies: &Latencies) -> Result<(), Breach> {
        let register = read.operand;
        let pieces = read.pieces();
        let lateness = if read.is_addend { latencies.late_addend } else { 0 };
        let read_slot = read.slot as i32 + i32::from(lateness);
        for write in self.in_flight.iter().filter(|write| pieces.contains(&write.piece)) {
            let (rule, needed) = if !register.is_per_fiber() {
                ("H4", latencies.alu_to_other)
            } else if instruction.opcode.is_alu() && write.half == register.half {
                ("H1", latencies.alu_to_alu)
            } else {
                ("H2", latencies.alu_to_other)
            };
            let missing = i32::from(needed) - write.age - read_slot;
            if missing > 0 {
                return breach(rule, format!("{register} is read {missing} slots too soon after it is written"));
            }
        }
        Ok(())
    }

    /// Notes a write, whose result takes a count of slots unless it is `pending` on a flag.
    pub(super) fn write(&mut self, access: &Access, pending: bool) {
        let pieces = access.pieces();
        if self.history.contains(History::HELPERS_STOPPED) {
            self.without_helpers.insert(&pieces);
        }
        self.undefined.remove(&pieces);
        self.in_flight.retain(|write| !pieces.contains(&write.piece));
        if !pending {
            // Delays count the slots strictly between a write and a read, so the writer's own is not among them.
            let age = -1 - access.slot as i32;
            let half = access.operand.half;
            self.in_flight.extend(pieces.map(|piece| InFlight { piece, half, age }));
        }
    }

    /// H23: notes the registers that an instruction gives up, unless it also writes them.
    pub(super) fn track_last_uses(&mut self, instruction: &Instruction) {
        if !instruction.src.iter().any(|source| source.has(Marks::LAST)) {
            return;
        }
        instruction.accesses(|access| {
            if access.operand.has(Marks::LAST) {
                self.undefined.insert(&access.pieces());
            }
        });
        instruction.accesses(|access| match access.operand {
            _ if !access.writes => {}
            written if written.is_relative() => self.forget_last_uses(),
            _ => self.undefined.remove(&access.pieces()),
        });
    }

    /// A write whose place is not known may have given any register a value.
    pub(super) fn forget_last_uses(&mut self) {
        self.undefined.clear();
    }

    /// H25: what may not follow `(eolm)` and `(eogm)`.
    pub(super) fn track_memory(&mut self, instruction: &Instruction) -> Result<(), Breach> {
        use Opcode::*;
        let is_local = matches!(instruction.opcode, Ldl | Stl | Ldlw | Stlw | AtomicL);
        if is_local && self.history.contains(History::LOCAL_MEMORY_RELEASED) {
            return breach("H25", "shared memory is used after (eolm)");
        }
        if matches!(instruction.opcode.category(), 5 | 6) && self.history.contains(History::MEMORY_RELEASED) {
            return breach("H25", "a texture or memory instruction follows (eogm)");
        }
        if instruction.has(Flags::EOLM) {
            self.history.insert(History::LOCAL_MEMORY_RELEASED);
        }
        if instruction.has(Flags::EOGM) {
            self.history.insert(History::MEMORY_RELEASED);
        }
        Ok(())
    }

    /// H19: notes what an instruction does to a0.x, once it has used it.
    pub(super) fn track_a0(&mut self, instruction: &Instruction) {
        if instruction.dst.is_address() && instruction.dst.number() == A0 {
            self.history.remove(History::A0_RELEASED);
        } else if instruction.has(Flags::UL) {
            self.history.insert(History::A0_RELEASED);
        }
    }

    /// H17: what may not come before and after `(ei)`.
    pub(super) fn track_varyings(&mut self, instruction: &Instruction) -> Result<(), Breach> {
        use Opcode::*;
        match instruction.opcode {
            BaryF | FlatB | Ldlv if self.history.contains(History::VARYINGS_RELEASED) => {
                return breach("H17", "a varying is read after (ei)");
            }
            BaryF | FlatB if instruction.has(Flags::EI) => {
                if self.history.intersects(History::KILLED | History::VARYING_PENDING) {
                    return breach("H17", "(ei) follows a kill, or an ldlv that is still pending");
                }
                self.history.insert(History::VARYINGS_RELEASED);
            }
            Ldlv => self.history.insert(History::VARYING_PENDING),
            Kill => self.history.insert(History::KILLED),
            _ => {}
        }
        Ok(())
    }

    /// H18: what may not follow `(eq)`.
    pub(super) fn track_helpers(&mut self, instruction: &Instruction, aliases: &AliasTable) -> Result<(), Breach> {
        use Opcode::*;
        let stopped = self.history.contains(History::HELPERS_STOPPED);
        match instruction.opcode {
            BrcstActive | QuadBrcst | QuadHoriz | QuadVert | QuadDiag | Shfl | Movmsk if stopped => {
                return breach("H18", "a quad or subgroup operation follows (eq)");
            }
            Sam | Samb | Getlod | Dsx | Dsy | Dsxpp | Dsypp if !instruction.dst.is_discard() => {
                let names = (0..differentiated_count(instruction)).map(|component| instruction.src[0].moved(component));
                let mut differentiated = names.map(|name| aliases.resolve(name)).filter(|source| source.is_per_fiber());
                if differentiated.any(|register| self.without_helpers.meets(&pieces(register, 1))) {
                    return breach("H18", "helper invocations stopped before the operand was computed");
                }
            }
            _ => {}
        }
        if instruction.has(Flags::EQ) {
            self.history.insert(History::HELPERS_STOPPED);
        }
        Ok(())
    }
}

/// The registers at the start of s1 that are compared within a quad. A sample's layer and reference are not.
fn differentiated_count(instruction: &Instruction) -> u32 {
    if instruction.opcode.takes_sampler() {
        if instruction.has(Flags::THREE_D) { 3 } else { 2 }
    } else {
        instruction.texture_source_lengths()[0]
    }
}
