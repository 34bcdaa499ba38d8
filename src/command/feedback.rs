//! Transform feedback.

use super::CommandBuffer;
use crate::icd::Obj;
use crate::resource::buffer::Buffer;
use ash::vk;
use neep_hw::draw::{FeedbackBuffer, MAX_STREAMS};

pub fn vkCmdBindTransformFeedbackBuffersEXT(
    buffer: &Obj<CommandBuffer>,
    first: u32,
    _count: u32,
    targets: &[&Obj<Buffer>],
    offsets: &[u64],
    sizes: &[u64],
) {
    let size = |index: usize| sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
    let spans = targets.iter().enumerate().map(|(index, target)| Some(target.span(offsets[index], size(index))));
    let spans: Vec<_> = spans.collect();
    buffer.set(move |executor| {
        executor.graphics.feedback_buffers[first as usize..][..spans.len()].copy_from_slice(&spans)
    });
}

/// The address of each buffer's counter, which holds its offset in bytes.
fn counter_addresses(first: u32, counters: &[Option<&Obj<Buffer>>], offsets: &[u64]) -> [Option<u64>; MAX_STREAMS] {
    std::array::from_fn(|binding| {
        let index = binding.checked_sub(first as usize)?;
        Some((*counters.get(index)?)?.address(offsets.get(index).copied().unwrap_or(0)))
    })
}

pub fn vkCmdBeginTransformFeedbackEXT(
    buffer: &Obj<CommandBuffer>,
    first: u32,
    _count: u32,
    counters: &[Option<&Obj<Buffer>>],
    offsets: &[u64],
) {
    let counters = counter_addresses(first, counters, offsets);
    buffer.record(move |executor| {
        let mut active = [None; MAX_STREAMS];
        for (binding, counter) in counters.into_iter().enumerate() {
            let offset = counter.map_or(Ok(0), |address| executor.memory().load::<u32>(address))?.into();
            active[binding] =
                executor.graphics.feedback_buffers[binding].map(|buffer| FeedbackBuffer { buffer, offset });
        }
        executor.graphics.feedback = Some(active);
        Ok(())
    });
}

pub fn vkCmdEndTransformFeedbackEXT(
    buffer: &Obj<CommandBuffer>,
    first: u32,
    _count: u32,
    counters: &[Option<&Obj<Buffer>>],
    offsets: &[u64],
) {
    let counters = counter_addresses(first, counters, offsets);
    buffer.record(move |executor| {
        for (active, counter) in executor.graphics.feedback.take().into_iter().flatten().zip(counters) {
            if let (Some(active), Some(address)) = (active, counter) {
                executor.memory().store(address, active.offset as u32)?;
            }
        }
        Ok(())
    });
}
