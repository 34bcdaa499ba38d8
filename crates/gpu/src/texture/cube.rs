//! Which face of a cube a direction meets, and where.

use std::ops::Neg;

pub const FACES: u32 = 6;

/// The face that `direction` points at: +X, -X, +Y, -Y, +Z or -Z. Ties go to the later axis.
pub fn face_of(direction: [f32; 3]) -> u32 {
    let [x, y, z] = direction.map(f32::abs);
    let axis = if z >= x && z >= y {
        2
    } else if y >= x {
        1
    } else {
        0
    };
    2 * axis as u32 + u32::from(direction[axis] < 0.0)
}

/// A vector along a face's s, t and outward axes.
pub fn onto_face<T: Neg<Output = T>>(face: u32, [x, y, z]: [T; 3]) -> [T; 3] {
    match face {
        0 => [-z, -y, x],
        1 => [z, -y, -x],
        2 => [x, z, y],
        3 => [x, -z, -y],
        4 => [x, -y, z],
        _ => [-x, -y, -z],
    }
}

/// The reverse of [`onto_face`].
fn off_face(face: u32, [s, t, outward]: [i32; 3]) -> [i32; 3] {
    match face {
        0 => [outward, -t, -s],
        1 => [-outward, -t, s],
        2 => [s, outward, t],
        3 => [s, -outward, -t],
        4 => [s, -t, outward],
        _ => [-s, -t, -outward],
    }
}

/// The face and texel that stand for a texel beyond one edge of `face`.
pub fn across_edge(face: u32, texel: [i32; 2], size: i32) -> (u32, [u32; 2]) {
    // In half texels from the cube's centre, the texel is further out than its own face, and so picks the neighbour.
    let [s, t] = texel.map(|index| 2 * index + 1 - size);
    let direction = off_face(face, [s, t, size]);
    let neighbour = face_of(direction.map(|value| value as f32));
    let [s, t, _] = onto_face(neighbour, direction);
    (neighbour, [s, t].map(|value| ((value + size) >> 1).clamp(0, size - 1) as u32))
}
