//! Surfaces, and the handles by which the loader names them.

use super::argument::{App, Argument};
use super::error::{Error, Result};
use super::handle::{LOADER_MAGIC, Obj, object};
use super::window::{Display, Window};
use ash::vk;
use std::marker::PhantomData;

pub struct Surface {
    /// The window's display and id, unless the surface is headless.
    window: Option<(Display, u32)>,
}

object!(Surface = vk::SurfaceKHR);

impl Surface {
    pub const HEADLESS: Self = Self { window: None };

    pub fn xcb(info: &App<vk::XcbSurfaceCreateInfoKHR>) -> Self {
        Self { window: Some((Display::Xcb(info.connection), info.window)) }
    }

    pub fn xlib(info: &App<vk::XlibSurfaceCreateInfoKHR>) -> Self {
        // Xlib keeps the protocol's 32-bit ids in a long.
        Self { window: Some((Display::Xlib(info.dpy), info.window as u32)) }
    }
}

/// A `VkSurfaceKHR` that may not be the driver's.
///
/// When another driver offers a platform that this one lacks, such as Wayland, older loaders pass their own record of
/// such a surface to every driver. That record starts with a small number, which names the platform.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct AnySurface<'a>(*const u32, PhantomData<&'a Obj<Surface>>);

// SAFETY: it is a transparent pointer, as the handle is.
unsafe impl Argument for AnySurface<'_> {
    type C = vk::SurfaceKHR;
}

impl<'a> AnySurface<'a> {
    fn ours(self) -> Option<&'a Surface> {
        // SAFETY: valid usage keeps the surface alive, and both kinds start with at least 32 bits.
        let first_word = *unsafe { self.0.as_ref() }?;
        // SAFETY: only an object of the driver's starts so, and the loader overwrites that word only in dispatchable ones.
        (first_word as usize == LOADER_MAGIC).then(|| unsafe { &**self.0.cast::<Obj<Surface>>() })
    }

    pub fn is_supported(self) -> bool {
        self.window().is_ok()
    }

    /// `None` is a headless surface.
    pub fn window(self) -> Result<Option<Window>> {
        let foreign = || Error::new(vk::Result::ERROR_SURFACE_LOST_KHR, "only X11 and headless surfaces work");
        let surface = self.ours().ok_or_else(foreign)?;
        // SAFETY: valid usage keeps the display open for as long as its surfaces and their swapchains are used.
        surface.window.map(|(display, id)| unsafe { Window::new(display, id) }).transpose()
    }
}
