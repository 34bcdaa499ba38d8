//! The C functions that the library replaces. Raw pointers stop in this module, and so do panics.

mod call;
mod listing;
mod requests;

use crate::device::Device;
use crate::report::say;
use crate::settings::Settings;
use call::Call;
use listing::DrmDevice;
use rustix::io::Errno;
use std::ffi::{c_int, c_ulong, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::{mem, ptr};

/// It is made when devices are first listed, so a process that never asks pays nothing. `None` if that failed.
static DEVICE: OnceLock<Option<Device>> = OnceLock::new();

fn create_device() -> Option<Device> {
    let create = || Settings::from_environment().and_then(Device::new).map_err(say).ok();
    catch_unwind(create).ok().flatten()
}

type ListDevices = unsafe extern "C" fn(u32, *mut *mut DrmDevice, c_int) -> c_int;
type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;

/// Lists the model, and after it the host's own devices. With a null list, it only counts them.
///
/// # Safety
///
/// `list` is null, or has room for `room` pointers.
#[unsafe(export_name = "drmGetDevices2")]
unsafe extern "C" fn list_devices(flags: u32, list: *mut *mut DrmDevice, room: c_int) -> c_int {
    let Some(device) = DEVICE.get_or_init(create_device) else {
        // SAFETY: these are the caller's own arguments.
        return unsafe { list_host_devices(flags, list, room) };
    };
    if list.is_null() {
        // SAFETY: a null list needs no room.
        return 1 + unsafe { list_host_devices(flags, ptr::null_mut(), 0) };
    }
    if room < 1 {
        return 0;
    }
    let Some(entry) = listing::new_entry(&device.path()) else { return -libc::ENOMEM };
    // SAFETY: the list has room for our entry, and for `room - 1` after it.
    unsafe {
        list.write(entry);
        1 + list_host_devices(flags, list.add(1), room - 1).min(room - 1)
    }
}

/// What libdrm itself would list. A host without a GPU gives an error, which here is no devices.
///
/// # Safety
///
/// As for [`list_devices`].
unsafe fn list_host_devices(flags: u32, list: *mut *mut DrmDevice, room: c_int) -> c_int {
    // SAFETY: the names end in zeroes, libdrm's function has this type, and the library is held until it returns.
    unsafe {
        // The loader opens drivers privately, so `RTLD_NEXT` would not find their libdrm.
        let libdrm = libc::dlopen(c"libdrm.so.2".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if libdrm.is_null() {
            return 0;
        }
        let symbol = libc::dlsym(libdrm, c"drmGetDevices2".as_ptr());
        let original = mem::transmute::<*mut c_void, Option<ListDevices>>(symbol);
        let count = original.map_or(0, |original| original(flags, list, room));
        libc::dlclose(libdrm);
        count.max(0)
    }
}

/// Answers requests to the model's render node and its sync files, and passes all others on.
///
/// C declares the third argument as variadic. On Linux's 64-bit targets it is passed like any other.
///
/// # Safety
///
/// `argument`, and each pointer in it, is valid as the kernel's interface demands for this request.
#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: the caller promises just what a call needs.
    let call = unsafe { Call::new(file, request as u32, argument) };
    let answer = || requests::answer(DEVICE.get()?.as_ref()?, &call);
    match catch_unwind(AssertUnwindSafe(answer)).unwrap_or(Some(Err(Errno::IO))) {
        Some(Ok(())) => 0,
        Some(Err(error)) => fail(error),
        // SAFETY: these are the caller's own arguments.
        None => next_ioctl().map_or_else(|| fail(Errno::NOSYS), |next| unsafe { next(file, request, argument) }),
    }
}

/// The `ioctl` that this library hides: the C library's, or that of another preloaded library.
fn next_ioctl() -> Option<Ioctl> {
    static NEXT: OnceLock<Option<Ioctl>> = OnceLock::new();
    // SAFETY: the name ends in a zero, and any function of that name has this type.
    *NEXT.get_or_init(|| unsafe {
        mem::transmute::<*mut c_void, Option<Ioctl>>(libc::dlsym(libc::RTLD_NEXT, c"ioctl".as_ptr()))
    })
}

fn fail(error: Errno) -> c_int {
    // SAFETY: the C library gives the address of this thread's `errno`.
    unsafe { libc::__errno_location().write(error.raw_os_error()) };
    -1
}
