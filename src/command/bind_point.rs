//! The pipeline and the descriptor sets that are bound.

use crate::device::limits::MAX_SETS;
use crate::icd::Shared;
use crate::icd::error::{Error, Result};
use crate::pipeline::Pipeline;
use crate::resource::descriptor::set::Slots;
use ash::vk;
use std::collections::BTreeMap;

/// The host's copy of descriptors that lie in no pool. Each change goes to new GPU memory, since earlier commands keep theirs.
#[derive(Default)]
pub struct LooseSet(pub Vec<u8>);

impl Slots for LooseSet {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result {
        let end = offset + bytes.len();
        self.0.try_reserve(end.saturating_sub(self.0.len()))?;
        self.0.resize(end.max(self.0.len()), 0);
        self.0[offset..end].copy_from_slice(bytes);
        Ok(())
    }
}

/// Descriptors that belong in the table of [folded sets](super::folded).
#[derive(Clone, Copy, Default, PartialEq)]
pub struct SetCopy {
    pub source: u64,
    /// From the start of the table.
    pub offset: u64,
    pub bytes: u64,
    /// They are in a descriptor buffer, which commands can write.
    pub in_buffer: bool,
}

impl SetCopy {
    pub fn end(&self) -> u64 {
        self.offset + self.bytes
    }
}

/// What is bound for one kind of pipeline.
#[derive(Default)]
pub struct BindPoint {
    pub pipeline: Option<Shared<Pipeline>>,
    /// The addresses of the hardware's sets.
    pub sets: [u64; MAX_SETS + 1],
    /// The sets that the hardware has no set for, by number.
    pub folded: BTreeMap<usize, SetCopy>,
    pub dynamic: LooseSet,
    /// Of the newest copy of `dynamic`.
    pub dynamic_address: u64,
    pub pushed: LooseSet,
}

impl BindPoint {
    pub const GRAPHICS: usize = 0;
    pub const COMPUTE: usize = 1;
    pub const RAY_TRACING: usize = 2;

    pub fn index(point: vk::PipelineBindPoint) -> usize {
        match point {
            vk::PipelineBindPoint::GRAPHICS => Self::GRAPHICS,
            vk::PipelineBindPoint::COMPUTE => Self::COMPUTE,
            _ => Self::RAY_TRACING,
        }
    }

    #[inline]
    pub fn pipeline(&self) -> Result<&Shared<Pipeline>> {
        self.pipeline.as_ref().ok_or_else(|| Error::invalid("no pipeline is bound"))
    }

    /// All that belongs in the hardware's last set.
    pub fn table_contents(&self) -> Vec<SetCopy> {
        let dynamic =
            SetCopy { source: self.dynamic_address, bytes: self.dynamic.0.len() as u64, ..SetCopy::default() };
        self.folded.values().copied().chain([dynamic]).filter(|copy| copy.bytes > 0).collect()
    }
}
