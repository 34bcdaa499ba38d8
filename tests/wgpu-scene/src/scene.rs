//! The scene's geometry and texture: a turnip, a ring and a ball on a tiled floor.

use bytemuck::{Pod, Zeroable};
use glam::{Affine3A, Quat, Vec2, Vec3, vec2, vec3};
use std::f32::consts::{PI, TAU};

pub const TEXTURE_LEVELS: u32 = 7;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Vertex {
    position: Vec3,
    normal: Vec3,
    uv: Vec2,
    tint: Vec3,
}

#[derive(Default)]
pub struct Mesh {
    pub vertices: Vec<Vertex>,
    pub indices: Vec<u32>,
}

/// A point at `radius` from the vertical axis, `turn` of the way around it.
fn around(turn: f32, radius: f32, height: f32) -> Vec3 {
    vec3(radius * (TAU * turn).cos(), height, radius * (TAU * turn).sin())
}

impl Mesh {
    /// Adds a surface over the unit square as a grid of `steps` by `steps` cells.
    fn add(
        &mut self,
        place: Affine3A,
        steps: u32,
        tiles: Vec2,
        tint: impl Fn(f32) -> Vec3,
        shape: impl Fn(f32, f32) -> Vec3,
    ) {
        let (first, side) = (self.vertices.len() as u32, steps + 1);
        let point = |u: f32, v: f32| place.transform_point3(shape(u, v));
        for index in 0..side * side {
            let [u, v] = [index % side, index / side].map(|step| step as f32 / steps as f32);
            // Normals are taken a little away from the poles, where the surface has no width.
            let (inner, step) = (v.clamp(0.01, 0.99), 0.005);
            let across = point(u + step, inner) - point(u - step, inner);
            let normal = across.cross(point(u, inner + step) - point(u, inner - step)).normalize();
            self.vertices.push(Vertex { position: point(u, v), normal, uv: vec2(u, v) * tiles, tint: tint(v) });
        }
        for corner in (0..steps * steps).map(|cell| first + cell / steps * side + cell % steps) {
            self.indices.extend([0, 1, side, side, 1, side + 1].map(|offset| corner + offset));
        }
    }
}

pub fn mesh() -> Mesh {
    let at = |x, y, z| Affine3A::from_translation(vec3(x, y, z));
    let mut mesh = Mesh::default();
    mesh.add(at(0.0, 0.0, 0.0), 4, Vec2::splat(7.0), |_| Vec3::splat(0.7), |u, v| 14.0 * vec3(u - 0.5, 0.0, 0.5 - v));

    let skin = |v: f32| vec3(0.4, 0.06, 0.42).lerp(vec3(1.0, 0.92, 0.75), (4.0 * v - 1.3).clamp(0.0, 1.0));
    let turnip =
        |u, v: f32| around(u, 1.15 * (PI * v).sin() * (1.0 - v.powi(6)), 0.9 * (PI * v).cos() - 0.6 * v.powi(8));
    mesh.add(at(0.0, 1.5, 0.0), 40, Vec2::ZERO, skin, turnip);
    for leaf in 0..7 {
        let lean =
            Quat::from_rotation_y(leaf as f32 * TAU / 7.0) * Quat::from_rotation_z(0.2 + 0.12 * (leaf % 3) as f32);
        let blade =
            |u, v: f32| around(u, 0.26 * (PI * v * v.sqrt()).sin().abs(), 1.4 * (1.0 - v)) * vec3(0.2, 1.0, 1.0);
        mesh.add(
            Affine3A::from_rotation_translation(lean, vec3(0.0, 2.3, 0.0)),
            12,
            Vec2::ZERO,
            |_| vec3(0.12, 0.5, 0.08),
            blade,
        );
    }

    let ring = |u, v: f32| around(u, 0.75 + 0.3 * (TAU * v).sin(), 0.3 * (TAU * v).cos());
    mesh.add(at(2.4, 0.3, 0.9), 32, vec2(6.0, 2.0), |_| vec3(0.95, 0.5, 0.1), ring);
    let ball = |u, v: f32| 0.7 * around(u, (PI * v).sin(), (PI * v).cos());
    mesh.add(at(-2.3, 0.7, 0.8), 32, vec2(4.0, 2.0), |_| vec3(0.15, 0.45, 0.95), ball);
    mesh
}

/// Every level of a square of four tiles, from the largest. The texel at the origin is white.
pub fn texture() -> Vec<[u8; 4]> {
    let level = |side: u32| {
        (0..side * side).map(move |index| {
            let [x, y] = [index % side, index / side].map(|along| (4 * along + side) / (2 * side) % 2);
            let grey = if side < 4 {
                210
            } else if x == y {
                255
            } else {
                150
            };
            [grey, grey, grey, 255]
        })
    };
    (0..TEXTURE_LEVELS).rev().flat_map(|power| level(1 << power)).collect()
}
