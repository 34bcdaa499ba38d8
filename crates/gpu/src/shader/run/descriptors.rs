//! Finds the descriptor indices of an instruction's fibers.

use neep_isa::{IndexMode, Instruction};

use super::Run;
use crate::mask::MAX_LANES;
use crate::shader::registers::nth;
use crate::{Fault, simd};

impl Run<'_> {
    /// Calls `visit` once for each distinct value of the `N` index registers, with the fibers that have it.
    pub(super) fn for_each_index<const N: usize>(
        &mut self,
        instruction: &Instruction,
        immediates: [u32; N],
        mut visit: impl FnMut(&mut Self, [u32; N], u128) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let first = instruction.src[Instruction::INDEX];
        let count = if instruction.opcode.takes_sampler() { N } else { 1 };
        let mut indices = immediates;
        let mut left = self.wave.registers.enabled;
        match instruction.binding.mode {
            IndexMode::Immediate => visit(self, indices, left),
            IndexMode::Uniform => {
                for (component, index) in indices[..count].iter_mut().enumerate() {
                    *index = self.uniform(nth(first, component), "a descriptor index that is marked uniform")?;
                }
                visit(self, indices, left)
            }
            IndexMode::NonUniform => {
                // Each round serves the lowest fiber that is left, and all that agree with it.
                while left != 0 {
                    let registers = &self.wave.registers;
                    let mut agreeing = left;
                    for (component, index) in indices[..count].iter_mut().enumerate() {
                        let mut scratch = [0; MAX_LANES];
                        let row = registers.read(nth(first, component), &mut scratch);
                        let wanted = row[simd::lowest(left)];
                        agreeing &= simd::select(row, registers.wide, |other| other == wanted);
                        *index = wanted;
                    }
                    debug_assert_ne!(agreeing, 0);
                    visit(self, indices, agreeing)?;
                    left &= !agreeing;
                }
                Ok(())
            }
        }
    }
}
