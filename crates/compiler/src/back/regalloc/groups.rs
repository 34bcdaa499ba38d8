//! Binds the registers of vector operands into groups, whose members get numbers at fixed offsets from each other.
//!
//! Results are bound first, since they cannot move. Each vector of sources then takes the place, in a group that one of
//! its registers already has, that needs the fewest copies. A register that cannot lie where it is needed is copied.

use crate::back::mir::{Field, InstId, Mir, Ref, Reg, vectors};
use crate::rules::rule;
use smallvec::SmallVec;
use std::ops::Range;

/// Wide groups are hard to place, so one grows past this only for a vector that is longer itself.
pub const WIDEST: i32 = 8;
/// The instructions after which one with a single operand is still repeated in place of a copy, and any other.
const REPEAT_REACH: usize = 256;
const SHORT_REPEAT_REACH: usize = 8;
/// The instructions after which copies still serve an equal vector. They hold their registers until then.
const SHARING_REACH: usize = 16;

#[derive(Default)]
pub struct Group {
    pub members: SmallVec<[Reg; 4]>,
    /// The lowest and highest offsets that must be registers, whether or not a member lies there.
    pub low: i32,
    pub high: i32,
    /// Offset 0 is r0.x.
    pub is_pinned: bool,
    /// An atomic reads its operands from it, and writes all of it.
    pub is_tied: bool,
}

/// A place in a group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    group: u32,
    offset: i32,
}

impl Position {
    const UNGROUPED: Self = Self { group: u32::MAX, offset: 0 };

    fn plus(self, distance: i32) -> Self {
        Self { offset: self.offset + distance, ..self }
    }
}

/// A vector of sources that took copies. An equal one that follows soon takes the same registers.
struct Assembled {
    wanted: SmallVec<[(u8, Reg); 4]>,
    placed: SmallVec<[Reg; 4]>,
    /// Its instruction's place in the block.
    place: usize,
}

pub struct Groups {
    /// For each register.
    positions: Vec<Position>,
    groups: Vec<Group>,
}

/// Whether a vector restricts where its registers may lie.
fn is_constrained(vector: &[Ref]) -> bool {
    vector.len() > 1 || vector[0].is_constrained()
}

/// An instruction that gives `dst` the value of `src`. If one of the latest of `earlier` has just computed that, it is
/// repeated: a copy would have to wait for it.
fn repeat_or_copy(mir: &mut Mir, dst: Reg, src: Reg, line: u32, earlier: &[InstId]) -> InstId {
    let mut latest = earlier.iter().rev().take(REPEAT_REACH).enumerate();
    let Some((distance, &original)) = latest.find(|&(_, &id)| matches!(mir.defs(id), [def] if def.reg == src)) else {
        return mir.add_copy(dst, src, line);
    };
    // Repeating keeps the operands live, which costs nothing for one, or for a few instructions.
    let is_cheap = vectors(mir.uses(original)).count() <= 1 || distance < SHORT_REPEAT_REACH;
    // A loop's counter in a shared register may have moved on by then.
    let reads_scalar = mir.uses(original).iter().any(|used| mir.is_scalar(used.reg));
    if is_cheap && !reads_scalar && mir.is_pure_arithmetic(original) && rule("allocate_repeat_for_copy") {
        mir.add_repetition(original, dst)
    } else {
        mir.add_copy(dst, src, line)
    }
}

impl Groups {
    /// Groups the registers of a shader, and inserts the copies that this takes.
    pub fn bind(mir: &mut Mir) -> Self {
        let positions = vec![Position::UNGROUPED; mir.reg_count()];
        let mut this = Self { positions, groups: Vec::with_capacity(16) };
        for id in mir.placed_insts().filter(|&id| mir[id].operands.is_constrained) {
            this.bind_results(mir, id);
        }
        let mut rewritten = Vec::with_capacity(mir.insts.len());
        for block in 0..mir.blocks.len() {
            let mut insts = std::mem::take(&mut mir.blocks[block].insts);
            let mut assembled = Vec::new();
            for mut id in insts.drain(..) {
                if let Some((dst, src)) = mir.as_copy(id) {
                    id = repeat_or_copy(mir, dst, src, mir[id].line, &rewritten);
                }
                if mir[id].operands.is_constrained {
                    this.bind_sources(mir, id, &mut rewritten, &mut assembled);
                }
                rewritten.push(id);
            }
            insts.append(&mut rewritten);
            mir.blocks[block].insts = insts;
        }
        debug_assert_eq!(this.positions.len(), mir.reg_count());
        this
    }

    pub fn of(&self, reg: Reg) -> Option<&Group> {
        self.groups.get(self.positions[reg.index()].group as usize)
    }

    /// A register's offset in its group, or 0 if it has none.
    pub fn offset(&self, reg: Reg) -> i32 {
        self.positions[reg.index()].offset
    }

    /// Starts a group, and gives its offset 0.
    fn open(&mut self, is_pinned: bool) -> Position {
        let group = self.groups.len() as u32;
        self.groups.push(Group { is_pinned, ..Group::default() });
        Position { group, offset: 0 }
    }

    fn join(&mut self, reg: Reg, position: Position) {
        if reg.index() >= self.positions.len() {
            self.positions.resize(reg.index() + 1, Position::UNGROUPED);
        }
        self.positions[reg.index()] = position;
        let group = &mut self.groups[position.group as usize];
        group.members.push(reg);
        group.high = group.high.max(position.offset);
    }

    fn bind_results(&mut self, mir: &Mir, id: InstId) {
        let tied_uses = || mir.uses(id).iter().filter(|used| used.field == Field::Dst);
        let is_tied = tied_uses().next().is_some();
        for vector in vectors(mir.defs(id)) {
            if !is_tied && !is_constrained(vector) {
                continue;
            }
            let start = self.open(vector[0].is_pinned);
            for part in vector.iter().chain(tied_uses()) {
                self.join(part.reg, start.plus(part.offset.into()));
            }
            // A tied use shares its offset with a result, which is safe only because it dies here.
            self.groups[start.group as usize].is_tied = is_tied;
        }
    }

    /// Appends to `copies` those that must come before the instruction.
    fn bind_sources(&mut self, mir: &mut Mir, id: InstId, copies: &mut Vec<InstId>, assembled: &mut Vec<Assembled>) {
        let mut next = 0;
        loop {
            let Some(vector) = vectors(&mir.uses(id)[next..]).next() else { return };
            let indices = next..next + vector.len();
            next = indices.end;
            // Tied uses were bound with their results.
            if !is_constrained(vector) || vector[0].field == Field::Dst {
                continue;
            }
            let wanted: SmallVec<[(u8, Reg); 4]> = vector.iter().map(|part| (part.offset, part.reg)).collect();
            let place = copies.len();
            let mut recent = assembled.iter().rev().take_while(|earlier| place - earlier.place < SHARING_REACH);
            if !vector[0].is_pinned
                && let Some(equal) = recent.find(|earlier| earlier.wanted == wanted)
                && rule("allocate_shared_vector")
            {
                indices.zip(&equal.placed).for_each(|(index, &reg)| mir.replace_use(id, index, reg));
                continue;
            }
            self.place_vector(mir, id, indices.clone(), copies);
            if copies.len() > place {
                let placed = mir.uses(id)[indices].iter().map(|part| part.reg).collect();
                assembled.push(Assembled { wanted, placed, place: copies.len() });
            }
        }
    }

    /// Gives a place to the vector that an instruction's uses at `indices` form.
    fn place_vector(&mut self, mir: &mut Mir, id: InstId, indices: Range<usize>, copies: &mut Vec<InstId>) {
        let vector = &mir.uses(id)[indices.clone()];
        let start = self.cheapest_start(vector).unwrap_or_else(|| self.open(vector[0].is_pinned));
        let group = &mut self.groups[start.group as usize];
        group.low = group.low.min(start.offset);
        for index in indices {
            let Ref { reg, offset, .. } = mir.uses(id)[index];
            let wanted = start.plus(offset.into());
            let current = self.positions[reg.index()];
            if current == Position::UNGROUPED {
                self.join(reg, wanted);
            } else if current != wanted {
                let copy = mir.new_reg(mir.class(reg));
                let filler = repeat_or_copy(mir, copy, reg, mir[id].line, copies);
                copies.push(filler);
                mir.replace_use(id, index, copy);
                self.join(copy, wanted);
            }
        }
    }

    /// Of the places that leave one of a vector's registers where it is, the one that needs the fewest copies.
    fn cheapest_start(&self, vector: &[Ref]) -> Option<Position> {
        let priced = vector.iter().filter_map(|part| {
            let position = self.positions[part.reg.index()];
            if position == Position::UNGROUPED {
                return None;
            }
            let start = position.plus(-i32::from(part.offset));
            Some((self.copies_at(vector, start)?, start))
        });
        priced.min().map(|(_, start)| start)
    }

    /// The copies that it takes to lay a vector at `start`, if it can lie there.
    fn copies_at(&self, vector: &[Ref], start: Position) -> Option<usize> {
        let group = &self.groups[start.group as usize];
        let length = i32::from(vector[vector.len() - 1].offset) + 1;
        let old_width = group.high - group.low + 1;
        let new_width = group.high.max(start.offset + length - 1) - group.low.min(start.offset) + 1;
        if new_width > WIDEST.max(length).max(old_width) {
            return None;
        }
        let is_below_r0 = group.is_pinned && start.offset < 0;
        let is_at_r0 = group.is_pinned && start.offset == 0;
        if is_below_r0 || (vector[0].is_pinned && !is_at_r0) {
            return None;
        }
        let is_sealed = group.is_pinned || group.is_tied;
        let mut copies = 0;
        for (index, part) in vector.iter().enumerate() {
            let wanted = start.plus(part.offset.into());
            let current = self.positions[part.reg.index()];
            if current == wanted {
                continue;
            }
            if is_sealed || group.members.iter().any(|&member| self.offset(member) == wanted.offset) {
                return None;
            }
            // A register has one place, so a second appearance in the vector is a copy too.
            if current != Position::UNGROUPED || vector[..index].iter().any(|earlier| earlier.reg == part.reg) {
                copies += 1;
            }
        }
        Some(copies)
    }
}
