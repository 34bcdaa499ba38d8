//! Tests that use the driver as an application does. They share one binary, because linking is slow.

// Nearly every line of an application is a call into C, under the API's rules.
#![allow(clippy::undocumented_unsafe_blocks)]

mod harness;

mod cache;
mod debug;
mod descriptors;
mod device;
mod libraries;
mod queries;
mod surfaces;
mod synchronization;
mod variants;
