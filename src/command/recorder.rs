//! The state of a command buffer while it is recorded, and its barriers.

use super::attachments::{Drawing, OpenPass};
use super::bind_point::{BindPoint, SetCopy};
use super::graphics::{BoundShaders, Graphics};
use super::output::{Contents, Output, Recorded};

use crate::device::Device;
use crate::device::limits::MAX_PUSH_CONSTANT_BYTES;
use crate::icd::error::{Error, Result};
use crate::pipeline::builtin::Builtins;
use crate::pipeline::groups::Groups;
use neep_hw::write::{Caches, Packets};
use neep_kernel::Buffer;
use std::sync::Arc;

pub struct Recorder {
    pub device: Arc<Device>,
    pub builtins: Arc<Builtins>,
    pub out: Output,
    pub bind_points: [BindPoint; 3],
    /// Present while shader objects stand in for a graphics pipeline.
    pub shaders: Option<Box<BoundShaders>>,
    /// The addresses of the descriptor buffers.
    pub descriptor_buffers: Vec<u64>,
    /// The table of [folded sets](super::folded), and what it is known to hold.
    pub table: Option<Arc<Buffer>>,
    pub table_contents: Vec<SetCopy>,
    pub push_constants: [u32; MAX_PUSH_CONSTANT_BYTES / 4],
    pub graphics: Graphics,
    pub ray_stack_bytes: u32,
    /// Where writes may be waiting since the last barrier.
    pub dirty: Caches,
    /// Present within a render pass, even one that a primary buffer has begun.
    pub drawing: Option<Drawing>,
    pub contents: Contents,
    /// The render pass that this buffer has begun.
    pub pass: Option<OpenPass>,
    /// The active queries that need the counters of pipeline statistics.
    pub statistics_queries: u32,
    /// The active queries of transform feedback.
    pub stream_queries: u32,
}

impl Recorder {
    pub fn new(device: &Arc<Device>, builtins: &Arc<Builtins>) -> Self {
        Self {
            device: device.clone(),
            builtins: builtins.clone(),
            out: Output::new(device),
            bind_points: Default::default(),
            shaders: None,
            descriptor_buffers: Vec::new(),
            table: None,
            table_contents: Vec::new(),
            push_constants: [0; _],
            graphics: Graphics::new(),
            ray_stack_bytes: 0,
            dirty: Caches::default(),
            drawing: None,
            contents: Contents::default(),
            pass: None,
            statistics_queries: 0,
            stream_queries: 0,
        }
    }

    /// For packets that are no pipeline's work.
    pub fn packets(&mut self) -> &mut Packets {
        self.out.blame(None);
        self.out.packets()
    }

    #[inline]
    pub fn bind_hardware_set(&mut self, point: usize, set: usize, address: u64) {
        self.bind_points[point].sets[set] = address;
        if point == BindPoint::GRAPHICS {
            self.graphics.stale |= Groups::SETS;
        }
    }

    pub fn drawing(&self) -> Result<Drawing> {
        self.drawing.ok_or_else(|| Error::invalid("a command needs a render pass, and none has begun"))
    }

    /// Makes all that has been written visible to all that follows, once all earlier work is done.
    pub fn barrier(&mut self) {
        // A bin cannot see what the others have drawn.
        self.contents.needs_sysmem |= self.drawing.is_some();
        self.table_contents.retain(|copy| !copy.in_buffer);
        let dirty = std::mem::take(&mut self.dirty);
        if dirty == Caches::default() {
            return;
        }
        let sink = self.device.memory.sink();
        let packets = self.packets();
        packets.clean_caches(dirty, sink);
        packets.invalidate_caches();
        packets.wait_for_idle();
        packets.stop_prefetching();
    }

    /// A primary buffer leaves the caches clean, so that the next one and the host find nothing hidden.
    pub fn finish(mut self, is_secondary: bool) -> Result<Recorded> {
        if self.pass.is_some() {
            return Err(Error::invalid("the command buffer ends within a render pass"));
        }
        if !is_secondary {
            self.barrier();
        }
        self.out.finish(self.contents)
    }
}
