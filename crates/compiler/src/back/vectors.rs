//! Binds the registers of vector operands into groups that get consecutive numbers. A register that cannot lie where a
//! vector needs it is copied.

use super::mir::{Field, InstId, Mir, Ref, Reg, vectors};
use smallvec::SmallVec;

/// A group grows past this only for a vector that is longer itself.
pub const WIDEST: i32 = 8;
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Group {
    pub members: SmallVec<[Reg; 4]>,
    /// The lowest and highest offsets that must be registers, whether or not a member lies there.
    pub low: i32,
    pub high: i32,
    /// Offset 0 is r0.x.
    pub is_pinned: bool,
    is_sealed: bool,
}

pub struct Groups {
    places: Vec<(u32, i32)>,
    groups: Vec<Group>,
}

impl Groups {
    /// A register's group, and its offset there.
    pub fn of(&self, reg: Reg) -> Option<(&Group, i32)> {
        let (group, offset) = self.places[reg.index()];
        Some((self.groups.get(group as usize)?, offset))
    }

    pub fn offset(&self, reg: Reg) -> i32 {
        self.places[reg.index()].1
    }

    fn open(&mut self, is_pinned: bool) -> u32 {
        self.groups.push(Group { is_pinned, is_sealed: is_pinned, ..Group::default() });
        self.groups.len() as u32 - 1
    }

    fn join(&mut self, reg: Reg, group: u32, offset: i32) {
        self.places.resize(self.places.len().max(reg.index() + 1), (NONE, 0));
        self.places[reg.index()] = (group, offset);
        let group = &mut self.groups[group as usize];
        group.members.push(reg);
        group.high = group.high.max(offset);
    }

    fn is_loose(&self, vector: &[Ref], index: usize) -> bool {
        let reg = vector[index].reg;
        self.places[reg.index()].0 == NONE && vector[..index].iter().all(|earlier| earlier.reg != reg)
    }

    /// The copies that it takes to lay a vector at `base` of a group, if it can lie there.
    fn copies_at(&self, vector: &[Ref], number: u32, base: i32) -> Option<usize> {
        let group = &self.groups[number as usize];
        let length = i32::from(vector[vector.len() - 1].offset) + 1;
        let span = group.high.max(base + length - 1) - group.low.min(base) + 1;
        let is_misplaced = (group.is_pinned && base < 0) || (vector[0].is_pinned && !(group.is_pinned && base == 0));
        if span > WIDEST.max(length).max(group.high - group.low + 1) || is_misplaced {
            return None;
        }
        let mut copies = 0;
        for (index, part) in vector.iter().enumerate() {
            let offset = base + i32::from(part.offset);
            if self.places[part.reg.index()] != (number, offset) {
                if group.is_sealed || group.members.iter().any(|&member| self.offset(member) == offset) {
                    return None;
                }
                copies += usize::from(!self.is_loose(vector, index));
            }
        }
        Some(copies)
    }

    /// The group and the base that need the fewest copies.
    fn choose(&mut self, vector: &[Ref]) -> (u32, i32) {
        let anchors = vector.iter().map(|part| (self.places[part.reg.index()], i32::from(part.offset)));
        let anchors =
            anchors.filter(|&((group, _), _)| group != NONE).map(|((group, at), offset)| (group, at - offset));
        let best = anchors.filter_map(|(group, base)| Some((self.copies_at(vector, group, base)?, group, base))).min();
        best.map_or_else(|| (self.open(vector[0].is_pinned), 0), |(_, group, base)| (group, base))
    }

    fn bind_results(&mut self, mir: &Mir, id: InstId) {
        let ties = mir.uses(id).iter().filter(|used| used.field == Field::Dst);
        let is_tied = ties.clone().next().is_some();
        for vector in vectors(mir.defs(id)).filter(|vector| is_tied || is_constrained(vector)) {
            let group = self.open(vector[0].is_pinned);
            vector.iter().chain(ties.clone()).for_each(|part| self.join(part.reg, group, part.offset.into()));
            self.groups[group as usize].is_sealed |= is_tied;
        }
    }

    fn bind_sources(&mut self, mir: &mut Mir, id: InstId, copies: &mut Vec<InstId>) {
        let mut next = 0;
        loop {
            let Some(vector) = vectors(&mir.uses(id)[next..]).next() else { return };
            let start = next;
            next += vector.len();
            if !is_constrained(vector) || vector[0].field == Field::Dst {
                continue;
            }
            let (group, base) = self.choose(vector);
            self.groups[group as usize].low = self.groups[group as usize].low.min(base);
            for index in start..next {
                let Ref { reg, offset, .. } = mir.uses(id)[index];
                let offset = base + i32::from(offset);
                match self.places[reg.index()] {
                    (NONE, _) => self.join(reg, group, offset),
                    place if place == (group, offset) => {}
                    _ => {
                        let copy = mir.new_reg(mir.class(reg));
                        copies.push(mir.add_copy(copy, reg, mir[id].line));
                        mir.uses_mut(id)[index].reg = copy;
                        self.join(copy, group, offset);
                    }
                }
            }
        }
    }
}

fn is_constrained(vector: &[Ref]) -> bool {
    vector.len() > 1 || vector[0].offset > 0 || vector[0].is_pinned
}

pub fn bind(mir: &mut Mir) -> Groups {
    let mut groups = Groups { places: vec![(NONE, 0); mir.classes.len()], groups: Vec::with_capacity(16) };
    for &id in mir.blocks.iter().flat_map(|block| &block.insts) {
        groups.bind_results(mir, id);
    }
    let mut rewritten = Vec::new();
    for block in 0..mir.blocks.len() {
        let mut insts = std::mem::take(&mut mir.blocks[block].insts);
        rewritten.reserve(insts.len());
        for id in insts.drain(..) {
            groups.bind_sources(mir, id, &mut rewritten);
            rewritten.push(id);
        }
        insts.append(&mut rewritten);
        mir.blocks[block].insts = insts;
    }
    groups
}
