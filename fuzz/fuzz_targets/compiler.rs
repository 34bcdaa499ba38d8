//! Any bytes given as SPIR-V end in checked code or in an error.

#![no_main]

#[path = "../../crates/compiler/tests/bad_input/mutate.rs"]
mod mutate;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fuzz_target!(|bytes: &[u8]| {
    mutate::compile_any(&words(bytes));
});

// Most changes to bytes break the framing of instructions, so most mutations work on whole instructions instead.
fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
    if seed.is_multiple_of(5) {
        return fuzzer_mutate(data, size, room);
    }
    let mutated = mutate::mutate(&words(&data[..size]), &mut fastrand::Rng::with_seed(seed.into()));
    let places = data[..room].as_chunks_mut().0.iter_mut();
    4 * places.zip(mutated).map(|(place, word)| *place = word.to_le_bytes()).count()
});
