//! Adds the nops and flags that the hazards need, as instructions are appended in their final order.
//!
//! One pass is enough. A forward edge hands its state to its target, and a backward edge first settles whatever the
//! loop's start did not expect.

use super::mir::Arrival;
use neep_isa::{Flags, Instruction, Opcode};
use smallvec::SmallVec;

const BOTH: Flags = Flags::SS.union(Flags::SY);
/// The slots after which every ALU result is there for every reader.
const SETTLED: i32 = 6;

/// A register, by its first 16-bit piece, which is even for a full one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub piece: u16,
    pub is_half: bool,
}

impl Place {
    fn bits(self) -> u64 {
        (if self.is_half { 1 } else { 3 }) << (self.piece % 64)
    }

    fn meets(self, other: Place) -> bool {
        self.piece ^ other.piece <= u16::from(!(self.is_half && other.is_half))
    }
}

/// A register, and the slots that must lie between an ALU write of it and the start of the instruction that reads it.
pub type Read = (Place, i32);

#[derive(Clone, Copy, Default)]
struct Pieces([u64; 8]);

impl Pieces {
    fn has(&self, place: Place) -> bool {
        self.0[usize::from(place.piece / 64) % 8] & place.bits() != 0
    }

    fn insert(&mut self, place: Place) {
        self.0[usize::from(place.piece / 64) % 8] |= place.bits();
    }

    fn exceeds(&self, other: &Pieces) -> bool {
        self.0.iter().zip(other.0).any(|(own, theirs)| own & !theirs != 0)
    }
}

const RESULTS_ON_SS: usize = 0;
const RESULTS_ON_SY: usize = 1;
const SOURCES_ON_SS: usize = 2;
const SOURCES_ON_EITHER: usize = 3;

/// The hazards that are open on the way to a place in the code.
#[derive(Clone, Default)]
pub struct State {
    pending: [Pieces; 4],
    /// ALU results, each with the slot after its write, counted from now.
    in_flight: SmallVec<[(Place, i32); 8]>,
    /// What the next instruction must wait for in any case (H14).
    due: Flags,
}

impl State {
    pub fn merge(&mut self, other: &State) {
        for (own, theirs) in self.pending.iter_mut().zip(&other.pending) {
            own.0.iter_mut().zip(theirs.0).for_each(|(own, theirs)| *own |= theirs);
        }
        for &(place, slot) in &other.in_flight {
            match self.in_flight.iter_mut().find(|(own, _)| *own == place) {
                Some((_, own)) => *own = slot.max(*own),
                None => self.in_flight.push((place, slot)),
            }
        }
        self.due |= other.due;
    }

    fn nops_for(&self, (place, delay): Read) -> i32 {
        let writes = self.in_flight.iter().filter(|(written, _)| written.piece / 2 == place.piece / 2);
        let needed = |written: &Place| if written.is_half == place.is_half { delay } else { SETTLED.min(delay + 3) };
        let writes = writes.filter(|(written, _)| written.meets(place));
        writes.map(|(written, slot)| slot + needed(written)).fold(0, i32::max)
    }

    fn wait(&mut self, flags: Flags) {
        if flags.contains(Flags::SS) {
            (self.pending[RESULTS_ON_SS], self.pending[SOURCES_ON_SS]) = Default::default();
        }
        if flags.contains(Flags::SY) {
            self.pending[RESULTS_ON_SY] = Pieces::default();
        }
        self.pending[SOURCES_ON_EITHER] = Pieces::default();
    }
}

/// What the start of a loop was legalised for.
pub struct Header {
    pending: [Pieces; 4],
    /// The reads of its first slots, each with its delay less the slots before it.
    reads: Vec<Read>,
    /// The slots that it is sure to take before it reads anything else.
    slots: i32,
}

#[derive(Default)]
pub struct Legalizer {
    pub code: Vec<Instruction>,
    pub state: State,
    /// Instructions before this one may not be what ran last.
    barrier: usize,
    /// The last instruction is plain ALU work.
    follows_alu: bool,
    resumes: bool,
    header: Option<Header>,
}

impl Legalizer {
    pub fn new(capacity: usize) -> Self {
        Self { code: Vec::with_capacity(capacity), ..Self::default() }
    }

    pub fn prefetch(&mut self, place: Place) {
        self.state.pending[RESULTS_ON_SY].insert(place);
    }

    pub fn require_both_flags(&mut self) {
        self.state.due = BOTH;
    }

    /// Marks a place that a branch leads to, and where parked fibers may resume.
    pub fn label(&mut self, resumes: bool) {
        self.barrier = self.code.len();
        self.resumes |= resumes;
    }

    pub fn begin_header(&mut self) {
        self.header = Some(Header { pending: self.state.pending, reads: Vec::new(), slots: 0 });
    }

    pub fn end_header(&mut self) -> Option<Header> {
        self.header.take()
    }

    /// Makes the next instruction, a backward branch, leave nothing open that the loop's start could meet.
    pub fn prepare_return(&mut self, header: &Header) {
        let unknown = self.state.in_flight.iter().map(|(_, slot)| slot + SETTLED - header.slots);
        let nops = header.reads.iter().map(|&read| self.state.nops_for(read)).chain(unknown).fold(0, i32::max);
        self.pad(nops);
        for (set, flag) in [Flags::SS, Flags::SY, Flags::SS, Flags::SS].into_iter().enumerate() {
            if self.state.pending[set].exceeds(&header.pending[set]) {
                self.state.due |= flag;
            }
        }
    }

    /// Appends an instruction as it is.
    pub fn push(&mut self, mut code: Instruction) {
        if std::mem::take(&mut self.resumes) {
            code.flags |= Flags::JP;
        }
        self.follows_alu = false;
        self.code.push(code);
    }

    fn elapse(&mut self, slots: i32) {
        // This runs for every instruction, and `retain` would branch on each entry.
        let (in_flight, mut kept) = (&mut self.state.in_flight[..], 0);
        for index in 0..in_flight.len() {
            let (place, slot) = in_flight[index];
            in_flight[kept] = (place, slot - slots);
            kept += usize::from(slot - slots > -SETTLED);
        }
        self.state.in_flight.truncate(kept);
        if let Some(header) = &mut self.header {
            header.slots += slots;
        }
    }

    fn pad(&mut self, mut nops: i32) {
        if nops <= 0 {
            return;
        }
        self.elapse(nops);
        if let Some(last) = self.code[self.barrier..].last_mut()
            && matches!(last.opcode.category(), 2 | 3)
            && last.repeat == 0
        {
            let added = nops.min(3 - i32::from(last.nops));
            last.nops += added as u8;
            nops -= added;
        }
        if nops > 0 {
            self.push(Instruction::nop(nops as u8));
        }
        self.follows_alu = false;
    }

    fn flags_for(&self, reads: &[Read], writes: &[Place]) -> Flags {
        let pending = &self.state.pending;
        let mut flags = self.state.due;
        for &place in reads.iter().map(|(place, _)| place).chain(writes) {
            flags |= Flags::from_bits_retain(u32::from(pending[RESULTS_ON_SS].has(place)) * Flags::SS.bits());
            flags |= Flags::from_bits_retain(u32::from(pending[RESULTS_ON_SY].has(place)) * Flags::SY.bits());
        }
        for &place in writes {
            if pending[SOURCES_ON_SS].has(place) || (flags.is_empty() && pending[SOURCES_ON_EITHER].has(place)) {
                flags |= Flags::SS;
            }
        }
        flags
    }

    /// Appends an instruction after the nops that it needs, and with its flags.
    pub fn issue(&mut self, mut code: Instruction, arrival: Arrival, reads: &[Read], writes: &[Place]) {
        let flags = self.flags_for(reads, writes);
        let nops = reads.iter().map(|&read| self.state.nops_for(read)).fold(0, i32::max);
        let category = code.opcode.category();
        code.flags |= flags;
        if flags.contains(Flags::SS) && category >= 5 {
            code.flags -= Flags::SS;
            self.wait_before(nops);
        } else {
            self.pad(nops);
        }
        if !flags.is_empty() {
            self.state.wait(flags);
        }
        if let Some(header) = self.header.as_mut().filter(|header| header.slots < SETTLED) {
            header.reads.extend(reads.iter().map(|&(place, delay)| (place, delay - header.slots)));
        }
        self.state.due = if category == 7 { BOTH } else { Flags::empty() };
        self.push(code);
        self.follows_alu = arrival == Arrival::Counted && code.opcode.is_alu();
        if category < 4 && !matches!(code.opcode, Opcode::Jump | Opcode::Br | Opcode::Braa | Opcode::Brao) {
            self.elapse(code.slots() as i32);
        }
        self.record(arrival, reads, writes);
    }

    /// Only cat0 to cat4 have an `(ss)` bit (H13), so the instruction before waits, or a nop.
    fn wait_before(&mut self, nops: i32) {
        if let Some(last) = self.code[self.barrier..].last_mut().filter(|_| nops == 0 && self.follows_alu) {
            last.flags |= Flags::SS;
            return;
        }
        self.pad(nops - 1);
        self.push(Instruction { flags: Flags::SS, ..Instruction::nop(1) });
        self.elapse(1);
    }

    fn record(&mut self, arrival: Arrival, reads: &[Read], writes: &[Place]) {
        let state = &mut self.state;
        let (results, sources) = match arrival {
            Arrival::Counted => {
                // The last of several results is written in the last slot.
                let slots = 1 - writes.len() as i32..;
                return writes.iter().zip(slots).for_each(|(&place, slot)| state.in_flight.push((place, slot)));
            }
            Arrival::OnSs => (RESULTS_ON_SS, SOURCES_ON_SS),
            Arrival::OnSy => (RESULTS_ON_SY, SOURCES_ON_EITHER),
        };
        let is_covered =
            |written: Place| writes.iter().any(|&it| it.meets(written) && (written.is_half || !it.is_half));
        state.in_flight.retain(|&mut (written, _)| !is_covered(written));
        writes.iter().for_each(|&place| state.pending[results].insert(place));
        reads.iter().for_each(|&(place, _)| state.pending[sources].insert(place));
    }
}
