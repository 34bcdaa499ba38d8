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
        for (index, binding) in bound.iter().enumerate() {
            if let Some(binding) = binding
                && linkage.capture_streams[index].is_some()
            {
                buffers[index] = Some(super::bound(memory, binding.buffer)?);
            }
        }
        Ok(Feedback { linkage, buffers, offsets })
    }

    /// Writes a primitive's vertices if every buffer of its stream has room for them all, and says whether it did.
    pub fn capture(&mut self, stream: usize, vertices: &[&[u32]]) -> Result<bool, Fault> {
        if !(0..MAX_STREAMS).all(|buffer| self.has_room(buffer, stream, vertices.len())) {
            return Ok(false);
        }
        for vertex in vertices {
            self.write_vertex(stream, vertex)?;
        }
        Ok(true)
    }

    /// The bytes of a buffer, if it is bound and `stream` feeds it.
    fn fed_by(&self, buffer: usize, stream: usize) -> Option<Span<'a>> {
        self.buffers[buffer].filter(|_| self.linkage.capture_streams[buffer] == Some(stream as u8))
    }

    fn stride(&self, buffer: usize) -> u64 {
        4 * u64::from(self.linkage.capture_strides[buffer])
    }

    fn has_room(&self, buffer: usize, stream: usize, vertices: usize) -> bool {
        let Some(bytes) = self.fed_by(buffer, stream) else { return true };
        let end = self.offsets[buffer] + vertices as u64 * self.stride(buffer);
        end <= bytes.len() as u64
    }

    fn write_vertex(&mut self, stream: usize, vertex: &[u32]) -> Result<(), Fault> {
        for capture in self.linkage.captures.iter().filter(|capture| usize::from(capture.stream) == stream) {
            let buffer = usize::from(capture.buffer);
            if let Some(Some(bytes)) = self.buffers.get(buffer) {
                let offset = self.offsets[buffer] as usize + 4 * usize::from(capture.offset);
                bytes.write(offset, &vertex[usize::from(capture.location)].to_le_bytes())?;
            }
        }
        for buffer in 0..MAX_STREAMS {
            if self.fed_by(buffer, stream).is_some() {
                self.offsets[buffer] += self.stride(buffer);
            }
        }
        Ok(())
    }
}
