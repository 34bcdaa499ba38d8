//! Calls into the application.

use super::argument::App;
use super::error::Error;
use ash::vk;
use std::ffi::{CStr, c_void};

/// The function of a debug messenger.
#[derive(Clone, Copy)]
pub struct Callback {
    function: vk::PFN_vkDebugUtilsMessengerCallbackEXT,
    user_data: usize,
}

impl Callback {
    pub fn new(info: &App<vk::DebugUtilsMessengerCreateInfoEXT>) -> Self {
        Self { function: info.pfn_user_callback, user_data: info.p_user_data.expose_provenance() }
    }

    /// Reports a general error.
    pub fn call(&self, id: &CStr, message: &CStr, error: &Error) {
        let objects = error.objects.iter().map(|label| vk::DebugUtilsObjectNameInfoEXT {
            object_type: label.kind,
            object_handle: label.handle,
            p_object_name: label.name.as_deref().map_or(std::ptr::null(), CStr::as_ptr),
            ..Default::default()
        });
        let objects: Vec<_> = objects.collect();
        let data = vk::DebugUtilsMessengerCallbackDataEXT::default().message_id_name(id).message(message);
        let regions = error.regions.iter().map(|name| vk::DebugUtilsLabelEXT::default().label_name(name));
        let regions: Vec<_> = regions.collect();
        let data = data.objects(&objects).cmd_buf_labels(&regions);
        let Some(function) = self.function else { return };
        let user_data = std::ptr::with_exposed_provenance_mut::<c_void>(self.user_data);
        let severity = vk::DebugUtilsMessageSeverityFlagsEXT::ERROR;
        // SAFETY: the application keeps the function callable, from any thread, while its messenger lives.
        unsafe { function(severity, vk::DebugUtilsMessageTypeFlagsEXT::GENERAL, &data, user_data) };
    }
}
