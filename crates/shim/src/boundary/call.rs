//! One call of `ioctl`, and the caller's memory that it names.

use crate::uapi::Text;
use bytemuck::Pod;
use rustix::io::{Errno, Result};
use std::ffi::c_void;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr;

/// Set in a request whose argument is copied back to the caller.
const COPIES_OUT: u32 = 1 << 31;

pub struct Call {
    file: RawFd,
    request: u32,
    argument: u64,
}

impl Call {
    /// # Safety
    ///
    /// While the call exists, `argument` is null or has the size that `request` states. Each pointer in it that the
    /// kernel would follow is null or has the length that the argument states, and each descriptor stays open.
    /// The methods that take a pointer or a descriptor are given only those.
    pub unsafe fn new(file: RawFd, request: u32, argument: *mut c_void) -> Call {
        Call { file, request, argument: argument.expose_provenance() as u64 }
    }

    pub fn family(&self) -> u8 {
        (self.request >> 8) as u8
    }

    pub fn number(&self) -> u8 {
        self.request as u8
    }

    fn argument_size(&self) -> usize {
        (self.request >> 16 & 0x3fff) as usize
    }

    /// The file that the call is made on.
    pub fn file(&self) -> Result<BorrowedFd<'_>> {
        self.borrow(self.file)
    }

    pub fn borrow(&self, file: RawFd) -> Result<BorrowedFd<'_>> {
        // SAFETY: it is not negative, and stays open for the call, as `new` demands.
        (file >= 0).then(|| unsafe { BorrowedFd::borrow_raw(file) }).ok_or(Errno::BADF)
    }

    /// Runs `answer` on a copy of the argument, and copies that back if the request asks for it.
    ///
    /// Arguments have grown over the kernel's releases. Fields that the caller's lacks read as zero.
    pub fn with<T: Pod>(&self, answer: impl FnOnce(&mut T) -> Result<()>) -> Result<()> {
        let mut argument = self.read::<T>(self.argument, self.argument_size())?;
        answer(&mut argument)?;
        if self.request & COPIES_OUT != 0 {
            self.write(self.argument, self.argument_size(), bytemuck::bytes_of(&argument))?;
        }
        Ok(())
    }

    pub fn list<T: Pod>(&self, pointer: u64, count: u32) -> Result<Vec<T>> {
        self.spaced_list(pointer, count, size_of::<T>())
    }

    /// A list whose elements are `stride` bytes each.
    pub fn spaced_list<T: Pod>(&self, pointer: u64, count: u32, stride: usize) -> Result<Vec<T>> {
        (0..u64::from(count)).map(|index| self.read(pointer + index * stride as u64, stride)).collect()
    }

    pub fn write_text(&self, room: &mut Text, text: &str) -> Result<()> {
        if room.pointer != 0 {
            self.write(room.pointer, room.length as usize, text.as_bytes())?;
        }
        room.length = text.len() as u64;
        Ok(())
    }

    fn read<T: Pod>(&self, pointer: u64, size: usize) -> Result<T> {
        let mut value = T::zeroed();
        let bytes = bytemuck::bytes_of_mut(&mut value);
        // SAFETY: the caller's memory has `size` bytes, as `new` demands, and no more than `bytes` holds are copied.
        unsafe { ptr::copy_nonoverlapping(non_null(pointer)?, bytes.as_mut_ptr(), size.min(bytes.len())) };
        Ok(value)
    }

    fn write(&self, pointer: u64, room: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's memory has `room` bytes, as `new` demands, and no more than `bytes` holds are copied.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), non_null(pointer)?, room.min(bytes.len())) };
        Ok(())
    }
}

fn non_null(pointer: u64) -> Result<*mut u8> {
    if pointer == 0 { Err(Errno::FAULT) } else { Ok(ptr::with_exposed_provenance_mut(pointer as usize)) }
}
