//! The wrapper that every command runs in.

use super::error::{Error, Result, Void};
use ash::vk;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What a command returns, and how C sees it.
pub trait Reply {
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
pub trait Witness {
    fn report(&self, command: &str, error: &Error) {
        log::error!("{command}: {}", error.message);
    }
}

impl Witness for () {}

/// Runs a command so that neither an error nor a panic crosses into the application.
pub fn guard<R: Reply>(command: &str, witness: &dyn Witness, body: impl FnOnce() -> R) -> R::C {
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
