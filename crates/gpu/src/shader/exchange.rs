//! Instructions that move values between registers in parallel, or between fibers.

use neep_isa::{Instruction, Opcode, Operand, Shuffle};

use super::convert;
use super::float::{input, output};
use super::registers::nth;
use super::run::Run;
use super::wave::Wave;
use crate::{Fault, simd};

impl Run<'_> {
    pub(super) fn exchange(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        use Opcode::*;
        let (dst, [first, second, third, fourth]) = (instruction.dst, instruction.src);
        let vector = |first: Operand| [0, 1, 2, 3].map(|component| nth(first, component));
        let wave = &mut *self.wave;
        let enabled = wave.registers.enabled;
        match instruction.opcode {
            Swz => move_in_parallel(wave, instruction, &[dst, third], &[first, second]),
            Gat => move_in_parallel(wave, instruction, &vector(dst), &instruction.src),
            Sct => move_in_parallel(wave, instruction, &[dst, second, third, fourth], &vector(first)),
            Movs => {
                let lane = self.uniform(second, "the fiber of movs")? as usize;
                let Wave { registers, scratch: [row, ..], size, .. } = &mut *self.wave;
                registers.copy(first, row);
                convert_row(instruction, row, registers.wide);
                let active = lane < *size && enabled >> lane & 1 != 0;
                registers.write_shared(dst, if active { row[lane] } else { super::garbage(lane % 128) });
            }
            Movmsk => {
                for word in 0..=usize::from(instruction.repeat) {
                    wave.registers.write_shared(nth(dst, word), (enabled >> (32 * word)) as u32);
                }
            }
            Getfiberid => wave.registers.write(dst, &std::array::from_fn(|lane| lane as u32)),
            Shfl => {
                let (distance, size) = (self.uniform(second, "the distance of shfl")? as usize, self.wave.size);
                permute(self.wave, instruction, 1, |lane| {
                    let from = match instruction.shuffle {
                        Shuffle::Xor => lane ^ distance,
                        Shuffle::Up => lane.wrapping_sub(distance),
                        Shuffle::Down => lane + distance,
                        Shuffle::RotateUp => lane.wrapping_sub(distance) % size,
                        Shuffle::RotateDown => (lane + distance) % size,
                    };
                    (from < size && enabled >> from & 1 != 0).then_some(from)
                });
            }
            BrcstActive => {
                let half = usize::from(instruction.count) / 2;
                permute(wave, instruction, instruction.mask, |lane| {
                    let start = lane & !(2 * half - 1);
                    let highest = (enabled >> start & ((1 << half) - 1)).checked_ilog2()?;
                    (lane & half != 0).then_some(start + highest as usize)
                });
            }
            QuadBrcst => {
                let mut chosen = [0; 128];
                wave.registers.copy(second, &mut chosen);
                permute(wave, instruction, instruction.mask, |lane| Some(lane & !3 | chosen[lane] as usize & 3));
            }
            QuadHoriz => permute(wave, instruction, instruction.mask, |lane| Some(lane ^ 1)),
            QuadVert => permute(wave, instruction, instruction.mask, |lane| Some(lane ^ 2)),
            QuadDiag => permute(wave, instruction, instruction.mask, |lane| Some(lane ^ 3)),
            Dsx => differentiate(wave, instruction, [[0, 1]; 4]),
            Dsy => differentiate(wave, instruction, [[0, 2]; 4]),
            Dsxpp => differentiate(wave, instruction, [[0, 1], [0, 1], [2, 3], [2, 3]]),
            _ => differentiate(wave, instruction, [[0, 2], [1, 3], [0, 2], [1, 3]]),
        }
        Ok(())
    }

    /// The value of an operand that must be the same in all fibers.
    pub(super) fn uniform(&mut self, operand: Operand, what: &str) -> Result<u32, Fault> {
        let lanes = if self.live() != 0 { self.live() } else { self.wave.registers.enabled };
        let Wave { registers, scratch: [row, ..], .. } = &mut *self.wave;
        let value = registers.read_lane(operand, simd::lowest(lanes));
        let row: &simd::Row = match operand {
            _ if operand.is_address() => &registers.addresses[operand.number() as usize % 2],
            _ if operand.is_per_fiber() => registers.read(operand, row),
            _ => return Ok(value),
        };
        if simd::select(row, registers.wide, |other| other != value) & lanes != 0 {
            return Err(Fault::new("uniform", format!("{what} differs from fiber to fiber")));
        }
        Ok(value)
    }
}

fn convert_row(instruction: &Instruction, row: &mut simd::Row, wide: bool) {
    let filters = convert::conversion(instruction.source_type, instruction.ty, instruction.rounding);
    filters.iter().flatten().for_each(|filter| filter(row, wide));
}

fn move_in_parallel(wave: &mut Wave, instruction: &Instruction, results: &[Operand], sources: &[Operand]) {
    for (&source, row) in sources.iter().zip(&mut wave.scratch) {
        wave.registers.copy(source, row);
        convert_row(instruction, row, wave.registers.wide);
    }
    results.iter().zip(&mut wave.scratch).for_each(|(&result, row)| wave.registers.take(result, row));
}

/// Reads the components in `mask` of the first source, all before any result is written.
fn read_components(wave: &mut Wave, instruction: &Instruction, mask: u8) -> impl Iterator<Item = usize> + use<> {
    let components = (0..4).filter(move |component| mask >> component & 1 != 0);
    for component in components.clone() {
        wave.registers.copy(nth(instruction.src[0], component), &mut wave.scratch[component]);
    }
    components
}

/// Gives each fiber the source of the lane that `from` names, and leaves it alone if there is none.
fn permute(wave: &mut Wave, instruction: &Instruction, mask: u8, from: impl Fn(usize) -> Option<usize>) {
    for component in read_components(wave, instruction, mask) {
        let (mut values, mut written) = ([0; 128], 0);
        simd::each(wave.registers.enabled, |lane| {
            if let Some(from) = from(lane) {
                values[lane] = wave.scratch[component][from];
                written |= 1 << lane;
            }
        });
        wave.registers.write_lanes(nth(instruction.dst, component), &values, written);
    }
}

/// `pairs` has, for each fiber of a quad, the two whose difference it gets.
#[inline(always)]
fn differentiate(wave: &mut Wave, instruction: &Instruction, pairs: [[usize; 2]; 4]) {
    for component in read_components(wave, instruction, instruction.mask) {
        let (row, wide) = (&mut wave.scratch[component], wave.registers.wide);
        if instruction.src[0].half {
            convert::HALF_INPUT(row, wide);
        }
        for quad in row.as_chunks_mut::<4>().0 {
            *quad = pairs.map(|[from, to]| output(input(quad[to]) - input(quad[from])));
        }
        if instruction.dst.half {
            convert::HALF_OUTPUT(row, wide);
        }
        wave.registers.take(nth(instruction.dst, component), row);
    }
}
