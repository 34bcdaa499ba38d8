//! Instructions that move values between registers in parallel, or between fibers.

use neep_isa::{Instruction, Opcode, Operand, Shuffle};

use super::Run;
use crate::float::flush;
use crate::mask::{MAX_LANES, components, has_lane};
use crate::shader::registers::nth;
use crate::shader::wave::Wave;
use crate::shader::{convert, garbage};
use crate::{Fault, simd};

impl Run<'_> {
    #[inline(never)]
    pub(super) fn exchange(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        use Opcode::*;
        let dst = instruction.dst;
        // The further destinations of `swz` and `sct` are kept among the sources.
        let [first, second, third, fourth] = instruction.src;
        let vector = |first: Operand| [0, 1, 2, 3].map(|component| nth(first, component));
        let wave = &mut *self.wave;
        match instruction.opcode {
            Swz => move_in_parallel(wave, instruction, &[dst, third], &[first, second]),
            Gat => move_in_parallel(wave, instruction, &vector(dst), &instruction.src),
            Sct => move_in_parallel(wave, instruction, &[dst, second, third, fourth], &vector(first)),
            Movs => {
                let lane = self.uniform(second, "the fiber of movs")?;
                broadcast(self.wave, instruction, lane as usize);
            }
            Movmsk => {
                let enabled = wave.registers.enabled;
                for word in 0..=usize::from(instruction.repeat) {
                    wave.registers.write_shared(nth(dst, word), (enabled >> (32 * word)) as u32);
                }
            }
            Getfiberid => wave.registers.write(dst, &std::array::from_fn(|lane| lane as u32)),
            Shfl => {
                let distance = self.uniform(second, "the distance of shfl")?;
                shuffle(self.wave, instruction, distance as usize);
            }
            BrcstActive => broadcast_within_groups(wave, instruction),
            QuadBrcst => {
                let mut chosen = [0; MAX_LANES];
                wave.registers.copy(second, &mut chosen);
                permute(wave, instruction, instruction.mask, |lane| Some(lane / 4 * 4 + chosen[lane] as usize % 4));
            }
            QuadHoriz => permute(wave, instruction, instruction.mask, |lane| Some(lane ^ 1)),
            QuadVert => permute(wave, instruction, instruction.mask, |lane| Some(lane ^ 2)),
            QuadDiag => permute(wave, instruction, instruction.mask, |lane| Some(lane ^ 3)),
            Dsx => differentiate(wave, instruction, |[a, b, _, _]| [b - a; 4]),
            Dsy => differentiate(wave, instruction, |[a, _, c, _]| [c - a; 4]),
            Dsxpp => differentiate(wave, instruction, |[a, b, c, d]| [b - a, b - a, d - c, d - c]),
            Dsypp => differentiate(wave, instruction, |[a, b, c, d]| [c - a, d - b, c - a, d - b]),
            opcode => unreachable!("{opcode:?} belongs to another unit"),
        }
        Ok(())
    }
}

/// `movs`: one fiber's value goes to a shared register. That of a fiber that is not enabled is undefined.
fn broadcast(wave: &mut Wave, instruction: &Instruction, lane: usize) {
    let Wave { registers, scratch: [row, ..], size, .. } = wave;
    registers.copy(instruction.src[0], row);
    convert_row(instruction, row, registers.wide);
    let is_enabled = lane < *size && has_lane(registers.enabled, lane);
    let value = if is_enabled { row[lane] } else { garbage(lane % MAX_LANES) };
    registers.write_shared(instruction.dst, value);
}

/// `shfl`.
fn shuffle(wave: &mut Wave, instruction: &Instruction, distance: usize) {
    let size = wave.size;
    let enabled = wave.registers.enabled;
    permute(wave, instruction, 0b1, |lane| {
        let from = match instruction.shuffle {
            Shuffle::Xor => lane ^ distance,
            Shuffle::Up => lane.wrapping_sub(distance),
            Shuffle::Down => lane + distance,
            Shuffle::RotateUp => lane.wrapping_sub(distance) % size,
            Shuffle::RotateDown => (lane + distance) % size,
        };
        (from < size && has_lane(enabled, from)).then_some(from)
    });
}

/// `brcst.active`: the upper half of each group gets the value of the highest enabled fiber in the lower half.
fn broadcast_within_groups(wave: &mut Wave, instruction: &Instruction) {
    let enabled = wave.registers.enabled;
    save_components(wave, instruction, instruction.mask);
    for component in components(instruction.mask).map(usize::from) {
        let row: &mut simd::Row = &mut wave.scratch[component];
        let mut written = 0;
        for (word, values) in row[..wave.size].as_chunks_mut().0.iter_mut().enumerate() {
            let enabled = (enabled >> (32 * word)) as u32;
            // Constant sizes make plain moves.
            let lanes = match instruction.count / 2 {
                _ if enabled == 0 => 0,
                1 if enabled == u32::MAX => fill_upper_halves(values, u32::MAX, 1),
                2 if enabled == u32::MAX => fill_upper_halves(values, u32::MAX, 2),
                1 => fill_upper_halves(values, enabled, 1),
                2 => fill_upper_halves(values, enabled, 2),
                4 => fill_upper_halves(values, enabled, 4),
                half => fill_upper_halves(values, enabled, half.into()),
            };
            written |= u128::from(lanes) << (32 * word);
        }
        wave.registers.write_lanes(nth(instruction.dst, component), row, written);
    }
}

/// Gives the lanes of those upper halves that have got a value.
#[inline(always)]
fn fill_upper_halves(values: &mut [u32; 32], enabled: u32, half: usize) -> u32 {
    let lower_half = (1 << half) - 1;
    let mut written = 0;
    for group in 0..16 / half {
        let start = 2 * half * group;
        let sources = enabled >> start & lower_half;
        let value = values[start + (sources | 1).ilog2() as usize];
        values[start + half..][..half].fill(value);
        written |= if sources != 0 { lower_half << (start + half) } else { 0 };
    }
    written
}

fn convert_row(instruction: &Instruction, row: &mut simd::Row, wide: bool) {
    let filters = convert::conversion(instruction.source_type, instruction.ty, instruction.rounding);
    for filter in filters.into_iter().flatten() {
        filter.apply(row, wide);
    }
}

fn move_in_parallel(wave: &mut Wave, instruction: &Instruction, results: &[Operand], sources: &[Operand]) {
    for (&source, row) in sources.iter().zip(&mut wave.scratch) {
        wave.registers.copy(source, row);
        convert_row(instruction, row, wave.registers.wide);
    }
    for (&result, row) in results.iter().zip(&mut wave.scratch) {
        wave.registers.take(result, row);
    }
}

/// Copies the components in `mask` of the first source to the scratch rows, since results may overwrite them.
fn save_components(wave: &mut Wave, instruction: &Instruction, mask: u8) {
    for component in components(mask).map(usize::from) {
        wave.registers.copy(nth(instruction.src[0], component), &mut wave.scratch[component]);
    }
}

/// Gives each fiber the source of the lane that `from` names, and leaves it alone if there is none.
fn permute(wave: &mut Wave, instruction: &Instruction, mask: u8, from: impl Fn(usize) -> Option<usize>) {
    save_components(wave, instruction, mask);
    for component in components(mask).map(usize::from) {
        let mut values = [0; MAX_LANES];
        let mut written = 0;
        simd::each(wave.registers.enabled, |lane| {
            if let Some(from) = from(lane) {
                values[lane] = wave.scratch[component][from];
                written |= 1 << lane;
            }
        });
        wave.registers.write_lanes(nth(instruction.dst, component), &values, written);
    }
}

/// `differences` gives the derivatives of a quad, whose first two fibers are its upper row.
fn differentiate(wave: &mut Wave, instruction: &Instruction, differences: impl Fn([f32; 4]) -> [f32; 4]) {
    save_components(wave, instruction, instruction.mask);
    let wide = wave.registers.wide;
    for component in components(instruction.mask).map(usize::from) {
        let row = &mut wave.scratch[component];
        if instruction.src[0].half {
            convert::HALF_INPUT.apply(row, wide);
        }
        simd::update(row, wide, flush);
        let quads = bytemuck::cast_slice_mut::<u32, [f32; 4]>(&mut row[..]);
        quads.iter_mut().for_each(|quad| *quad = differences(*quad));
        simd::update(row, wide, flush);
        if instruction.dst.half {
            convert::HALF_OUTPUT.apply(row, wide);
        }
        wave.registers.take(nth(instruction.dst, component), row);
    }
}
