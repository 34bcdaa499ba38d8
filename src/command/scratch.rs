//! The layout of the GPU memory that a queue keeps for running commands. They run one at a time, so one copy serves.
//!
//! The types only describe that memory: the driver reaches it by address, as the GPU does.

use crate::device::allocate;
use crate::device::limits::{MAX_LEVELS, MAX_PUSH_DESCRIPTORS, MAX_SETS};
use crate::icd::error::Result;
use crate::resource::descriptor::Slot;
use crate::resource::descriptor::layout::DYNAMIC_SLOTS;
use memoffset::{offset_of, span_of};
use neep_gpu::{AddressSpace, Allocation, Span};
use neep_hw::draw::{TESS_FACTOR_BYTES, TESS_PARAMETER_BYTES};
use std::ops::Range;

/// Graphics, compute and ray tracing.
pub const BIND_POINTS: usize = 3;

#[repr(C)]
struct Layout {
    tess_factors: [u8; TESS_FACTOR_BYTES as usize],
    tess_parameters: [u8; TESS_PARAMETER_BYTES as usize],
    descriptors: [Descriptors; BIND_POINTS],
    /// Stays zero.
    empty_record: Slot,
}

/// The descriptors of one bind point that lie in no pool.
#[repr(C)]
struct Descriptors {
    dynamic: [[Slot; DYNAMIC_SLOTS]; MAX_SETS],
    pushed: [[Slot; MAX_LEVELS as usize]; MAX_PUSH_DESCRIPTORS as usize],
}

pub struct Scratch(Allocation);

/// A descriptor set in scratch memory.
pub struct ScratchSet<'a> {
    pub address: u64,
    pub slots: Span<'a>,
}

impl Scratch {
    pub fn new(space: &AddressSpace) -> Result<Self> {
        allocate(space, size_of::<Layout>() as u64).map(Self)
    }

    pub fn tess_factors(&self) -> u64 {
        self.0.address() + offset_of!(Layout, tess_factors) as u64
    }

    pub fn tess_parameters(&self) -> u64 {
        self.0.address() + offset_of!(Layout, tess_parameters) as u64
    }

    /// A record of a shader binding table that names no shader.
    pub fn empty_record(&self) -> u64 {
        self.0.address() + offset_of!(Layout, empty_record) as u64
    }

    /// The dynamic buffers of all sets at a bind point.
    pub fn dynamic_set(&self, point: usize) -> ScratchSet<'_> {
        self.set(point, span_of!(Descriptors, dynamic))
    }

    pub fn pushed_set(&self, point: usize) -> ScratchSet<'_> {
        self.set(point, span_of!(Descriptors, pushed))
    }

    fn set(&self, point: usize, bytes: Range<usize>) -> ScratchSet<'_> {
        let start = offset_of!(Layout, descriptors) + point * size_of::<Descriptors>() + bytes.start;
        let slots = self.0.span().slice(start, bytes.len()).unwrap_or(Span::EMPTY);
        ScratchSet { address: self.0.address() + start as u64, slots }
    }
}
