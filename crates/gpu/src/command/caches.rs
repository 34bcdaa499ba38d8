//! Finds reads that the hardware's caches would answer with stale data.

#[derive(Default)]
pub struct Caches {
    pub warnings: Vec<String>,
}
