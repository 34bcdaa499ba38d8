//! The graphics state of a command buffer while it runs.

use super::attachments::{PassInstance, Rendering};
use crate::device::limits::MAX_VERTEX_BINDINGS;
use crate::icd::error::{Error, Result};
use crate::pipeline::state::{FixedState, State};
use neep_hw::draw::{FeedbackBuffer, MAX_STREAMS, Span};
use std::sync::Arc;

/// What a command buffer's draws depend on, beyond their shaders and descriptors.
#[derive(Default)]
pub struct Graphics {
    pub state: State,
    pub vertex_buffers: [Span; MAX_VERTEX_BINDINGS],
    pub index_buffer: Span,
    pub index_bytes: u32,
    pub feedback_buffers: [Option<Span>; MAX_STREAMS],
    /// Present while transform feedback is active.
    pub feedback: Option<[Option<FeedbackBuffer>; MAX_STREAMS]>,
    /// The subpass or the dynamic render pass that is open.
    pub rendering: Option<Rendering>,
    /// The render-pass object that is open, and the index of its subpass.
    pub subpass: Option<(Arc<PassInstance>, usize)>,
}

impl Graphics {
    pub fn bind(&mut self, fixed: &FixedState) {
        fixed.apply(&mut self.state);
    }

    pub fn rendering(&self) -> Result<&Rendering> {
        self.rendering.as_ref().ok_or_else(|| Error::invalid("a command needs a render pass, and none has begun"))
    }

    /// The views that are drawn; 0 without multiview.
    pub fn view_mask(&self) -> u32 {
        self.rendering.as_ref().map_or(0, |rendering| rendering.view_mask)
    }

    /// Takes the offsets at which a draw has left the transform-feedback buffers.
    pub fn advance_feedback(&mut self, offsets: [u64; MAX_STREAMS]) {
        for (buffer, offset) in self.feedback.iter_mut().flatten().zip(offsets) {
            buffer.iter_mut().for_each(|buffer| buffer.offset = offset);
        }
    }
}
