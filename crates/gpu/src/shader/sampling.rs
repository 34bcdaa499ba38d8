//! The core's side of the texture unit and of varying storage.

use neep_hw::descriptor::SLOT_BYTES;
use neep_hw::draw::sample_positions;
use neep_hw::stage::{Location, Prefetch};
use neep_isa::{Flags, IndexMode, Instruction, Opcode, Operand, Rounding, Type};

use super::registers::nth;
use super::run::Run;
use super::wave::{TextureRows, Wave};
use super::{Launch, convert};
use crate::Fault;
use crate::simd::{self, Row};
use crate::texture::{self, Op, Request, Results};

/// The most registers in s1 and s2 together: six coordinates, two gradients and an offset.
pub const MAX_SOURCES: usize = 16;

impl Launch<'_> {
    /// The address of a bindless descriptor.
    pub(super) fn descriptor(&self, set: u32, index: u32) -> Result<u64, Fault> {
        match self.bindings.sets.get(set as usize) {
            Some(&base) if base != 0 => Ok(base + u64::from(index) * u64::from(SLOT_BYTES)),
            _ => Err(Fault::new("descriptor", format!("set {set} is not bound"))),
        }
    }
}

pub fn narrow_texels(row: &mut Row, wide: bool) {
    convert::narrow(Rounding::Even)(row, wide);
}

pub fn prefetch(
    launch: &Launch,
    prefetch: &Prefetch,
    first: [&[u32]; 2],
    lanes: u128,
    out: &mut Results,
) -> Result<(), Fault> {
    let texture = launch.descriptor(prefetch.set.into(), prefetch.texture.into())?;
    let sampler = launch.descriptor(prefetch.set.into(), prefetch.sampler.into())?;
    let request = Request { first: &first, lanes, ..request(&Instruction::new(Opcode::Sam)) };
    texture::execute(launch.memory, texture, sampler, launch.bindings.border_colors, &request, out)
}

/// The request without its operands.
fn request(instruction: &Instruction) -> Request<'static> {
    use Opcode::*;
    let op = match instruction.opcode {
        Samb => Op::SampleBias,
        Saml => Op::SampleLod,
        Samgq | Samgp0 => Op::SampleGradients,
        Isam => Op::Fetch,
        Isaml => Op::FetchLod,
        Isamm => Op::FetchSample,
        Gather4r | Gather4g | Gather4b | Gather4a => Op::Gather(instruction.opcode as u8 - Gather4r as u8),
        Getsize => Op::Size,
        Getbuf => Op::BufferSize,
        Getinfo => Op::Info,
        Getlod => Op::Lod,
        _ => Op::Sample,
    };
    let flags = [Flags::THREE_D, Flags::ARRAY, Flags::SHADOW, Flags::OFFSET];
    let [three_d, array, shadow, offset] = flags.map(|flag| instruction.has(flag));
    Request { op, three_d, array, shadow, offset, first: &[], second: &[], lanes: 0 }
}

impl Run<'_> {
    /// Calls `visit` once for each distinct value of the `N` index registers, with the fibers that have it.
    pub(super) fn for_each_index<const N: usize>(
        &mut self,
        instruction: &Instruction,
        immediates: [u32; N],
        mut visit: impl FnMut(&mut Self, [u32; N], u128) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (first, mut left) = (instruction.src[Instruction::INDEX], self.wave.registers.enabled);
        let mut indices = immediates;
        let count = if instruction.opcode.takes_sampler() { N } else { 1 };
        match instruction.binding.mode {
            IndexMode::Immediate => {}
            IndexMode::Uniform => {
                for (component, index) in indices.iter_mut().enumerate().take(count) {
                    *index = self.uniform(nth(first, component), "a descriptor index that is marked uniform")?;
                }
            }
            IndexMode::NonUniform => {
                while left != 0 {
                    let (registers, mut lanes) = (&self.wave.registers, left);
                    for (component, index) in indices.iter_mut().enumerate().take(count) {
                        let mut scratch = [0; 128];
                        let row = registers.read(nth(first, component), &mut scratch);
                        let wanted = row[simd::lowest(left)];
                        lanes &= simd::select(row, registers.wide, |other| other == wanted);
                        *index = wanted;
                    }
                    visit(self, indices, lanes)?;
                    left &= !lanes;
                }
                return Ok(());
            }
        }
        visit(self, indices, left)
    }

    pub(super) fn sample(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        let (launch, binding) = (self.launch, instruction.binding);
        let a1 = if binding.uses_a1 { Some(self.uniform(Operand::A1, "a1.x")?) } else { None };
        let immediates = [a1.map_or(binding.index.into(), |a1| a1 >> 3 & 0xff), binding.sampler.into()];
        self.for_each_index(instruction, immediates, |run, [texture, sampler], lanes| {
            let (texture, sampler) = match binding.set.map(u32::from) {
                Some(set) => {
                    let filters = instruction.opcode.takes_sampler();
                    let sampler_set = a1.filter(|_| filters).map_or(set, |a1| a1 & 7);
                    // Integer fetches name a sampler that nothing reads.
                    (launch.descriptor(set, texture)?, launch.descriptor(sampler_set, sampler).unwrap_or(0))
                }
                None => (
                    launch.bindings.textures + u64::from(texture) * u64::from(SLOT_BYTES),
                    launch.bindings.samplers + u64::from(sampler) * 16,
                ),
            };
            if instruction.opcode == Opcode::Isam && !instruction.has(Flags::ONE_D) {
                return run.load_elements(
                    instruction,
                    texture,
                    (u8::BITS - instruction.mask.leading_zeros()) as usize,
                    lanes,
                );
            }
            run.sample_lanes(instruction, [texture, sampler], lanes)
        })?;
        self.write_results(
            instruction,
            instruction.mask,
            instruction.ty == Type::F16 && !instruction.has(Flags::VECTOR),
        );
        Ok(())
    }

    /// Writes the components in `mask` of the texture unit's results.
    pub(super) fn write_results(&mut self, instruction: &Instruction, mask: u8, narrows: bool) {
        let Wave { registers, texture_rows, .. } = &mut *self.wave;
        for (component, row) in texture_rows.results.iter_mut().enumerate().filter(|(at, _)| mask >> at & 1 != 0) {
            if narrows {
                narrow_texels(row, registers.wide);
            }
            registers.write(nth(instruction.dst, component), row);
        }
    }

    fn sample_lanes(
        &mut self,
        instruction: &Instruction,
        [texture, sampler]: [u64; 2],
        lanes: u128,
    ) -> Result<(), Fault> {
        let Wave { registers, texture_rows, .. } = &mut *self.wave;
        let TextureRows { results, sources } = &mut **texture_rows;
        let request = request(instruction);
        let [first, second] = instruction.texture_source_lengths().map(|length| length as usize);
        let integers = matches!(request.op, Op::Fetch | Op::FetchLod | Op::FetchSample | Op::Size);
        let offsets = first..first + usize::from(request.offset) * (2 + usize::from(request.three_d));
        let mut rows: [&[u32]; MAX_SOURCES] = [&[]; MAX_SOURCES];
        for (index, (row, scratch)) in rows.iter_mut().zip(sources).take(first + second).enumerate() {
            let register =
                if index < first { nth(instruction.src[0], index) } else { nth(instruction.src[1], index - first) };
            *row = if register.half {
                registers.copy(register, scratch);
                let extend = if integers || offsets.contains(&index) { convert::SIGN_EXTEND } else { convert::WIDEN };
                extend(scratch, registers.wide);
                scratch
            } else {
                registers.full(register)
            };
        }
        let request = Request { first: &rows[..first], second: &rows[first..first + second], lanes, ..request };
        texture::execute(self.launch.memory, texture, sampler, self.launch.bindings.border_colors, &request, results)
    }

    /// `bary.f`, `flat.b`, `ldlv` and `rgetpos`.
    pub(super) fn read_varyings(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        let varyings = self.varyings.ok_or_else(|| Fault::new("operand", "only for fragment shaders"))?;
        let Wave { registers, scratch: [row, ..], size, .. } = &mut *self.wave;
        let [first, weights, ..] = instruction.src;
        let count = match instruction.opcode {
            Opcode::Ldlv => instruction.count.into(),
            Opcode::Rgetpos => {
                self.sample_position(instruction);
                return Ok(());
            }
            _ => 1 + usize::from(instruction.repeat),
        };
        for number in 0..count {
            let current = |operand: Operand| nth(operand, if operand.advances { number } else { 0 });
            let out = &mut row[..*size];
            match instruction.opcode {
                Opcode::Ldlv => varyings.flat((instruction.offset as usize + number) as Location, out),
                Opcode::FlatB => varyings.flat(current(first).value as Location, out),
                _ => {
                    let [i, j] = [0, 1].map(|axis| &registers.full(nth(current(weights), axis))[..*size]);
                    varyings.interpolate(current(first).value as Location, i, j, out);
                    if instruction.dst.half {
                        convert::narrow(Rounding::Zero)(row, registers.wide);
                    }
                }
            }
            registers.take(nth(instruction.dst, number), row);
        }
        Ok(())
    }

    fn sample_position(&mut self, instruction: &Instruction) {
        let positions = sample_positions(self.samples);
        let Wave { registers, texture_rows, .. } = &mut *self.wave;
        simd::each(registers.enabled, |lane| {
            let position = positions[registers.read_lane(instruction.src[0], lane) as usize % positions.len()];
            for (row, sixteenths) in texture_rows.results.iter_mut().zip(position) {
                row[lane] = (f32::from(sixteenths) / 16.0 - 0.5).to_bits();
            }
        });
        self.write_results(instruction, instruction.mask, instruction.dst.half);
    }
}
