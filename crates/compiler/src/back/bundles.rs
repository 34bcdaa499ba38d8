//! Joins registers that get their numbers together: the members of a group, and the two sides of a phi or a copy
//! where their ranges do not meet.

use super::mir::{Class, Mir, Reg};
use super::ranges::Ranges;
use super::vectors::{Groups, WIDEST};
use std::ops::Range;

const NONE: u32 = u32::MAX;
/// The offsets that a growing bundle may reach, to either side of its first group's base.
const REACH: i32 = 16;

/// What happens to one register over 64 positions, a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub live: u64,
    pub written: u64,
    /// A write here would need a flag.
    pub shadowed: u64,
}

/// A part of what a bundle takes.
#[derive(Clone, Copy)]
pub struct Claim {
    pub offset: i32,
    /// The position, divided by 64.
    pub word: u32,
    pub cell: Cell,
}

pub struct Bundle {
    pub class: Class,
    pub low: i32,
    pub high: i32,
    pub is_pinned: bool,
    pub is_prefetched: bool,
    members: Range<usize>,
    claims: Range<usize>,
}

pub struct Bundles {
    /// In the order of their first definitions.
    pub list: Vec<Bundle>,
    members: Vec<(Reg, i32)>,
    claims: Vec<Claim>,
}

/// The words that a range touches, each with its bits.
fn words(range: Range<u32>) -> impl Iterator<Item = (u32, u64)> {
    let touched = if range.is_empty() { 0..0 } else { range.start / 64..range.end.div_ceil(64) };
    touched.map(move |word| {
        let (below, above) = (range.start.saturating_sub(64 * word), (64 * word + 64).saturating_sub(range.end));
        (word, u64::MAX << below & u64::MAX >> above)
    })
}

/// For each register, the others that would save a move by having its number.
struct Affinities {
    heads: Vec<u32>,
    links: Vec<(Reg, u32)>,
}

impl Affinities {
    fn new(mir: &Mir) -> Self {
        let mut this = Self { heads: Vec::new(), links: Vec::new() };
        for block in &mir.blocks {
            let copies = block.insts.iter().filter_map(|&id| mir.as_copy(id));
            let phis = block.phis.iter().flat_map(|phi| phi.args.iter().map(|&(_, arg)| (phi.dst, arg)));
            for (reg, other) in copies.chain(phis).flat_map(|(dst, src)| [(dst, src), (src, dst)]) {
                this.heads.resize(mir.classes.len(), NONE);
                this.links.push((other, this.heads[reg.index()]));
                this.heads[reg.index()] = this.links.len() as u32 - 1;
            }
        }
        this
    }

    fn of(&self, reg: Reg) -> impl Iterator<Item = Reg> {
        let first = self.heads.get(reg.index()).and_then(|&head| self.links.get(head as usize));
        std::iter::successors(first, |&&(_, next)| self.links.get(next as usize)).map(|&(other, _)| other)
    }
}

struct Builder<'a> {
    groups: &'a Groups,
    ranges: &'a Ranges,
    bundles: Bundles,
    is_taken: Vec<bool>,
    /// Where the bundle that is growing is live, for each offset.
    scratch: Vec<u64>,
}

impl Bundles {
    pub fn new(mir: &Mir, groups: &Groups, ranges: &Ranges) -> Self {
        let regs = ranges.defined.len();
        let bundles = Self {
            list: Vec::with_capacity(regs),
            members: Vec::with_capacity(regs),
            claims: Vec::with_capacity(2 * regs),
        };
        let mut builder =
            Builder { groups, ranges, bundles, is_taken: vec![false; mir.classes.len()], scratch: Vec::new() };
        let affinities = Affinities::new(mir);
        if !affinities.links.is_empty() {
            builder.scratch = vec![0; ranges.positions().div_ceil(64) as usize * 2 * REACH as usize];
        }
        for &reg in &ranges.defined {
            if !builder.is_taken[reg.index()] {
                builder.grow(mir, reg, &affinities);
            }
        }
        builder.bundles
    }

    pub fn members(&self, bundle: &Bundle) -> &[(Reg, i32)] {
        &self.members[bundle.members.clone()]
    }

    pub fn claims(&self, bundle: &Bundle) -> &[Claim] {
        &self.claims[bundle.claims.clone()]
    }
}

impl Builder<'_> {
    fn grow(&mut self, mir: &Mir, seed: Reg, affinities: &Affinities) {
        let (first_member, first_claim) = (self.bundles.members.len(), self.bundles.claims.len());
        let group = self.groups.of(seed).map(|(group, _)| group);
        let (mut low, mut high, is_pinned) = group.map_or((0, 0, false), |it| (it.low, it.high, it.is_pinned));
        self.take(seed, 0);
        let (mut next, mut marked) = (first_member, first_claim);
        while let Some(&(reg, offset)) = self.bundles.members.get(next).filter(|_| !affinities.links.is_empty()) {
            next += 1;
            for other in affinities.of(reg) {
                let group = self.groups.of(other).map(|(group, _)| group);
                let shift = offset - self.groups.offset(other);
                let (from, to) = group.map_or((shift, shift), |group| (group.low + shift, group.high + shift));
                let is_rigid = is_pinned || group.is_some_and(|group| group.is_pinned);
                if self.is_taken[other.index()] || is_rigid || to.max(high) - from.min(low) >= WIDEST {
                    continue;
                }
                for claim in &self.bundles.claims[marked..] {
                    self.scratch[Self::place(claim.word, claim.offset)] |= claim.cell.live;
                }
                marked = self.bundles.claims.len();
                if group.map_or(&[other][..], |group| &group.members).iter().all(|&it| self.fits(it, shift)) {
                    self.take(other, shift);
                    (low, high) = (low.min(from), high.max(to));
                }
            }
        }
        for claim in &self.bundles.claims[first_claim..marked] {
            self.scratch[Self::place(claim.word, claim.offset)] = 0;
        }
        let (members, claims) = (first_member..self.bundles.members.len(), first_claim..self.bundles.claims.len());
        let is_prefetched = self.bundles.members[members.clone()].iter().any(|(reg, _)| mir.prefetched.contains(reg));
        self.bundles.list.push(Bundle { class: mir.class(seed), low, high, is_pinned, is_prefetched, members, claims });
    }

    fn place(word: u32, offset: i32) -> usize {
        (2 * REACH * word as i32 + REACH + offset) as usize
    }

    fn fits(&self, reg: Reg, shift: i32) -> bool {
        let offset = self.groups.offset(reg) + shift;
        self.ranges.of(reg).flat_map(words).all(|(word, bits)| self.scratch[Self::place(word, offset)] & bits == 0)
    }

    /// Adds a register, with its group if it has one.
    fn take(&mut self, reg: Reg, shift: i32) {
        let alone = [reg];
        for &member in self.groups.of(reg).map_or(&alone[..], |(group, _)| &group.members) {
            let offset = self.groups.offset(member) + shift;
            self.is_taken[member.index()] = true;
            self.bundles.members.push((member, offset));
            let claims = &mut self.bundles.claims;
            let first = claims.len();
            for (word, live) in self.ranges.of(member).flat_map(words) {
                claims.push(Claim { offset, word, cell: Cell { live, ..Cell::default() } });
            }
            if let Some(claim) = claims.get_mut(first) {
                claim.cell.written = claim.cell.live & claim.cell.live.wrapping_neg();
            }
            for (word, shadowed) in words(self.ranges.shadow(member)) {
                match claims[first..].last_mut().filter(|claim| claim.word == word) {
                    Some(claim) => claim.cell.shadowed = shadowed,
                    None => claims.push(Claim { offset, word, cell: Cell { shadowed, ..Cell::default() } }),
                }
            }
        }
    }
}
