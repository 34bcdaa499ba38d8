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
    array[..N - 1].iter_mut().zip(text.as_ref()).for_each(|(to, &from)| *to = from as c_char);
    array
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
