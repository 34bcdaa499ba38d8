//! Strings, from the application and for it.

use std::ffi::{CStr, CString, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::NonNull;

/// A string of the application's.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(NonNull<c_char>, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn get(self) -> &'a CStr {
        // SAFETY: valid usage makes it null-terminated.
        unsafe { CStr::from_ptr(self.0.as_ptr()) }
    }

    /// As much of a name as a message shows.
    pub fn to_label(self) -> CString {
        const MAX_BYTES: usize = 4096;
        let bytes = self.get().to_bytes();
        CString::new(&bytes[..bytes.len().min(MAX_BYTES)]).unwrap_or_default()
    }
}

/// A fixed-size, null-terminated copy of `text`.
pub fn text_array<const N: usize>(text: impl AsRef<[u8]>) -> [c_char; N] {
    let mut array = [0; N];
    write_text(&mut array, text);
    array
}

/// The same in place. What lies past the terminator stays as it is.
pub fn write_text(array: &mut [c_char], text: impl AsRef<[u8]>) {
    let text = text.as_ref();
    let length = text.len().min(array.len() - 1);
    array[..length].copy_from_slice(bytemuck::cast_slice(&text[..length]));
    array[length] = 0;
}

/// Lists the names that one of `ash`'s function tables asks for.
pub fn command_names<T>(load: impl FnOnce(&mut dyn FnMut(&CStr) -> *const c_void) -> T) -> Vec<Box<CStr>> {
    let mut names = Vec::new();
    load(&mut |name| {
        names.push(name.into());
        std::ptr::null()
    });
    names
}
