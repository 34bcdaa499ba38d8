//! The loader's surfaces, and X11 windows. The X libraries are opened at their first use, so the driver loads without.

use super::argument::Argument;
use crate::error::{Error, Result};
use ash::vk;
use libloading::Library;
use std::ffi::{c_ulong, c_void};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::LazyLock;

type Connection = *mut c_void;
/// The sequence number of a request.
type Cookie = u32;

/// The values of the loader's `VkIcdWsiPlatform`.
const PLATFORM_XCB: u32 = 3;
const PLATFORM_XLIB: u32 = 4;
const PLATFORM_HEADLESS: u32 = 9;

/// `XCB_IMAGE_FORMAT_Z_PIXMAP`: whole pixels, row by row.
const Z_PIXMAP: u8 = 2;
/// Fits in a request, with its header, on every server.
const MAX_IMAGE_BYTES: usize = 4 * 65_000;

/// The loader's `VkIcdSurfaceXcb` and `VkIcdSurfaceXlib`.
#[repr(C)]
struct LoaderSurface<Id> {
    platform: u32,
    connection: Connection,
    window: Id,
}

/// The start of `xcb_get_geometry_reply_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Geometry {
    response_type: u8,
    depth: u8,
    sequence: u16,
    length: u32,
    root: u32,
    position: [i16; 2],
    width: u16,
    height: u16,
}

unsafe extern "C" {
    fn free(pointer: *mut c_void);
}

macro_rules! library {
    ($name:ident = $file:literal { $($function:ident: fn($($parameter:ty),*) -> $reply:ty,)* }) => {
        struct $name {
            $($function: unsafe extern "C" fn($($parameter),*) -> $reply,)*
            _library: Library,
        }

        impl $name {
            fn get() -> Result<&'static Self> {
                static LOADED: LazyLock<std::result::Result<$name, libloading::Error>> = LazyLock::new(|| {
                    // SAFETY: the X libraries do nothing on loading, and these are their functions' signatures.
                    unsafe {
                        let library = Library::new($file)?;
                        Ok($name { $($function: *library.get(stringify!($function).as_bytes())?,)* _library: library })
                    }
                });
                LOADED.as_ref().map_err(|error| Error::new(vk::Result::ERROR_SURFACE_LOST_KHR, error))
            }
        }
    };
}

library!(Xcb = "libxcb.so.1" {
    xcb_get_geometry: fn(Connection, u32) -> Cookie,
    xcb_get_geometry_reply: fn(Connection, Cookie, &mut *mut c_void) -> *mut Geometry,
    xcb_generate_id: fn(Connection) -> u32,
    xcb_create_gc: fn(Connection, u32, u32, u32, *const u32) -> Cookie,
    xcb_free_gc: fn(Connection, u32) -> Cookie,
    xcb_put_image: fn(Connection, u8, u32, u32, u16, u16, i16, i16, u8, u8, u32, *const u8) -> Cookie,
    xcb_flush: fn(Connection) -> i32,
});

library!(Xlib = "libX11-xcb.so.1" {
    XGetXCBConnection: fn(Connection) -> Connection,
});

/// A `VkSurfaceKHR`: the address of a structure of the loader's, which starts with its platform.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Surface<'a>(*const u32, PhantomData<&'a u32>);

// SAFETY: it is a transparent pointer, as the handle is.
unsafe impl Argument for Surface<'_> {
    type C = vk::SurfaceKHR;
}

impl Surface<'_> {
    fn platform(self) -> u32 {
        // SAFETY: valid usage keeps the surface alive.
        unsafe { *self.0 }
    }

    pub fn is_supported(self) -> bool {
        self.window().is_ok()
    }

    /// `None` is a headless surface.
    pub fn window(self) -> Result<Option<Window>> {
        // SAFETY: the platform says which structure it is, and the application keeps its display open.
        let (connection, id) = unsafe {
            match self.platform() {
                PLATFORM_HEADLESS => return Ok(None),
                PLATFORM_XCB => {
                    let surface = &*self.0.cast::<LoaderSurface<u32>>();
                    (surface.connection, surface.window)
                }
                PLATFORM_XLIB => {
                    let surface = &*self.0.cast::<LoaderSurface<c_ulong>>();
                    ((Xlib::get()?.XGetXCBConnection)(surface.connection), surface.window as u32)
                }
                _ => return Err(Error::new(vk::Result::ERROR_SURFACE_LOST_KHR, "only X11 and headless surfaces work")),
            }
        };
        Ok(Some(Window { xcb: Xcb::get()?, connection, id }))
    }
}

/// An X11 window. It is used only within commands that name its surface or swapchain, while its connection is open.
pub struct Window {
    xcb: &'static Xcb,
    connection: Connection,
    id: u32,
}

// SAFETY: an XCB connection may be used from any thread.
unsafe impl Send for Window {}
// SAFETY: as above.
unsafe impl Sync for Window {}

impl Window {
    pub fn has_xcb() -> bool {
        Xcb::get().is_ok()
    }

    pub fn has_xlib() -> bool {
        Self::has_xcb() && Xlib::get().is_ok()
    }

    fn geometry(&self) -> Result<Geometry> {
        let mut error = std::ptr::null_mut();
        // SAFETY: the connection is open. The reply and the error are ours to free, and either may be null.
        let geometry = unsafe {
            let cookie = (self.xcb.xcb_get_geometry)(self.connection, self.id);
            let reply = (self.xcb.xcb_get_geometry_reply)(self.connection, cookie, &mut error);
            let geometry = NonNull::new(reply).map(|reply| reply.read());
            free(reply.cast());
            free(error);
            geometry
        };
        geometry.ok_or_else(|| Error::new(vk::Result::ERROR_SURFACE_LOST_KHR, "the window is gone"))
    }

    pub fn size(&self) -> Result<vk::Extent2D> {
        self.geometry().map(Geometry::size)
    }

    /// Draws rows of `width` four-byte pixels at the top left, and gives the window's size.
    pub fn show(&self, pixels: &[u8], width: u32) -> Result<vk::Extent2D> {
        let geometry = self.geometry()?;
        if !matches!(geometry.depth, 24 | 32) {
            return Err(Error::new(
                vk::Result::ERROR_SURFACE_LOST_KHR,
                "the window does not have 8 bits for each colour",
            ));
        }
        let (Self { xcb, connection, id }, row_bytes) = (self, 4 * width as usize);
        let rows = MAX_IMAGE_BYTES / row_bytes;
        // SAFETY: the connection is open, and each request is given the length of its band.
        unsafe {
            let context = (xcb.xcb_generate_id)(*connection);
            (xcb.xcb_create_gc)(*connection, context, *id, 0, std::ptr::null());
            for (index, band) in pixels.chunks(rows * row_bytes).enumerate() {
                let (width, height, top) = (width as u16, (band.len() / row_bytes) as u16, (index * rows) as i16);
                let (depth, length, data) = (geometry.depth, band.len() as u32, band.as_ptr());
                (xcb.xcb_put_image)(*connection, Z_PIXMAP, *id, context, width, height, 0, top, 0, depth, length, data);
            }
            (xcb.xcb_free_gc)(*connection, context);
            (xcb.xcb_flush)(*connection);
        }
        Ok(geometry.size())
    }
}

impl Geometry {
    fn size(self) -> vk::Extent2D {
        vk::Extent2D { width: self.width.into(), height: self.height.into() }
    }
}
