//! Many threads create and destroy many pipelines. Their code must be one thread's, and memory must stay flat.

use crate::harness::Gpu;
use crate::workload::{self, Workload};
use ash::vk;
use std::collections::HashMap;

const THREADS: u32 = 8;
const PIPELINES: u32 = 100_000;
/// The distinct pipelines that go through the cache, which keeps them all.
const CACHED: u32 = 3_000;
/// Memory is read after each of these equal parts of a run. What the allocator holds back swings by megabytes, so the
/// readings of each quarter are averaged.
const PARTS: u32 = 40;
/// Less than a leak of 32 bytes for each pipeline adds between the first quarter and the last.
const GROWTH_KIB: u64 = 2048;

fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux describes each process");
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
    line.and_then(|line| line.split_whitespace().next()?.parse().ok()).expect("it has a resident size")
}

/// Creates and destroys the pipeline with this number, and gives each of its executables' statistics.
fn cycle(gpu: &Gpu, workloads: &[Workload], cache: vk::PipelineCache, number: u32) -> Vec<HashMap<String, u64>> {
    let workload = &workloads[number as usize % workloads.len()];
    let variant = number / workloads.len() as u32;
    let pipelines = workload.create(gpu, cache, variant..variant + 1).0;
    let statistics = gpu.statistics(pipelines[0]);
    workload::destroy(gpu, pipelines);
    statistics
}

fn assert_flat(name: &str, work: impl Fn(u32) + Sync) {
    let run_part = |part| {
        crate::on_threads(THREADS, part * PIPELINES / PARTS..(part + 1) * PIPELINES / PARTS, &work);
        resident_kib()
    };
    let readings: Vec<u64> = (0..PARTS).map(run_part).collect();
    let mean = |readings: &[u64]| readings.iter().sum::<u64>() / readings.len() as u64;
    let resident: Vec<u64> = readings.chunks(readings.len() / 4).map(mean).collect();
    println!("{PIPELINES} pipelines on {THREADS} threads, {name}: resident KiB in each quarter {resident:?}");
    assert!(resident.iter().all(|&kib| kib <= resident[0] + GROWTH_KIB), "memory grew");
}

pub fn run() {
    let alone = crate::device();
    let workloads = workload::all(&alone);
    let cache = alone.cache(&[]);
    let expected: Vec<_> = (0..CACHED).map(|number| cycle(&alone, &workloads, cache, number)).collect();
    let expected_data = alone.cache_data(cache);

    let gpu = crate::device();
    let workloads = workload::all(&gpu);
    let cache = gpu.cache(&[]);
    assert_flat("through one cache", |turn| {
        // Each pipeline is asked for twice running, so that threads race to compile it.
        let number = turn / 2 % CACHED;
        assert_eq!(cycle(&gpu, &workloads, cache, number), expected[number as usize], "pipeline {number}");
    });
    assert!(gpu.cache_data(cache) == expected_data, "the threads' code is not one thread's");
    println!("the cache's {} bytes of code are those that one thread gives", expected_data.len());
    assert_flat("all different", |turn| _ = cycle(&gpu, &workloads, vk::PipelineCache::null(), CACHED + turn));
}
