//! GPU memory as the host sees it.
//!
//! The GPU and the application may touch the same bytes at any time, so no Rust reference to them is ever made.

use crate::error::{Error, Result};
use bytemuck::Pod;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

/// What a back end gives for an allocation.
pub struct Mapping {
    pub address: u64,
    pub size: u64,
    /// The kernel's number for it.
    pub handle: u32,
    host: *mut u8,
    /// Keeps the bytes mapped.
    _owner: Box<dyn Send + Sync>,
}

// SAFETY: it owns its bytes, which are only reached as the module's comment says.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn of_model(allocation: neep_gpu::Allocation) -> Mapping {
        let (address, size, host) = (allocation.address(), allocation.size(), allocation.host_pointer());
        Mapping { address, size, handle: 0, host, _owner: Box::new(allocation) }
    }

    /// `object` is dropped after the bytes are unmapped.
    #[cfg(target_os = "linux")]
    pub fn of_file(map: memmap2::MmapRaw, address: u64, handle: u32, object: impl Send + Sync + 'static) -> Mapping {
        Mapping { address, size: map.len() as u64, handle, host: map.as_mut_ptr(), _owner: Box::new((map, object)) }
    }

    /// The host's pointer to `bytes` bytes at an offset.
    #[inline]
    fn reach(&self, offset: u64, bytes: usize) -> Result<*mut u8> {
        match offset.checked_add(bytes as u64) {
            Some(end) if end <= self.size => Ok(self.host.wrapping_add(offset as usize)),
            _ => Err(outside(self.address.wrapping_add(offset), bytes)),
        }
    }

    #[inline]
    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result {
        let from = self.reach(offset, bytes.len())?;
        // SAFETY: `reach` has shown that the mapping has as many bytes there.
        unsafe { ptr::copy(from, bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    #[inline]
    fn write(&self, offset: u64, bytes: &[u8]) -> Result {
        let to = self.reach(offset, bytes.len())?;
        // SAFETY: `reach` has shown that the mapping has as many bytes there.
        unsafe { ptr::copy(bytes.as_ptr(), to, bytes.len()) };
        Ok(())
    }
}

#[cold]
fn outside(address: u64, bytes: usize) -> Error {
    Error::fault(format!("memory: access of {bytes} bytes at {address:#x} is outside GPU memory"))
}

/// A range of GPU memory, freed when it is dropped. A submit that is running keeps it until its end.
pub struct Buffer {
    mapping: Arc<Mapping>,
    memory: Memory,
}

impl Buffer {
    #[inline]
    pub fn address(&self) -> u64 {
        self.mapping.address
    }

    /// At least what was asked for.
    #[inline]
    pub fn size(&self) -> u64 {
        self.mapping.size
    }

    /// The mapping that an application gets.
    pub fn host_pointer(&self) -> *mut u8 {
        self.mapping.host
    }

    #[inline]
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result {
        self.mapping.read(offset, bytes)
    }

    #[inline]
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result {
        self.mapping.write(offset, bytes)
    }

    /// A dword by which the host and the GPU signal to each other.
    pub fn flag(&self, offset: u64) -> Result<&AtomicU32> {
        let cell = self.mapping.reach(offset, size_of::<u32>())?.cast::<AtomicU32>();
        // SAFETY: it is aligned, lives as long as `self`, and is an atomic for which any bits are valid.
        cell.is_aligned().then(|| unsafe { &*cell }).ok_or_else(|| Error::fault("memory: misaligned access"))
    }

    pub fn is_set(&self, offset: u64) -> Result<bool> {
        Ok(self.flag(offset)?.load(Ordering::Acquire) != 0)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.memory.0.lock().remove(&self.address());
    }
}

/// An address whose buffer has been looked up, for many small accesses from there on.
pub struct Place {
    mapping: Arc<Mapping>,
    start: u64,
}

impl Place {
    /// The bytes from here to the end of the buffer.
    pub fn room(&self) -> u64 {
        self.mapping.size.saturating_sub(self.start)
    }

    #[inline]
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result {
        self.mapping.read(self.start.saturating_add(offset), bytes)
    }

    #[inline]
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result {
        self.mapping.write(self.start.saturating_add(offset), bytes)
    }
}

/// The buffers of one address space, by address. Clones share them.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<BTreeMap<u64, Weak<Mapping>>>>);

impl Memory {
    pub(crate) fn add(&self, mapping: Mapping) -> Buffer {
        let mapping = Arc::new(mapping);
        self.0.lock().insert(mapping.address, Arc::downgrade(&mapping));
        Buffer { mapping, memory: self.clone() }
    }

    /// In the order of their addresses.
    #[cfg(target_os = "linux")]
    pub(crate) fn all(&self) -> Vec<Arc<Mapping>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// The only buffer that can hold an address, and the offset there.
    fn find(&self, address: u64) -> Result<(Arc<Mapping>, u64)> {
        let mapping = self.0.lock().range(..=address).next_back().and_then(|(_, mapping)| mapping.upgrade());
        let mapping = mapping.ok_or_else(|| outside(address, 0))?;
        let offset = address - mapping.address;
        Ok((mapping, offset))
    }

    pub fn place(&self, address: u64) -> Result<Place> {
        self.find(address).map(|(mapping, start)| Place { mapping, start })
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result {
        let (mapping, offset) = self.find(address)?;
        mapping.read(offset, bytes)
    }

    pub fn load<T: Pod>(&self, address: u64) -> Result<T> {
        let mut value = T::zeroed();
        self.read(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result {
        let (mapping, offset) = self.find(address)?;
        mapping.write(offset, bytes)
    }

    /// The ranges may overlap.
    pub fn copy(&self, to: u64, from: u64, bytes: u64) -> Result {
        let ((target, to), (source, from)) = (self.find(to)?, self.find(from)?);
        let (to, from) = (target.reach(to, bytes as usize)?, source.reach(from, bytes as usize)?);
        // SAFETY: `reach` has shown that both mappings have as many bytes there, and both are held.
        unsafe { ptr::copy(from, to, bytes as usize) };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::{Choice, Kernel};

    #[test]
    fn an_address_reaches_only_its_own_live_buffer() {
        let kernel = Kernel::open(Choice::model(&neep_hw::gpu::A660, false)).unwrap();
        let [first, second] = [16, 16].map(|bytes| kernel.allocate(bytes).unwrap());
        let (memory, address) = (kernel.memory(), first.address());
        first.write(12, &[7, 0, 0, 0]).unwrap();
        memory.copy(second.address(), address + 12, 4).unwrap();
        assert_eq!(memory.load::<u32>(second.address()), Ok(7));
        assert!(memory.load::<u32>(address + 13).is_err() && memory.load::<u8>(0).is_err());
        drop(first);
        assert!(memory.load::<u32>(address).is_err());
    }
}
