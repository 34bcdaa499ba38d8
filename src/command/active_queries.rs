//! The queries that count while a command buffer runs.

use crate::icd::error::Result;
use crate::icd::host_memory::try_push;
use crate::icd::{Obj, Shared};
use crate::resource::query::QueryPool;
use neep_hw::draw::Counters;

struct Active {
    pool: Shared<QueryPool>,
    query: u32,
    stream: usize,
    values: Vec<u64>,
}

/// The queries that have begun and not ended.
#[derive(Default)]
pub struct ActiveQueries(Vec<Active>);

impl ActiveQueries {
    pub fn begin(&mut self, pool: &Shared<QueryPool>, query: u32, stream: usize) -> Result {
        try_push(&mut self.0, Active { pool: pool.clone(), query, stream, values: pool.zeros() })
    }

    /// What a query has counted, if it had begun.
    pub fn end(&mut self, pool: &Obj<QueryPool>, query: u32) -> Option<Vec<u64>> {
        let index = self.0.iter().position(|active| active.pool.raw() == pool.raw() && active.query == query)?;
        Some(self.0.swap_remove(index).values)
    }

    /// Adds the work of one draw or dispatch.
    pub fn count(&mut self, counters: &Counters, compute_invocations: u64) {
        for active in &mut self.0 {
            let counted = active.pool.select(counters, compute_invocations, active.stream);
            active.values.iter_mut().zip(counted).for_each(|(total, more)| *total += more);
        }
    }
}
