//! The model's entry in libdrm's list of devices.

use std::ffi::{c_char, c_int};
use std::ptr;

const NODE_KINDS: usize = 3;
const RENDER_NODE: usize = 2;
const PLATFORM_BUS: c_int = 2;

/// libdrm's `drmDevice`, for a device on the platform bus.
#[repr(C)]
pub struct DrmDevice {
    node_paths: *const *const c_char,
    available_nodes: c_int,
    bus: c_int,
    bus_name: *const [c_char; 512],
    /// Leads to the device tree's names for the device. A null list has none.
    compatible_names: *const *const *const c_char,
}

/// A device with all that it points to. libdrm frees an entry as one block of `malloc`, so it can free this one too.
#[repr(C)]
struct Entry {
    device: DrmDevice,
    node_paths: [*const c_char; NODE_KINDS],
    render_path: [u8; 32],
    empty_text: [c_char; 512],
    no_names: *const *const c_char,
}

/// `None` if the host has no memory.
pub fn new_entry(render_path: &str) -> Option<*mut DrmDevice> {
    // SAFETY: the block is as large as an entry and aligned for it, and zeroes are a valid entry.
    let entry = unsafe { libc::calloc(1, size_of::<Entry>()).cast::<Entry>().as_mut() }?;
    let (_terminator, room) = entry.render_path.split_last_mut()?;
    room.iter_mut().zip(render_path.bytes()).for_each(|(slot, byte)| *slot = byte);
    entry.node_paths = [entry.empty_text.as_ptr(); NODE_KINDS];
    entry.node_paths[RENDER_NODE] = entry.render_path.as_ptr().cast();
    entry.device = DrmDevice {
        node_paths: entry.node_paths.as_ptr(),
        available_nodes: 1 << RENDER_NODE,
        bus: PLATFORM_BUS,
        bus_name: &raw const entry.empty_text,
        compatible_names: &raw const entry.no_names,
    };
    Some(ptr::from_mut(entry).cast())
}
