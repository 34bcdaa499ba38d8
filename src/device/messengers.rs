//! How errors reach the log and the application.

use crate::icd::Callback;
use crate::icd::error::{Error, Result};
use crate::icd::host_memory::try_push;
use parking_lot::RwLock;
use std::ffi::CString;
use std::fmt::Write;

/// An instance's messengers that want errors.
#[derive(Default)]
pub struct Messengers(RwLock<Vec<(u64, Callback)>>);

impl Messengers {
    pub fn add(&self, id: u64, callback: Callback) -> Result {
        try_push(&mut self.0.write(), (id, callback))
    }

    pub fn remove(&self, id: u64) {
        self.0.write().retain(|&(other, _)| other != id);
    }

    /// Logs the error and sends it to the application. `source` becomes the message's id.
    pub fn report(&self, source: &str, error: &Error) {
        let mut message = error.message.replace('\0', "");
        for object in &error.objects {
            if let Some(name) = &object.name {
                let _ = write!(message, " [{:?} {name:?}]", object.kind);
            }
        }
        for region in &error.regions {
            let _ = write!(message, " [in {region:?}]");
        }
        log::error!("{source}: {message}");
        let [source, message] = [source, &message].map(|text| CString::new(text).unwrap_or_default());
        for (_, callback) in self.0.read().iter() {
            callback.call(&source, &message, error);
        }
    }
}
