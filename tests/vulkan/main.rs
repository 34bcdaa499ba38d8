//! Tests that use the driver as an application does. They share one binary, because linking is slow.

// Nearly every line of an application is a call into C, under the API's rules.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod harness;

mod arithmetic;
mod cache;
mod constructs;
mod copies;
mod debug;
mod descriptors;
mod device;
mod draw;
mod drawing;
mod extensions;
mod features;
mod feedback;
mod generated_code;
mod hardware_limits;
mod host_memory;
mod libraries;
mod many_sets;
mod memory_model;
mod mismatches;
mod profile;
mod queries;
mod rays;
mod reductions;
mod spills;
mod storage;
mod surfaces;
mod synchronization;
mod transfers;
mod variables;
mod variants;
