//! Pipeline caches, creation feedback, and calls that create several pipelines.

use crate::harness::*;
use ash::vk::{self, PipelineCreateFlags as Flags, PipelineCreationFeedbackFlags as Feedback};

const SCALE: &str = "
    layout(constant_id = 0) const uint factor = 1;
    layout(binding = 0) buffer Data { uint value; };
    void main() { value *= factor; }";

fn scaler(gpu: &Gpu, shader: &Shader, cache: vk::PipelineCache, factor: u32) -> (Compute, Buffer) {
    let buffer = gpu.buffer(&[3u32]);
    (
        Compute {
            cache,
            ..Compute::new(&shader.clone().specialize(0, factor), &gpu.bind(&[Resource::Storage(buffer)]))
        },
        buffer,
    )
}

/// Runs the shader with each factor, checks its result, and says which came from the cache.
fn hits<const N: usize>(gpu: &Gpu, shader: &Shader, cache: vk::PipelineCache, factors: [u32; N]) -> [bool; N] {
    factors.map(|factor| {
        let (compute, buffer) = scaler(gpu, shader, cache, factor);
        let mut feedback = vk::PipelineCreationFeedback::default();
        let pipeline = gpu.check(compute.with_info(gpu, |info| {
            let mut stages = [Default::default()];
            let mut chained = vk::PipelineCreationFeedbackCreateInfo::default()
                .pipeline_creation_feedback(&mut feedback)
                .pipeline_stage_creation_feedbacks(&mut stages);
            gpu.own_pipeline(unsafe {
                gpu.device.create_compute_pipelines(cache, &[info.push_next(&mut chained)], None)
            })
        }));
        gpu.submit(|commands| compute.record(gpu, commands, pipeline, [1; 3]));
        assert_eq!(buffer.read::<u32>(), [3 * factor]);
        assert!(feedback.flags.contains(Feedback::VALID));
        feedback.flags.contains(Feedback::APPLICATION_PIPELINE_CACHE_HIT)
    })
}

fn saved(shader: &Shader, factors: &[u32]) -> Vec<u8> {
    let gpu = Gpu::new();
    let cache = gpu.cache(&[]);
    factors.iter().for_each(|&factor| assert_eq!(hits(&gpu, shader, cache, [factor; 2]), [false, true]));
    gpu.cache_data(cache)
}

#[test]
fn saved_and_merged_data_serves_another_device() {
    let gpu = Gpu::new();
    let shader = glsl("comp", SCALE);
    let [first, second] = [2, 5].map(|factor| gpu.cache(&saved(&shader, &[factor])));
    unsafe { gpu.device.merge_pipeline_caches(first, &[second]) }.unwrap();
    assert_eq!(hits(&gpu, &shader, first, [2, 5, 7]), [true, true, false]);
}

#[test]
fn the_module_the_layout_robustness_and_the_gpu_are_in_the_key() {
    let shader = glsl("comp", SCALE);
    let saved = saved(&shader, &[2]);
    for gpu in [Gpu::on(Driver::Neep("a630")), Gpu::with(Config { robust: true, ..Config::default() })] {
        assert_eq!(hits(&gpu, &shader, gpu.cache(&saved), [2]), [false]);
    }
    let gpu = Gpu::new();
    let cache = gpu.cache(&saved);
    assert_eq!(hits(&gpu, &glsl("comp", &SCALE.replace("value", "number")), cache, [2]), [false]);
    let (compute, buffer) = scaler(&gpu, &shader, cache, 2);
    let mut compute = Compute { flags: Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED, ..compute };
    assert!(compute.try_create(&gpu).is_ok());
    compute.bindings = gpu.bind(&[Resource::DynamicStorage(buffer, 4)]);
    assert_eq!(compute.try_create(&gpu), Err(vk::Result::PIPELINE_COMPILE_REQUIRED));
}

#[test]
fn code_from_other_debug_switches_is_kept_apart() {
    let shader = glsl("comp", SCALE);
    let gpu = Gpu::with(Config { debug: "skip=flatten", ..Config::default() });
    assert_eq!(hits(&gpu, &shader, gpu.cache(&saved(&shader, &[2])), [2, 2]), [false, true]);
}

#[test]
fn damaged_or_short_data_is_ignored() {
    let gpu = Gpu::new();
    let shader = glsl("comp", SCALE);
    let saved = saved(&shader, &[2]);
    let empty = gpu.cache_data(gpu.cache(&[]));
    assert_eq!(gpu.cache_data(gpu.cache(&saved)), saved);
    for index in 0..saved.len() {
        let mut damaged = saved.clone();
        damaged[index] ^= 1 << (index % 8);
        assert_eq!(gpu.cache_data(gpu.cache(&damaged)), empty, "byte {index} changed");
        assert_eq!(gpu.cache_data(gpu.cache(&saved[..index])), empty, "cut to {index} bytes");
    }
    assert_eq!(hits(&gpu, &shader, gpu.cache(&saved[..saved.len() - 1]), [2]), [false]);
}

#[test]
fn too_little_room_gets_the_records_that_fit() {
    let gpu = Gpu::new();
    let shader = glsl("comp", SCALE);
    let mut bytes = saved(&shader, &[2, 5]);
    let full = gpu.cache(&bytes);
    let mut length = bytes.len() - 1;
    bytes.fill(0);
    let get = gpu.device.fp_v1_0().get_pipeline_cache_data;
    assert_eq!(
        unsafe { get(gpu.device.handle(), full, &mut length, bytes.as_mut_ptr().cast()) },
        vk::Result::INCOMPLETE
    );
    let [two, five] = hits(&gpu, &shader, gpu.cache(&bytes[..length]), [2, 5]);
    assert_ne!(two, five);
}

#[test]
fn one_call_goes_on_past_a_failure_unless_it_is_told_to_return_early() {
    let gpu = Gpu::new();
    // Large enough for the call to use several threads.
    let shader = glsl("comp", &SCALE.replace("value *= factor;", &"value = value * factor + 1;".repeat(100)));
    let computes = [1, 2, 3].map(|factor| scaler(&gpu, &shader, vk::PipelineCache::null(), factor));
    let shaders = computes.each_ref().map(|(compute, _)| compute.shader.clone());
    for (flags, expected) in [(Flags::EARLY_RETURN_ON_FAILURE, vec![0]), (Flags::empty(), vec![0, 2])] {
        let (pipelines, code) = gpu.with_stages(&shaders, |stages| {
            let info = |index: usize| {
                vk::ComputePipelineCreateInfo::default().stage(stages[index]).layout(computes[index].0.bindings.layout)
            };
            let infos = [info(0), info(1).flags(flags | Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED), info(2)];
            unsafe { gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &infos, None) }.unwrap_err()
        });
        assert_eq!(code, vk::Result::PIPELINE_COMPILE_REQUIRED);
        assert_eq!(Vec::from_iter((0..3).filter(|&index| pipelines[index] != vk::Pipeline::null())), expected);
        for index in expected {
            let (compute, buffer) = &computes[index];
            let pipeline = gpu.own(Ok(pipelines[index]), ash::Device::destroy_pipeline);
            buffer.write(&[3u32]);
            gpu.submit(|commands| compute.record(&gpu, commands, pipeline, [1; 3]));
            let wanted = (0..100).fold(3u32, |value, _| value.wrapping_mul(index as u32 + 1).wrapping_add(1));
            assert_eq!(buffer.read::<u32>(), [wanted]);
        }
    }
}

#[test]
fn eight_threads_fill_a_cache_as_one_does() {
    let gpu = Gpu::unvalidated();
    let shader = glsl("comp", SCALE);
    let base = scaler(&gpu, &shader, vk::PipelineCache::null(), 0).0;
    let fill = |threads: u32| {
        let cache = gpu.cache(&[]);
        let create =
            |factor| Compute { cache, shader: shader.clone().specialize(0, factor), ..base.clone() }.create(&gpu);
        std::thread::scope(|scope| {
            (0..threads).for_each(|thread| {
                _ = scope.spawn(move || (0..64).for_each(|step| _ = create((step + 5 * thread) % 64)))
            });
        });
        gpu.cache_data(cache)
    };
    let together = fill(8);
    let alone = saved(&shader, &Vec::from_iter(0..64));
    assert!(together == alone);
}
