//! Draws, and the buffers that they take their vertices from.

use super::CommandBuffer;
use super::bind_point::BindPoint;
use super::graphics::{Bound, DrawParameters};
use super::recorder::Recorder;
use crate::icd::error::{Done, Result, Void};
use crate::icd::{App, Obj, Strided};
use crate::pipeline::groups::Groups;
use crate::pipeline::state::READERS;
use crate::resource::buffer::Buffer;
use ash::vk;
use neep_hw::draw::Span;
use neep_hw::packets::{Initiator, Modes};
use neep_hw::write::{Caches, IndirectDraws};

impl Recorder {
    #[inline]
    fn prepare_draw(&mut self, is_indexed: bool, parameters: DrawParameters) -> Result<Initiator> {
        self.link_shaders(self.drawing()?)?;
        self.fold_sets(BindPoint::GRAPHICS)?;
        let point = &self.bind_points[BindPoint::GRAPHICS];
        let pipeline = point.pipeline()?;
        let baked = pipeline.baked()?;
        let bound = Bound { device: &self.device, baked, sets: &point.sets, push_constants: &self.push_constants };
        self.out.blame(Some(pipeline));
        let initiator = self.graphics.prepare(&mut self.out, &bound, is_indexed, parameters);
        let initiator = initiator.map_err(|error| error.about(pipeline))?;
        self.contents.draws = self.contents.draws.saturating_add(1);
        // The binning pass would cost as much again as the draw.
        self.contents.needs_sysmem |= initiator.has_tessellation;
        self.contents.reads_targets |= self.graphics.state.reads_targets();
        self.dirty = Caches { posted: self.dirty.posted, ..Caches::ALL };
        Ok(initiator)
    }

    /// `id` is the draw's place among those of one command.
    #[inline]
    fn draw(&mut self, id: u32, draw: vk::MultiDrawInfoEXT, instances: u32, first_instance: u32) -> Result {
        let initiator = self.prepare_draw(false, Some([id, draw.first_vertex, first_instance]))?;
        self.out.packets().draw(initiator, draw.vertex_count, instances);
        Ok(())
    }

    #[inline]
    fn draw_indexed(
        &mut self,
        id: u32,
        draw: vk::MultiDrawIndexedInfoEXT,
        instances: u32,
        first_instance: u32,
    ) -> Result {
        let initiator = self.prepare_draw(true, Some([id, draw.vertex_offset.cast_unsigned(), first_instance]))?;
        let indices = self.graphics.index_buffer;
        self.out.packets().draw_indexed(initiator, draw.index_count, instances, draw.first_index, indices);
        Ok(())
    }

    fn draw_indirect(&mut self, is_indexed: bool, draws: IndirectDraws) -> Result {
        let initiator = self.prepare_draw(is_indexed, None)?;
        let program = &self.bind_points[BindPoint::GRAPHICS].pipeline()?.baked()?.program;
        let indices = is_indexed.then_some(self.graphics.index_buffer);
        let [place, binning_place] = [&program.main, &program.binning].map(|stages| stages.draw_parameters);
        let packets = self.out.packets();
        // The firmware reads the operands ahead of a wait.
        packets.stop_prefetching();
        if place == binning_place || self.device.settings.tiles == Some(false) {
            packets.draw_indirect(initiator, draws, indices, place);
        } else {
            packets.only_in(Modes::BINNING, |packets| packets.draw_indirect(initiator, draws, indices, binning_place));
            packets.only_in(Modes::RENDERING, |packets| packets.draw_indirect(initiator, draws, indices, place));
        }
        Ok(())
    }
}

pub fn vkCmdBindIndexBuffer(
    buffer: &Obj<CommandBuffer>,
    indices: Option<&Obj<Buffer>>,
    offset: u64,
    kind: vk::IndexType,
) -> Void {
    vkCmdBindIndexBuffer2KHR(buffer, indices, offset, vk::WHOLE_SIZE, kind)
}

pub fn vkCmdBindIndexBuffer2KHR(
    buffer: &Obj<CommandBuffer>,
    indices: Option<&Obj<Buffer>>,
    offset: u64,
    size: u64,
    kind: vk::IndexType,
) -> Void {
    buffer.write(|Recorder { graphics, .. }| {
        graphics.index_buffer = indices.map_or_else(Span::default, |indices| indices.span(offset, size));
        graphics.index_bytes_log2 = match kind {
            vk::IndexType::UINT16 => 1,
            vk::IndexType::UINT32 => 2,
            _ => 0,
        };
        graphics.stale |= Groups::DRAW;
    })
}

pub fn vkCmdBindVertexBuffers(
    buffer: &Obj<CommandBuffer>,
    first: u32,
    count: u32,
    sources: &[Option<&Obj<Buffer>>],
    offsets: &[u64],
) -> Void {
    vkCmdBindVertexBuffers2(buffer, first, count, sources, offsets, &[], &[])
}

pub fn vkCmdBindVertexBuffers2(
    buffer: &Obj<CommandBuffer>,
    first: u32,
    _count: u32,
    sources: &[Option<&Obj<Buffer>>],
    offsets: &[u64],
    sizes: &[u64],
    strides: &[u64],
) -> Void {
    let first = first as usize;
    buffer.write(|Recorder { graphics, .. }| {
        for (index, source) in sources.iter().enumerate() {
            let size = sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
            graphics.vertex_buffers[first + index] =
                source.map_or_else(Span::default, |it| it.span(offsets[index], size));
        }
        graphics.vertex_buffer_count = graphics.vertex_buffer_count.max(first + sources.len());
        graphics.stale |= Groups::VERTEX_BUFFERS;
        for (binding, &stride) in (first..).zip(strides) {
            graphics.state.strides[binding] = stride as u32;
            graphics.stale |= READERS.strides;
        }
    })
}

pub fn vkCmdDraw(buffer: &Obj<CommandBuffer>, count: u32, instances: u32, first: u32, first_instance: u32) -> Void {
    let draw = vk::MultiDrawInfoEXT { first_vertex: first, vertex_count: count };
    buffer.record(|recorder| recorder.draw(0, draw, instances, first_instance))
}

pub fn vkCmdDrawIndexed(
    buffer: &Obj<CommandBuffer>,
    count: u32,
    instances: u32,
    first: u32,
    vertex_offset: i32,
    first_instance: u32,
) -> Void {
    let draw = vk::MultiDrawIndexedInfoEXT { first_index: first, index_count: count, vertex_offset };
    buffer.record(|recorder| recorder.draw_indexed(0, draw, instances, first_instance))
}

pub fn vkCmdDrawMultiEXT(
    buffer: &Obj<CommandBuffer>,
    _count: u32,
    draws: Strided<vk::MultiDrawInfoEXT>,
    instances: u32,
    first_instance: u32,
    _stride: u32,
) -> Void {
    buffer.record(|recorder| {
        (0..).zip(draws.iter()).try_for_each(|(id, draw)| recorder.draw(id, draw, instances, first_instance))
    })
}

pub fn vkCmdDrawMultiIndexedEXT(
    buffer: &Obj<CommandBuffer>,
    _count: u32,
    draws: Strided<vk::MultiDrawIndexedInfoEXT>,
    instances: u32,
    first_instance: u32,
    _stride: u32,
    common_offset: Option<&App<i32>>,
) -> Void {
    let draws = draws.iter().map(|draw| common_offset.map_or(draw, |offset| draw.vertex_offset(**offset)));
    buffer.record(|recorder| {
        (0..).zip(draws).try_for_each(|(id, draw)| recorder.draw_indexed(id, draw, instances, first_instance))
    })
}

fn record_indirect(buffer: &CommandBuffer, is_indexed: bool, draws: IndirectDraws) -> Void {
    if draws.most == 0 { Ok(Done) } else { buffer.record(|recorder| recorder.draw_indirect(is_indexed, draws)) }
}

pub fn vkCmdDrawIndirect(
    buffer: &Obj<CommandBuffer>,
    operands: &Obj<Buffer>,
    offset: u64,
    most: u32,
    stride: u32,
) -> Void {
    record_indirect(buffer, false, IndirectDraws { address: operands.address(offset), stride, most, counter: None })
}

pub fn vkCmdDrawIndexedIndirect(
    buffer: &Obj<CommandBuffer>,
    operands: &Obj<Buffer>,
    offset: u64,
    most: u32,
    stride: u32,
) -> Void {
    record_indirect(buffer, true, IndirectDraws { address: operands.address(offset), stride, most, counter: None })
}

pub fn vkCmdDrawIndirectCount(
    buffer: &Obj<CommandBuffer>,
    operands: &Obj<Buffer>,
    offset: u64,
    counter: &Obj<Buffer>,
    counter_offset: u64,
    most: u32,
    stride: u32,
) -> Void {
    let counter = Some(counter.address(counter_offset));
    record_indirect(buffer, false, IndirectDraws { address: operands.address(offset), stride, most, counter })
}

pub fn vkCmdDrawIndexedIndirectCount(
    buffer: &Obj<CommandBuffer>,
    operands: &Obj<Buffer>,
    offset: u64,
    counter: &Obj<Buffer>,
    counter_offset: u64,
    most: u32,
    stride: u32,
) -> Void {
    let counter = Some(counter.address(counter_offset));
    record_indirect(buffer, true, IndirectDraws { address: operands.address(offset), stride, most, counter })
}

pub fn vkCmdDrawIndirectByteCountEXT(
    buffer: &Obj<CommandBuffer>,
    instances: u32,
    first_instance: u32,
    counter: &Obj<Buffer>,
    counter_offset: u64,
    skipped_bytes: u32,
    stride: u32,
) -> Void {
    buffer.record(|recorder| {
        let initiator = recorder.prepare_draw(false, Some([0, 0, first_instance]))?;
        let packets = recorder.out.packets();
        packets.stop_prefetching();
        packets.draw_streamed(initiator, instances, counter.address(counter_offset), skipped_bytes, stride);
        Ok(())
    })
}
