//! Renders a textured, lit and shadowed scene on Neep and on lavapipe, and fails unless the pictures match.
//!
//! `VK_DRIVER_FILES` must name both drivers. With an argument, it saves Neep's picture there as a PNG.

mod render;
mod scene;

use std::collections::HashSet;
use std::error::Error;
use std::fs::File;

/// The mean difference of a channel that is allowed, out of 255.
const MEAN_TOLERANCE: f64 = 0.5;
/// A pixel differs if one of its channels does by more than this.
const PIXEL_TOLERANCE: u8 = 8;
/// The share of pixels that may differ. Vulkan leaves the choice of a mip level, among other things, partly open.
const DIFFERING_SHARE: f64 = 0.005;
/// A picture with fewer colours does not show the scene, whatever it matches.
const LEAST_COLORS: usize = 1000;

fn picture(instance: &wgpu::Instance, name: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    let adapters = instance.enumerate_adapters(wgpu::Backends::VULKAN);
    let adapter = adapters.iter().find(|adapter| adapter.get_info().name.starts_with(name));
    let adapter = adapter.ok_or_else(|| format!("VK_DRIVER_FILES gives no {name} device"))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    Ok(render::render(&device, &queue))
}

fn save(path: &std::ffi::OsStr, pixels: &[u8]) -> Result<(), Box<dyn Error>> {
    let mut encoder = png::Encoder::new(File::create(path)?, render::SIZE[0], render::SIZE[1]);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Best);
    Ok(encoder.write_header()?.write_image_data(pixels)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    // wgpu hides a device that claims no conformance.
    let flags = wgpu::InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER;
    let instance = wgpu::Instance::new(&wgpu::InstanceDescriptor { flags, ..Default::default() });
    let (ours, theirs) = (picture(&instance, "Neep")?, picture(&instance, "llvmpipe")?);
    if let Some(path) = std::env::args_os().nth(1) {
        save(&path, &ours)?;
    }
    let differences: Vec<u8> = ours.iter().zip(&theirs).map(|(ours, theirs)| ours.abs_diff(*theirs)).collect();
    let pixels = (differences.len() / 4) as f64;
    let mean = differences.iter().copied().map(f64::from).sum::<f64>() / (3.0 * pixels);
    let differing = differences.chunks(4).filter(|pixel| pixel.iter().any(|&channel| channel > PIXEL_TOLERANCE));
    let share = differing.count() as f64 / pixels;
    let colors = ours.chunks(4).collect::<HashSet<_>>().len();
    println!(
        "{colors} colours; mean difference {mean:.3}; {:.3}% of pixels differ by over {PIXEL_TOLERANCE}",
        100.0 * share
    );
    let matches = mean <= MEAN_TOLERANCE && share <= DIFFERING_SHARE && colors >= LEAST_COLORS;
    if matches { Ok(()) } else { Err("the pictures do not match".into()) }
}
