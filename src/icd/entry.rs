//! The loader's interface, and the wrapper that every command runs in.

use super::argument::{Allocator, App, Argument, Enumeration, Ins, Out, Outs, Text, slice, slice_mut};
use super::fields::TemplateData;
use super::handle::{AnyObject, Obj, Owned};
use super::objects::*;
use super::surface::{AnySurface, Surface};
use crate::error::{Error, Result, Void};
use ash::vk;
use std::any::Any;
use std::collections::HashSet;
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

#[allow(unused_unsafe, clippy::unnecessary_cast)]
mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/commands.rs"));

    pub(super) fn find(name: &str) -> Option<Address> {
        COMMANDS.binary_search_by_key(&name, |command| command.0).ok().map(|index| COMMANDS[index].1)
    }
}

/// The versions of the loader's interface that the driver speaks. Earlier loaders know only Vulkan 1.0.
const OLDEST_INTERFACE: u32 = 5;
const NEWEST_INTERFACE: u32 = 7;

#[derive(Clone, Copy)]
struct Address(*const ());

// SAFETY: it is the address of a function.
unsafe impl Sync for Address {}

impl Address {
    fn function(self) -> vk::PFN_vkVoidFunction {
        // SAFETY: it is the address of a function, which the application casts back to its own type.
        unsafe { std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(self.0) }
    }
}

/// The function for a command, under its newest name or one that it had before a promotion.
fn address(name: &CStr) -> vk::PFN_vkVoidFunction {
    let name = name.to_str().ok()?;
    // An EXT command and a KHR one of the same stem may differ: `vkGetPhysicalDeviceSurfaceCapabilities2` does.
    let promoted = || match name {
        "vkCmdSetLineStippleEXT" => generated::find("vkCmdSetLineStippleKHR"),
        _ => generated::find(name.strip_suffix("KHR").or(name.strip_suffix("EXT"))?),
    };
    generated::find(name).or_else(promoted)?.function()
}

/// The commands that a device's version and extensions give it.
pub type DeviceCommands = HashSet<Box<CStr>>;

/// Lists the names that one of `ash`'s function tables asks for.
pub fn command_names<T>(load: impl FnOnce(&mut dyn FnMut(&CStr) -> *const c_void) -> T) -> Vec<Box<CStr>> {
    let mut names = Vec::new();
    load(&mut |name| {
        names.push(name.into());
        std::ptr::null()
    });
    names
}

#[unsafe(no_mangle)]
extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(version: &mut u32) -> vk::Result {
    if *version < OLDEST_INTERFACE {
        return vk::Result::ERROR_INCOMPATIBLE_DRIVER;
    }
    *version = NEWEST_INTERFACE.min(*version);
    vk::Result::SUCCESS
}

#[unsafe(no_mangle)]
extern "system" fn vk_icdGetInstanceProcAddr(_: vk::Instance, name: Option<Text>) -> vk::PFN_vkVoidFunction {
    // A loader that is handed this function, and not the library, finds the rest of its interface here.
    let name = name?.get();
    match name.to_bytes() {
        b"vk_icdNegotiateLoaderICDInterfaceVersion" => {
            Address(vk_icdNegotiateLoaderICDInterfaceVersion as _).function()
        }
        b"vk_icdGetPhysicalDeviceProcAddr" => Address(vk_icdGetPhysicalDeviceProcAddr as _).function(),
        _ => address(name),
    }
}

#[unsafe(no_mangle)]
extern "system" fn vk_icdGetPhysicalDeviceProcAddr(_: vk::Instance, name: Option<Text>) -> vk::PFN_vkVoidFunction {
    Some(name?.get()).filter(|name| name.to_bytes().starts_with(b"vkGetPhysicalDevice")).and_then(address)
}

pub fn vkGetInstanceProcAddr(_: Option<&Obj<Instance>>, name: Option<Text>) -> vk::PFN_vkVoidFunction {
    address(name?.get())
}

pub fn vkGetDeviceProcAddr(device: &Obj<Device>, name: Option<Text>) -> vk::PFN_vkVoidFunction {
    Some(name?.get()).filter(|name| device.commands.contains(*name)).and_then(address)
}

/// What a command returns, and how C sees it.
trait Reply {
    type C;

    fn into_c(self) -> Result<Self::C>;
    fn failure(code: vk::Result) -> Self::C;
}

impl Reply for Result {
    type C = vk::Result;

    fn into_c(self) -> Result<vk::Result> {
        self.map(|()| vk::Result::SUCCESS)
    }

    fn failure(code: vk::Result) -> vk::Result {
        code
    }
}

impl Reply for Result<vk::Result> {
    type C = vk::Result;

    fn into_c(self) -> Self {
        self
    }

    fn failure(code: vk::Result) -> vk::Result {
        code
    }
}

impl Reply for Void {
    type C = ();

    fn into_c(self) -> Result {
        self.map(drop)
    }

    fn failure(_: vk::Result) {}
}

macro_rules! plain_replies {
    ($($plain:ty),*) => {$(
        impl Reply for $plain {
            type C = Self;

            fn into_c(self) -> Result<Self> {
                Ok(self)
            }

            fn failure(_: vk::Result) -> Self {
                Self::default()
            }
        }
    )*};
}

plain_replies!((), u64, u32, vk::PFN_vkVoidFunction);

/// A command's first argument, which knows where its errors should go.
trait Witness {
    fn report(&self, command: &str, error: &Error) {
        log::error!("{command}: {}", error.message);
    }
}

impl Witness for () {}
impl Witness for Obj<Instance> {}
impl Witness for Obj<PhysicalDevice> {}

impl Witness for Obj<Queue> {
    fn report(&self, command: &str, error: &Error) {
        self.device.messengers.report(command, error);
    }
}

impl Witness for Obj<Device> {
    fn report(&self, command: &str, error: &Error) {
        self.shared.messengers.report(command, error);
    }
}

impl Witness for Obj<CommandBuffer> {
    fn report(&self, command: &str, error: &Error) {
        self.device.messengers.report(command, &error.clone().about(self));
        self.fail(error.code);
    }
}

/// Runs a command so that neither an error nor a panic crosses into the application.
fn guard<R: Reply>(command: &str, witness: &dyn Witness, body: impl FnOnce() -> R) -> R::C {
    log::trace!("{command}");
    let outcome = catch_unwind(AssertUnwindSafe(|| body().into_c()));
    outcome.unwrap_or_else(|panic| Err(panic_error(panic))).unwrap_or_else(|error| {
        if !error.message.is_empty() {
            witness.report(command, &error);
        }
        R::failure(error.code)
    })
}

/// Describes a caught panic.
pub fn panic_error(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Error::new(vk::Result::ERROR_UNKNOWN, format!("internal error: {}", text.unwrap_or("panic")))
}

/// For the signature checks: the C type of an argument.
fn c_value<T: Argument>() -> T::C {
    unreachable!("signature checks do not run")
}

/// For the signature checks: the C type of an array.
fn c_array<T: Argument>() -> *mut T::C {
    std::ptr::null_mut()
}
