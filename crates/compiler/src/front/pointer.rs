//! What the front end knows of a pointer.
//!
//! A pointer is plain data, and costs no IR until something is loaded or stored through it.

use super::types::{MatrixLayout, TypeId};
use super::usage::Usage;
use crate::ir::{Local, Space, Value};

/// The slots of one input or output variable.
#[derive(Clone, Copy)]
pub struct SlotRange {
    pub first: u32,
    pub len: u32,
}

impl SlotRange {
    /// The slot of a pointer's scalar, if its dynamic indices are 0.
    pub fn slot(self, pointer: Pointer, scalar: u32) -> Option<u32> {
        let index = pointer.constant.wrapping_add(scalar);
        (index < self.len).then(|| self.first + index)
    }
}

/// The kind of storage that a pointer points into.
#[derive(Clone, Copy)]
pub enum Root {
    /// Offsets count scalars.
    Local(Local),
    /// An input or output, of the vertex `base[0]`. Offsets count scalars.
    Ports(SlotRange),
    /// An input or output that has an element for each vertex, before the vertex is chosen.
    Vertices(SlotRange),
    /// Images or samplers, or an array of buffers in `space`. `base` is the first one's index and its set.
    Descriptors { space: Option<Space>, stride: u32, count: u32 },
    /// An array of storage buffers that is chosen at run time, so that its binding is not known. `base` is as above.
    ChosenBuffers,
    /// Offsets count bytes. `base` is an address, or a descriptor's index and its set.
    Memory(Space),
    /// A texel of a storage image, by its number in the value table.
    Texel(u32),
}

#[derive(Clone, Copy)]
pub struct Pointer {
    pub root: Root,
    /// The type that it points to.
    pub ty: TypeId,
    pub base: [Value; 2],
    /// It is shifted left by `shift` before it is added: see [`crate::ir::Address`].
    pub offset: Value,
    pub shift: u8,
    pub constant: u32,
    /// Of the matrices that it points to, or of the one whose column it points to.
    pub matrix: MatrixLayout,
    pub usage: Usage,
}

impl Pointer {
    pub fn new(root: Root, ty: TypeId) -> Self {
        Self {
            root,
            ty,
            base: [Value::ZERO; 2],
            offset: Value::ZERO,
            shift: 0,
            constant: 0,
            matrix: MatrixLayout::default(),
            usage: Usage::default(),
        }
    }
}
