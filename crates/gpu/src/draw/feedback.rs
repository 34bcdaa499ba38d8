//! Transform feedback, from the table of captures alone.

use crate::{Fault, Memory, Span};
use neep_hw::draw::{FeedbackBuffer, MAX_STREAMS};
use neep_hw::stage::Linkage;

pub struct Feedback<'a> {
    linkage: &'a Linkage,
    buffers: [Option<Span<'a>>; MAX_STREAMS],
    pub offsets: [u64; MAX_STREAMS],
}

impl<'a> Feedback<'a> {
    pub fn new(
        memory: &'a Memory,
        linkage: &'a Linkage,
        bound: &[Option<FeedbackBuffer>; MAX_STREAMS],
    ) -> Result<Feedback<'a>, Fault> {
        let offsets = bound.map(|buffer| buffer.map_or(0, |buffer| buffer.offset));
        let mut buffers = [None; MAX_STREAMS];
        for ((buffer, binding), stream) in buffers.iter_mut().zip(bound).zip(linkage.capture_streams) {
            if let (Some(binding), Some(_)) = (binding, stream) {
                *buffer = Some(super::bound(memory, binding.buffer)?);
            }
        }
        Ok(Feedback { linkage, buffers, offsets })
    }

    /// Writes a primitive's vertices if every buffer of its stream has room for them all, and says whether it did.
    pub fn capture(&mut self, stream: usize, vertices: &[&[u32]]) -> Result<bool, Fault> {
        let stride = |buffer: usize| 4 * u64::from(self.linkage.capture_strides[buffer]);
        let is_fed = |&buffer: &usize| {
            self.buffers[buffer].is_some() && self.linkage.capture_streams[buffer] == Some(stream as u8)
        };
        let fed = (0..MAX_STREAMS).filter(is_fed);
        let end = |buffer: usize| self.offsets[buffer] + vertices.len() as u64 * stride(buffer);
        if fed.clone().any(|buffer| self.buffers[buffer].is_some_and(|bytes| end(buffer) > bytes.len() as u64)) {
            return Ok(false);
        }
        for vertex in vertices {
            for capture in self.linkage.captures.iter().filter(|capture| usize::from(capture.stream) == stream) {
                if let Some(Some(bytes)) = self.buffers.get(usize::from(capture.buffer)) {
                    let offset = self.offsets[usize::from(capture.buffer)] as usize + 4 * usize::from(capture.offset);
                    bytes.write(offset, &vertex[usize::from(capture.location)].to_le_bytes())?;
                }
            }
            fed.clone().for_each(|buffer| self.offsets[buffer] += stride(buffer));
        }
        Ok(true)
    }
}
