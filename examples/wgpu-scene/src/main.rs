//! Draws a textured, lit and shadowed scene with wgpu, and compares two Vulkan drivers on it.

mod mesh;
mod render;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use render::Frame;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Two pictures match if no more than one pixel in [`RARITY`] has a channel that differs by more than this, out of 255.
const TOLERANCE: u8 = 8;
const RARITY: usize = 200;
/// Nor may that difference be more than this on average.
const MEAN_TOLERANCE: f64 = 1.0;
/// A picture with fewer colours does not show the scene, whatever it matches.
const LEAST_COLORS: usize = 1000;

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// The manifest of the driver to draw with
    driver: PathBuf,
    /// Write the picture to this PNG file
    #[arg(long)]
    output: Option<PathBuf>,
    /// Draw with this driver too, and fail unless the pictures match
    #[arg(long, value_name = "MANIFEST")]
    against: Option<PathBuf>,
    /// The frames to time, after one that warms up
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    frames: u32,
    /// The samples of each pixel: 1 or 4
    #[arg(long, default_value_t = 4)]
    samples: u32,
}

fn draw(driver: &Path, arguments: &Arguments) -> Result<Frame> {
    // SAFETY: no other thread is running; those of an earlier driver ended with its instance.
    unsafe { std::env::set_var("VK_DRIVER_FILES", driver) };
    let frame = render::draw(arguments.samples, arguments.frames).with_context(|| driver.display().to_string())?;
    println!("{}: {:.1} ms a frame", frame.device, 1000.0 * frame.time.as_secs_f64());
    Ok(frame)
}

fn save(frame: &Frame, path: &Path) -> Result<()> {
    let mut encoder = png::Encoder::new(std::fs::File::create(path)?, render::WIDTH, render::HEIGHT);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Best);
    let rgb: Vec<u8> = frame.pixels.iter().flat_map(|pixel| &pixel[..3]).copied().collect();
    Ok(encoder.write_header()?.write_image_data(&rgb)?)
}

fn compare(frame: &Frame, reference: &Frame) -> Result<()> {
    let difference = |(a, b): (&[u8; 4], &[u8; 4])| a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).fold(0, u8::max);
    let differences: Vec<u8> = frame.pixels.iter().zip(&reference.pixels).map(difference).collect();
    let wrong = differences.iter().filter(|&&difference| difference > TOLERANCE).count();
    let mean = differences.iter().copied().map(f64::from).sum::<f64>() / differences.len() as f64;
    println!("time: {:.2} times the reference's", frame.time.div_duration_f64(reference.time));
    println!("picture: {wrong} of {} pixels differ by more than {TOLERANCE}; the mean is {mean:.2}", differences.len());
    ensure!(wrong * RARITY <= differences.len() && mean <= MEAN_TOLERANCE, "the pictures do not match");
    ensure!(frame.pixels.iter().collect::<HashSet<_>>().len() >= LEAST_COLORS, "the pictures are nearly blank");
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let frame = draw(&arguments.driver, &arguments)?;
    if let Some(path) = &arguments.output {
        save(&frame, path).with_context(|| path.display().to_string())?;
    }
    arguments.against.as_ref().map_or(Ok(()), |reference| compare(&frame, &draw(reference, &arguments)?))
}
