//! The driver's type for each kind of handle.

use super::handle::Object;
use ash::vk;

macro_rules! objects {
    ($($($module:ident)::+ { $($name:ident = $handle:ident),+ })*) => {$(
        pub use crate::$($module)::+::{$($name),+};
        $(impl Object for $name {
            type Handle = vk::$handle;
        })+
    )*};
}

objects! {
    buffer { Buffer = Buffer, BufferView = BufferView }
    command { CommandBuffer = CommandBuffer, CommandPool = CommandPool }
    debug { Messenger = DebugUtilsMessengerEXT, PrivateDataSlot = PrivateDataSlot }
    descriptor::layout { SetLayout = DescriptorSetLayout, PipelineLayout = PipelineLayout }
    descriptor::pool { DescriptorPool = DescriptorPool }
    descriptor::set { DescriptorSet = DescriptorSet }
    descriptor::update { UpdateTemplate = DescriptorUpdateTemplate }
    device { Device = Device }
    image { Image = Image }
    image::view { ImageView = ImageView }
    instance { Instance = Instance }
    memory { Memory = DeviceMemory }
    physical { PhysicalDevice = PhysicalDevice }
    pipeline { Pipeline = Pipeline }
    pipeline::cache { PipelineCache = PipelineCache }
    pipeline::stages { ShaderModule = ShaderModule }
    query { QueryPool = QueryPool }
    queue { Queue = Queue }
    ray { AccelerationStructure = AccelerationStructureKHR }
    ray::deferred { DeferredOperation = DeferredOperationKHR }
    render_pass { RenderPass = RenderPass, Framebuffer = Framebuffer }
    sampler { Sampler = Sampler }
    sync { Fence = Fence, Semaphore = Semaphore, Event = Event }
    wsi::swapchain { Swapchain = SwapchainKHR }
}
