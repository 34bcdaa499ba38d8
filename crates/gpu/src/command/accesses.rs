//! Tells the check of caches what a draw or a dispatch has read and written.

use neep_hw::descriptor::{TextureDescriptor, TextureKind};
use neep_hw::draw::{Counters, DrawState, Reach};
use neep_hw::image::TileMode;

use super::caches::Cache;
use super::machine::Machine;
use crate::touches::{Access, Touch};
use crate::{Fault, Memory};

impl Machine {
    /// Comes before a draw or a dispatch.
    pub(super) fn watch_touches(&self, memory: &Memory) {
        if let Some(touches) = memory.touches() {
            touches.want_reads(self.caches.has_writes_hidden_from(Cache::Uche));
        }
    }

    /// What shaders and the vertex fetcher have recorded.
    pub(super) fn report_touches(&mut self, memory: &Memory) -> Result<(), Fault> {
        for (access, touch) in memory.touches().into_iter().flat_map(|touches| touches.take()) {
            match touch {
                Touch::Bytes(bytes) => self.caches.access(Cache::Uche, access, bytes),
                Touch::View(descriptor) => self.report_view(access, &memory.load_dwords(descriptor)?),
            }
        }
        Ok(())
    }

    fn report_view(&mut self, access: Access, descriptor: &[u32; 16]) {
        let Some(view) = TextureDescriptor::unpack(descriptor).filter(|view| view.tile_mode != TileMode::Bin) else {
            return;
        };
        if view.kind == TextureKind::Buffer {
            return self.caches.access(Cache::Uche, access, view.start()..view.start() + view.buffer_bytes());
        }
        // Levels that the view leaves out lie between its layers.
        let mut layout = view.layout(self.gpu);
        let layers = if layout.volume { 1 } else { std::mem::replace(&mut layout.extent[2], 1) };
        let bytes = layout.size();
        for layer in 0..u64::from(layers) {
            let start = view.address + layer * view.layer_stride;
            self.caches.access(Cache::Uche, access, start..start + bytes);
        }
    }

    /// What the fixed function has done in a draw.
    pub(super) fn report_draw(&mut self, state: &DrawState, counters: &Counters) {
        if let Some(indices) = state.call.indices {
            let [first, end] = [0, state.call.count].map(|index| u64::from(state.call.first) + u64::from(index));
            let address =
                |index: u64| indices.buffer.address + indices.buffer.bytes.min(index * u64::from(indices.index_bytes));
            self.caches.read(Cache::Uche, address(first)..address(end));
        }
        for (buffer, end) in state.feedback.iter().flatten().zip(counters.feedback_offsets) {
            if let Some(buffer) = buffer {
                self.caches.write(Cache::Uche, buffer.buffer.address + buffer.offset..buffer.buffer.address + end);
            }
        }
        if let Some(reach) = counters.reach {
            self.report_targets(state, reach);
        }
    }

    fn report_targets(&mut self, state: &DrawState, reach: Reach) {
        let mut report = |cache: Cache, surface, reads: bool, writes: bool| {
            for (access, happens) in [(Access::Read, reads), (Access::Write, writes)] {
                if happens {
                    self.caches.access_surface(cache, access, surface, reach);
                }
            }
        };
        for target in state.colors.targets.iter().flatten() {
            report(Cache::Color, &target.surface, target.blend.is_some(), true);
        }
        let tests = &state.depth_stencil;
        if let (Some(surface), Some(compare)) = (&tests.depth, tests.depth_test) {
            report(Cache::Depth, surface, compare.reads_stored(), tests.depth_write);
        }
        if let (Some(surface), Some(faces)) = (&tests.stencil, tests.stencil_test) {
            let reads = faces.iter().any(|face| face.compare.reads_stored());
            report(Cache::Depth, surface, reads, faces.iter().any(|face| face.writes()));
        }
    }
}
