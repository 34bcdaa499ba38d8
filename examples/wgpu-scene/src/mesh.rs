//! The scene's triangles and its texture: three turnips on a chequered cloth.

use bytemuck::{Pod, Zeroable};
use glam::{Affine3A, Quat, Vec2, Vec3, vec2, vec3};
use std::f32::consts::{PI, TAU};

pub const TEXTURE_SIZE: u32 = 256;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Vertex {
    position: Vec3,
    normal: Vec3,
    uv: Vec2,
    layer: u32,
}

/// The layers of the texture.
#[derive(Clone, Copy)]
pub enum Material {
    Cloth,
    Root,
    Leaf,
}

pub const MATERIALS: [Material; 3] = [Material::Cloth, Material::Root, Material::Leaf];

#[derive(Default)]
pub struct Mesh {
    pub vertices: Vec<Vertex>,
    pub indices: Vec<u32>,
}

impl Mesh {
    /// Adds a grid over a surface whose parameters run from 0 to 1.
    fn add(&mut self, material: Material, cells: u32, repeats: f32, surface: impl Fn(Vec2) -> Vec3) {
        let first = self.vertices.len() as u32;
        for (row, column) in (0..=cells).flat_map(|row| (0..=cells).map(move |column| (row, column))) {
            let uv = vec2(column as f32, row as f32) / cells as f32;
            // Just inside the edge, where no surface has shrunk to a point.
            let inside = uv.clamp(Vec2::splat(0.01), Vec2::splat(0.99));
            let [across, down] = Vec2::AXES.map(|axis| surface(inside + 0.005 * axis) - surface(inside - 0.005 * axis));
            let normal = down.cross(across).normalize();
            self.vertices.push(Vertex { position: surface(uv), normal, uv: uv * repeats, layer: material as u32 });
            if row > 0 && column > 0 {
                let last = first + row * (cells + 1) + column;
                let above = last - cells - 1;
                self.indices.extend([above - 1, last - 1, above, above, last - 1, last]);
            }
        }
    }

    fn add_turnip(&mut self, place: Affine3A) {
        self.add(Material::Root, 48, 1.0, |uv| {
            let (angle, down) = (TAU * uv.x, PI * uv.y);
            let radius = down.sin() * (1.0 - 0.75 * uv.y.powi(6)) * (1.0 + 0.012 * (9.0 * angle).sin());
            place.transform_point3(vec3(
                radius * angle.sin(),
                0.85 * down.cos() - 0.9 * uv.y.powi(14),
                radius * angle.cos(),
            ))
        });
        for leaf in 0..6 {
            let (turn, lean) = (Quat::from_rotation_y(2.4 * leaf as f32), 0.35 + 0.17 * leaf as f32);
            self.add(Material::Leaf, 20, 1.0, |uv| {
                let (side, along) = (2.0 * uv.x - 1.0, uv.y);
                let blade = (PI * along.powi(2)).sin().max(0.0).powf(0.8) * (1.0 + 0.1 * (34.0 * along).sin());
                let width = side * (0.045 * (1.0 - along) + 0.36 * blade);
                let height = 0.8 + (2.3 - 0.6 * lean * along) * along;
                place.transform_point3(turn * vec3(width, height, 0.06 + lean * along * along - 0.4 * width.abs()))
            });
        }
    }
}

pub fn scene() -> Mesh {
    let mut mesh = Mesh::default();
    mesh.add(Material::Cloth, 8, 24.0, |uv| vec3(60.0 * uv.x - 30.0, 0.0, 60.0 * uv.y - 30.0));
    for (scale, turn, tilt, [x, z]) in
        [(1.0, 0.2, 0.95, [1.0, 0.6]), (0.8, 2.6, 1.15, [2.4, -1.9]), (0.7, -0.7, 1.1, [-2.2, -0.8])]
    {
        let rotation = Quat::from_rotation_y(turn) * Quat::from_rotation_z(tilt);
        mesh.add_turnip(Affine3A::from_scale_rotation_translation(
            Vec3::splat(scale),
            rotation,
            vec3(x, 0.94 * scale, z),
        ));
    }
    mesh
}

impl Material {
    /// In sRGB.
    fn color(self, uv: Vec2) -> Vec3 {
        match self {
            Material::Cloth => {
                let stripes = (2.0 * uv).fract().round().element_sum() / 2.0;
                let weave = 0.03 * (64.0 * TAU * uv.x).sin() * (64.0 * TAU * uv.y).sin();
                vec3(0.92, 0.9, 0.84).lerp(vec3(0.3, 0.45, 0.62), stripes) + weave
            }
            Material::Root => {
                let edge = uv.y + 0.025 * (5.0 * TAU * uv.x).sin() + 0.012 * (13.0 * TAU * uv.x).sin();
                let rings = 0.035 * (150.0 * edge).sin().powi(15);
                vec3(0.55, 0.16, 0.5).lerp(vec3(0.97, 0.93, 0.82), (5.0 * edge - 1.8).clamp(0.0, 1.0)) - rings
            }
            Material::Leaf => {
                let side = (uv.x - 0.5).abs();
                let veins = (1.0 - 22.0 * side).max(0.6 * (PI * (9.0 * uv.y - 5.0 * side)).sin().powi(24));
                vec3(0.2, 0.48, 0.16).lerp(vec3(0.66, 0.8, 0.45), veins.max(1.0 - 2.5 * uv.y))
            }
        }
    }

    /// Every level of its layer, from the largest. Each texel is the mean of those that it covers in the first.
    pub fn texels(self) -> impl Iterator<Item = [u8; 4]> {
        let square = |side: u32| (0..side * side).map(move |index| vec2((index % side) as f32, (index / side) as f32));
        (0..=TEXTURE_SIZE.ilog2()).flat_map(move |level| {
            square(TEXTURE_SIZE >> level).map(move |texel| {
                let corner = texel * (1 << level) as f32 + 0.5;
                let sum: Vec3 =
                    square(1 << level).map(|within| self.color((corner + within) / TEXTURE_SIZE as f32)).sum();
                (sum / (1 << (2 * level)) as f32).extend(1.0).to_array().map(|value| (255.0 * value).round() as u8)
            })
        })
    }
}
