//! Coalescing: joins registers into bundles, which get their numbers together.
//!
//! A bundle starts as one group, or one lone register. It takes in the other side of each phi and copy, with that
//! side's group, wherever their live ranges do not meet. This is aggressive coalescing in the sense of Chaitin
//! ("Register Allocation & Spilling via Graph Coloring", 1982): it does not ask whether the result can be coloured.
//! We only bound a bundle's width.

use super::groups::{Groups, WIDEST};
use super::register_file::{RangeWord, Usage, WORD, bits_within, words};
use crate::back::liveness::Ranges;
use crate::back::mir::{Class, Mir, Reg};
use crate::rules::rule;
use std::ops::Range;

const NONE: u32 = u32::MAX;
/// The offsets that a growing bundle may reach, to either side of its first group's offset 0.
const REACH: i32 = 2 * WIDEST;
/// Room is made for so many at the start.
const USUAL_BUNDLES: usize = 32;

pub struct Bundle {
    pub class: Class,
    /// The lowest and highest offsets that must be registers.
    pub low: i32,
    pub high: i32,
    /// Offset 0 is r0.x.
    pub is_pinned: bool,
    pub is_prefetched: bool,
    /// It is one scalar that lives within one block.
    pub is_local: bool,
    members: Range<usize>,
    range_words: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub reg: Reg,
    pub offset: i32,
}

pub struct Bundles {
    /// In the order of their first definitions.
    pub list: Vec<Bundle>,
    /// The full scalars that live within one block and are tied to no other, in the same order. Most registers are
    /// such, and get their place without ever becoming a bundle.
    pub loners: Vec<Reg>,
    members: Vec<Member>,
    range_words: Vec<RangeWord>,
}

/// For each register, a linked list of the others that would save a move by having its number.
#[derive(Default)]
struct Affinities {
    /// Empty until there is a link, since many shaders have none.
    heads: Vec<u32>,
    links: Vec<(Reg, u32)>,
}

impl Affinities {
    fn new(mir: &Mir) -> Self {
        let mut this = Self::default();
        for block in &mir.blocks {
            for (dst, src) in block.insts.iter().filter_map(|&id| mir.as_copy(id)) {
                this.add(mir, dst, src);
            }
            for phi in &block.phis {
                for &(_, arg) in &phi.args {
                    this.add(mir, phi.dst, arg);
                }
            }
        }
        this
    }

    fn add(&mut self, mir: &Mir, dst: Reg, src: Reg) {
        debug_assert_eq!(mir.class(dst), mir.class(src));
        if !mir.class(dst).is_per_fiber() {
            return;
        }
        self.heads.resize(mir.reg_count(), NONE);
        for (reg, other) in [(dst, src), (src, dst)] {
            let next = self.heads[reg.index()];
            self.heads[reg.index()] = self.links.len() as u32;
            self.links.push((other, next));
        }
    }

    fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    fn has(&self, reg: Reg) -> bool {
        self.heads.get(reg.index()).is_some_and(|&head| head != NONE)
    }

    fn of(&self, reg: Reg) -> impl Iterator<Item = Reg> {
        let first = self.links.get(self.heads[reg.index()] as usize);
        std::iter::successors(first, |&&(_, next)| self.links.get(next as usize)).map(|&(other, _)| other)
    }
}

/// The offsets that a group or a bundle spans.
#[derive(Clone, Copy, Default)]
struct Extent {
    low: i32,
    high: i32,
    is_pinned: bool,
    is_tied: bool,
}

struct Coalescer<'a> {
    groups: &'a Groups,
    ranges: &'a Ranges,
    bundles: Bundles,
    is_bundled: Vec<bool>,
    /// Where the growing bundle is live, for each word and offset. It is all zero between bundles.
    occupied: Vec<u64>,
}

impl Bundles {
    /// Unless it `coalesces`, each group is a bundle of its own.
    pub fn new(mir: &Mir, groups: &Groups, ranges: &Ranges, coalesces: bool) -> Self {
        let bundles = Self {
            list: Vec::with_capacity(USUAL_BUNDLES),
            loners: Vec::with_capacity(ranges.defined.len()),
            members: Vec::with_capacity(2 * USUAL_BUNDLES),
            range_words: Vec::with_capacity(4 * USUAL_BUNDLES),
        };
        let affinities = if coalesces { Affinities::new(mir) } else { Affinities::default() };
        let words = if affinities.is_empty() { 0 } else { ranges.positions().div_ceil(WORD) as usize };
        let mut coalescer = Coalescer {
            groups,
            ranges,
            bundles,
            is_bundled: vec![false; mir.reg_count()],
            occupied: vec![0; words * 2 * REACH as usize],
        };
        for &reg in &ranges.defined {
            let is_untied = groups.of(reg).is_none() && !affinities.has(reg);
            if is_untied && ranges.is_local(reg) && mir.class(reg) == Class::Full {
                coalescer.bundles.loners.push(reg);
            } else if !coalescer.is_bundled[reg.index()] {
                coalescer.add_bundle(mir, reg, &affinities);
            }
        }
        coalescer.bundles
    }

    /// Adds a bundle of one loner to the list, and gives its index.
    pub fn add_loner(&mut self, reg: Reg, ranges: &Ranges) -> u32 {
        let (first_member, first_word) = (self.members.len(), self.range_words.len());
        self.add_member(reg, 0, ranges);
        self.list.push(Bundle {
            class: Class::Full,
            low: 0,
            high: 0,
            is_pinned: false,
            is_prefetched: false,
            is_local: true,
            members: first_member..self.members.len(),
            range_words: first_word..self.range_words.len(),
        });
        self.list.len() as u32 - 1
    }

    fn add_member(&mut self, reg: Reg, offset: i32, ranges: &Ranges) {
        self.members.push(Member { reg, offset });
        let parts = &mut self.range_words;
        if let Some(only) = only_word(reg, ranges) {
            return parts.push(RangeWord { offset, ..only });
        }
        let first = parts.len();
        for (word, live) in ranges.of(reg).flat_map(words) {
            parts.push(RangeWord { offset, word, usage: Usage { live, ..Usage::default() } });
        }
        // In SSA form the only write is at the first live position.
        if let Some(RangeWord { usage, .. }) = parts.get_mut(first) {
            usage.written = 1 << usage.live.trailing_zeros();
        }
        for (word, shadowed) in words(ranges.shadow(reg)) {
            // A shadow mostly starts in the word where the range ends, and then needs no entry of its own.
            match parts[first..].last_mut() {
                Some(last) if last.word == word => last.usage.shadowed = shadowed,
                _ => parts.push(RangeWord { offset, word, usage: Usage { shadowed, ..Usage::default() } }),
            }
        }
    }

    pub fn members(&self, bundle: &Bundle) -> &[Member] {
        &self.members[bundle.members.clone()]
    }

    /// The live ranges and shadows of all members.
    pub fn range_words(&self, bundle: &Bundle) -> &[RangeWord] {
        &self.range_words[bundle.range_words.clone()]
    }
}

/// A register's range and shadow, if the range is in one piece and both lie within one word.
#[inline(always)]
pub fn only_word(reg: Reg, ranges: &Ranges) -> Option<RangeWord> {
    let mut segments = ranges.of(reg);
    let (Some(range), None) = (segments.next(), segments.next()) else { return None };
    let shadow = ranges.shadow(reg);
    let word = range.start / WORD;
    if range.end.max(shadow.end) > WORD * (word + 1) {
        return None;
    }
    let shadowed = if shadow.is_empty() { 0 } else { bits_within(word, shadow) };
    let usage = Usage { written: 1 << (range.start % WORD), live: bits_within(word, range), shadowed };
    Some(RangeWord { offset: 0, word, usage })
}

fn occupied_index(word: u32, offset: i32) -> usize {
    debug_assert!((-REACH..REACH).contains(&offset));
    (2 * REACH * word as i32 + REACH + offset) as usize
}

/// The members of a register's group, or the register alone.
fn with_group<'a>(groups: &'a Groups, reg: &'a Reg) -> &'a [Reg] {
    groups.of(*reg).map_or(std::slice::from_ref(reg), |group| &group.members)
}

impl Coalescer<'_> {
    fn add_bundle(&mut self, mir: &Mir, seed: Reg, affinities: &Affinities) {
        let first_member = self.bundles.members.len();
        let first_word = self.bundles.range_words.len();
        let mut extent = self.extent_of(seed);
        self.add_group(seed, 0);
        // A pinned bundle has one place only, so a longer range could make it impossible to place.
        if !affinities.is_empty() && !extent.is_pinned {
            self.coalesce(&mut extent, first_member, first_word, affinities);
        }
        let members = first_member..self.bundles.members.len();
        let is_prefetched = |member: &Member| mir.prefetched.contains(&member.reg);
        self.bundles.list.push(Bundle {
            class: mir.class(seed),
            low: extent.low,
            high: extent.high,
            is_pinned: extent.is_pinned,
            is_local: members.len() == 1 && self.groups.of(seed).is_none() && self.ranges.is_local(seed),
            is_prefetched: self.bundles.members[members.clone()].iter().any(is_prefetched),
            members,
            range_words: first_word..self.bundles.range_words.len(),
        });
    }

    fn extent_of(&self, reg: Reg) -> Extent {
        match self.groups.of(reg) {
            Some(group) => {
                Extent { low: group.low, high: group.high, is_pinned: group.is_pinned, is_tied: group.is_tied }
            }
            None => Extent::default(),
        }
    }

    /// Grows the newest bundle breadth first: its list of members is the queue.
    fn coalesce(&mut self, extent: &mut Extent, first_member: usize, first_word: usize, affinities: &Affinities) {
        // `occupied` is filled only when there is something to test against it, and has the words before this one.
        let mut unmarked = first_word;
        let mut next = first_member;
        while let Some(&member) = self.bundles.members.get(next) {
            next += 1;
            for other in affinities.of(member.reg) {
                let theirs = self.extent_of(other);
                // This would put the two sides of the copy in one register.
                let shift = member.offset - self.groups.offset(other);
                let low = extent.low.min(theirs.low + shift);
                let high = extent.high.max(theirs.high + shift);
                if self.is_bundled[other.index()] || theirs.is_pinned || high - low >= WIDEST {
                    continue;
                }
                // Two atomics that overlap take turns, and to wait for one costs far more than a copy.
                if extent.is_tied && theirs.is_tied && rule("allocate_atomics_apart") {
                    continue;
                }
                for part in &self.bundles.range_words[unmarked..] {
                    self.occupied[occupied_index(part.word, part.offset)] |= part.usage.live;
                }
                unmarked = self.bundles.range_words.len();
                if !with_group(self.groups, &other).iter().any(|&reg| self.interferes(reg, shift)) {
                    self.add_group(other, shift);
                    extent.low = low;
                    extent.high = high;
                    extent.is_tied |= theirs.is_tied;
                }
            }
        }
        // Clearing only what was set keeps the pass linear.
        for part in &self.bundles.range_words[first_word..unmarked] {
            self.occupied[occupied_index(part.word, part.offset)] = 0;
        }
    }

    /// Whether a register would meet the growing bundle, if its group's offset 0 were at `shift`.
    fn interferes(&self, reg: Reg, shift: i32) -> bool {
        let offset = self.groups.offset(reg) + shift;
        self.ranges.of(reg).flat_map(words).any(|(word, bits)| self.occupied[occupied_index(word, offset)] & bits != 0)
    }

    fn add_group(&mut self, reg: Reg, shift: i32) {
        for &member in with_group(self.groups, &reg) {
            self.is_bundled[member.index()] = true;
            self.bundles.add_member(member, self.groups.offset(member) + shift, self.ranges);
        }
    }
}
