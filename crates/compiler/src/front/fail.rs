//! Shorthands for the front end's errors.

/// An error for input that breaks a rule of SPIR-V or Vulkan.
macro_rules! invalid {
    ($($text:tt)*) => { $crate::front::fail::error($crate::ErrorKind::Invalid, format_args!($($text)*)) };
}

/// An error for valid input that Neep cannot compile.
macro_rules! unsupported {
    ($($text:tt)*) => { $crate::front::fail::error($crate::ErrorKind::Unsupported, format_args!($($text)*)) };
}

/// An error for input that passes a limit.
macro_rules! over_limit {
    ($($text:tt)*) => { $crate::front::fail::error($crate::ErrorKind::Limit, format_args!($($text)*)) };
}

/// Returns an `invalid!` error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($text:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(invalid!($($text)*));
        }
    };
}

/// Out of line, so that formatting stays off the hot paths.
#[cold]
#[inline(never)]
pub fn error(kind: crate::ErrorKind, text: std::fmt::Arguments<'_>) -> crate::Error {
    crate::Error::new(kind, text.to_string())
}
