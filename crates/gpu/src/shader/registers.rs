//! A wave's registers, kept as rows of lanes, and the mask through which they are written.

use std::ops::{Index, IndexMut};

use neep_isa::operand::{A0, A1, FIRST_SHARED, P0, SHARED_END};
use neep_isa::{AliasTable, Marks, Operand, OperandKind};

use super::garbage;
use super::register::Register;
use crate::mask::{MAX_LANES, first_lanes};
use crate::simd::{self, Buffer, NARROW_LANES, Row};

/// What a predicate holds before it is written: true in about half of the fibers.
const UNDEFINED_PREDICATE: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

/// The register `by` places after `first`.
#[inline]
pub fn nth(first: Operand, by: usize) -> Operand {
    Operand { value: first.value + by as i32, ..first }
}

/// A source as repetition `number` reads it.
#[inline]
pub fn repeated(source: Operand, number: usize) -> Operand {
    if source.has(Marks::ADVANCES) { nth(source, number) } else { source }
}

/// The full register that holds a register of a file, and the lowest bit that it has there.
#[inline(always)]
pub fn locate(number: u32, half: bool) -> (usize, u32) {
    if half { (number as usize / 2, number % 2 * 16) } else { (number as usize, 0) }
}

#[inline(always)]
pub fn width_mask(half: bool) -> u32 {
    if half { 0xffff } else { u32::MAX }
}

/// `old`, with the field `mask << shift` taken from the low bits of `new`.
#[inline(always)]
pub fn insert_bits(old: u32, new: u32, mask: u32, shift: u32) -> u32 {
    let field = mask << shift;
    (old & !field) | (new << shift & field)
}

pub type SharedRegisters = [u32; (SHARED_END - FIRST_SHARED) as usize];

/// The numbers from here on name no register. Three of them hold the sources that a kernel cannot read where they are.
pub const STAGING: u8 = SHARED_END as u8;

/// The per-fiber and the address registers, by their numbers. Any byte is one, which spares the check of an index.
pub struct Rows(Box<[Register; 256]>);

impl Default for Rows {
    fn default() -> Self {
        Rows(Box::new(std::array::from_fn(|_| Register::default())))
    }
}

impl Index<usize> for Rows {
    type Output = Register;

    #[inline(always)]
    fn index(&self, number: usize) -> &Register {
        &self.0[number]
    }
}

impl IndexMut<usize> for Rows {
    #[inline(always)]
    fn index_mut(&mut self, number: usize) -> &mut Register {
        &mut self.0[number]
    }
}

/// The checker has kept every direct operand within the footprint, so those need no check here.
#[derive(Default)]
pub struct Registers {
    pub rows: Rows,
    /// The full registers in the footprint.
    pub count: usize,
    pub shared: SharedRegisters,
    pub predicates: [u128; 4],
    /// The wave has fibers in lanes 64 to 127.
    pub wide: bool,
    /// Of the fibers that it was launched with.
    last_lane: usize,
    /// The fibers that instructions act on.
    pub enabled: u128,
    /// The lanes whose registers a write must not disturb unless they are enabled.
    present: u128,
    /// All ones in the lanes of `masked`, which follows `enabled` when a write needs it to.
    mask: Buffer,
    masked: u128,
    /// What the next texture instruction finds elsewhere. It has the values of consts, as immediates.
    pub aliases: AliasTable,
}

impl Registers {
    /// Fills `count` registers with garbage.
    pub fn reset(&mut self, count: usize, launched: u128) {
        self.count = count;
        self.enabled = launched;
        self.wide = launched >> NARROW_LANES != 0;
        // A quad's missing lanes count too, or they would serve as helper invocations that nobody asked for.
        let used_lanes = MAX_LANES - launched.leading_zeros() as usize;
        self.last_lane = used_lanes.saturating_sub(1);
        self.present = first_lanes(used_lanes.next_multiple_of(4).max(4));

        (0..count).for_each(|number| self.rows[number].broadcast(garbage(number)));
        self.aliases.clear();
        self.spoil_uniform_state();
    }

    /// Nothing will read the registers of other lanes again, so writes need not spare them.
    pub fn keep_only(&mut self, lanes: u128) {
        self.present &= lanes;
    }

    /// Whether a result may replace a whole row.
    #[inline(always)]
    pub fn writes_whole_rows(&self) -> bool {
        self.enabled == self.present
    }

    /// Writes a full per-fiber register in the enabled fibers. `is_flushed` promises that no value is a denormal.
    #[inline(never)]
    fn merge(&mut self, number: usize, values: &Row, is_flushed: bool) {
        self.follow_enabled();
        self.rows[number].merge(values, &self.mask, is_flushed, simd::is_wide(self.enabled));
    }

    /// Makes a predicate hold in those enabled fibers that are among `lanes`, and not in the others.
    #[inline(always)]
    fn write_predicate(&mut self, register: Operand, lanes: u128) {
        let predicate = &mut self.predicates[(register.number() - P0) as usize];
        *predicate = (*predicate & !self.enabled) | (lanes & self.enabled);
    }

    #[inline(always)]
    fn follow_enabled(&mut self) {
        if self.masked != self.enabled {
            self.masked = self.enabled;
            simd::spread(&mut self.mask, self.enabled);
        }
    }

    /// Fills all but the per-fiber registers with garbage.
    pub fn spoil_uniform_state(&mut self) {
        for number in [A0, A1] {
            self.rows[number as usize].broadcast(garbage(0) & width_mask(true));
        }
        self.shared = std::array::from_fn(|number| garbage(FIRST_SHARED as usize + number));
        self.predicates = [UNDEFINED_PREDICATE; 4];
    }

    /// Leaves garbage in what `(last)` has given up.
    pub fn give_up(&mut self, registers: &[Operand]) {
        for &register in registers {
            self.broadcast(register, garbage(register.number() as usize));
        }
    }

    /// A full per-fiber register.
    #[inline(always)]
    pub fn full(&self, register: Operand) -> &Row {
        self.rows[register.number() as usize].row()
    }

    /// One fiber's a0.x.
    #[inline(always)]
    pub fn a0(&self, lane: usize) -> i16 {
        self.rows[A0 as usize].lane(lane) as i16
    }

    #[inline]
    pub fn read_shared(&self, register: Operand) -> u32 {
        let (full, shift) = locate(register.number() - FIRST_SHARED, register.half);
        self.shared[full] >> shift & width_mask(register.half)
    }

    #[inline]
    pub fn write_shared(&mut self, register: Operand, value: u32) {
        let (full, shift) = locate(register.number() - FIRST_SHARED, register.half);
        self.shared[full] = insert_bits(self.shared[full], value, width_mask(register.half), shift);
    }

    /// One fiber's value of a register or an immediate.
    #[inline]
    pub fn read_lane(&self, operand: Operand, lane: usize) -> u32 {
        self.read_real_lane(self.aliases.resolve(operand), lane)
    }

    #[inline]
    fn read_real_lane(&self, operand: Operand, lane: usize) -> u32 {
        match operand.number() {
            value if operand.kind != OperandKind::Register => value,
            number @ ..FIRST_SHARED => {
                let (full, shift) = locate(number, operand.half);
                self.rows[full].lane(lane) >> shift & width_mask(operand.half)
            }
            ..SHARED_END => self.read_shared(operand),
            number => self.rows[number as usize].lane(lane),
        }
    }

    /// The lowest enabled fiber's value of a register or an immediate.
    #[inline]
    pub fn read_first(&self, operand: Operand) -> u32 {
        self.read_lane(operand, simd::lowest(self.enabled))
    }

    /// The value of a register or an immediate, if all fibers are known to agree on it.
    #[inline(always)]
    pub fn agreed(&self, operand: Operand) -> Option<u32> {
        if operand.is_per_fiber() {
            let (full, shift) = locate(operand.number(), operand.half);
            self.rows[full].agreed(width_mask(operand.half) << shift).map(|bits| bits >> shift)
        } else if operand.is_address() {
            self.rows[operand.number() as usize].agreed(u32::MAX)
        } else {
            Some(self.read_real_lane(operand, 0))
        }
    }

    /// The value that all of `lanes` have in a register or an immediate, if they agree.
    #[inline]
    pub fn common(&self, operand: Operand, lanes: u128, scratch: &mut Row) -> Option<u32> {
        let real = self.aliases.resolve(operand);
        self.agreed(real).or_else(|| {
            let is_address = real.is_address();
            let row = if is_address { self.full(real) } else { self.read(operand, scratch) };
            simd::common(row, lanes)
        })
    }

    /// Every fiber's value of a register or an immediate. Halves are zero-extended.
    #[inline(always)]
    pub fn read<'a>(&'a self, operand: Operand, scratch: &'a mut Row) -> &'a Row {
        if self.aliases.is_empty() && operand.is_per_fiber() && !operand.half {
            return self.full(operand);
        }
        self.copy(operand, scratch);
        scratch
    }

    /// As `read`, always into `out`.
    #[inline(never)]
    pub fn copy(&self, operand: Operand, out: &mut Row) {
        let operand = self.aliases.resolve(operand);
        if operand.is_per_fiber() && self.agreed(operand).is_none() {
            let (full, shift) = locate(operand.number(), operand.half);
            let bits = width_mask(operand.half);
            simd::map_one(out, self.rows[full].row(), self.wide, move |value| value >> shift & bits);
        } else {
            simd::fill(out, self.wide, self.read_real_lane(operand, simd::lowest(self.enabled)));
        }
    }

    /// Writes a direct destination, and may leave anything in `values`.
    #[inline(always)]
    pub fn take(&mut self, register: Operand, values: &mut Buffer) {
        self.take_floats(register, values, false);
    }

    /// The same. `is_flushed` promises that no value is a denormal.
    #[inline(always)]
    pub fn take_floats(&mut self, register: Operand, values: &mut Buffer, is_flushed: bool) {
        if let Some(bits) = self.find_agreement(values) {
            self.take_value(register, bits);
        } else if !register.is_per_fiber() || register.half {
            self.write(register, values);
        } else if self.writes_whole_rows() {
            self.rows[register.number() as usize].replace(values, is_flushed);
        } else {
            self.merge(register.number() as usize, values, is_flushed);
        }
    }

    #[inline(never)]
    fn take_value(&mut self, register: Operand, bits: u32) {
        self.broadcast(register, bits);
    }

    /// The value of a result in all enabled fibers, if a quick look suggests that they agree, and they do. They often get
    /// the same from different sources: a comparison, an instance's number, a plain texture, or full light.
    #[inline(always)]
    pub fn find_agreement(&self, values: &Row) -> Option<u32> {
        let first = values[0];
        (first == values[self.last_lane % MAX_LANES] && simd::all_have(values, self.enabled, first)).then_some(first)
    }

    /// Writes a direct destination in the enabled fibers. A shared one gets the lowest one's value.
    pub fn write(&mut self, register: Operand, values: &Row) {
        let (row, shift) = match register.number() {
            number @ ..FIRST_SHARED if !register.half => return self.merge(number as usize, values, false),
            number @ ..FIRST_SHARED => {
                self.follow_enabled();
                let (full, shift) = locate(number, register.half);
                (&mut self.rows[full], shift)
            }
            ..SHARED_END => return self.write_shared(register, values[simd::lowest(self.enabled)]),
            number if register.is_address() => {
                self.follow_enabled();
                (&mut self.rows[number as usize], 0)
            }
            _ if register.is_predicate() => {
                return self
                    .write_predicate(register, simd::select(values, simd::is_wide(self.enabled), |value| value != 0));
            }
            // r63.x discards its result.
            _ => return,
        };
        let bits = width_mask(register.half);
        simd::merge(row.edit(bits << shift), values, &self.mask, self.wide, move |old, new, mask| {
            insert_bits(old, new, mask & bits, shift)
        });
    }

    /// As `write`, with one value for all fibers.
    #[inline(always)]
    pub fn broadcast(&mut self, register: Operand, bits: u32) {
        let (number, field) = (register.number(), width_mask(register.half));
        if register.is_per_fiber() && self.writes_whole_rows() {
            let (full, shift) = locate(number, register.half);
            self.rows[full].broadcast_field(field << shift, bits << shift, self.wide);
        } else if register.is_predicate() {
            self.write_predicate(register, if bits != 0 { u128::MAX } else { 0 });
        } else if register.is_shared() {
            self.write_shared(register, bits);
        } else if register.is_address() && self.writes_whole_rows() {
            self.rows[number as usize].broadcast_field(field, bits, self.wide);
        } else {
            self.write_to_some(register, bits);
        }
    }

    #[inline(never)]
    fn write_to_some(&mut self, register: Operand, bits: u32) {
        self.write(register, &[bits; MAX_LANES]);
    }

    /// As `write`, but only in those enabled fibers that are among `lanes`.
    pub fn write_lanes(&mut self, register: Operand, values: &Row, lanes: u128) {
        let enabled = self.enabled;
        self.enabled &= lanes;
        self.write(register, values);
        self.enabled = enabled;
    }
}
