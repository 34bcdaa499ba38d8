//! Accesses through descriptors: uniform buffers, storage buffers and storage images. Outside a descriptor's range,
//! loads give zero and stores are dropped.

use neep_hw::descriptor::UboDescriptor;
use neep_isa::{Flags, Instruction, Opcode, Operand, Type};

use super::Run;
use super::atomic::{AtomicOperands, exchange_wide};
use super::elements::{buffer_range, first_element, index_unit, record_elements};
use crate::mask::{MAX_LANES, prefix_length};
use crate::memory::Scalar;
use crate::shader::convert;
use crate::shader::registers::{Registers, nth};
use crate::shader::wave::{TextureRows, Wave};
use crate::texel::scattered;
use crate::texture::{Results, StorageImage};
use crate::{Fault, Memory, Span, simd};

/// The bytes of a storage buffer. A null descriptor has none.
fn storage_buffer(memory: &Memory, descriptor: u64) -> Result<Span<'_>, Fault> {
    match buffer_range(memory, descriptor)? {
        Some(buffer) if !buffer.is_buffer => Err(Fault::new("descriptor", "an untyped access to an image")),
        // Turnip gives an array of records the greatest size there is.
        Some(buffer) if buffer.record_elements > 1 && buffer.has_address => {
            let rest = memory.span_from(buffer.start)?;
            rest.slice(0, rest.len().min(buffer.bytes as usize))
        }
        Some(buffer) if buffer.record_elements == 1 && buffer.bytes > 0 => memory.span(buffer.start, buffer.bytes),
        _ => Ok(Span::EMPTY),
    }
}

/// The bytes of a uniform buffer. Its size is rounded up to a vec4, which may pass the end of its allocation.
fn uniform_buffer(memory: &Memory, descriptor: u64) -> Result<Span<'_>, Fault> {
    let UboDescriptor { address, vec4s } = UboDescriptor::unpack(&memory.load_dwords(descriptor)?);
    if vec4s == 0 {
        return Ok(Span::EMPTY);
    }
    let rest = memory.span_from(address)?;
    rest.slice(0, rest.len().min(16 * vec4s as usize))
}

#[inline(always)]
fn load<T: Scalar>(cells: &[T::Cell], index: usize) -> u32 {
    cells.get(index).map_or(0, |cell| T::load(cell).into())
}

/// Loads consecutive elements into `rows`, from where `first` says for each of `lanes`.
#[inline(always)]
fn gather<T: Scalar>(
    span: Span,
    lanes: u128,
    first: impl Fn(usize) -> usize,
    rows: &mut [simd::Buffer],
) -> Result<(), Fault> {
    let cells = span.cells::<T>()?;
    for (component, row) in rows.iter_mut().enumerate() {
        let row: &mut simd::Row = row;
        // Without gaps among the lanes, a plain loop does, and vectorises.
        if let Some(count) = prefix_length(lanes) {
            for (lane, value) in row[..count].iter_mut().enumerate() {
                *value = load::<T>(cells, first(lane) + component);
            }
        } else {
            simd::each(lanes, |lane| row[lane] = load::<T>(cells, first(lane) + component));
        }
    }
    Ok(())
}

/// The elements that a load from `first` on may want.
#[inline(always)]
fn load_vector<T: Scalar>(span: Span, first: usize) -> Result<[u32; 4], Fault> {
    let cells = span.cells::<T>()?;
    Ok([0, 1, 2, 3].map(|component| load::<T>(cells, first + component)))
}

/// The index of `lanes`, if they are all the enabled fibers and agree on it. They often do, and one read then serves all.
#[inline(always)]
fn common_index(registers: &Registers, index: Operand, lanes: u128, scratch: &mut simd::Row) -> Option<u32> {
    (lanes == registers.enabled).then(|| registers.common(index, lanes, scratch))?
}

/// Whether an access to these lanes is quicker for whole rows than lane by lane.
fn fills_rows(lanes: u128) -> bool {
    matches!(prefix_length(lanes), Some(simd::NARROW_LANES | MAX_LANES))
}

/// The offset in bytes of each lane's element. One that 32 bits cannot hold is beyond any buffer.
fn byte_offsets(elements: &simd::Row, first: i32, element_bytes: usize, out: &mut simd::Row, wide: bool) {
    let shift = element_bytes.ilog2();
    simd::lanewise!(out, wide, |elements| {
        let element = elements.wrapping_add_signed(first);
        if element > u32::MAX >> shift { u32::MAX } else { element << shift }
    });
}

/// The texel that a fiber's coordinates name.
fn texel(image: &StorageImage, registers: &Registers, instruction: &Instruction, lane: usize) -> [u32; 3] {
    let count = usize::from(instruction.dimensions);
    let mut coordinates = [0; 3];
    for (axis, coordinate) in coordinates[..count].iter_mut().enumerate() {
        *coordinate = registers.read_lane(nth(instruction.src[0], axis), lane);
    }
    coordinates[0] = coordinates[0].wrapping_add_signed(instruction.offset);
    image.coordinates(&coordinates[..count])
}

fn set_lane(results: &mut Results, lane: usize, values: &[u32]) {
    for (row, &value) in results.iter_mut().zip(values) {
        row[lane] = value;
    }
}

impl Run<'_> {
    pub(super) fn access_resource(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        use Opcode::*;
        let count = usize::from(instruction.count);
        let typed = instruction.has(Flags::TYPED);
        let writes = matches!(instruction.opcode, Stib | AtomicB);
        self.for_each_index(instruction, [instruction.binding.index.into()], |run, [index], lanes| {
            let descriptor = match instruction.binding.set {
                Some(set) => run.launch.descriptor(set.into(), index)?,
                None if matches!(instruction.opcode, Ldc | LdcK) => run.launch.uniform_descriptor(index),
                None => return Err(Fault::new("descriptor", "storage buffers and images must be bindless")),
            };
            let lanes = if writes { lanes & run.live() } else { lanes };
            run.record_resource(instruction, descriptor, lanes)?;
            match instruction.opcode {
                Ldc => run.load_uniforms(instruction, descriptor, lanes),
                LdcK => run.copy_uniforms(instruction, descriptor),
                Ldib if !typed && instruction.dimensions > 1 => run.load_record(instruction, descriptor, count, lanes),
                Stib if !typed && instruction.dimensions > 1 => Err(Fault::unsupported("a store to a record")),
                Ldib if !typed => run.load_elements(instruction, descriptor, count, lanes),
                Stib if !typed && instruction.ty.is_half() => run.store_elements::<u16>(instruction, descriptor, lanes),
                Stib if !typed => run.store_elements::<u32>(instruction, descriptor, lanes),
                AtomicB if instruction.ty == Type::U64 => run.exchange_pairs(instruction, descriptor, lanes),
                AtomicB => run.update_element(instruction, descriptor, lanes),
                _ => run.access_image(instruction, descriptor, lanes),
            }
        })?;
        let components = match instruction.opcode {
            AtomicB if instruction.ty == Type::U64 => 2,
            Ldc | Ldib | AtomicB => count,
            Resinfo => 3,
            _ => 0,
        };
        self.write_results(instruction, (1 << components) - 1, typed && instruction.ty == Type::F16);
        Ok(())
    }

    /// `ldc`.
    fn load_uniforms(&mut self, instruction: &Instruction, descriptor: u64, lanes: u128) -> Result<(), Fault> {
        let span = uniform_buffer(self.launch.memory, descriptor)?;
        let Wave { registers, texture_rows, scratch: [scratch, ..], .. } = &mut *self.wave;
        let rows = &mut texture_rows.results[..instruction.count.into()];
        let vec4 = instruction.src[0];
        let dword = |vec4: u32| 4 * vec4 as usize + instruction.offset as usize;
        if let Some(vec4) = common_index(registers, vec4, lanes, scratch) {
            texture_rows.agreed = Some(load_vector::<u32>(span, dword(vec4))?);
            return Ok(());
        }
        let vec4s = registers.read(vec4, scratch);
        gather::<u32>(span, lanes, |lane| dword(vec4s[lane]), rows)
    }

    /// `ldc.k`.
    fn copy_uniforms(&mut self, instruction: &Instruction, descriptor: u64) -> Result<(), Fault> {
        let cells = uniform_buffer(self.launch.memory, descriptor)?.cells::<u32>()?;
        let registers = &self.wave.registers;
        // Both count dwords.
        let to = registers.read_first(Operand::A1) as usize;
        let from = 4 * registers.read_first(instruction.src[0]) as usize;
        let step = self.launch.gpu().limits.uniform_copy_step as usize;
        if !to.is_multiple_of(4 * step) || !from.is_multiple_of(4 * step) {
            return Err(Fault::new("operand", format!("both offsets of ldc.k must be multiples of {step} vec4")));
        }
        let consts = self.writable_consts(to, 4 * usize::from(instruction.count))?;
        for (dword, value) in (from..).zip(consts) {
            *value = load::<u32>(cells, dword);
        }
        Ok(())
    }

    /// Untyped `ldib`, and `isam.v`.
    pub(super) fn load_elements(
        &mut self,
        instruction: &Instruction,
        descriptor: u64,
        count: usize,
        lanes: u128,
    ) -> Result<(), Fault> {
        let span = storage_buffer(self.launch.memory, descriptor)?;
        let Wave { registers, texture_rows, scratch, .. } = &mut *self.wave;
        let TextureRows { results, agreed, sources: [indices, offsets, ..], .. } = texture_rows;
        let (offset, is_half, rows) = (instruction.offset, instruction.ty.is_half(), &mut results[..count]);
        let first = |element: u32| element.wrapping_add_signed(offset) as usize;
        if let Some(first) = common_index(registers, instruction.src[0], lanes, indices).map(first) {
            *agreed = Some(if is_half { load_vector::<u16>(span, first)? } else { load_vector::<u32>(span, first)? });
            return Ok(());
        }
        let elements = registers.read(instruction.src[0], indices);
        if is_half {
            return gather::<u16>(span, lanes, |lane| first(elements[lane]), rows);
        }
        if lanes != registers.enabled || !fills_rows(lanes) {
            return gather::<u32>(span, lanes, |lane| first(elements[lane]), rows);
        }
        span.check_alignment::<u32>()?;
        let wide = simd::is_wide(lanes);
        byte_offsets(elements, offset, 4, offsets, wide);
        for (component, row) in rows.iter_mut().enumerate() {
            scattered::gather(span.after(4 * component), 4, offsets, scratch, wide);
            row.swap_bits(&mut scratch[0]);
        }
        Ok(())
    }

    /// Untyped `ldib` with two coordinates, and `isam` of an array of records.
    pub(super) fn load_record(
        &mut self,
        instruction: &Instruction,
        descriptor: u64,
        count: usize,
        lanes: u128,
    ) -> Result<(), Fault> {
        let memory = self.launch.memory;
        if instruction.ty.is_half() {
            return Err(Fault::unsupported("a load of halves from a record"));
        }
        let record_elements = record_elements(memory, descriptor)?.unwrap_or(1);
        let Wave { registers, texture_rows, .. } = &mut *self.wave;
        let first = |lane: usize| first_element(registers, instruction, record_elements, lane);
        gather::<u32>(storage_buffer(memory, descriptor)?, lanes, first, &mut texture_rows.results[..count])
    }

    /// Untyped `stib`.
    fn store_elements<T: Scalar>(
        &mut self,
        instruction: &Instruction,
        descriptor: u64,
        lanes: u128,
    ) -> Result<(), Fault> {
        let span = storage_buffer(self.launch.memory, descriptor)?;
        span.check_alignment::<T>()?;
        let Wave { registers, texture_rows, scratch, .. } = &mut *self.wave;
        let [indices, offsets, ..] = &mut texture_rows.sources;
        let elements = registers.read(instruction.src[0], indices);
        byte_offsets(elements, instruction.offset, size_of::<T>(), offsets, simd::is_wide(lanes));
        for component in 0..usize::from(instruction.count) {
            registers.copy(nth(instruction.src[Instruction::DATA], component), &mut scratch[0]);
            scattered::scatter(span.after(component * size_of::<T>()), size_of::<T>(), offsets, scratch, lanes);
        }
        Ok(())
    }

    /// `atomic.b`.
    fn update_element(&mut self, instruction: &Instruction, descriptor: u64, lanes: u128) -> Result<(), Fault> {
        let memory = self.launch.memory;
        let unit = self.launch.texture_unit();
        let Wave { registers, texture_rows, .. } = &mut *self.wave;
        let image = instruction.has(Flags::TYPED).then(|| StorageImage::load(&unit, descriptor)).transpose()?;
        let cells = if image.is_some() { &[] } else { storage_buffer(memory, descriptor)?.cells::<u32>()? };
        simd::try_each(lanes, |lane| {
            let cell = match &image {
                Some(image) => {
                    let address = image.address(texel(image, registers, instruction, lane));
                    address.map(|address| memory.span(address, 4)?.atomic(0)).transpose()?
                }
                None => cells.get(registers.read_lane(instruction.src[0], lane) as usize),
            };
            // The old value goes to the first register of the vector, and the operands follow it.
            let operands = AtomicOperands::read(registers, instruction, nth(instruction.dst, 1), lane);
            texture_rows.results[0][lane] = cell.map_or(0, |cell| operands.apply(instruction, cell));
            Ok(())
        })
    }

    /// `atomic.b` of 64 bits.
    fn exchange_pairs(&mut self, instruction: &Instruction, descriptor: u64, lanes: u128) -> Result<(), Fault> {
        let memory = self.launch.memory;
        let unit = self.launch.texture_unit();
        let Wave { registers, texture_rows, .. } = &mut *self.wave;
        let image = instruction.has(Flags::TYPED).then(|| StorageImage::load(&unit, descriptor)).transpose()?;
        let buffer = if image.is_some() { Span::EMPTY } else { storage_buffer(memory, descriptor)? };
        simd::try_each(lanes, |lane| {
            let place = match &image {
                Some(image) => {
                    let address = image.address(texel(image, registers, instruction, lane));
                    address.map(|address| memory.span(address, 8)).transpose()?
                }
                None => buffer
                    .slice(index_unit(instruction) as usize * first_element(registers, instruction, 1, lane), 8)
                    .ok(),
            };
            let cell = place.map(|place| place.wide_atomic(0)).transpose()?;
            let old =
                cell.map_or([0; 2], |cell| exchange_wide(registers, instruction, nth(instruction.dst, 2), lane, cell));
            set_lane(&mut texture_rows.results, lane, &old);
            Ok(())
        })
    }

    /// Typed `ldib` and `stib`, and `resinfo`.
    fn access_image(&mut self, instruction: &Instruction, descriptor: u64, lanes: u128) -> Result<(), Fault> {
        let image = StorageImage::load(&self.launch.texture_unit(), descriptor)?;
        let Wave { registers, texture_rows, scratch, .. } = &mut *self.wave;
        let results = &mut texture_rows.results;
        match instruction.opcode {
            Opcode::Resinfo => simd::each(lanes, |lane| set_lane(results, lane, &image.size())),
            Opcode::Ldib => {
                simd::each(lanes, |lane| {
                    let color = image.read(texel(&image, registers, instruction, lane));
                    set_lane(results, lane, &color);
                });
            }
            _ => {
                for (component, row) in scratch.iter_mut().enumerate() {
                    if component < instruction.count.into() {
                        registers.copy(nth(instruction.src[Instruction::DATA], component), row);
                        if let Some(extend) = convert::extend(instruction.ty) {
                            extend.apply(row, registers.wide);
                        }
                    } else {
                        simd::fill(row, registers.wide, 0);
                    }
                }
                let places = [0, 1, 2].map(|axis| nth(instruction.src[0], axis));
                let places = &places[..instruction.dimensions.into()];
                let mut left = lanes;
                if instruction.offset == 0 && places.iter().all(|place| place.is_per_fiber() && !place.half) {
                    let row = |axis: usize| places.get(axis).map_or(&simd::ZEROS, |&place| registers.full(place));
                    left = image.write_rows([0, 1, 2].map(row), scratch.each_ref().map(|it| simd::floats(it)), lanes);
                }
                simd::each(left, |lane| {
                    let color = [0, 1, 2, 3].map(|component| scratch[component][lane]);
                    image.write(texel(&image, registers, instruction, lane), color);
                });
            }
        }
        Ok(())
    }
}
