//! Queries: occlusion, pipeline statistics, transform feedback and timestamps.

use crate::device::Device;
use crate::device::signals::Signals;
use crate::icd::error::Result;
use crate::icd::{Allocator, App, Obj, Out, Owned, create, object};
use ash::vk::{self, QueryResultFlags as Flags};
use neep_hw::draw::Counters;
use parking_lot::Mutex;
use std::ops::Range;

pub struct QueryPool {
    ty: vk::QueryType,
    statistics: vk::QueryPipelineStatisticFlags,
    results: Mutex<Results>,
}

object!(QueryPool = vk::QueryPool);

/// All of it is allocated with the pool, where a failure can be reported.
#[derive(Default)]
struct Results {
    available: Vec<bool>,
    /// Those of each query in turn.
    values: Vec<u64>,
}

impl Results {
    fn new(queries: usize, values_each: usize) -> Result<Self> {
        let mut results = Self::default();
        results.available.try_reserve_exact(queries)?;
        results.values.try_reserve_exact(queries * values_each)?;
        results.available.resize(queries, false);
        results.values.resize(queries * values_each, 0);
        Ok(results)
    }

    fn are_available(&self, queries: Range<usize>) -> bool {
        !self.available[queries].contains(&false)
    }
}

impl QueryPool {
    /// The values that one of its queries takes from the hardware's counters.
    pub fn select(&self, counters: &Counters, compute_invocations: u64, stream: usize) -> Vec<u64> {
        let statistics = [
            counters.input_vertices,
            counters.input_primitives,
            counters.vertex_invocations,
            counters.geometry_invocations,
            counters.geometry_primitives,
            counters.clipper_inputs,
            counters.clipper_outputs,
            counters.fragment_invocations,
            counters.patches,
            counters.tess_eval_invocations,
            compute_invocations,
        ];
        match self.ty {
            vk::QueryType::PIPELINE_STATISTICS => {
                let wanted = |bit: &usize| self.statistics.as_raw() >> bit & 1 != 0;
                (0..statistics.len()).filter(wanted).map(|bit| statistics[bit]).collect()
            }
            vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT => {
                vec![counters.primitives_written[stream], counters.primitives_generated[stream]]
            }
            _ => vec![counters.samples_passed],
        }
    }

    pub fn zeros(&self) -> Vec<u64> {
        self.select(&Counters::default(), 0, 0)
    }

    /// Makes a query available.
    pub fn store(&self, query: u32, values: Vec<u64>, signals: &Signals) {
        let mut results = self.results.lock();
        results.values[query as usize * values.len()..][..values.len()].copy_from_slice(&values);
        results.available[query as usize] = true;
        drop(results);
        signals.notify();
    }

    pub fn reset(&self, queries: Range<usize>) {
        self.results.lock().available[queries].fill(false);
    }

    /// Gives `write` each number that the API asks for, with its offset. It says whether all queries were available.
    pub fn report(
        &self,
        queries: Range<usize>,
        stride: u64,
        flags: Flags,
        mut write: impl FnMut(u64, &[u8]) -> Result,
    ) -> Result<bool> {
        let width = if flags.contains(Flags::TYPE_64) { 8 } else { 4 };
        let results = self.results.lock();
        let zeros = self.zeros();
        for (index, query) in (0..).zip(queries.clone()) {
            let mut put = |position: usize, value: u64| {
                let offset = index * stride + (position * width) as u64;
                write(offset, &value.to_le_bytes()[..width])
            };
            let is_available = results.available[query];
            let values: &[u64] = if is_available {
                &results.values[query * zeros.len()..][..zeros.len()]
            } else if flags.contains(Flags::PARTIAL) {
                &zeros
            } else {
                &[]
            };
            for (position, &value) in values.iter().enumerate() {
                put(position, value)?;
            }
            if flags.contains(Flags::WITH_AVAILABILITY) {
                put(zeros.len(), is_available.into())?;
            }
        }
        Ok(results.are_available(queries))
    }
}

pub fn range(first: u32, count: u32) -> Range<usize> {
    first as usize..first as usize + count as usize
}

pub fn vkCreateQueryPool(
    _: &Device,
    info: &App<vk::QueryPoolCreateInfo>,
    _: Allocator,
    out: Out<vk::QueryPool>,
) -> Result {
    let pool = QueryPool { ty: info.query_type, statistics: info.pipeline_statistics, results: Mutex::default() };
    *pool.results.lock() = Results::new(info.query_count as usize, pool.zeros().len())?;
    create(out, pool)
}

pub fn vkDestroyQueryPool(_: &Device, _: Option<Owned<QueryPool>>, _: Allocator) {}

pub fn vkResetQueryPool(_: &Device, pool: &Obj<QueryPool>, first: u32, count: u32) {
    pool.reset(range(first, count));
}

pub fn vkGetQueryPoolResults(
    device: &Device,
    pool: &Obj<QueryPool>,
    first: u32,
    count: u32,
    _size: usize,
    data: &mut [u8],
    stride: u64,
    flags: vk::QueryResultFlags,
) -> Result<vk::Result> {
    let available = || pool.results.lock().are_available(range(first, count));
    device.signals.wait_for(|| !flags.contains(Flags::WAIT) || available())?;
    let complete = pool.report(range(first, count), stride, flags, |offset, bytes| {
        data[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    })?;
    Ok(if complete { vk::Result::SUCCESS } else { vk::Result::NOT_READY })
}
