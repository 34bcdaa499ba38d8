//! What a fragment shader reads of its primitive and its pixel.

use neep_hw::stage::Location;
use neep_isa::{Instruction, Opcode, Rounding};

use super::Run;
use crate::shader::convert;
use crate::shader::registers::{nth, repeated};
use crate::shader::wave::Wave;
use crate::{Fault, simd};

impl Run<'_> {
    /// `bary.f`, `flat.b`, `ldlv` and `rgetpos`.
    #[inline(never)]
    pub(super) fn read_varyings(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        let varyings = self.varyings.ok_or_else(|| Fault::new("operand", "only for fragment shaders"))?;
        if instruction.opcode == Opcode::Rgetpos {
            self.sample_position(instruction);
            return Ok(());
        }
        let Wave { registers, scratch: [row, ..], size, .. } = &mut *self.wave;
        let [location, weights, ..] = instruction.src;
        let count =
            if instruction.opcode == Opcode::Ldlv { instruction.count } else { 1 + u16::from(instruction.repeat) };
        for number in 0..usize::from(count) {
            let location = repeated(location, number).value as Location;
            let out = &mut row[..*size];
            match instruction.opcode {
                Opcode::Ldlv => varyings.flat((instruction.offset as usize + number) as Location, out),
                Opcode::FlatB => varyings.flat(location, out),
                _ => {
                    let weights = repeated(weights, number);
                    let (i, j) = (&registers.full(weights)[..*size], &registers.full(nth(weights, 1))[..*size]);
                    varyings.interpolate(location, i, j, out);
                    if instruction.dst.half {
                        convert::narrow(Rounding::Zero).apply(row, registers.wide);
                    }
                }
            }
            registers.take(nth(instruction.dst, number), row);
        }
        Ok(())
    }

    /// The place of a sample, from the centre of its pixel.
    fn sample_position(&mut self, instruction: &Instruction) {
        let positions = self.samples;
        let Wave { registers, texture_rows, .. } = &mut *self.wave;
        simd::each(registers.enabled, |lane| {
            let sample = registers.read_lane(instruction.src[0], lane) as usize;
            let position = positions[sample % positions.len()];
            for (row, sixteenths) in texture_rows.results.iter_mut().zip(position) {
                row[lane] = (f32::from(sixteenths) / 16.0 - 0.5).to_bits();
            }
        });
        self.write_results(instruction, instruction.mask, instruction.dst.half);
    }
}
