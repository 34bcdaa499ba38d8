//! Any bytes given as a pipeline cache's data are read or ignored.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| vulkan_neep::fuzz_cache_reader(bytes));
