//! Commands on queries.

use super::CommandBuffer;
use super::executor::Executor;
use crate::icd::Obj;
use crate::resource::buffer::Buffer;
use crate::resource::query::{QueryPool, range};
use ash::vk;
use std::sync::LazyLock;
use std::time::Instant;

impl Executor<'_> {
    /// With multiview a query takes one place for each view. The first gets the total.
    fn finish_query(&self, pool: &QueryPool, query: u32, values: Vec<u64>) {
        let signals = &self.device.signals;
        for view in 1..self.graphics.view_mask().count_ones() {
            pool.store(query + view, pool.zeros(), signals);
        }
        pool.store(query, values, signals);
    }
}

pub fn vkCmdResetQueryPool(buffer: &Obj<CommandBuffer>, pool: &Obj<QueryPool>, first: u32, count: u32) {
    let pool = pool.share();
    buffer.set(move |_| pool.reset(range(first, count)));
}

/// Earlier commands have finished, so there is never anything to wait for.
pub fn vkCmdCopyQueryPoolResults(
    buffer: &Obj<CommandBuffer>,
    pool: &Obj<QueryPool>,
    first: u32,
    count: u32,
    destination: &Obj<Buffer>,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    let pool = pool.share();
    let address = destination.address(offset);
    buffer.record(move |executor| {
        let memory = executor.memory();
        pool.report(range(first, count), stride, flags, |offset, bytes| Ok(memory.write(address + offset, bytes)?))
            .map(drop)
    });
}

pub fn vkCmdBeginQuery(buffer: &Obj<CommandBuffer>, pool: &Obj<QueryPool>, query: u32, flags: vk::QueryControlFlags) {
    vkCmdBeginQueryIndexedEXT(buffer, pool, query, flags, 0);
}

pub fn vkCmdBeginQueryIndexedEXT(
    buffer: &Obj<CommandBuffer>,
    pool: &Obj<QueryPool>,
    query: u32,
    _: vk::QueryControlFlags,
    stream: u32,
) {
    let pool = pool.share();
    let stream = stream as usize;
    buffer.record(move |executor| executor.queries.begin(&pool, query, stream));
}

pub fn vkCmdEndQuery(buffer: &Obj<CommandBuffer>, pool: &Obj<QueryPool>, query: u32) {
    let pool = pool.share();
    buffer.set(move |executor| {
        if let Some(values) = executor.queries.end(&pool, query) {
            executor.finish_query(&pool, query, values);
        }
    });
}

pub fn vkCmdEndQueryIndexedEXT(buffer: &Obj<CommandBuffer>, pool: &Obj<QueryPool>, query: u32, _stream: u32) {
    vkCmdEndQuery(buffer, pool, query);
}

pub fn vkCmdWriteTimestamp(buffer: &Obj<CommandBuffer>, _: vk::PipelineStageFlags, pool: &Obj<QueryPool>, query: u32) {
    vkCmdWriteTimestamp2(buffer, vk::PipelineStageFlags2::ALL_COMMANDS, pool, query);
}

/// A timestamp is the host's time, and so says how long the model took, not how long a GPU would.
pub fn vkCmdWriteTimestamp2(
    buffer: &Obj<CommandBuffer>,
    _: vk::PipelineStageFlags2,
    pool: &Obj<QueryPool>,
    query: u32,
) {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    let pool = pool.share();
    let epoch = *EPOCH;
    buffer.set(move |executor| executor.finish_query(&pool, query, vec![epoch.elapsed().as_nanos() as u64]));
}
