//! Copies [folded sets](crate::resource::descriptor::places) into the table that stands for the hardware's last set.
//!
//! The command processor makes the copies, just before the work that reads them. So they have whatever was written to a
//! set after it was bound. Work runs in order, so one table serves the whole device.

use super::bind_point::{BindPoint, SetCopy};
use super::recorder::Recorder;
use crate::icd::error::Result;
use crate::resource::descriptor::places;
use std::sync::Arc;

impl Recorder {
    /// Comes before each draw or dispatch.
    #[inline]
    pub(super) fn fold_sets(&mut self, point: usize) -> Result {
        if self.bind_points[point].folded.is_empty() { Ok(()) } else { self.fill_table(point) }
    }

    fn fill_table(&mut self, point: usize) -> Result {
        let wanted = self.bind_points[point].table_contents();
        let table = self.table_with_room(wanted.iter().map(SetCopy::end).max().unwrap_or(0))?;
        let missing: Vec<&SetCopy> = wanted.iter().filter(|copy| !self.table_contents.contains(copy)).collect();
        if !missing.is_empty() {
            let packets = self.packets();
            // Earlier work may still be reading the table.
            packets.wait_for_idle();
            for copy in &missing {
                packets.copy_dwords(table + copy.offset, copy.source, (copy.bytes / 4) as u32);
            }
            self.dirty.posted = true;
            self.barrier();
        }
        // Binding the table also makes the hardware forget the descriptors that it has cached.
        let last = places::last_set(self.device.settings.gpu);
        if !missing.is_empty() || self.bind_points[point].sets[last] != table {
            self.bind_hardware_set(point, last, table);
        }
        // Each bin would start with the table that the one before it left.
        self.contents.needs_sysmem |= point == BindPoint::GRAPHICS;
        self.table_contents = wanted;
        Ok(())
    }

    fn table_with_room(&mut self, bytes: u64) -> Result<u64> {
        if let Some(table) = self.table.as_ref().filter(|table| table.size() >= bytes) {
            return Ok(table.address());
        }
        let table = self.device.memory.set_table(bytes)?;
        self.out.keep_table(Arc::clone(&table))?;
        self.table_contents.clear();
        Ok(self.table.insert(table).address())
    }
}
