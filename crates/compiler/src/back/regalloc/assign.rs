//! Gives each bundle the lowest registers that are free for all its live ranges.
//!
//! This is first-fit colouring by priority. On SSA form, colouring scalars in dominance order needs no more registers
//! than the pressure (Hack, Grund and Goos, "Register Allocation for Programs in SSA-Form", 2006), and program order is
//! such an order. Vectors and coalescing void that guarantee, so the bundles that are hardest to place choose first. If
//! the target is missed, those that missed it go to the front for another try (Joslin and Clements, "'Squeaky Wheel'
//! Optimization", 1999).

use super::bundles::{Bundle, Bundles, only_word};
use super::groups::Groups;
use super::register_file::{Fit, HALF_REGISTERS, RangeWord, RegisterFile};
use super::shared;
use super::split::{self, Split};
use crate::back::liveness::Ranges;
use crate::back::mir::{Class, InstId, Mir, PhysReg, Reg};
use neep_isa::operand::{A0, A1, DISCARD, FIRST_SHARED, P0};

/// The register numbers of the fixed registers. The last two only stand for others, and are free for that.
const FIXED_NUMBERS: [u32; Reg::FIXED] = [A0, A1, P0, P0 + 1, P0 + 2, P0 + 3, DISCARD + 1, DISCARD];

/// Larger bundles count as equal.
const LARGEST_AREA: u32 = (1 << 28) - 1;
/// With more split ranges than this, a closer packing is tried.
const FEW_SPLITS: usize = 2;
/// The first attempt may take so many vec4 beyond the target.
const FIRST_OVERSHOOT: u32 = 2;
/// The slots that a copy or a sync flag is taken to cost, and a copy of a result that is still under way.
const USUAL_DELAY: u64 = 2;
const WAITING_COPY_DELAY: u64 = 24;
/// The same for a flag that may have to wait for memory.
const MEMORY_DELAY: u64 = 64;

/// The registers that allocation aims for and the most that it may take, in vec4.
#[derive(Clone, Copy)]
pub struct RegisterBudget {
    pub target: u32,
    pub limit: u32,
}

pub struct Allocation {
    numbers: Vec<u8>,
    /// The footprint, in vec4.
    pub registers: u32,
    file: RegisterFile,
    /// The position of each block's exit.
    exits: Vec<u32>,
    /// The copies that are still to be inserted.
    splits: Vec<Split>,
    /// The slots that its copies and sync flags are estimated to add, which more registers would save. Loops count more.
    pub delay: u64,
}

/// Which of the places that are free a bundle takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Preference {
    /// The lowest that needs no sync flag.
    Lowest,
    /// Of those that need no flag, the one that is taken again soonest. That leaves long gaps to long ranges.
    Snug,
    /// The same, but flags are no concern.
    Tight,
}

/// The kinds of bundle, from the one with the least choice to the one with the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Pinned,
    Prefetched,
    /// Only the lower half of the file has half names, and that leaves vectors the least room.
    HalfVector,
    Half,
    LocalHalf,
    Full,
    /// One scalar that lives within a block, whose range can be split.
    Local,
}

impl Kind {
    fn of(bundle: &Bundle) -> Self {
        if bundle.is_pinned {
            Kind::Pinned
        } else if bundle.is_prefetched {
            Kind::Prefetched
        } else if bundle.class == Class::Half && bundle.high > bundle.low {
            Kind::HalfVector
        } else if bundle.class == Class::Half {
            if bundle.is_local { Kind::LocalHalf } else { Kind::Half }
        } else if bundle.is_local {
            Kind::Local
        } else {
            Kind::Full
        }
    }
}

/// The bundles' indices, by [`Kind`] and then in program order. Of the kind `Full`, the largest go first.
fn first_order(bundles: &Bundles) -> Vec<u32> {
    // Plain numbers sort fastest.
    let key = |(index, bundle): (u32, &Bundle)| {
        let kind = Kind::of(bundle);
        let words = if kind == Kind::Full { bundles.range_words(bundle) } else { &[] };
        let area: u32 = words.iter().map(|part| part.usage.live.count_ones()).sum();
        let smallness = LARGEST_AREA.saturating_sub(area);
        (kind as u64) << 60 | u64::from(smallness) << 32 | u64::from(index)
    };
    let mut keys: Vec<u64> = (0..).zip(&bundles.list).map(key).collect();
    keys.sort_unstable();
    keys.iter().map(|&key| key as u32).collect()
}

/// Moves the bundles that have missed the target ahead of all others that have as much choice.
fn promote(order: &mut [u32], misses: &[u32], bundles: &Bundles) {
    let mut has_missed = vec![false; order.len()];
    misses.iter().for_each(|&index| has_missed[index as usize] = true);

    let kind = |index: u32| match Kind::of(&bundles.list[index as usize]) {
        Kind::HalfVector => Kind::Half,
        kind => kind,
    };
    order.sort_by_key(|&index| (kind(index), !has_missed[index as usize]));
}

fn registers_per_vec4(class: Class) -> u32 {
    if class == Class::Half { 8 } else { 4 }
}

/// The first base at which a bundle would reach beyond so many vec4.
fn end_of_bases(bundle: &Bundle, vec4s: u32) -> i32 {
    (vec4s * registers_per_vec4(bundle.class)).min(FIRST_SHARED) as i32 - bundle.high
}

/// One try at placing all bundles.
struct Attempt<'a> {
    mir: &'a Mir,
    ranges: &'a Ranges,
    budget: RegisterBudget,
    preference: Preference,
    allocation: Allocation,
    /// The bundles that have found no place within the target.
    misses: Vec<u32>,
    /// Some have found none at all.
    has_failed: bool,
    /// The offset of the shared vec4 that was given out last.
    shared_turn: u32,
}

impl<'a> Attempt<'a> {
    fn new(mir: &'a Mir, ranges: &'a Ranges, budget: RegisterBudget, preference: Preference) -> Self {
        let file = RegisterFile::new(budget.limit, ranges.positions(), mir.classes.contains(&Class::Half));
        let mut numbers = vec![0; mir.reg_count()];
        numbers[..Reg::FIXED].copy_from_slice(&FIXED_NUMBERS.map(|number| number as u8));
        let allocation = Allocation { numbers, registers: 0, file, exits: Vec::new(), splits: Vec::new(), delay: 0 };
        Self { mir, ranges, budget, preference, allocation, misses: Vec::new(), has_failed: false, shared_turn: 0 }
    }

    fn place_bundle(&mut self, bundles: &Bundles, index: u32) {
        let bundle = &bundles.list[index as usize];
        let members = bundles.members(bundle);
        let base = match bundle.class {
            Class::Shared => Some(shared::place_vector(self.mir, members[0].reg, &mut self.shared_turn) as i32),
            _ => self.place(bundle, bundles.range_words(bundle), members[0].reg),
        };
        if bundle.class != Class::Shared && base.is_none_or(|base| base >= end_of_bases(bundle, self.budget.target)) {
            self.misses.push(index);
        }
        self.has_failed |= base.is_none();
        for member in members {
            self.allocation.numbers[member.reg.index()] = base.map_or(0, |base| base + member.offset) as u8;
        }
        debug_assert!(self.allocation.registers <= self.budget.limit);
    }

    /// Places the loners as [`Preference::Lowest`] says. Those that take a closer look become bundles, and for each
    /// loner this gives the index of its bundle, if any.
    fn place_loners(&mut self, bundles: &mut Bundles, loners: &[Reg]) -> Vec<Option<u32>> {
        let end = (self.budget.target * registers_per_vec4(Class::Full)).min(FIRST_SHARED) as usize;
        let place = |&reg: &Reg| {
            let Allocation { file, numbers, registers, .. } = &mut self.allocation;
            if let Some(number) = only_word(reg, self.ranges).and_then(|only| file.occupy_lowest(&only, end)) {
                numbers[reg.index()] = number as u8;
                *registers = (*registers).max(number as u32 / registers_per_vec4(Class::Full) + 1);
                return None;
            }
            let index = bundles.add_loner(reg, self.ranges);
            self.place_bundle(bundles, index);
            Some(index)
        };
        loners.iter().map(place).collect()
    }

    /// Gives the register number of the bundle's offset 0.
    fn place(&mut self, bundle: &Bundle, parts: &[RangeWord], first: Reg) -> Option<i32> {
        let found = self.find_base(bundle, parts);
        let end = end_of_bases(bundle, self.budget.target);
        if bundle.is_local
            && found.is_none_or(|(base, _)| base >= end)
            && let Some(number) = self.place_in_parts(first, end as u8)
        {
            return Some(number.into());
        }
        let (base, fit) = found?;
        if fit == Fit::NeedsSync {
            self.add_delay(first, self.flag_delay(self.birth_of(first)));
        }
        let Allocation { file, registers, .. } = &mut self.allocation;
        file.occupy(parts, base, file.rows_of(bundle.class));
        let last_vec4 = (base + bundle.high) as u32 / registers_per_vec4(bundle.class);
        *registers = (*registers).max(last_vec4 + 1);
        Some(base)
    }

    /// Splits the range of a scalar among the registers below `end`, and gives the first of those.
    fn place_in_parts(&mut self, reg: Reg, end: u8) -> Option<u8> {
        let class = self.mir.class(reg);
        let Allocation { file, registers, splits, .. } = &mut self.allocation;
        let earlier_splits = splits.len();
        let number = split::place_in_parts(file, reg, class, self.ranges.of(reg).next()?, end, splits)?;
        *registers = (*registers).max(u32::from(end).div_ceil(registers_per_vec4(class)));
        let shadow = self.ranges.shadow(reg);
        let delay_of = |split: &Split| if shadow.contains(&split.position) { WAITING_COPY_DELAY } else { USUAL_DELAY };
        let delay = splits[earlier_splits..].iter().map(delay_of).sum();
        self.add_delay(reg, delay);
        Some(number)
    }

    /// The slots that a sync flag at this position is taken to cost, since it waits for all that is under way.
    fn flag_delay(&self, position: u32) -> u64 {
        if self.ranges.has_unread_result_under_way(position) {
            return MEMORY_DELAY;
        }
        let latency = self.mir.gpu.latencies.special;
        let stall = self.ranges.distance_to_ss_result(position).map_or(0, |distance| latency.saturating_sub(distance));
        USUAL_DELAY.max(stall.into())
    }

    fn birth_of(&self, reg: Reg) -> u32 {
        self.ranges.of(reg).next().map_or(0, |range| range.start)
    }

    /// Notes that the place of a register costs so many slots where it is defined.
    fn add_delay(&mut self, reg: Reg, slots: u64) {
        let birth = self.birth_of(reg);
        let block = self.ranges.exits.partition_point(|&exit| exit < birth);
        if block >= Mir::MAIN {
            self.allocation.delay += slots * self.mir.blocks[block].weight();
        }
    }

    fn find_base(&self, bundle: &Bundle, parts: &[RangeWord]) -> Option<(i32, Fit)> {
        let file = &self.allocation.file;
        let rows = file.rows_of(bundle.class);
        let target_end = end_of_bases(bundle, self.budget.target);
        let mut end = end_of_bases(bundle, self.budget.limit);
        if bundle.is_pinned {
            end = end.min(1);
        } else if bundle.is_prefetched {
            end = end.min(self.mir.gpu.limits.last_prefetch_register as i32 + 1 - bundle.high);
        }
        let first = parts.first()?;
        // The lowest base that keeps every member at or above r0.x.
        let mut next = -bundle.low;
        // The best place so far, after whether it needs a flag and how long it stays free.
        let mut best: Option<((bool, u32), (i32, Fit))> = None;
        while let Some(base) = file.first_candidate(first, next..end, rows) {
            next = base + 1;
            let fit = file.fit(parts, base, rows);
            if fit != Fit::Interferes {
                let is_lowest = self.preference == Preference::Lowest;
                if base >= target_end || (is_lowest && fit == Fit::Free) {
                    return Some((base, fit));
                }
                let needs_flag = fit == Fit::NeedsSync && self.preference != Preference::Tight;
                let cost = (needs_flag, if is_lowest { 0 } else { file.gap_after(parts, base, rows) });
                if best.is_none_or(|(least, _)| cost < least) {
                    best = Some((cost, (base, fit)));
                }
                // A place that needs a flag is better than one beyond the target.
                end = end.min(target_end);
            }
        }
        best.map(|(_, place)| place)
    }
}

impl Allocation {
    /// The first allocation that meets the target, or else the smallest within the limit.
    pub fn new(mir: &Mir, groups: &Groups, ranges: Ranges, budget: RegisterBudget, coalesces: bool) -> Option<Self> {
        let mut bundles = Bundles::new(mir, groups, &ranges, coalesces);
        let mut order = first_order(&bundles);
        let mut best: Option<Self> = None;
        for preference in [Preference::Lowest, Preference::Snug, Preference::Tight] {
            // A table for the whole file takes long to clear, and the first attempt seldom needs much of it.
            let limit = if preference == Preference::Lowest {
                budget.limit.min(budget.target + FIRST_OVERSHOOT)
            } else {
                budget.limit
            };
            let mut attempt = Attempt::new(mir, &ranges, RegisterBudget { limit, ..budget }, preference);
            order.iter().for_each(|&index| attempt.place_bundle(&bundles, index));
            // Only the first attempt has any.
            let loners = std::mem::take(&mut bundles.loners);
            let loner_bundles = attempt.place_loners(&mut bundles, &loners);
            let Attempt { allocation, misses, has_failed, .. } = attempt;
            let cost = |allocation: &Self| (allocation.registers, allocation.delay);
            let is_good =
                misses.is_empty() && (preference != Preference::Lowest || allocation.splits.len() <= FEW_SPLITS);
            if !has_failed && best.as_ref().is_none_or(|best| cost(&allocation) < cost(best)) {
                best = Some(allocation);
            }

            if is_good {
                break;
            }
            for (reg, index) in loners.into_iter().zip(loner_bundles) {
                order.push(index.unwrap_or_else(|| bundles.add_loner(reg, &ranges)));
            }
            promote(&mut order, &misses, &bundles);
        }
        best.map(|best| Self { exits: ranges.exits, ..best })
    }

    /// Adds the copies of the live ranges that were split, which completes the allocation.
    pub fn insert_copies(&mut self, mir: &mut Mir) {
        if !self.splits.is_empty() {
            split::insert_copies(mir, std::mem::take(&mut self.splits), &self.exits, &mut self.numbers);
        }
    }

    /// Gives the scalar ALU's values their registers, and gives whether there were enough.
    pub fn place_scalars(&mut self, mir: &Mir) -> bool {
        mir.scalars.is_empty() || shared::place_scalars(mir, &mut self.numbers)
    }

    /// Whether every full register of which one half is read lies where there are half names.
    pub fn names_packed_halves(&self, mir: &Mir) -> bool {
        let mut words = mir.placed_insts().flat_map(|id| mir.uses(id)).filter(|used| used.reads_half);
        !mir.reads_packed_halves || words.all(|used| 2 * i32::from(self.number(used.reg)) < HALF_REGISTERS)
    }

    /// The number of the first register of the arrays, which follow all others.
    pub fn first_array_register(&self) -> i32 {
        (self.registers.max(1) * registers_per_vec4(Class::Full)) as i32
    }

    /// The number by which an instruction names a register.
    pub fn number(&self, reg: Reg) -> u8 {
        self.numbers[reg.index()]
    }

    pub fn location(&self, mir: &Mir, reg: Reg) -> PhysReg {
        PhysReg::new(self.number(reg).into(), mir.class(reg) == Class::Half)
    }

    /// The registers that one block writes, in vec4.
    pub fn registers_of_block(&self, mir: &Mir, block: usize) -> u32 {
        let defs = mir.blocks[block].insts.iter().flat_map(|&id| mir.defs(id));
        let per_fiber = defs.map(|def| def.reg).filter(|&reg| mir.class(reg).is_per_fiber());
        per_fiber.map(|reg| u32::from(self.number(reg)) / registers_per_vec4(mir.class(reg)) + 1).max().unwrap_or(0)
    }

    /// Whether an instruction is a copy whose two sides have got one register, so that it is left out.
    #[inline]
    pub fn is_coalesced(&self, mir: &Mir, id: InstId) -> bool {
        mir.as_copy(id).is_some_and(|(dst, src)| self.number(dst) == self.number(src))
    }

    /// Whether nothing is live, at the end of `block`, in the hardware register that `reg` has.
    pub fn is_free_at_exit(&self, mir: &Mir, reg: Reg, block: usize) -> bool {
        self.file.is_free(self.number(reg), mir.class(reg), self.exits[block])
    }

    /// Allocates a shader in the order that it has.
    #[cfg(test)]
    pub fn for_test(mir: &mut Mir, coalesces: bool) -> Self {
        let groups = Groups::bind(mir);
        let ranges = Ranges::new(mir, &crate::back::liveness::LiveOut::new(mir));
        let limit = mir.gpu.limits.registers;
        Self::new(mir, &groups, ranges, RegisterBudget { target: limit, limit }, coalesces).unwrap()
    }

    /// Damages the allocation, to test its checker.
    #[cfg(test)]
    pub fn renumber(&mut self, reg: Reg, number: u8) {
        self.numbers[reg.index()] = number;
    }
}
