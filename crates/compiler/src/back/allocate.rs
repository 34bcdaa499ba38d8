//! Gives each bundle the lowest registers that are free for all its ranges, and if it can, ones that no earlier
//! instruction may still be reading. Half registers overlay full ones.

use super::bundles::{Bundle, Bundles, Cell, Claim};
use super::mir::{Class, Mir, Reg};
use neep_isa::operand::{FIRST_SHARED, SHARED_END};

/// The highest register that a texture prefetch can name.
const LAST_PREFETCH: i32 = 63;

pub struct Allocation {
    numbers: Vec<u8>,
    /// In vec4.
    pub registers: u32,
    file: File,
}

/// The registers over time. A row is a full register, or a half one if the shader has any.
struct File {
    cells: Vec<Cell>,
    rows: usize,
    rows_per_full: i32,
}

/// The registers that allocation aims for and the most that it may take, in vec4.
#[derive(Clone, Copy)]
pub struct Room {
    pub target: u32,
    pub limit: u32,
}

impl File {
    fn rows_of(&self, class: Class) -> i32 {
        if class == Class::Full { self.rows_per_full } else { 1 }
    }

    fn first_cell(&self, claim: &Claim, base: i32, size: i32) -> usize {
        claim.word as usize * self.rows + ((base + claim.offset) * size) as usize
    }

    /// Whether the claims fit at `base`, and if they do, whether that needs no flag.
    fn test(&self, claims: &[Claim], base: i32, size: i32) -> Option<bool> {
        let mut shadowed = 0;
        for claim in claims {
            let first = self.first_cell(claim, base, size);
            let (low, high) = (&self.cells[first], &self.cells[first + size as usize - 1]);
            if (low.live | high.live) & claim.cell.live != 0 {
                return None;
            }
            shadowed |= (low.shadowed | high.shadowed) & claim.cell.written;
            shadowed |= (low.written | high.written) & claim.cell.shadowed;
        }
        Some(shadowed == 0)
    }

    fn find(&self, bundle: &Bundle, claims: &[Claim], room: Room, avoids_flags: bool) -> Option<i32> {
        let size = self.rows_of(bundle.class);
        let count =
            |vectors: u32| (vectors << if bundle.class == Class::Half { 3 } else { 2 }).min(FIRST_SHARED) as i32;
        let mut end = count(room.limit) - bundle.high;
        if bundle.is_pinned {
            end = end.min(1);
        } else if bundle.is_prefetched {
            end = end.min(LAST_PREFETCH + 1 - bundle.high);
        }
        // Most places fail on the first claim, whose cells lie side by side.
        let first = claims.first()?;
        let (mut base, mut fallback) = (-bundle.low, None);
        let mut cell = self.first_cell(first, base, size);
        while base < end {
            if self.cells[cell].live & first.cell.live == 0 {
                match self.test(claims, base, size) {
                    Some(is_clear) if is_clear || !avoids_flags => return Some(base),
                    // A place that needs a flag is better than one beyond the target.
                    Some(_) if fallback.is_none() => {
                        (fallback, end) = (Some(base), end.min(count(room.target) - bundle.high));
                    }
                    _ => {}
                }
            }
            (base, cell) = (base + 1, cell + size as usize);
        }
        fallback
    }

    fn take(&mut self, claims: &[Claim], base: i32, size: i32) {
        for claim in claims {
            let first = self.first_cell(claim, base, size);
            for cell in &mut self.cells[first..first + size as usize] {
                cell.live |= claim.cell.live;
                cell.written |= claim.cell.written;
                cell.shadowed |= claim.cell.shadowed;
            }
        }
    }
}

/// The order in which bundles choose.
#[derive(Clone, Copy)]
enum Strategy {
    /// Vectors first, and each kind in program order.
    Relaxed,
    /// As `Relaxed`, but flags are no concern.
    Tight,
    LargestFirst,
}

impl Allocation {
    /// The first allocation that meets the target, or else the smallest within the limit.
    pub fn new(mir: &Mir, bundles: &Bundles, positions: u32, room: Room) -> Option<Self> {
        let mut best: Option<Self> = None;
        for strategy in [Strategy::Relaxed, Strategy::LargestFirst, Strategy::Tight] {
            let limit = best.as_ref().map_or(room.limit, |best| best.registers - 1);
            best = Self::attempt(mir, bundles, positions, Room { limit, ..room }, strategy).or(best);
            if best.as_ref().is_some_and(|best| best.registers <= room.target) {
                break;
            }
        }
        best
    }

    fn attempt(mir: &Mir, bundles: &Bundles, positions: u32, room: Room, strategy: Strategy) -> Option<Self> {
        let rows_per_full = 1 + i32::from(mir.classes.contains(&Class::Half));
        let rows = 4 * room.limit as usize * rows_per_full as usize;
        let file = File { cells: vec![Cell::default(); rows * positions.div_ceil(64) as usize], rows, rows_per_full };
        let mut this = Self { numbers: vec![0; mir.classes.len()], registers: 0, file };
        let priority = |bundle: &Bundle| {
            let kinds = [bundle.is_pinned, bundle.is_prefetched, bundle.class == Class::Half, bundle.high > bundle.low];
            let kind = kinds.iter().position(|&holds| holds).unwrap_or(kinds.len()) as u64;
            let area = || bundles.claims(bundle).iter().map(|claim| claim.cell.live.count_ones()).sum::<u32>();
            match strategy {
                Strategy::LargestFirst => kind.min(3) << 28 | u64::from(0xfff_ffff - area().min(0xfff_ffff)),
                _ => kind,
            }
        };
        let mut order: Vec<u64> =
            bundles.list.iter().zip(0..).map(|(bundle, index)| priority(bundle) << 32 | index).collect();
        order.sort_unstable();
        let mut shared = 0;
        for bundle in order.into_iter().map(|key| &bundles.list[key as u32 as usize]) {
            let base = if bundle.class == Class::Shared {
                Self::place_shared(mir, bundles.members(bundle)[0].0, &mut shared)
            } else {
                let (claims, size) = (bundles.claims(bundle), this.file.rows_of(bundle.class));
                let base = this.file.find(bundle, claims, room, !matches!(strategy, Strategy::Tight))?;
                this.file.take(claims, base, size);
                let per_vector = if bundle.class == Class::Half { 8 } else { 4 };
                this.registers = this.registers.max((base + bundle.high) as u32 / per_vector + 1);
                base
            };
            bundles.members(bundle).iter().for_each(|&(reg, offset)| this.numbers[reg.index()] = (base + offset) as u8);
        }
        Some(this)
    }

    /// The workgroup id keeps the first shared vec4. Any other value is copied out before the next is written, and
    /// they take turns in the rest.
    fn place_shared(mir: &Mir, reg: Reg, turn: &mut u32) -> i32 {
        if mir.defs(mir.blocks[0].insts[0]).iter().any(|def| def.reg == reg) {
            return FIRST_SHARED as i32;
        }
        *turn = (*turn + 4) % (SHARED_END - FIRST_SHARED - 4);
        (FIRST_SHARED + 4 + *turn) as i32
    }

    pub fn number(&self, reg: Reg) -> u8 {
        self.numbers[reg.index()]
    }

    /// Whether nothing is live in a register's place after a position.
    pub fn is_free(&self, reg: Reg, class: Class, position: u32) -> bool {
        let cell = Cell { live: 1 << (position % 64), ..Cell::default() };
        let claim = Claim { offset: 0, word: position / 64, cell };
        self.file.test(&[claim], self.number(reg).into(), self.file.rows_of(class)).is_some()
    }
}
