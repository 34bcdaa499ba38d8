//! A damaged command stream gives a fault, or runs to its end.

#![no_main]

#[path = "../../crates/gpu/tests/streams/damage.rs"]
mod damage;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../crates/gpu/tests/streams/scene.rs"]
mod scene;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../crates/gpu/tests/streams/stream.rs"]
mod stream;

use damage::{Damage, run_damaged};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|changes: Vec<(u16, u32)>| {
    let damages: Vec<Damage> = changes.into_iter().map(|(place, bits)| Damage { place: place.into(), bits }).collect();
    _ = run_damaged(&damages);
});
