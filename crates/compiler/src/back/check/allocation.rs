//! The allocation checker: proves that every read in the final code gets the value that it names.
//!
//! It runs the code on symbols, in the manner of regalloc2's checker. It follows which value each 16-bit piece and each
//! spill slot holds along every path, to a fixed point, and keeps at a join only what all paths agree on. It knows
//! nothing of live ranges or bundles. It runs the moves and swaps where the layout has put them, so a move that is
//! hoisted above a branch also runs on the other edge.

use super::Verdict;
use crate::back::layout::{Layout, Move, Section, Transfer};
use crate::back::mir::{Class, Exit, Field, InstId, Mir, PIECES_PER_VEC4, Ref, Reg, vectors};
use crate::back::regalloc::{Allocation, SpillLog};
use neep_isa::Opcode;
use neep_isa::operand::{FIRST_SHARED, SHARED_END};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::ops::Range;

/// One 16-bit piece of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Symbol {
    value: Reg,
    piece: u8,
}

/// What is known to be in each piece of the registers, and then in each spill slot.
type Contents = Vec<Option<Symbol>>;

const REGISTER_PIECES: usize = 2 * SHARED_END as usize;

/// A load or store of the spiller's.
#[derive(Clone, Copy)]
struct SlotAccess {
    /// An index into `Contents`.
    slot: usize,
    value: Reg,
}

struct Checker<'a> {
    mir: &'a Mir,
    allocation: &'a Allocation,
    sections: &'a [Section],
    sections_of_blocks: Vec<usize>,
    /// The index into `Contents` of each address that is a spill slot.
    slots: FxHashMap<u32, usize>,
    /// For each instruction.
    slot_accesses: Vec<Option<SlotAccess>>,
    /// For each block, the slots that count as written at its end, because their phi is undefined from there.
    undefined_slots: Vec<Vec<SlotAccess>>,
}

/// `spill_area` is the private memory that is set aside for slots.
pub fn check_allocation(
    mir: &Mir,
    allocation: &Allocation,
    layout: &Layout,
    log: &SpillLog,
    spill_area: Range<u32>,
) -> Verdict {
    let sections = &layout.sections;
    let mut checker = Checker {
        mir,
        allocation,
        sections,
        sections_of_blocks: (0..sections.len()).filter(|&index| sections[index].block.is_some()).collect(),
        slots: FxHashMap::default(),
        slot_accesses: vec![None; mir.insts.len()],
        undefined_slots: vec![Vec::new(); mir.blocks.len()],
    };
    checker.find_slots(log, spill_area)?;
    checker.run()
}

/// Forgets what `incoming` disagrees with. Gives whether that was anything.
fn meet(known: &mut Contents, incoming: &Contents) -> bool {
    let mut changed = false;
    for (known, incoming) in known.iter_mut().zip(incoming) {
        if known.is_some() && known != incoming {
            *known = None;
            changed = true;
        }
    }
    changed
}

fn run_moves(moves: &[Move], contents: &mut Contents) {
    for &step in moves {
        let (Move::Copy(Transfer { to, from }) | Move::Swap(Transfer { to, from })) = step;
        for (to, from) in to.pieces().map(usize::from).zip(from.pieces().map(usize::from)) {
            match step {
                Move::Copy(_) => contents[to] = contents[from],
                Move::Swap(_) => contents.swap(to, from),
            }
        }
    }
}

impl Checker<'_> {
    /// Works out from its operands which address each spill access really has.
    fn find_slots(&mut self, log: &SpillLog, spill_area: Range<u32>) -> Verdict {
        let mir = self.mir;
        let mut literals = vec![None; mir.reg_count()];
        for id in mir.placed_insts() {
            let code = mir.code(id);
            if code.opcode == Opcode::Mov && code.src[0].is_immediate() {
                literals[mir.defs(id)[0].reg.index()] = Some(code.src[0].value);
            } else if let Some((dst, src)) = mir.as_copy(id) {
                literals[dst.index()] = literals[src.index()];
            }
        }
        for &(id, value) in &log.accesses {
            let base = literals[mir.uses(id)[0].reg.index()].ok_or("a spill slot has no constant address")?;
            let address = (base + mir.code(id).offset) as u32;
            // Aligned slots are either the same or apart.
            if address < spill_area.start || address + 4 > spill_area.end || !address.is_multiple_of(4) {
                return Err(format!("{value:?} is spilled to {address}, which is no slot"));
            }
            self.slot_accesses[id.index()] = Some(SlotAccess { slot: self.slot_at(address), value });
        }
        for &(block, address, value) in &log.undefined {
            let slot = self.slot_at(address);
            self.undefined_slots[block as usize].push(SlotAccess { slot, value });
        }
        Ok(())
    }

    fn slot_at(&mut self, address: u32) -> usize {
        let next = REGISTER_PIECES + self.slots.len();
        *self.slots.entry(address).or_insert(next)
    }

    fn run(&self) -> Verdict {
        let mut entries: Vec<Option<Contents>> = vec![None; self.mir.blocks.len()];
        entries[Mir::INPUTS] = Some(vec![None; REGISTER_PIECES + self.slots.len()]);
        // Lowest block first, so that a join is run after its forward edges. Knowledge only shrinks, so a read that
        // fails on the way would fail at the fixed point too.
        let mut worklist = BTreeSet::from([Mir::INPUTS]);
        while let Some(block) = worklist.pop_first() {
            let mut contents = entries[block].clone().expect("a block is listed once something has reached it");
            self.run_block(block, &mut contents)?;
            for (side, &target) in self.mir.blocks[block].exit.successors().iter().enumerate() {
                let target = target as usize;
                let mut incoming = contents.clone();
                self.run_edge(block, side, target, &mut incoming)?;
                let changed = match &mut entries[target] {
                    Some(known) => meet(known, &incoming),
                    unreached => {
                        *unreached = Some(incoming);
                        true
                    }
                };
                if changed {
                    worklist.insert(target);
                }
            }
        }
        Ok(())
    }

    fn run_block(&self, block: usize, contents: &mut Contents) -> Verdict {
        for &id in &self.mir.blocks[block].insts {
            self.check_vectors(id)?;
            self.run_inst(id, contents)?;
        }
        for &SlotAccess { slot, value } in &self.undefined_slots[block] {
            contents[slot] = Some(Symbol { value, piece: 0 });
        }
        run_moves(&self.sections[self.sections_of_blocks[block]].moves, contents);
        Ok(())
    }

    /// Follows one side of a block's exit through the layout, and then gives the phis of `target` their values.
    fn run_edge(&self, block: usize, side: usize, target: usize, contents: &mut Contents) -> Verdict {
        // A branch whose sides meet at once has become a jump.
        let successors = self.sections[self.sections_of_blocks[block]].exit.successors();
        let mut arrival = *successors.get(side).or(successors.first()).ok_or("a block has lost its exit")? as usize;
        if let Section { block: None, moves, exit: Exit::Jump(next), .. } = &self.sections[arrival] {
            run_moves(moves, contents);
            arrival = *next as usize;
        }
        if !self.leads_without_code(self.sections_of_blocks[target], arrival) {
            return Err(format!("the edge from block {block} to block {target} leads elsewhere, or skips code"));
        }
        // Phis are parallel: all read, and then all write.
        let phis = &self.mir.blocks[target].phis;
        for phi in phis {
            if let Some(arg) = phi.arg_from(block) {
                self.expect(arg, phi.dst, contents)?;
            }
        }
        for phi in phis {
            self.write(phi.dst, contents)?;
        }
        for phi in phis {
            self.read(phi.dst, contents)?;
        }
        Ok(())
    }

    /// Whether going to the section `from` is the same as going to the section `to`.
    fn leads_without_code(&self, mut from: usize, to: usize) -> bool {
        // The bound ends the walk in a loop that has no code.
        for _ in 0..self.sections.len() {
            if from == to {
                return true;
            }
            let Section { block: Some(block), moves, exit: Exit::Jump(next), .. } = &self.sections[from] else { break };
            let is_idle = |&id| self.mir.as_copy(id).is_some_and(|(dst, src)| self.pieces(dst) == self.pieces(src));
            if !moves.is_empty() || !self.mir.blocks[*block].insts.iter().all(is_idle) {
                break;
            }
            from = *next as usize;
        }
        false
    }

    fn check_vectors(&self, id: InstId) -> Verdict {
        let defs = self.mir.defs(id);
        let start = |part: &Ref| i32::from(self.allocation.number(part.reg)) - i32::from(part.offset);
        for vector in vectors(defs).chain(vectors(self.mir.uses(id))) {
            let first = &vector[0];
            let wanted = if first.is_pinned {
                0
            } else if first.field == Field::Dst {
                start(&defs[0])
            } else {
                start(first)
            };
            if wanted < 0 || vector.iter().any(|part| start(part) != wanted) {
                return Err(format!("the vector of {:?} is not where it must be", first.reg));
            }
        }
        Ok(())
    }

    fn run_inst(&self, id: InstId, contents: &mut Contents) -> Verdict {
        let inst = &self.mir[id];
        for used in self.mir.uses(id) {
            self.read(used.reg, contents)?;
            if used.reads_half && self.pieces(used.reg).end > FIRST_SHARED as usize {
                return Err(format!("a half of {:?} is read, but its register has no half names", used.reg));
            }
        }
        if let Some(SlotAccess { slot, value }) = self.slot_accesses[id.index()] {
            let symbol = Some(Symbol { value, piece: 0 });
            if inst.opcode == Opcode::Stp {
                contents[slot] = symbol;
            } else if contents[slot] != symbol {
                return Err(format!("{value:?} is reloaded from a slot that holds {:?}", contents[slot]));
            }
        }
        for def in self.mir.defs(id) {
            self.write(def.reg, contents)?;
        }
        // No result may have overwritten another, or a source that is still to be read.
        let late_uses = if inst.is_early_clobber() { self.mir.uses(id) } else { &[] };
        for part in self.mir.defs(id).iter().chain(late_uses) {
            self.read(part.reg, contents)?;
        }
        Ok(())
    }

    fn pieces(&self, reg: Reg) -> Range<usize> {
        let number = usize::from(self.allocation.number(reg));
        match self.mir.class(reg) {
            Class::Fixed => 0..0,
            Class::Half => number..number + 1,
            Class::Full | Class::Shared => 2 * number..2 * number + 2,
        }
    }

    /// Checks that the hardware register of `holder` has `value`.
    fn expect(&self, value: Reg, holder: Reg, contents: &Contents) -> Verdict {
        for (&held, piece) in contents[self.pieces(holder)].iter().zip(0..) {
            if held != Some(Symbol { value, piece }) {
                return Err(format!("{value:?} is read from the register of {holder:?}, which holds {held:?}"));
            }
        }
        Ok(())
    }

    fn read(&self, reg: Reg, contents: &Contents) -> Verdict {
        self.expect(reg, reg, contents)
    }

    fn write(&self, reg: Reg, contents: &mut Contents) -> Verdict {
        let number = u32::from(self.allocation.number(reg));
        let footprint = PIECES_PER_VEC4 as usize * self.allocation.registers as usize;
        let is_allowed = match self.mir.class(reg) {
            Class::Fixed => true,
            Class::Shared => (FIRST_SHARED..SHARED_END).contains(&number),
            Class::Half | Class::Full => number < FIRST_SHARED && self.pieces(reg).end <= footprint,
        };
        if !is_allowed {
            return Err(format!("{reg:?} has a register outside its class or the footprint"));
        }
        for (held, piece) in contents[self.pieces(reg)].iter_mut().zip(0..) {
            *held = Some(Symbol { value: reg, piece });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::liveness::Ranges;
    use crate::back::mir::build::{Builder, SwappingLoop};
    use crate::back::regalloc::{SpillPlan, Spiller};
    use fastrand::Rng;

    /// A shader as the checker sees it, for a test to damage.
    struct Subject {
        mir: Mir,
        allocation: Allocation,
        layout: Layout,
        spiller: Spiller,
    }

    impl Subject {
        fn new(mut mir: Mir, spill_budget: Option<i32>, coalesces: bool) -> Self {
            let mut spiller = Spiller::new(0);
            if let Some(budget) = spill_budget {
                let ranges = Ranges::coarse(&mir);
                spiller.spill(&mut mir, &ranges, budget, SpillPlan { keeps_copies: true, ..SpillPlan::cautious(0) });
            }
            let allocation = Allocation::for_test(&mut mir, coalesces);
            let layout = Layout::new(&mir, &allocation);
            let this = Self { mir, allocation, layout, spiller };
            assert_eq!(this.check(), Ok(()), "{}", this.mir.listing());
            this
        }

        fn swapping_loop(spill_budget: Option<i32>) -> Self {
            Self::new(SwappingLoop::new().mir, spill_budget, true)
        }

        fn check(&self) -> Verdict {
            check_allocation(&self.mir, &self.allocation, &self.layout, &self.spiller.log, 0..self.spiller.bytes)
        }

        fn assert_rejected(&self, reason: &str) {
            let message = self.check().unwrap_err();
            assert!(message.contains(reason), "{message}");
        }

        /// The index of the section on the loop's back edge.
        fn edge(&self) -> usize {
            self.layout.sections.iter().position(|section| section.block.is_none()).unwrap()
        }

        fn spill_accesses(&self, opcode: Opcode) -> Vec<InstId> {
            self.mir.placed_insts().filter(|&id| self.mir[id].opcode == opcode).collect()
        }
    }

    #[test]
    fn a_wrong_register_is_rejected() {
        let SwappingLoop { mir, invariant, initial, .. } = SwappingLoop::new();
        let mut subject = Subject::new(mir, None, true);
        subject.allocation.renumber(invariant, subject.allocation.number(initial[0]));
        subject.assert_rejected("which holds");
        subject.allocation.renumber(invariant, 100);
        subject.assert_rejected("outside its class or the footprint");
    }

    #[test]
    fn a_copy_in_place_of_a_swap_is_rejected() {
        let mut subject = Subject::swapping_loop(None);
        let edge = subject.edge();
        let moves = &mut subject.layout.sections[edge].moves;
        let [Move::Swap(transfer)] = moves[..] else { panic!("{moves:?}") };
        moves[0] = Move::Copy(transfer);
        subject.assert_rejected("which holds");
    }

    #[test]
    fn moves_that_are_hoisted_over_a_live_value_are_rejected() {
        let mut subject = Subject::swapping_loop(None);
        let edge = subject.edge();
        let sections = &mut subject.layout.sections;
        sections[edge - 1].moves = std::mem::take(&mut sections[edge].moves);
        subject.assert_rejected("which holds");
    }

    #[test]
    fn a_jump_that_is_threaded_past_code_is_rejected() {
        let mut subject = Subject::swapping_loop(None);
        subject.layout.sections[Mir::INPUTS].exit = Exit::Jump(3);
        subject.assert_rejected("skips code");
    }

    #[test]
    fn a_reload_from_the_wrong_slot_is_rejected() {
        let mut subject = Subject::swapping_loop(Some(0));
        let reload = subject.spill_accesses(Opcode::Ldp)[0];
        subject.mir.code_mut(reload).offset ^= 4;
        subject.assert_rejected("is reloaded from a slot");
        subject.mir.code_mut(reload).offset = 4000;
        subject.assert_rejected("is no slot");
    }

    #[test]
    fn values_that_are_not_live_together_share_a_slot() {
        let mut builder = Builder::new(1);
        for _ in 0..10 {
            let values = [0; 3].map(|_| builder.compute(&[]));
            for value in values {
                builder.store(value);
            }
        }
        let subject = Subject::new(builder.finish(), Some(0), true);
        assert_eq!((subject.spiller.count, subject.spiller.bytes), (30, 12));
    }

    #[test]
    fn a_lost_spill_store_is_rejected() {
        let mut subject = Subject::swapping_loop(Some(0));
        let store = subject.spill_accesses(Opcode::Stp)[0];
        subject.mir.blocks[Mir::MAIN].insts.retain(|&id| id != store);
        subject.assert_rejected("is reloaded from a slot");
    }

    fn add_random_code(builder: &mut Builder, values: &mut Vec<Reg>, random: &mut Rng) {
        for _ in 0..random.usize(..6) {
            let sources = [0; 2].map(|_| values[random.usize(..values.len())]);
            values.push(builder.compute(&sources));
        }
    }

    /// A loop from block 3 to block 5 around an `if`, with random values in its phis.
    fn random_shader(random: &mut Rng) -> Mir {
        let mut builder = Builder::new(5);
        let mut values = vec![builder.compute(&[])];
        add_random_code(&mut builder, &mut values, random);
        let pick = |values: &[Reg], random: &mut Rng| values[random.usize(..values.len())];

        builder.block = 3;
        let loop_phis: Vec<_> = (0..random.usize(..5)).map(|_| builder.phi()).collect();
        for &phi in &loop_phis {
            builder.pass_from(2, phi, pick(&values, random));
        }
        values.extend(&loop_phis);
        add_random_code(&mut builder, &mut values, random);
        builder.branch([4, 5], true);

        builder.block = 4;
        let mut arm_values = values.clone();
        add_random_code(&mut builder, &mut arm_values, random);

        builder.block = 5;
        let join_phis: Vec<_> = (0..random.usize(..4)).map(|_| builder.phi()).collect();
        for &phi in &join_phis {
            builder.pass_from(4, phi, pick(&arm_values, random));
            // Some are undefined on the other edge.
            if random.u8(..4) != 0 {
                builder.pass_from(3, phi, pick(&values, random));
            }
        }
        values.extend(join_phis);
        for phi in loop_phis {
            builder.pass(phi, pick(&values, random));
        }
        builder.branch([3, 6], true);

        builder.block = 6;
        add_random_code(&mut builder, &mut values, random);
        builder.finish()
    }

    #[test]
    fn random_shaders_are_allocated_correctly() {
        let mut random = Rng::with_seed(1);
        let mut moves = 0;
        let mut spills = 0;
        for _ in 0..1000 {
            let spill_budget = random.bool().then(|| random.i32(0..12));
            let subject = Subject::new(random_shader(&mut random), spill_budget, random.bool());
            moves += subject.layout.sections.iter().map(|section| section.moves.len()).sum::<usize>();
            spills += subject.spiller.count;
        }
        assert!(moves > 1000 && spills > 1000, "{moves} moves, {spills} spills");
    }
}
