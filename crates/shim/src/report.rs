//! Messages for the user.

use std::fmt::Display;
use std::io::{self, Write};

/// Prints one line on stderr, in one write so that it does not mix with the application's output.
pub fn say(message: impl Display) {
    // With stderr closed there is nobody to tell.
    let _ = io::stderr().write_all(format!("neep: {message}\n").as_bytes());
}
