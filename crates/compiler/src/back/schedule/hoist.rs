//! Moves arithmetic up into earlier blocks, where it takes the place of nops.
//!
//! A block whose critical path is longer than its instructions has *idle* slots, as before every branch. An instruction
//! near the start of a later block's critical path may take one of them, if its operands are there in time and the
//! registers allow. That costs nothing even for fibers that never reach its own block. This is global scheduling in the
//! manner of Bernstein and Rodeh, "Global Instruction Scheduling for Superscalar Machines" (1991), but decided from
//! estimates before any block is scheduled, and without duplication.
//!
//! An arm that only sets constants moves as a whole, which saves a jump.
//!
//! What a dominator has computed already, perhaps for another arm, is not computed again if a register can keep it.

use super::graph::Graph;
use super::nesting::Nesting;
use super::order::Peaks;
use crate::back::mir::{Arrival, Exit, Field, InstId, MachineBlock, Mir, Reg};
use crate::back::regalloc::Groups;
use crate::rules::rule;
use neep_isa::Opcode;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

/// The most dominators that are considered for an instruction.
const MOST_HOSTS: usize = 3;
/// One whose path is shorter than the critical one by more than this gains its block nothing by leaving.
const MOST_SLACK: u32 = 8;
/// After a block that leaves more computations than this, they are forgotten, so that their table stays in the cache.
const MOST_AVAILABLE: usize = 1536;

#[derive(Clone, Copy, Default)]
struct Place {
    /// Its critical path, in slots.
    length: u32,
    idle: u32,
    /// The number of the latest load that has been waited for by its end.
    awaited_load: u32,
    /// It has taken in a whole arm of its branch.
    has_arm: bool,
}

/// Where and when a register is written.
#[derive(Clone, Copy, Default)]
struct Birth {
    block: usize,
    /// The first slot of that block after the write, if each instruction went as soon as it could.
    slot: u32,
    /// The number of the latest load that may write it. Loads count from 1, in program order.
    load: u32,
    /// A phi takes it, which needs no copy only if it is written late.
    feeds_phi: bool,
    /// The register of an equal instruction, which has taken its place.
    substitute: Option<Reg>,
}

/// What equal instructions have in common, and is quick to hash: the opcode, and each source's register or number.
type Computation = (Opcode, [u32; 3]);

/// The result of an instruction that later blocks may use in place of their own.
#[derive(Clone, Copy)]
struct Available {
    id: InstId,
    /// The first block whose peak does not count it yet.
    uncounted_from: usize,
}

struct Hoister<'a> {
    mir: &'a mut Mir,
    graph: &'a Graph,
    groups: &'a Groups,
    peaks: &'a mut Peaks,
    budget: i32,
    nesting: Nesting,
    places: Vec<Place>,
    births: Vec<Birth>,
    available: FxHashMap<Computation, Available>,
    has_substitutes: bool,
    /// The loads so far, and the latest of them that has been waited for.
    loads: u32,
    awaited_load: u32,
}

/// Gives whether anything has moved, which outdates liveness and the graph. `budget` is in 16-bit pieces.
pub fn hoist(mir: &mut Mir, graph: &Graph, groups: &Groups, peaks: &mut Peaks, budget: i32) -> bool {
    if !mir.blocks[Mir::MAIN..].iter().any(|block| matches!(block.exit, Exit::Branch { .. })) {
        return false;
    }
    let mut births = vec![Birth::default(); mir.reg_count()];
    for &(_, arg) in mir.blocks.iter().flat_map(|block| &block.phis).flat_map(|phi| &phi.args) {
        births[arg.index()].feeds_phi = true;
    }
    let nesting = Nesting::new(mir);
    let places = find_places(mir, graph);
    let available = FxHashMap::with_capacity_and_hasher(mir.insts.len().min(MOST_AVAILABLE), FxBuildHasher);
    let mut hoister = Hoister {
        mir,
        graph,
        groups,
        peaks,
        budget,
        nesting,
        places,
        births,
        available,
        has_substitutes: false,
        loads: 0,
        awaited_load: 0,
    };
    (Mir::MAIN..hoister.places.len()).fold(false, |has_moved, block| hoister.drain(block) | has_moved)
}

fn find_places(mir: &Mir, graph: &Graph) -> Vec<Place> {
    let place = |block: &MachineBlock| {
        let length = graph.slots_of(&block.insts);
        let work = block.insts.iter().filter(|&&id| mir[id].opcode.category() < 4).count() as u32;
        Place { length, idle: length.saturating_sub(work), ..Place::default() }
    };
    mir.blocks.iter().map(place).collect()
}

impl Hoister<'_> {
    /// The blocks that dominate this one and run in the same trips of the same loop, the nearest first.
    fn hosts(&self, block: usize) -> SmallVec<[usize; 8]> {
        let innermost_loop = self.nesting.innermost_loop(block);
        let within_loop = self.nesting.dominators(block).take_while(|&it| it >= innermost_loop);
        within_loop.filter(|&it| self.nesting.innermost_loop(it) == innermost_loop).collect()
    }

    /// Moves what it can out of one block, and gives whether that was anything.
    fn drain(&mut self, block: usize) -> bool {
        for phi in &self.mir.blocks[block].phis {
            let load = phi.args.iter().map(|&(_, arg)| self.births[arg.index()].load).max().unwrap_or(0);
            let birth = &mut self.births[phi.dst.index()];
            *birth = Birth { block, load, ..*birth };
        }
        if self.available.len() > MOST_AVAILABLE {
            self.available.clear();
        }
        let hosts = self.hosts(block);
        if let Some(&host) = hosts.first().filter(|&&host| self.can_take_arm(host, block)) {
            self.move_arm(host, block);
            return true;
        }
        let mut insts = std::mem::take(&mut self.mir.blocks[block].insts);
        let count = insts.len();
        let Place { length, idle, .. } = self.places[block];
        let mut new_length = 0;
        let mut work = 0;
        insts.retain(|&id| {
            if self.has_substitutes {
                self.read_substitutes(id);
            }
            let is_movable = self.is_movable(id);
            let computation = is_movable.then(|| self.computation(id)).flatten();
            if computation.is_some_and(|it| self.substitute(id, &it, block, &hosts)) {
                return false;
            }
            let slots = self.graph.node(id).slots;
            let is_worth_moving = idle == 0 || slots + MOST_SLACK >= length;
            let host = if is_worth_moving && is_movable { self.find_host(id, block, &hosts) } else { None };
            self.note_births(id, host.unwrap_or(block));
            if let Some(computation) = computation {
                self.available.insert(computation, Available { id, uncounted_from: block + 1 });
            }
            match host {
                Some(host) => self.move_up(id, host, block),
                None => {
                    new_length = new_length.max(slots);
                    work += u32::from(self.mir[id].opcode.category() < 4);
                }
            }
            host.is_none()
        });
        let idle = new_length.saturating_sub(work);
        self.places[block] = Place { length: new_length, idle, awaited_load: self.awaited_load, has_arm: false };
        let has_moved = insts.len() < count;
        self.mir.blocks[block].insts = insts;
        has_moved
    }

    /// Whether a block is an arm of the host's branch that only sets constants, and the host has room for all of them.
    fn can_take_arm(&self, host: usize, block: usize) -> bool {
        let arm = &self.mir.blocks[block];
        let is_arm = arm.predecessors[..] == [host as u32]
            && matches!(self.mir.blocks[host].exit, Exit::Branch { .. })
            && matches!(arm.exit, Exit::Jump(target) if target as usize > block);
        // One takes the slot of the jump. The constants of both arms could not share the registers of their phis.
        let room = if self.places[host].has_arm { 0 } else { self.places[host].idle as usize + 1 };
        let sets_constant = |&id: &InstId| self.mir.is_pure_arithmetic(id) && self.mir.uses(id).is_empty();
        if !(is_arm && (1..=room).contains(&arm.insts.len()) && arm.insts.iter().all(sets_constant)) {
            return false;
        }
        self.peaks.of(host..=host)[0] + self.size_of_results(block) <= self.budget && rule("fill_slots_whole_arm")
    }

    fn size_of_results(&self, block: usize) -> i32 {
        self.mir.blocks[block].insts.iter().map(|&id| i32::from(self.mir[id].operands.result_size)).sum()
    }

    fn move_arm(&mut self, host: usize, block: usize) {
        for id in std::mem::take(&mut self.mir.blocks[block].insts) {
            self.note_births(id, host);
            // The arm's own peak counts these results already.
            self.move_up(id, host, host);
        }
        self.places[host].has_arm = true;
        self.places[block] = Place { awaited_load: self.awaited_load, ..Place::default() };
    }

    fn is_movable(&self, id: InstId) -> bool {
        self.mir.is_pure_arithmetic(id) && !self.births[self.mir.defs(id)[0].reg.index()].feeds_phi
    }

    /// Gives `None` for a move, and for a result that must lie in a vector: those are made where they are needed.
    fn computation(&self, id: InstId) -> Option<Computation> {
        let uses = self.mir.uses(id);
        let reads_scalar = uses.iter().any(|used| !self.mir.class(used.reg).is_per_fiber());
        if uses.is_empty()
            || reads_scalar
            || self.mir[id].only_moves
            || self.groups.of(self.mir.defs(id)[0].reg).is_some()
        {
            return None;
        }
        let code = self.mir.code(id);
        let mut sources = [0, 1, 2].map(|index| code.src[index].number());
        for used in uses {
            let Field::Src(index) = used.field else { return None };
            sources[usize::from(index)] = used.reg.0;
        }
        Some((code.opcode, sources))
    }

    /// Gives whether the result of a host's equal instruction takes the place of this one's.
    fn substitute(&mut self, id: InstId, computation: &Computation, block: usize, hosts: &[usize]) -> bool {
        let Some(earlier) = self.available.get_mut(computation) else { return false };
        let reg = self.mir.defs(earlier.id)[0].reg;
        let is_equal = *self.mir.code(earlier.id) == *self.mir.code(id)
            && self.mir.class(reg) == self.mir.class(self.mir.defs(id)[0].reg);
        let origin = self.births[reg.index()].block;
        let size = self.mir.size(reg);
        let extension = earlier.uncounted_from.min(block)..=block;
        let has_register = || self.peaks.of(extension.clone()).iter().all(|peak| peak + size <= self.budget);
        if !(is_equal && hosts.contains(&origin) && has_register() && rule("fill_slots_substitute")) {
            return false;
        }
        self.peaks.raise(extension, size);
        earlier.uncounted_from = block + 1;
        self.births[self.mir.defs(id)[0].reg.index()].substitute = Some(reg);
        self.has_substitutes = true;
        true
    }

    fn read_substitutes(&mut self, id: InstId) {
        for index in 0..self.mir.uses(id).len() {
            if let Some(reg) = self.births[self.mir.uses(id)[index].reg.index()].substitute {
                self.mir.replace_use(id, index, reg);
            }
        }
    }

    /// The first slot of a block at which an instruction's operands are there.
    fn start_in(&self, id: InstId, block: usize) -> u32 {
        let waits = self.mir.uses(id).iter().filter_map(|&used| {
            let birth = self.births[used.reg.index()];
            let is_written_here = birth.block == block && birth.slot > 0;
            is_written_here.then(|| birth.slot + u32::from(used.delay))
        });
        waits.max().unwrap_or(0)
    }

    /// The earliest host that has a slot and a register for the instruction, so that its readers can follow it.
    fn find_host(&self, id: InstId, block: usize, hosts: &[usize]) -> Option<usize> {
        let latest_operand = self.mir.uses(id).iter().map(|used| self.births[used.reg.index()].block).max();
        let size = self.mir.size(self.mir.defs(id)[0].reg);
        let has_register = |host: usize| self.peaks.of(host..=block).iter().all(|peak| peak + size <= self.budget);
        let latest_load = self.latest_load_of(id);
        let has_slot = |host: usize| {
            let Place { length, idle, awaited_load, .. } = self.places[host];
            // An earlier wait would keep the loads of the blocks between from going out with this one.
            let adds_no_wait = latest_load <= awaited_load || !rule("fill_slots_without_wait");
            idle > 0 && self.start_in(id, host) < length && adds_no_wait
        };
        // What reads no register has no reason to go further than it must.
        let Some(latest_operand) = latest_operand else {
            return hosts.first().copied().filter(|&host| has_slot(host) && has_register(host));
        };
        let reachable = hosts.iter().copied().take(MOST_HOSTS);
        reachable.take_while(|&host| host >= latest_operand && has_register(host)).filter(|&host| has_slot(host)).last()
    }

    /// The number of the latest load whose result an instruction may read.
    fn latest_load_of(&self, id: InstId) -> u32 {
        self.mir.uses(id).iter().map(|used| self.births[used.reg.index()].load).max().unwrap_or(0)
    }

    fn note_births(&mut self, id: InstId, block: usize) {
        if self.latest_load_of(id) > self.awaited_load {
            self.awaited_load = self.loads;
        }
        let is_load = self.mir[id].arrival == Arrival::OnSy;
        self.loads += u32::from(is_load);
        let load = if is_load { self.loads } else { 0 };
        let slot = self.start_in(id, block) + 1;
        for def in self.mir.defs(id) {
            let birth = &mut self.births[def.reg.index()];
            *birth = Birth { block, slot, load, ..*birth };
        }
    }

    /// The result now takes a register in the blocks from `host` to `last`.
    fn move_up(&mut self, id: InstId, host: usize, last: usize) {
        self.places[host].idle = self.places[host].idle.saturating_sub(1);
        self.mir.blocks[host].insts.push(id);

        let size = self.mir.size(self.mir.defs(id)[0].reg);
        self.peaks.raise(host..=last, size);
    }
}
