//! Transform feedback, from the table of captures alone.

use crate::{Fault, Memory, Span};
use neep_isa::draw::{FeedbackBuffer, MAX_STREAMS};
use neep_isa::stage::Linkage;

pub struct Feedback<'a> {
    linkage: &'a Linkage,
    buffers: [Option<Span<'a>>; MAX_STREAMS],
    /// The stream that feeds each buffer.
    streams: [Option<usize>; MAX_STREAMS],
    pub offsets: [u64; MAX_STREAMS],
}

impl<'a> Feedback<'a> {
    pub fn new(
        memory: &'a Memory,
        linkage: &'a Linkage,
        bound: &[Option<FeedbackBuffer>; MAX_STREAMS],
    ) -> Result<Feedback<'a>, Fault> {
        let offsets = bound.map(|buffer| buffer.map_or(0, |buffer| buffer.offset));
        let (mut buffers, mut streams) = ([None; MAX_STREAMS], [None; MAX_STREAMS]);
        for capture in &linkage.captures {
            let index = usize::from(capture.buffer);
            if let Some(Some(binding)) = bound.get(index) {
                buffers[index] = Some(super::bound(memory, binding.buffer)?);
                streams[index] = Some(capture.stream.into());
            }
        }
        Ok(Feedback { linkage, buffers, streams, offsets })
    }

    /// Writes a primitive's vertices if every buffer of its stream has room for them all, and says whether it did.
    pub fn capture(&mut self, stream: usize, vertices: &[&[u32]]) -> Result<bool, Fault> {
        let stride = |buffer: usize| 4 * u64::from(self.linkage.capture_strides[buffer]);
        let fed = (0..MAX_STREAMS).filter(|&buffer| self.streams[buffer] == Some(stream));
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
