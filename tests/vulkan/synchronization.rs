//! Fences, semaphores and events.

use crate::harness::*;
use ash::vk;

fn fill(gpu: &Gpu, buffer: Buffer, value: u32) -> vk::CommandBuffer {
    gpu.record(|commands| unsafe { gpu.device.cmd_fill_buffer(commands, buffer.handle, 0, vk::WHOLE_SIZE, value) })
}

#[test]
fn a_submission_waits_for_a_later_signal_from_the_host() {
    let gpu = Gpu::new();
    let device = &gpu.device;
    let buffer = gpu.buffer(&[1u32]);
    let mut timeline =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE).initial_value(3);
    let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
    unsafe {
        let semaphore = gpu.own(device.create_semaphore(&info, None), ash::Device::destroy_semaphore);
        let fence = gpu.own(device.create_fence(&Default::default(), None), ash::Device::destroy_fence);
        let at = |value| {
            [vk::SemaphoreSubmitInfo::default()
                .semaphore(semaphore)
                .value(value)
                .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)]
        };
        let waits = at(5);
        let signals = at(8);
        let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(fill(&gpu, buffer, 2))];
        let submit = vk::SubmitInfo2::default()
            .wait_semaphore_infos(&waits)
            .command_buffer_infos(&buffers)
            .signal_semaphore_infos(&signals);
        device.queue_submit2(gpu.queue, &[submit], fence).unwrap();

        device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(4)).unwrap();
        assert_eq!(device.wait_for_fences(&[fence], true, 20_000_000), Err(vk::Result::TIMEOUT));
        assert_eq!(buffer.read::<u32>(), [1]);

        device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(5)).unwrap();
        device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
        assert_eq!((buffer.read::<u32>(), device.get_semaphore_counter_value(semaphore)), (vec![2], Ok(8)));
    }
}

#[test]
fn events_pass_between_the_host_and_the_queue() {
    let gpu = Gpu::new();
    let device = &gpu.device;
    unsafe {
        let [given, answer] =
            [(); 2].map(|()| gpu.own(device.create_event(&Default::default(), None), ash::Device::destroy_event));
        device.set_event(given).unwrap();
        assert_eq!(device.get_event_status(answer), Ok(false));
        gpu.submit(|commands| {
            let host = vk::PipelineStageFlags::HOST;
            let transfer = vk::PipelineStageFlags::TRANSFER;
            device.cmd_wait_events(commands, &[given], host, transfer, &[], &[], &[]);
            device.cmd_set_event(commands, answer, transfer);
            device.cmd_reset_event(commands, given, transfer);
        });
        assert_eq!([given, answer].map(|event| device.get_event_status(event)), [Ok(false), Ok(true)]);
    }
}

#[test]
fn secondary_buffers_run_in_their_place() {
    let gpu = Gpu::new();
    let device = &gpu.device;
    let buffer = gpu.buffer(&[0u32; 3]);
    unsafe {
        let pool = gpu.own(device.create_command_pool(&Default::default(), None), ash::Device::destroy_command_pool);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let secondary = device.allocate_command_buffers(&info.level(vk::CommandBufferLevel::SECONDARY)).unwrap()[0];
        device
            .begin_command_buffer(
                secondary,
                &vk::CommandBufferBeginInfo::default().inheritance_info(&Default::default()),
            )
            .unwrap();
        device.cmd_fill_buffer(secondary, buffer.handle, 4, 8, 2);
        device.end_command_buffer(secondary).unwrap();
        gpu.submit(|commands| {
            device.cmd_fill_buffer(commands, buffer.handle, 0, 12, 1);
            gpu.barrier(commands);
            device.cmd_execute_commands(commands, &[secondary]);
            gpu.barrier(commands);
            device.cmd_fill_buffer(commands, buffer.handle, 8, 4, 3);
        });
    }
    assert_eq!(buffer.read::<u32>(), [1, 2, 3]);
}
