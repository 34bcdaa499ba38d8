//! Follows one path through a program and notices the hazards on it. The static checker walks it over all paths, and
//! the model over the path that a wave takes.
//!
//! Registers are tracked in 16-bit pieces, so that half and full registers meet where they overlay.

use std::ops::{Range, RangeInclusive};

use super::bits::Bits;
use crate::access::Access;
use crate::instruction::{Flags, Instruction};
use crate::opcode::Opcode;
use crate::operand::{A0, A1, FIRST_SHARED, Operand, OperandKind, SHARED_END};
use neep_hw::gpu::Gpu;

/// A broken rule, before its place is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    pub rule: &'static str,
    pub message: String,
}

#[cold]
pub(super) fn breach<T>(rule: &'static str, message: impl Into<String>) -> Result<T, Breach> {
    Err(Breach { rule, message: message.into() })
}

/// The values of a0.x among the active fibers, and of a1.x, where they are known.
#[derive(Clone, Debug, Default)]
pub struct Addresses {
    pub a0: Option<RangeInclusive<i32>>,
    pub a1: Option<u32>,
}

type Pieces = Bits<8>;
type Consts = Bits<32>;

/// The slots after which every ALU result is there for every reader.
const SETTLED: i32 = 6;

fn pieces(register: Operand, count: u32) -> Range<u32> {
    let number = register.number();
    match (register.half, number) {
        (true, ..FIRST_SHARED) => number..number + count,
        (true, ..SHARED_END) => FIRST_SHARED + number..FIRST_SHARED + number + count,
        _ => 2 * number..2 * (number + count),
    }
}

/// The flags that an instruction waits for.
///
/// Turnip takes everything to have arrived after `bar` and `fence`, even where it leaves out the flags of H14: it puts
/// them on a jump, which it then deletes.
fn awaited(instruction: &Instruction) -> Flags {
    let both = Flags::SS | Flags::SY;
    if matches!(instruction.opcode, Opcode::Bar | Opcode::Fence) { both } else { instruction.flags & both }
}

/// Results that have not arrived, and sources that have not been read yet.
#[derive(Clone, Debug, Default)]
struct Outstanding {
    results_on_ss: Pieces,
    results_on_sy: Pieces,
    sources_on_ss: Pieces,
    sources_on_either: Pieces,
}

impl Outstanding {
    fn wait(&mut self, flags: Flags) {
        if flags.contains(Flags::SS) {
            self.results_on_ss.clear();
            self.sources_on_ss.clear();
        }
        if flags.contains(Flags::SY) {
            self.results_on_sy.clear();
        }
        self.sources_on_either.clear();
    }

    fn merge(&mut self, other: &Self) -> bool {
        self.results_on_ss.merge(&other.results_on_ss)
            | self.results_on_sy.merge(&other.results_on_sy)
            | self.sources_on_ss.merge(&other.sources_on_ss)
            | self.sources_on_either.merge(&other.sources_on_either)
    }

    fn check(&self, access: &Access) -> Result<(), Breach> {
        let (register, range) = (access.operand, pieces(access.operand, access.count));
        for (results, flag) in [(&self.results_on_ss, "(ss)"), (&self.results_on_sy, "(sy)")] {
            if results.meets(range.clone()) {
                return breach("H10", format!("{register} is pending on {flag}"));
            }
        }
        if access.writes && (self.sources_on_ss.meets(range.clone()) || self.sources_on_either.meets(range)) {
            return breach(
                "H12",
                format!("{register} is overwritten without (ss), before an earlier read of it is done"),
            );
        }
        Ok(())
    }
}

/// An ALU result on its way to one piece.
#[derive(Clone, Copy, Debug)]
struct InFlight {
    piece: u32,
    half: bool,
    /// The slots since the write; below 0 while its instruction is still issuing.
    age: i32,
}

/// What is tracked for each group of fibers that take one path.
#[derive(Clone, Debug, Default)]
pub struct Fibers {
    outstanding: Outstanding,
    in_flight: Vec<InFlight>,
    /// What was written after `(eq)`, and so not for helper invocations.
    without_helpers: Pieces,
    helpers_stopped: bool,
    a0_released: bool,
    varyings_released: bool,
    varying_pending: bool,
    killed: bool,
}

impl Fibers {
    /// Notes that the wave issued an instruction in which these fibers took no part.
    pub fn watch(&mut self, instruction: &Instruction, gpu: &Gpu) {
        self.wait(awaited(instruction));
        self.elapse(instruction, instruction.is_scalar(gpu));
    }

    fn wait(&mut self, flags: Flags) {
        if flags.intersects(Flags::SS | Flags::SY) {
            self.outstanding.wait(flags);
            self.varying_pending &= !flags.contains(Flags::SS);
        }
    }

    fn elapse(&mut self, instruction: &Instruction, scalar: bool) {
        use Opcode::{Br, Braa, Brao, Jump};
        let counts =
            instruction.opcode.category() < 4 && !scalar && !matches!(instruction.opcode, Jump | Br | Braa | Brao);
        let slots = if counts { instruction.slots() } else { instruction.nops.into() };
        self.in_flight.retain_mut(|write| {
            write.age += slots as i32;
            write.age < SETTLED
        });
    }

    /// Takes in fibers that came by another path, and tells whether that added anything.
    pub fn merge(&mut self, other: &Fibers) -> bool {
        let mut changed =
            self.outstanding.merge(&other.outstanding) | self.without_helpers.merge(&other.without_helpers);
        for write in &other.in_flight {
            match self.in_flight.iter_mut().find(|own| (own.piece, own.half) == (write.piece, write.half)) {
                Some(own) if own.age <= write.age => continue,
                Some(own) => own.age = write.age,
                None => self.in_flight.push(*write),
            }
            changed = true;
        }
        for (own, theirs) in [
            (&mut self.helpers_stopped, other.helpers_stopped),
            (&mut self.a0_released, other.a0_released),
            (&mut self.varyings_released, other.varyings_released),
            (&mut self.varying_pending, other.varying_pending),
            (&mut self.killed, other.killed),
        ] {
            changed |= theirs && !*own;
            *own |= theirs;
        }
        changed
    }

    /// Notes that a texture prefetch writes the register.
    pub fn prefetch(&mut self, register: Operand) {
        self.outstanding.results_on_sy.insert(pieces(register, 1));
    }

    /// Whether any result is still pending on a flag.
    pub fn has_pending_results(&self) -> bool {
        !(self.outstanding.results_on_ss.is_empty() && self.outstanding.results_on_sy.is_empty())
    }

    /// Checks that `end` or `chmask` may hand the register on.
    pub fn check_output(&self, register: Operand) -> Result<(), Breach> {
        self.outstanding.check(&Access { operand: register, count: 1, slot: 0, writes: false })
    }

    fn check_delay(&self, instruction: &Instruction, access: &Access) -> Result<(), Breach> {
        let (register, range) = (access.operand, pieces(access.operand, access.count));
        for write in self.in_flight.iter().filter(|write| range.contains(&write.piece)) {
            let (rule, needed) = if !register.is_per_fiber() {
                ("H4", SETTLED)
            } else if instruction.opcode.is_alu() && write.half == register.half {
                ("H1", 3)
            } else {
                ("H2", SETTLED)
            };
            let missing = needed - write.age - access.slot as i32;
            if missing > 0 {
                return breach(rule, format!("{register} is read {missing} slots too soon after it is written"));
            }
        }
        Ok(())
    }

    /// H17 and H18: what may not follow `(ei)` and `(eq)`.
    fn check_order(&mut self, instruction: &Instruction) -> Result<(), Breach> {
        use Opcode::*;
        match instruction.opcode {
            BaryF | FlatB | Ldlv if self.varyings_released => return breach("H17", "a varying is read after (ei)"),
            BaryF | FlatB if instruction.has(Flags::EI) => {
                if self.killed || self.varying_pending {
                    return breach("H17", "(ei) follows a kill, or an ldlv that is still pending");
                }
                self.varyings_released = true;
            }
            Ldlv => self.varying_pending = true,
            Kill => self.killed = true,
            BrcstActive | QuadBrcst | QuadHoriz | QuadVert | QuadDiag | Shfl | Movmsk if self.helpers_stopped => {
                return breach("H18", "a quad or subgroup operation follows (eq)");
            }
            Sam | Samb | Getlod | Dsx | Dsy | Dsxpp | Dsypp if !instruction.dst.is_discard() => {
                let dimensions = 2 + u32::from(instruction.has(Flags::THREE_D));
                let count = if instruction.opcode.takes_sampler() {
                    dimensions
                } else {
                    instruction.texture_source_lengths()[0]
                };
                if self.without_helpers.meets(pieces(instruction.src[0], count)) {
                    return breach("H18", "helper invocations stopped before the operand was computed");
                }
            }
            _ => {}
        }
        self.helpers_stopped |= instruction.has(Flags::EQ);
        Ok(())
    }
}

/// What is tracked once for the wave: shared registers and consts.
#[derive(Clone, Debug, Default)]
pub(super) struct Shared {
    outstanding: Outstanding,
    /// Results of the scalar ALU: full, then half.
    scalar_results: [Pieces; 2],
    scalar_sources: Pieces,
    consts_on_ss: Consts,
    consts_on_sy: Consts,
}

impl Shared {
    fn wait(&mut self, flags: Flags) {
        self.outstanding.wait(flags);
        if flags.contains(Flags::SS) {
            self.scalar_results.iter_mut().for_each(Pieces::clear);
            self.scalar_sources.clear();
            self.consts_on_ss.clear();
        }
        if flags.contains(Flags::SY) {
            self.consts_on_sy.clear();
        }
    }

    pub(super) fn merge(&mut self, other: &Shared) -> bool {
        self.outstanding.merge(&other.outstanding)
            | self.scalar_results[0].merge(&other.scalar_results[0])
            | self.scalar_results[1].merge(&other.scalar_results[1])
            | self.scalar_sources.merge(&other.scalar_sources)
            | self.consts_on_ss.merge(&other.consts_on_ss)
            | self.consts_on_sy.merge(&other.consts_on_sy)
    }

    fn check(&self, access: &Access, scalar: bool) -> Result<(), Breach> {
        self.outstanding.check(access)?;
        let (register, range) = (access.operand, pieces(access.operand, access.count));
        let forwarded = |half: bool| scalar && half == register.half;
        if [false, true]
            .into_iter()
            .any(|half| !forwarded(half) && self.scalar_results[usize::from(half)].meets(range.clone()))
        {
            return breach("H11", format!("{register} comes from the scalar ALU and is pending on (ss)"));
        }
        if access.writes && !scalar && self.scalar_sources.meets(range) {
            return breach("H12", format!("{register} is overwritten without (ss), before the scalar ALU has read it"));
        }
        Ok(())
    }

    fn check_const(&self, access: &Access) -> Result<(), Breach> {
        let first = access.operand.number();
        for (consts, flag) in [(&self.consts_on_ss, "(ss)"), (&self.consts_on_sy, "(sy)")] {
            if consts.meets(first..first + access.count) {
                return breach("H10", format!("{} is pending on {flag}", access.operand));
            }
        }
        Ok(())
    }
}

/// How an instruction's results arrive, and how late it reads its sources.
#[derive(Clone, Copy)]
struct Timing {
    scalar: bool,
    /// The flags that its results are pending on.
    results: Flags,
    /// The flags, any of which ends its reading.
    sources: Flags,
}

impl Timing {
    fn of(instruction: &Instruction, gpu: &Gpu) -> Timing {
        use Opcode::*;
        let (ss, sy, none) = (Flags::SS, Flags::SY, Flags::empty());
        let (scalar, opcode) = (instruction.is_scalar(gpu), instruction.opcode);
        let (results, sources) = match opcode {
            _ if scalar => (none, none),
            _ if instruction.dst.is_shared() => (if opcode.category() > 4 { ss | sy } else { ss }, ss),
            _ if opcode.category() < 4 => (none, none),
            _ if opcode.category() == 4 || opcode.is_store() => (ss, ss),
            Ldl | Ldlw | Ldlv | Getfiberid | Getwid | Getspid | Shfl | Stc => (ss, ss),
            AtomicL | Resinfo => (ss, ss | sy),
            _ => (sy, ss | sy),
        };
        Timing { scalar, results, sources }
    }
}

/// The hazards that the instructions issued so far have left open.
#[derive(Clone, Debug, Default)]
pub struct Scoreboard {
    /// Of the fibers that are running.
    pub fibers: Fibers,
    pub(super) shared: Shared,
    /// An access was passed over because its address was not known.
    pub(super) guessed: bool,
}

impl Scoreboard {
    /// Checks the next instruction, and notes what it leaves open.
    pub fn issue(&mut self, instruction: &Instruction, gpu: &Gpu, addresses: &Addresses) -> Result<(), Breach> {
        let waits = awaited(instruction);
        if !waits.is_empty() {
            self.fibers.wait(waits);
            self.shared.wait(waits);
        }
        self.fibers.check_order(instruction)?;
        let timing = Timing::of(instruction, gpu);
        let mut outcome = Ok(());
        // H21: the first of a group is checked for all of it. H22: what only warms a cache may read anything.
        let unchecked = instruction.continues_group() || instruction.only_warms_cache();
        instruction.accesses(|access| {
            if let Some(access) = self.resolve(access, addresses) {
                if outcome.is_ok() && !unchecked {
                    outcome = self.check(instruction, &access, timing);
                }
                if access.writes {
                    self.write(&access, timing);
                }
            }
        });
        outcome?;
        if (timing.scalar || !timing.sources.is_empty()) && !instruction.only_warms_cache() {
            instruction.accesses(|access| {
                if let Some(access) = self.resolve(access, addresses).filter(|read| !read.writes) {
                    self.read_late(&access, timing);
                }
            });
        }
        self.write_consts(instruction, addresses);
        self.fibers.a0_released |= instruction.has(Flags::UL);
        self.fibers.a0_released &= !(instruction.dst.is_address() && instruction.dst.number() == A0);
        self.fibers.elapse(instruction, timing.scalar);
        Ok(())
    }

    /// Turns a relative access into a direct one of all that it may reach.
    fn resolve(&mut self, access: Access, addresses: &Addresses) -> Option<Access> {
        let Access { operand, .. } = access;
        if !operand.is_relative() {
            return Some(access);
        }
        let Some(a0) = &addresses.a0 else {
            let consts_settled = self.shared.consts_on_ss.is_empty() && self.shared.consts_on_sy.is_empty();
            self.guessed |= !(operand.is_const() && consts_settled);
            return None;
        };
        let (kind, limit) =
            if operand.is_const() { (OperandKind::Const, 2048) } else { (OperandKind::Register, FIRST_SHARED as i32) };
        let (first, end) = ((a0.start() + operand.value).max(0), (a0.end() + operand.value + 1).min(limit));
        let operand = Operand { kind, value: first, ..operand };
        (first < end).then(|| Access { operand, count: (end - first) as u32, ..access })
    }

    fn check(&self, instruction: &Instruction, access: &Access, timing: Timing) -> Result<(), Breach> {
        let register = access.operand;
        if register.is_const() {
            return self.shared.check_const(access);
        }
        if register.is_shared() {
            return self.shared.check(access, timing.scalar);
        }
        self.fibers.outstanding.check(access)?;
        if access.writes {
            return Ok(());
        }
        if register.number() == A0 && self.fibers.a0_released {
            return breach("H19", "a0.x is used after (ul), without a reload");
        }
        self.fibers.check_delay(instruction, access)
    }

    fn outstanding(&mut self, register: Operand) -> &mut Outstanding {
        if register.is_shared() { &mut self.shared.outstanding } else { &mut self.fibers.outstanding }
    }

    fn write(&mut self, access: &Access, timing: Timing) {
        let (register, range) = (access.operand, pieces(access.operand, access.count));
        if timing.scalar {
            return self.shared.scalar_results[usize::from(register.half)].insert(range);
        }
        if self.fibers.helpers_stopped {
            self.fibers.without_helpers.insert(range.clone());
        }
        self.fibers.in_flight.retain(|write| !range.contains(&write.piece));
        if timing.results.is_empty() {
            let (half, age) = (register.half, -1 - access.slot as i32);
            self.fibers.in_flight.extend(range.clone().map(|piece| InFlight { piece, half, age }));
        }
        if timing.results.contains(Flags::SS) {
            self.outstanding(register).results_on_ss.insert(range.clone());
        }
        if timing.results.contains(Flags::SY) {
            self.outstanding(register).results_on_sy.insert(range);
        }
    }

    fn read_late(&mut self, access: &Access, timing: Timing) {
        let (register, range) = (access.operand, pieces(access.operand, access.count));
        if register.is_const() {
            return;
        }
        if timing.scalar {
            self.shared.scalar_sources.insert(range);
        } else if timing.sources.contains(Flags::SY) {
            self.outstanding(register).sources_on_either.insert(range);
        } else {
            self.outstanding(register).sources_on_ss.insert(range);
        }
    }

    fn write_consts(&mut self, instruction: &Instruction, addresses: &Addresses) {
        let count = u32::from(instruction.count);
        let (consts, base, count) = match instruction.opcode {
            Opcode::LdcK => (&mut self.shared.consts_on_sy, addresses.a1, 4 * count),
            Opcode::Stc if instruction.src[0].number() == A1 => (&mut self.shared.consts_on_ss, addresses.a1, count),
            Opcode::Stc => (&mut self.shared.consts_on_ss, Some(0), count),
            _ => return,
        };
        match base.map(|base| base + instruction.offset as u32) {
            Some(first) => consts.insert(first..first + count),
            None => self.guessed = true,
        }
    }
}
