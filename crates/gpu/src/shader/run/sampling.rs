//! The core's side of the texture unit.

use neep_hw::descriptor::SLOT_BYTES;
use neep_hw::stage::Prefetch;
use neep_isa::{Flags, Instruction, Opcode, Operand, Type};

use super::Run;
use super::elements::record_elements;
use crate::Fault;
use crate::mask::{component_span, components};
use crate::shader::registers::nth;
use crate::shader::wave::{MAX_TEXTURE_SOURCES, TextureRows, Wave};
use crate::shader::{Launch, convert};
use crate::simd::{Row, ZEROS};
use crate::texture::{self, Op, Request};
use crate::touches::{Access, Touch};

/// Of a sampler that is not bindless.
const SAMPLER_BYTES: u64 = 16;

/// What a1.x adds to a cat5 instruction.
#[derive(Clone, Copy)]
struct Extension {
    sampler_set: u32,
    /// Of the texture, or from the a7xx of the sampler.
    index: u32,
}

impl Extension {
    fn unpack(a1: u32) -> Extension {
        Extension { sampler_set: a1 & 0b111, index: a1 >> 3 & 0xff }
    }
}

impl Wave {
    /// Samples at (`s`, `t`) before the first instruction. The results are pending on `(sy)`.
    pub fn prefetch(&mut self, launch: &Launch, prefetch: &Prefetch, s: &Row, t: &Row) -> Result<(), Fault> {
        let last_register = launch.gpu().limits.last_prefetch_register;
        if u32::from(prefetch.register) > last_register {
            let message = format!("a prefetch writes a register whose number is above {last_register}");
            return Err(Fault::new("state", message));
        }
        let [texture, sampler] = match prefetch.sets {
            Some([texture_set, sampler_set]) => [
                launch.descriptor(texture_set.into(), prefetch.texture.into())?,
                launch.descriptor(sampler_set.into(), prefetch.sampler.into())?,
            ],
            None => plain_descriptors(launch, [prefetch.texture.into(), prefetch.sampler.into()]),
        };
        if let Some(touches) = launch.memory.touches() {
            touches.add(Access::Read, texture, Touch::View(texture));
        }
        let request = Request {
            first: &[s, t],
            lanes: self.control.running,
            mask: prefetch.mask,
            ..request(&Instruction::new(Opcode::Sam))
        };
        let results = &mut self.texture_rows.results;
        texture::execute(&launch.texture_unit(), texture, sampler, &request, results)?;

        for component in components(prefetch.mask) {
            // Faults if the register is outside the footprint.
            self.find(prefetch.register + component, prefetch.half)?;
            let register = Operand::register((prefetch.register + component).into(), prefetch.half);
            let row = &mut self.texture_rows.results[usize::from(component)];
            if prefetch.half {
                convert::NARROW_TEXEL.apply(row, self.registers.wide);
            }
            self.registers.take(register, row);
            self.prefetched.push(register);
        }
        Ok(())
    }
}

/// The request without its operands.
#[inline(always)]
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
    Request {
        op,
        three_d: instruction.has(Flags::THREE_D),
        array: instruction.has(Flags::ARRAY),
        shadow: instruction.has(Flags::SHADOW),
        offset: instruction.has(Flags::OFFSET),
        clamp: instruction.has(Flags::CLAMP),
        first: &[],
        second: &[],
        mask: instruction.mask,
        lanes: 0,
        is_part: false,
    }
}

/// The addresses of a texture's and a sampler's descriptors in the stage's own tables.
fn plain_descriptors(launch: &Launch, [texture, sampler]: [u32; 2]) -> [u64; 2] {
    [
        launch.bindings.textures.wrapping_add(u64::from(texture) * u64::from(SLOT_BYTES)),
        launch.bindings.samplers.wrapping_add(u64::from(sampler) * SAMPLER_BYTES),
    ]
}

/// The addresses of the descriptors of a texture and a sampler, from their indices.
fn descriptors(
    launch: &Launch,
    instruction: &Instruction,
    extension: Option<Extension>,
    [texture, sampler]: [u32; 2],
) -> Result<[u64; 2], Fault> {
    let Some(set) = instruction.binding.set.map(u32::from) else {
        return Ok(plain_descriptors(launch, [texture, sampler]));
    };
    let sampler_set = match extension {
        Some(extension) if instruction.opcode.takes_sampler() => extension.sampler_set,
        _ => set,
    };
    let texture = launch.descriptor(set, texture)?;
    // Integer fetches name a sampler that nothing reads. Any other instruction faults when it reads address 0.
    let sampler = launch.descriptor(sampler_set, sampler).unwrap_or(0);
    Ok([texture, sampler])
}

impl Run<'_> {
    #[inline(never)]
    pub(super) fn sample(&mut self, instruction: &Instruction, source_counts: [u8; 2]) -> Result<(), Fault> {
        let binding = instruction.binding;
        let extension =
            if binding.uses_a1 { Some(Extension::unpack(self.uniform(Operand::A1, "a1.x")?)) } else { None };
        let mut immediates = [binding.index.into(), binding.sampler.into()];
        if let Some(extension) = extension {
            immediates[usize::from(binding.a1_has_sampler)] = extension.index;
        }
        let reads_buffer = instruction.opcode == Opcode::Isam && !instruction.has(Flags::ONE_D);
        self.for_each_index(instruction, immediates, |run, indices, lanes| {
            let [texture, sampler] = descriptors(run.launch, instruction, extension, indices)?;
            run.record_resource(instruction, texture, lanes)?;
            if reads_buffer {
                run.load_elements(instruction, texture, component_span(instruction.mask), lanes)
            } else if run.fetches_record(instruction, texture)? {
                run.load_record(instruction, texture, component_span(instruction.mask), lanes)
            } else {
                run.sample_lanes(instruction, source_counts, [texture, sampler], lanes)
            }
        })?;
        // `isam.v` gives a buffer's bits as they are.
        let narrows = instruction.ty == Type::F16 && !instruction.has(Flags::VECTOR);
        self.write_results(instruction, instruction.mask, narrows);
        Ok(())
    }

    pub(super) fn fetches_record(&self, instruction: &Instruction, texture: u64) -> Result<bool, Fault> {
        let is_plain_fetch = instruction.opcode == Opcode::Isam && instruction.has(Flags::ONE_D);
        Ok(is_plain_fetch && record_elements(self.launch.memory, texture)?.is_some())
    }

    fn sample_lanes(
        &mut self,
        instruction: &Instruction,
        source_counts: [u8; 2],
        [texture, sampler]: [u64; 2],
        lanes: u128,
    ) -> Result<(), Fault> {
        let Wave { registers, texture_rows, .. } = &mut *self.wave;
        let TextureRows { results, sources, are_flushed, .. } = texture_rows;
        let request = request(instruction);
        let first_count = usize::from(source_counts[0]);
        let count = first_count + usize::from(source_counts[1]);
        debug_assert!(count <= MAX_TEXTURE_SOURCES);

        // The texture unit takes 32 bits, so halves are widened, each as the kind of number that it is.
        let all_integers = matches!(request.op, Op::Fetch | Op::FetchLod | Op::FetchSample | Op::Size);
        let offsets = first_count..first_count + request.offset_count();
        let mut rows: [&Row; MAX_TEXTURE_SOURCES] = [&ZEROS; MAX_TEXTURE_SOURCES];
        for (index, (row, scratch)) in rows[..count].iter_mut().zip(sources).enumerate() {
            let (vector, component) = if index < first_count { (0, index) } else { (1, index - first_count) };
            let register = nth(instruction.src[vector], component);
            *row = if register.half {
                let is_integer = all_integers || offsets.contains(&index);
                let extend = if is_integer { convert::SIGN_EXTEND } else { convert::WIDEN };
                registers.copy(register, scratch);
                extend.apply(scratch, registers.wide);
                scratch
            } else {
                registers.read(register, scratch)
            };
        }
        let is_part = lanes != registers.enabled;
        let request =
            Request { first: &rows[..first_count], second: &rows[first_count..count], lanes, is_part, ..request };
        *are_flushed = texture::execute(&self.launch.texture_unit(), texture, sampler, &request, results)? && !is_part;
        Ok(())
    }
}
