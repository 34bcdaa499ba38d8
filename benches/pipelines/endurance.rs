//! Many threads create and destroy many pipelines. Their code must be one thread's, and memory must stay flat.

use crate::harness::Gpu;
use crate::workload::{self, Workload};
use ash::vk;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const THREADS: u32 = 8;
const PIPELINES: u32 = 100_000;
/// The distinct pipelines that go through the cache, which keeps them all.
const CACHED: u32 = 3_000;
/// Memory is read after each of these equal parts of a run.
const PARTS: u32 = 5;
/// Less than a leak of the smallest allocation, 32 bytes, for each pipeline after the first part.
const GROWTH_KIB: u64 = 2048;

fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux describes each process");
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
    line.and_then(|line| line.split_whitespace().next()?.parse().ok()).expect("it has a resident size")
}

/// Creates and destroys the pipeline with this number, and gives each of its executables' statistics.
fn cycle(gpu: &Gpu, workloads: &[Workload], cache: vk::PipelineCache, number: u32) -> Vec<HashMap<String, u64>> {
    let (workload, variant) = (&workloads[number as usize % workloads.len()], number / workloads.len() as u32);
    let pipelines = workload.create(gpu, cache, variant..variant + 1).0;
    let statistics = gpu.statistics(pipelines[0]);
    workload::destroy(gpu, pipelines);
    statistics
}

fn on_all_threads(numbers: Range<u32>, work: &(impl Fn(u32) + Sync)) {
    let next = AtomicU32::new(numbers.start);
    let take = || Some(next.fetch_add(1, Relaxed)).filter(|number| numbers.contains(number));
    std::thread::scope(|scope| (0..THREADS).for_each(|_| _ = scope.spawn(|| std::iter::from_fn(take).for_each(work))));
}

fn assert_flat(name: &str, work: impl Fn(u32) + Sync) {
    let run_part = |part| {
        on_all_threads(part * PIPELINES / PARTS..(part + 1) * PIPELINES / PARTS, &work);
        resident_kib()
    };
    let resident: Vec<u64> = (0..PARTS).map(run_part).collect();
    println!("{PIPELINES} pipelines on {THREADS} threads, {name}: resident KiB after each fifth {resident:?}");
    assert!(resident.iter().all(|&kib| kib <= resident[0] + GROWTH_KIB), "memory grew");
}

pub fn run() {
    let alone = crate::device();
    let (workloads, cache) = (workload::all(&alone), alone.cache(&[]));
    let expected: Vec<_> = (0..CACHED).map(|number| cycle(&alone, &workloads, cache, number)).collect();
    let expected_data = alone.cache_data(cache);

    let gpu = crate::device();
    let (workloads, cache) = (workload::all(&gpu), gpu.cache(&[]));
    assert_flat("through one cache", |turn| {
        // Each pipeline is asked for twice running, so that threads race to compile it.
        let number = turn / 2 % CACHED;
        assert_eq!(cycle(&gpu, &workloads, cache, number), expected[number as usize], "pipeline {number}");
    });
    assert!(gpu.cache_data(cache) == expected_data, "the threads' code is not one thread's");
    println!("the cache's {} bytes of code are those that one thread gives", expected_data.len());
    assert_flat("all different", |turn| _ = cycle(&gpu, &workloads, vk::PipelineCache::null(), CACHED + turn));
}
