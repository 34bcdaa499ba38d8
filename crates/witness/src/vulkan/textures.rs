//! A sampled image of each shape, with its sampler.

use anyhow::Result;
use ash::vk::{self, ImageViewType as View};

use super::resources::{Buffer, Device, Image, own, square};

pub struct Textures {
    /// Mipmapped, layered, cube, layered depth, volume and multisampled.
    pub images: Vec<Image>,
    /// Trilinear, unfiltered and comparing.
    samplers: [vk::Sampler; 3],
}

impl Textures {
    pub fn new(device: &mut Device, side: u32) -> Result<Textures> {
        let small = square(vk::Format::R8G8B8A8_UNORM, 8, vk::ImageUsageFlags::SAMPLED);
        let layered = small.array_layers(6);
        let shapes = [
            (square(small.format, side, small.usage).mip_levels(side.ilog2() + 1), View::TYPE_2D),
            (layered, View::TYPE_2D_ARRAY),
            (layered.flags(vk::ImageCreateFlags::CUBE_COMPATIBLE), View::CUBE),
            (layered.format(vk::Format::D16_UNORM), View::TYPE_2D_ARRAY),
            (small.image_type(vk::ImageType::TYPE_3D).extent(small.extent.depth(4)), View::TYPE_3D),
            (small.samples(vk::SampleCountFlags::TYPE_4), View::TYPE_2D),
        ];
        let images = shapes.into_iter().map(|(info, view)| device.image(info, view)).collect::<Result<_>>()?;
        let nearest = vk::SamplerCreateInfo::default();
        let linear = nearest.mag_filter(vk::Filter::LINEAR).min_filter(vk::Filter::LINEAR);
        let samplers = [
            own!(
                device,
                create_sampler,
                destroy_sampler,
                linear.mipmap_mode(vk::SamplerMipmapMode::LINEAR).max_lod(16.0)
            ),
            own!(device, create_sampler, destroy_sampler, nearest),
            own!(device, create_sampler, destroy_sampler, linear.compare_enable(true).compare_op(vk::CompareOp::LESS)),
        ];
        Ok(Textures { images, samplers })
    }

    /// In the order of their bindings.
    pub fn descriptors(&self) -> [vk::DescriptorImageInfo; 7] {
        // Indices of `images` and of `samplers`.
        [(0, 0), (0, 1), (1, 0), (2, 0), (3, 2), (4, 0), (5, 1)].map(|(image, sampler)| vk::DescriptorImageInfo {
            sampler: self.samplers[sampler],
            image_view: self.images[image].view,
            image_layout: vk::ImageLayout::GENERAL,
        })
    }

    /// # Safety
    /// `commands` is recording, the images are in the general layout, and `noise` is twice as large as any level.
    pub unsafe fn fill(&self, api: &ash::Device, commands: vk::CommandBuffer, noise: &Buffer) {
        let general = vk::ImageLayout::GENERAL;
        let color = vk::ClearColorValue { float32: [0.2, 0.4, 0.6, 0.8] };
        // Nothing can be copied to the multisampled image.
        let [copied @ .., cleared] = &self.images[..] else { return };
        // SAFETY: as the caller promises.
        unsafe {
            for image in copied {
                let levels: Vec<_> =
                    (0..image.whole.level_count).map(|level| image.region(level, 16 * level as usize)).collect();
                api.cmd_copy_buffer_to_image(commands, noise.handle, image.handle, general, &levels);
            }
            api.cmd_clear_color_image(commands, cleared.handle, general, &color, &[cleared.whole]);
        }
    }
}
