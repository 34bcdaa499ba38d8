//! Traces the scene of `shaders/rays`: mirrors, shadows, procedural spheres and a floor that a callable shader paints.
//!
//! `cargo run --release --example rays -- PICTURE.png`. If `LAVAPIPE_ICD` names the manifest of a lavapipe that has ray
//! tracing, the picture must also match that driver's.

// Nearly every line of an application is a call into C, under the API's rules.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

#[path = "../tests/vulkan/harness/mod.rs"]
mod harness;

use anyhow::{Context, Result, ensure};
use harness::{Config, Driver, Geometry, Gpu, Group, Resource, Shader, glsl};
use std::{env, fs};

const SIZE: [u32; 2] = [480, 270];

fn shader(name: &str) -> Result<Shader> {
    let read = |name: &str| fs::read_to_string(format!("{}/shaders/rays/{name}", env!("CARGO_MANIFEST_DIR")));
    let source = read(name)?.replace("#include \"scene.glsl\"", &read("scene.glsl")?);
    Ok(glsl(name.rsplit('.').next().unwrap_or_default(), &source))
}

fn render(driver: Driver) -> Result<Vec<u8>> {
    let gpu = Gpu::with(Config { validation: driver != Driver::Lavapipe, ..Config::for_rays(driver) });
    let [a, b, c, d] = [[-8.0, -8.0], [8.0, -8.0], [8.0, 8.0], [-8.0, 8.0]].map(|[x, z]| [x, 0.0, z]);
    let floor = gpu.structure(Geometry::Triangles(&[[a, b, c], [a, c, d]]), true);
    let sphere = gpu.structure(Geometry::Boxes(&[[[-1.0; 3], [1.0; 3]]]), true);
    let places = [[-2.2, 1.0, 0.0], [0.0, 1.0, 1.5], [2.2, 1.0, -0.3]];
    let spheres = (1..).zip(places).map(|(record, place)| sphere.instance(place, record));
    let instances: Vec<_> = spheres.chain([floor.instance([0.0; 3], 0)]).collect();
    let scene = gpu.structure(Geometry::Instances(&instances), true);

    let alone = |name: &str, data: &[f32]| shader(name).map(|shader| Group(vec![shader], data.to_vec()));
    let mut groups = vec![alone("camera.rgen", &[])?, alone("sky.rmiss", &[])?, alone("checks.rcall", &[])?];
    groups.push(alone("surface.rchit", &[0.9, 0.9, 0.85, 0.15])?);
    for material in [[0.9, 0.1, 0.1, 0.2], [0.9, 0.9, 0.9, 0.85], [0.4, 0.1, 0.7, 0.3]] {
        groups.push(Group(vec![shader("sphere.rint")?, shader("surface.rchit")?], material.to_vec()));
    }
    let pixels = gpu.buffer(&vec![0u32; (SIZE[0] * SIZE[1]) as usize]);
    let bindings = gpu.bind(&[Resource::Storage(pixels), Resource::AccelerationStructure(scene.handle)]);
    gpu.ray_pipeline(&groups, &bindings, 5, false).trace(&gpu, SIZE);
    Ok(pixels.read())
}

fn main() -> Result<()> {
    let path = env::args_os().nth(1).context("give the name of the picture to write")?;
    let picture = render(Driver::Neep("a660"))?;
    let mut encoder = png::Encoder::new(fs::File::create(path)?, SIZE[0], SIZE[1]);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header()?.write_image_data(&picture)?;
    if env::var_os("LAVAPIPE_ICD").is_some() {
        let differs = |(ours, theirs): &(&[u8], &[u8])| ours.iter().zip(*theirs).any(|(a, b)| a.abs_diff(*b) > 2);
        let (strays, pixels) =
            (picture.chunks(4).zip(render(Driver::Lavapipe)?.chunks(4)).filter(differs).count(), picture.len() / 4);
        println!("{strays} of {pixels} pixels differ from lavapipe's by more than 2 of 255");
        ensure!(strays <= pixels / 1000, "that is more than one in a thousand");
    }
    Ok(())
}
