//! The `neep` command. Its work is in `crates/analyser`.

use std::process::ExitCode;

/// A compile makes thousands of short-lived allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    neep_analyser::main(embedded::driver())
}

/// `cargo install` copies only the command, so a release build carries the driver inside it.
///
/// Stable Cargo has no way to name a library's file, so `build.rs` gives the place where Cargo is known to link it.
/// If no library is there, the build fails. If it is one from other sources, the command refuses to unpack it.
#[cfg(not(debug_assertions))]
#[allow(unsafe_code)]
mod embedded {
    use neep_analyser::EmbeddedDriver;

    // Cargo links the library before it compiles the command. `include_bytes!` would also want the file in
    // `cargo check`, which links nothing; the assembler runs only in a real build. It quotes a line that fails.
    std::arch::global_asm!(
        ".pushsection .rodata.neep_driver, \"a\"",
        ".globl neep_driver_start, neep_driver_end",
        ".hidden neep_driver_start, neep_driver_end",
        "neep_driver_start:",
        concat!(
            ".incbin ",
            env!("NEEP_QUOTED_LIBRARY"),
            " /* This Cargo links the driver somewhere else: correct `driver_library` in Neep's build.rs. */"
        ),
        "neep_driver_end:",
        ".popsection",
        options(raw),
    );

    unsafe extern "C" {
        static neep_driver_start: u8;
        static neep_driver_end: u8;
    }

    pub fn driver() -> Option<EmbeddedDriver> {
        let start = &raw const neep_driver_start;
        let end = &raw const neep_driver_end;
        // SAFETY: the two symbols bound one run of read-only bytes in the executable.
        let library = unsafe { std::slice::from_raw_parts(start, end.addr() - start.addr()) };
        Some(EmbeddedDriver { library, build_id: *include_bytes!(concat!(env!("OUT_DIR"), "/build_id")) })
    }
}

#[cfg(debug_assertions)]
mod embedded {
    pub fn driver() -> Option<neep_analyser::EmbeddedDriver> {
        None
    }
}
