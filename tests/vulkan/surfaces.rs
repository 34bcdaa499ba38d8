//! Swapchains: headless, and with an unmodified vkcube on an X server of the test's own.

use crate::harness::*;
use ash::{ext, khr, vk};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

#[test]
fn a_headless_swapchain_hands_out_its_images_in_turn() {
    let gpu = Gpu::with(Config { extensions: vec![khr::swapchain::NAME], ..Config::default() });
    let device = &gpu.device;
    let api = khr::swapchain::Device::new(&gpu.instance, &gpu.device);
    let (headless, surfaces) = (
        ext::headless_surface::Instance::new(&gpu.entry, &gpu.instance),
        khr::surface::Instance::new(&gpu.entry, &gpu.instance),
    );
    unsafe {
        let surface = headless.create_headless_surface(&Default::default(), None).unwrap();
        let format = surfaces.get_physical_device_surface_formats(gpu.physical, surface).unwrap()[1].format;
        let spec = ImageSpec::new(format, 3, 2);
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(surface)
            .min_image_count(3)
            .image_format(format)
            .image_extent(vk::Extent2D { width: 3, height: 2 })
            .image_array_layers(1)
            .image_usage(
                vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST | vk::ImageUsageFlags::SAMPLED,
            )
            .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO);
        let swapchain = api.create_swapchain(&info, None).unwrap();
        let images = api.get_swapchain_images(swapchain).unwrap();
        let fence = gpu.own(device.create_fence(&Default::default(), None), ash::Device::destroy_fence);
        for frame in 0..5u8 {
            let (index, _) = api.acquire_next_image(swapchain, u64::MAX, vk::Semaphore::null(), fence).unwrap();
            assert_eq!(index, u32::from(frame % 3));
            device.wait_for_fences(&[fence], true, u64::MAX).and_then(|()| device.reset_fences(&[fence])).unwrap();
            let image = gpu.view(images[index as usize], spec);
            let change = |layouts| gpu.submit(|commands| gpu.transition(commands, image.handle, spec.whole(), layouts));
            change([vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL]);
            gpu.upload(image, 0, &[frame; 24]);
            assert_eq!(gpu.download::<[u8; 4]>(image, 0), [[frame; 4]; 6]);
            change([vk::ImageLayout::GENERAL, vk::ImageLayout::PRESENT_SRC_KHR]);
            assert_eq!(
                api.queue_present(
                    gpu.queue,
                    &vk::PresentInfoKHR::default().swapchains(&[swapchain]).image_indices(&[index])
                ),
                Ok(false)
            );
        }
        gpu.release();
        api.destroy_swapchain(swapchain, None);
        surfaces.destroy_surface(surface, None);
    }
}

#[test]
fn the_driver_links_to_no_x_library() {
    let run = Command::new("ldd").arg(manifest().with_extension("so")).output().unwrap();
    let needed = String::from_utf8_lossy(&run.stdout);
    assert!(needed.contains("libc.so") && !needed.contains("libxcb") && !needed.contains("libX"), "{needed}");
}

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn vkcube_draws_on_an_x_server() {
    const SIDE: usize = 256;
    // vkcube does not put its window in the corner.
    const SCREEN: usize = 512;
    let folder = tempfile::tempdir().unwrap();
    let mut server = Command::new("Xvfb");
    server
        .args(["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", &format!("{SCREEN}x{SCREEN}x24"), "-fbdir"])
        .arg(folder.path());
    let mut server = Running(server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("install xvfb"));
    let display = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let mut cube = Command::new("vkcube");
    cube.args(["--width", &SIDE.to_string(), "--height", &SIDE.to_string()]).env("DISPLAY", format!(":{display}"));
    cube.env("VK_DRIVER_FILES", manifest()).env("NEEP_GPU", "a660").env("NEEP_LOG", "warn").env_remove("NEEP_BUDGET");
    let mut cube = Running(cube.spawn().expect("install vulkan-tools"));

    // The screen's file ends with its pixels, blue first. The cube has a teal logo, and a dark grey lies around it.
    let shows_cube = || {
        let screen = std::fs::read(folder.path().join("Xvfb_screen0")).unwrap();
        let pixels = screen[screen.len() - 4 * SCREEN * SCREEN..].as_chunks::<4>().0;
        let grey = pixels.iter().filter(|pixel| pixel[..3] == [51; 3]).count();
        let teal = pixels.iter().filter(|[blue, green, red, _]| *blue.min(green) > red.saturating_add(20)).count();
        grey > SIDE * SIDE / 4 && teal > SIDE * SIDE / 50
    };
    let deadline = Instant::now() + Duration::from_secs(60);
    while !shows_cube() {
        assert_eq!(cube.0.try_wait().unwrap(), None, "vkcube stopped");
        assert!(Instant::now() < deadline, "the screen never showed the cube");
        std::thread::sleep(Duration::from_millis(50));
    }
}
