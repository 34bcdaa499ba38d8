//! The `neep` command. Its work is in `crates/analyser`.

use std::process::ExitCode;

/// A compile makes thousands of short-lived allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    neep_analyser::main(embedded::driver())
}

/// `cargo install` copies only the command, so a release build carries the driver and the shim inside it.
///
/// Stable Cargo has no way to name a library's file, so `build.rs` gives the place where Cargo is known to link it.
/// If no library is there, the build fails. If it is one from other sources, the command refuses to unpack it.
#[cfg(not(debug_assertions))]
#[allow(unsafe_code)]
mod embedded {
    use neep_analyser::EmbeddedDriver;

    /// Defines a function that gives the bytes of the library whose path is in a variable.
    ///
    /// Cargo links the libraries before it compiles the command. `include_bytes!` would also want the files in
    /// `cargo check`, which links nothing; the assembler runs only in a real build. It quotes a line that fails.
    macro_rules! embed {
        ($function:ident, $variable:literal, $start:ident, $end:ident) => {
            std::arch::global_asm!(
                ".pushsection .rodata.neep_libraries, \"a\"",
                concat!(".globl ", stringify!($start, $end)),
                concat!(".hidden ", stringify!($start, $end)),
                concat!(stringify!($start), ":"),
                concat!(
                    ".incbin ",
                    env!($variable),
                    " /* This Cargo links libraries somewhere else: correct `library_folder` in Neep's build.rs. */"
                ),
                concat!(stringify!($end), ":"),
                ".popsection",
                options(raw),
            );

            fn $function() -> &'static [u8] {
                unsafe extern "C" {
                    static $start: u8;
                    static $end: u8;
                }
                let (start, end) = (&raw const $start, &raw const $end);
                // SAFETY: the two symbols bound one run of read-only bytes in the executable.
                unsafe { std::slice::from_raw_parts(start, end.addr() - start.addr()) }
            }
        };
    }

    embed!(driver_library, "NEEP_QUOTED_DRIVER", neep_driver_start, neep_driver_end);
    embed!(shim_library, "NEEP_QUOTED_SHIM", neep_shim_start, neep_shim_end);

    pub fn driver() -> Option<EmbeddedDriver> {
        let build_id = *include_bytes!(concat!(env!("OUT_DIR"), "/build_id"));
        Some(EmbeddedDriver { library: driver_library(), shim: shim_library(), build_id })
    }
}

#[cfg(debug_assertions)]
mod embedded {
    pub fn driver() -> Option<neep_analyser::EmbeddedDriver> {
        None
    }
}
