//! Draws, and the buffers that they take their vertices from.

use super::CommandBuffer;
use super::executor::Executor;
use crate::icd::Obj;
use crate::icd::error::Result;
use crate::resource::buffer::Buffer;
use ash::vk;
use memoffset::offset_of;
use neep_compiler::Parameter;
use neep_gpu::Memory;
use neep_hw::draw::{DrawCall, Indices, Span};

/// The operands of one draw.
#[derive(Clone, Copy)]
struct Operands {
    count: u32,
    instances: u32,
    /// The first vertex or index.
    first: u32,
    /// Present for an indexed draw.
    vertex_offset: Option<i32>,
    first_instance: u32,
}

impl Operands {
    fn read(memory: &Memory, address: u64) -> Result<Self> {
        use vk::DrawIndirectCommand as Draw;
        let member = |offset: usize| memory.load::<u32>(address + offset as u64);
        Ok(Self {
            count: member(offset_of!(Draw, vertex_count))?,
            instances: member(offset_of!(Draw, instance_count))?,
            first: member(offset_of!(Draw, first_vertex))?,
            vertex_offset: None,
            first_instance: member(offset_of!(Draw, first_instance))?,
        })
    }

    fn read_indexed(memory: &Memory, address: u64) -> Result<Self> {
        use vk::DrawIndexedIndirectCommand as Draw;
        let member = |offset: usize| memory.load::<u32>(address + offset as u64);
        Ok(Self {
            count: member(offset_of!(Draw, index_count))?,
            instances: member(offset_of!(Draw, instance_count))?,
            first: member(offset_of!(Draw, first_index))?,
            vertex_offset: Some(member(offset_of!(Draw, vertex_offset))?.cast_signed()),
            first_instance: member(offset_of!(Draw, first_instance))?,
        })
    }
}

impl Executor<'_> {
    fn draw_one(&mut self, operands: Operands, draw_id: u32) -> Result {
        let Operands { count, instances, first, vertex_offset, first_instance } = operands;
        if count == 0 || instances == 0 {
            return Ok(());
        }
        let graphics = &self.graphics;
        let mut state = graphics.draw_state(self.tess_factor_address())?;
        let indices = vertex_offset.map(|base_vertex| Indices {
            buffer: graphics.index_buffer,
            index_bytes: graphics.index_bytes,
            restart: graphics.state.primitive_restart,
            base_vertex,
        });
        state.call = DrawCall { indices, first, count, first_instance, instances, ..state.call };
        let patch_points = graphics.state.patch_points;
        let counters = self.draw(&state, &|parameter| match parameter {
            Parameter::DrawId => draw_id,
            Parameter::BaseVertex => vertex_offset.map_or(first, i32::cast_unsigned),
            Parameter::BaseInstance => first_instance,
            Parameter::PatchVertices => patch_points,
            _ => 0,
        })?;
        self.graphics.advance_feedback(counters.feedback_offsets);
        Ok(())
    }
}

pub fn vkCmdBindIndexBuffer(
    buffer: &Obj<CommandBuffer>,
    indices: Option<&Obj<Buffer>>,
    offset: u64,
    kind: vk::IndexType,
) {
    let span = indices.map_or_else(Span::default, |indices| indices.span(offset, vk::WHOLE_SIZE));
    let bytes = match kind {
        vk::IndexType::UINT16 => 2,
        vk::IndexType::UINT32 => 4,
        _ => 1,
    };
    buffer.set(move |executor| {
        executor.graphics.index_buffer = span;
        executor.graphics.index_bytes = bytes;
    });
}

pub fn vkCmdBindVertexBuffers(
    buffer: &Obj<CommandBuffer>,
    first: u32,
    count: u32,
    sources: &[Option<&Obj<Buffer>>],
    offsets: &[u64],
) {
    vkCmdBindVertexBuffers2(buffer, first, count, sources, offsets, &[], &[]);
}

pub fn vkCmdBindVertexBuffers2(
    buffer: &Obj<CommandBuffer>,
    first: u32,
    _count: u32,
    sources: &[Option<&Obj<Buffer>>],
    offsets: &[u64],
    sizes: &[u64],
    strides: &[u64],
) {
    let spans = sources.iter().enumerate().map(|(index, source)| {
        let size = sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
        source.map_or_else(Span::default, |source| source.span(offsets[index], size))
    });
    let spans: Vec<Span> = spans.collect();
    let strides: Vec<u32> = strides.iter().map(|&stride| stride as u32).collect();
    buffer.set(move |executor| {
        executor.graphics.vertex_buffers[first as usize..][..spans.len()].copy_from_slice(&spans);
        executor.graphics.state.strides[first as usize..][..strides.len()].copy_from_slice(&strides);
    });
}

pub fn vkCmdDraw(buffer: &Obj<CommandBuffer>, count: u32, instances: u32, first: u32, first_instance: u32) {
    let operands = Operands { count, instances, first, vertex_offset: None, first_instance };
    buffer.record(move |executor| executor.draw_one(operands, 0));
}

pub fn vkCmdDrawIndexed(
    buffer: &Obj<CommandBuffer>,
    count: u32,
    instances: u32,
    first: u32,
    vertex_offset: i32,
    first_instance: u32,
) {
    let operands = Operands { count, instances, first, vertex_offset: Some(vertex_offset), first_instance };
    buffer.record(move |executor| executor.draw_one(operands, 0));
}

/// Draws whose operands are in memory.
#[derive(Clone, Copy)]
struct Indirect {
    indexed: bool,
    address: u64,
    stride: u32,
    most: u32,
    /// The address of the count of draws, if that is not `most`.
    counter: Option<u64>,
}

impl Indirect {
    fn record(self, buffer: &CommandBuffer) {
        buffer.record(move |executor| {
            let draws = self.counter.map_or(Ok(self.most), |address| executor.memory().load(address))?;
            for draw_id in 0..draws.min(self.most) {
                let address = self.address + u64::from(draw_id) * u64::from(self.stride);
                let read = if self.indexed { Operands::read_indexed } else { Operands::read };
                executor.draw_one(read(&executor.memory(), address)?, draw_id)?;
            }
            Ok(())
        });
    }
}

pub fn vkCmdDrawIndirect(buffer: &Obj<CommandBuffer>, operands: &Obj<Buffer>, offset: u64, most: u32, stride: u32) {
    Indirect { indexed: false, address: operands.address(offset), stride, most, counter: None }.record(buffer);
}

pub fn vkCmdDrawIndexedIndirect(
    buffer: &Obj<CommandBuffer>,
    operands: &Obj<Buffer>,
    offset: u64,
    most: u32,
    stride: u32,
) {
    Indirect { indexed: true, address: operands.address(offset), stride, most, counter: None }.record(buffer);
}

pub fn vkCmdDrawIndirectCount(
    buffer: &Obj<CommandBuffer>,
    operands: &Obj<Buffer>,
    offset: u64,
    counter: &Obj<Buffer>,
    counter_offset: u64,
    most: u32,
    stride: u32,
) {
    let counter = Some(counter.address(counter_offset));
    Indirect { indexed: false, address: operands.address(offset), stride, most, counter }.record(buffer);
}

pub fn vkCmdDrawIndexedIndirectCount(
    buffer: &Obj<CommandBuffer>,
    operands: &Obj<Buffer>,
    offset: u64,
    counter: &Obj<Buffer>,
    counter_offset: u64,
    most: u32,
    stride: u32,
) {
    let counter = Some(counter.address(counter_offset));
    Indirect { indexed: true, address: operands.address(offset), stride, most, counter }.record(buffer);
}

pub fn vkCmdDrawIndirectByteCountEXT(
    buffer: &Obj<CommandBuffer>,
    instances: u32,
    first_instance: u32,
    counter: &Obj<Buffer>,
    counter_offset: u64,
    skipped_bytes: u32,
    stride: u32,
) {
    let address = counter.address(counter_offset);
    buffer.record(move |executor| {
        let written_bytes: u32 = executor.memory().load(address)?;
        let count = written_bytes.saturating_sub(skipped_bytes).checked_div(stride).unwrap_or(0);
        executor.draw_one(Operands { count, instances, first: 0, vertex_offset: None, first_instance }, 0)
    });
}
