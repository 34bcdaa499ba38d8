//! Queries.

use crate::harness::*;
use ash::vk::{self, QueryResultFlags as Flags};

fn pool(gpu: &Gpu, info: vk::QueryPoolCreateInfo) -> vk::QueryPool {
    let pool =
        gpu.own(unsafe { gpu.device.create_query_pool(&info.query_count(2), None) }, ash::Device::destroy_query_pool);
    unsafe { gpu.device.reset_query_pool(pool, 0, 2) };
    pool
}

/// Draws twice over 16 pixels within the pool's first query, and once more after it. A quarter of them is discarded.
fn count_draws(gpu: &Gpu, pool: vk::QueryPool, flags: vk::QueryControlFlags) {
    let fragment = glsl(
        "frag",
        "layout(location = 0) out vec4 color; void main() { if (gl_FragCoord.x < 1.0) discard; color = vec4(1); }",
    );
    Graphics::new(&[glsl("vert", FULL_SCREEN), fragment], &gpu.bind(&[]), gpu.target(4)).run(gpu, |commands| unsafe {
        gpu.device.cmd_begin_query(commands, pool, 0, flags);
        gpu.device.cmd_draw(commands, 3, 1, 0, 0);
        gpu.device.cmd_draw(commands, 3, 1, 0, 0);
        gpu.device.cmd_end_query(commands, pool, 0);
        gpu.device.cmd_draw(commands, 3, 1, 0, 0);
    });
}

#[test]
fn occlusion_counts_the_samples_that_pass() {
    let gpu = Gpu::new();
    let pool = pool(&gpu, vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::OCCLUSION));
    count_draws(&gpu, pool, vk::QueryControlFlags::PRECISE);

    let mut results = [[77u32; 2]; 2];
    let outcome = unsafe { gpu.device.get_query_pool_results(pool, 0, &mut results, Flags::WITH_AVAILABILITY) };
    assert_eq!((outcome, results), (Err(vk::Result::NOT_READY), [[24, 1], [77, 0]]));

    let copy = gpu.buffer(&[77u64; 2]);
    gpu.submit(|commands| unsafe {
        gpu.device.cmd_copy_query_pool_results(commands, pool, 0, 1, copy.handle, 8, 8, Flags::TYPE_64)
    });
    assert_eq!(copy.read::<u64>(), [77, 24]);
}

#[test]
fn statistics_come_in_the_order_of_their_bits() {
    use vk::QueryPipelineStatisticFlags as Count;
    let gpu = Gpu::new();
    let wanted = Count::INPUT_ASSEMBLY_VERTICES | Count::INPUT_ASSEMBLY_PRIMITIVES | Count::COMPUTE_SHADER_INVOCATIONS;
    let pool = pool(
        &gpu,
        vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::PIPELINE_STATISTICS).pipeline_statistics(wanted),
    );
    count_draws(&gpu, pool, Default::default());
    let compute = Compute::new(&glsl("comp", "layout(local_size_x = 5) in; void main() {}"), &gpu.bind(&[]));
    let pipeline = compute.create(&gpu);
    gpu.submit(|commands| unsafe {
        gpu.device.cmd_begin_query(commands, pool, 1, Default::default());
        compute.record(&gpu, commands, pipeline, [2, 3, 1]);
        gpu.device.cmd_end_query(commands, pool, 1);
    });
    let mut results = [[0u32; 3]; 2];
    unsafe { gpu.device.get_query_pool_results(pool, 0, &mut results, Flags::WAIT) }.unwrap();
    assert_eq!(results, [[6, 2, 0], [0, 0, 30]]);
}

#[test]
fn timestamps_advance() {
    let gpu = Gpu::new();
    let pool = pool(&gpu, vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP));
    for query in 0..2 {
        gpu.submit(|commands| unsafe {
            gpu.device.cmd_write_timestamp(commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE, pool, query)
        });
    }
    let mut times = [0u64; 2];
    unsafe { gpu.device.get_query_pool_results(pool, 0, &mut times, Flags::TYPE_64) }.unwrap();
    assert!(times[0] < times[1]);
}
