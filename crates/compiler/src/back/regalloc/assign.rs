//! Gives each bundle the lowest registers that are free for all its live ranges.
//!
//! This is first-fit colouring by priority. On SSA form, colouring scalars in dominance order needs no more registers
//! than the pressure (Hack, Grund and Goos, "Register Allocation for Programs in SSA-Form", 2006), and program order is
//! such an order. Vectors and coalescing void that guarantee, and we split no ranges to restore it. Instead, the
//! bundles that are hardest to place choose first, and other orders are tried if the target is missed.

use super::bundles::{Bundle, Bundles};
use super::groups::Groups;
use super::register_file::{Fit, RangeWord, RegisterFile};
use crate::back::liveness::Ranges;
use crate::back::mir::{Class, InstId, Mir, PhysReg, Reg};
use neep_isa::operand::{A0, A1, FIRST_SHARED, P0, SHARED_END};

/// The register numbers of the fixed registers. The last stands for consts, and is no register.
const FIXED_NUMBERS: [u32; Reg::FIXED] = [A0, A1, P0, P0 + 1, P0 + 2, P0 + 3];
/// The bits that a sort key has for a bundle's area.
const AREA_BITS: u32 = 28;
const LARGEST_AREA: u32 = (1 << AREA_BITS) - 1;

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
}

/// The order in which bundles choose, and what they look for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    /// By [`Kind`] and then in program order. Places that need a sync flag are avoided.
    ProgramOrder,
    /// As `ProgramOrder`, but those that are live at the most positions choose first.
    LargestFirst,
    /// As `ProgramOrder`, but flags are no concern.
    Tight,
}

/// The kinds of bundle, from the one with the least choice to the one with the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Pinned,
    Prefetched,
    /// Only the lower half of the file has half names.
    Half,
    Vector,
    Scalar,
}

impl Kind {
    fn of(bundle: &Bundle) -> Self {
        if bundle.is_pinned {
            Kind::Pinned
        } else if bundle.is_prefetched {
            Kind::Prefetched
        } else if bundle.class == Class::Half {
            Kind::Half
        } else if bundle.high > bundle.low {
            Kind::Vector
        } else {
            Kind::Scalar
        }
    }
}

impl Strategy {
    /// The bundles in the order in which they choose.
    fn order(self, bundles: &Bundles) -> impl Iterator<Item = &Bundle> {
        // Plain integers sort fastest: the priority is in the high word, and the index in the low one.
        let keyed = bundles.list.iter().zip(0..);
        let mut keys: Vec<u64> =
            keyed.map(|(bundle, index)| u64::from(self.priority(bundles, bundle)) << u32::BITS | index).collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| &bundles.list[key as u32 as usize])
    }

    /// The least goes first.
    fn priority(self, bundles: &Bundles, bundle: &Bundle) -> u32 {
        let kind = Kind::of(bundle);
        if self != Strategy::LargestFirst {
            return kind as u32;
        }
        let area: u32 = bundles.range_words(bundle).iter().map(|part| part.usage.live.count_ones()).sum();
        // Vectors and scalars compete by area alone.
        (kind.min(Kind::Vector) as u32) << AREA_BITS | (LARGEST_AREA - area.min(LARGEST_AREA))
    }
}

fn registers_per_vec4(class: Class) -> u32 {
    if class == Class::Half { 8 } else { 4 }
}

/// One try at placing all bundles.
struct Attempt<'a> {
    mir: &'a Mir,
    budget: RegisterBudget,
    strategy: Strategy,
    allocation: Allocation,
    /// The offset of the shared vec4 that was given out last.
    shared_turn: u32,
}

impl<'a> Attempt<'a> {
    fn new(mir: &'a Mir, positions: u32, budget: RegisterBudget, strategy: Strategy) -> Self {
        let file = RegisterFile::new(budget.limit, positions, mir.classes.contains(&Class::Half));
        let mut numbers = vec![0; mir.reg_count()];
        numbers[..Reg::FIXED].copy_from_slice(&FIXED_NUMBERS.map(|number| number as u8));
        let allocation = Allocation { numbers, registers: 0, file, exits: Vec::new() };
        Self { mir, budget, strategy, allocation, shared_turn: 0 }
    }

    fn run(mut self, bundles: &Bundles) -> Option<Allocation> {
        for bundle in self.strategy.order(bundles) {
            let members = bundles.members(bundle);
            let base = match bundle.class {
                Class::Shared => self.place_shared(members[0].reg),
                _ => self.place(bundle, bundles.range_words(bundle))?,
            };
            for member in members {
                self.allocation.numbers[member.reg.index()] = (base + member.offset) as u8;
            }
        }
        debug_assert!(self.allocation.registers <= self.budget.limit);
        Some(self.allocation)
    }

    /// Gives the register number of the bundle's offset 0.
    fn place(&mut self, bundle: &Bundle, parts: &[RangeWord]) -> Option<i32> {
        let base = self.find_base(bundle, parts)?;
        let Allocation { file, registers, .. } = &mut self.allocation;
        file.occupy(parts, base, file.rows_of(bundle.class));
        let last_vec4 = (base + bundle.high) as u32 / registers_per_vec4(bundle.class);
        *registers = (*registers).max(last_vec4 + 1);
        Some(base)
    }

    fn find_base(&self, bundle: &Bundle, parts: &[RangeWord]) -> Option<i32> {
        let file = &self.allocation.file;
        let rows = file.rows_of(bundle.class);
        // The first base at which the bundle would reach beyond so many vec4.
        let end_for = |vec4s: u32| (vec4s * registers_per_vec4(bundle.class)).min(FIRST_SHARED) as i32 - bundle.high;
        let mut end = end_for(self.budget.limit);
        if bundle.is_pinned {
            end = end.min(1);
        } else if bundle.is_prefetched {
            end = end.min(self.mir.gpu.limits.last_prefetch_register as i32 + 1 - bundle.high);
        }
        let first = parts.first()?;
        // The lowest base that keeps every member at or above r0.x.
        let mut base = -bundle.low;
        let mut index = file.index(first, base, rows);
        let mut fallback = None;
        while base < end {
            // Most places fail on the first word, whose rows lie side by side.
            if file.live_at(index) & first.usage.live == 0 {
                match file.fit(parts, base, rows) {
                    Fit::Free => return Some(base),
                    Fit::NeedsSync if self.strategy == Strategy::Tight => return Some(base),
                    // A place that needs a flag is better than one beyond the target.
                    Fit::NeedsSync if fallback.is_none() => {
                        fallback = Some(base);
                        end = end.min(end_for(self.budget.target));
                    }
                    Fit::NeedsSync | Fit::Interferes => {}
                }
            }
            base += 1;
            index += rows;
        }
        fallback
    }

    /// The workgroup id keeps the first shared vec4. Any other value is copied out before the next is written, and
    /// they take turns in the rest.
    fn place_shared(&mut self, reg: Reg) -> i32 {
        const FIRST_FREE: u32 = FIRST_SHARED + 4;
        let inputs = self.mir.blocks[Mir::INPUTS].insts[0];
        if self.mir.defs(inputs).iter().any(|def| def.reg == reg) {
            return FIRST_SHARED as i32;
        }
        self.shared_turn = (self.shared_turn + 4) % (SHARED_END - FIRST_FREE);
        (FIRST_FREE + self.shared_turn) as i32
    }
}

impl Allocation {
    /// The first allocation that meets the target, or else the smallest within the limit.
    pub fn new(mir: &Mir, groups: &Groups, ranges: Ranges, budget: RegisterBudget, coalesces: bool) -> Option<Self> {
        let bundles = Bundles::new(mir, groups, &ranges, coalesces);
        let mut best = None;
        let mut limit = budget.limit;
        for strategy in [Strategy::ProgramOrder, Strategy::LargestFirst, Strategy::Tight] {
            let attempt = Attempt::new(mir, ranges.positions(), RegisterBudget { limit, ..budget }, strategy);
            let Some(allocation) = attempt.run(&bundles) else { continue };
            let registers = allocation.registers;
            best = Some(allocation);
            if registers <= budget.target {
                break;
            }
            // Only a smaller one is of any use now.
            limit = registers - 1;
        }
        best.map(|best| Self { exits: ranges.exits, ..best })
    }

    /// The number by which an instruction names a register.
    pub fn number(&self, reg: Reg) -> u8 {
        self.numbers[reg.index()]
    }

    pub fn location(&self, mir: &Mir, reg: Reg) -> PhysReg {
        PhysReg::new(self.number(reg).into(), mir.class(reg) == Class::Half)
    }

    /// Whether an instruction is a copy whose two sides have got one register, so that it is left out.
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
        let ranges = Ranges::new(mir, &crate::back::liveness::LiveOut::new(mir, true).unwrap());
        let limit = mir.gpu.limits.registers;
        Self::new(mir, &groups, ranges, RegisterBudget { target: limit, limit }, coalesces).unwrap()
    }

    /// Damages the allocation, to test its checker.
    #[cfg(test)]
    pub fn renumber(&mut self, reg: Reg, number: u8) {
        self.numbers[reg.index()] = number;
    }
}
