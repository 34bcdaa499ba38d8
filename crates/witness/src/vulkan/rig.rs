//! The resources, and the commands that reset them, run a pipeline and read them back.

use anyhow::Result;
use ash::vk::{self, DescriptorType as Type, ImageUsageFlags as Usage};

use super::Driver;
use super::pipeline::{Context, Pipeline, Recipe};
use super::resources::{Buffer, Device, Image, own, square};
use super::textures::Textures;
use crate::random::Random;

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;
/// Above 128 bytes, Turnip keeps push constants among each stage's own consts.
const PUSH_BYTES: u32 = 256;

#[derive(Clone, Copy, PartialEq)]
pub struct Sizes {
    /// Of each storage buffer.
    pub dwords: usize,
    /// Of the texture and the storage images.
    pub image_side: u32,
    pub target_side: u32,
    /// `R32G32B32A32_UINT` or `R8G8B8A8_UNORM`.
    pub target_format: vk::Format,
}

impl Sizes {
    pub const SMALL: Sizes =
        Sizes { dwords: 8192, image_side: 32, target_side: 16, target_format: vk::Format::R32G32B32A32_UINT };
    pub const PICTURE: Sizes = Sizes { target_side: 64, target_format: vk::Format::R8G8B8A8_UNORM, ..Sizes::SMALL };
    pub const LARGE: Sizes = Sizes { dwords: 1 << 22, image_side: 1024, target_side: 1024, ..Sizes::PICTURE };
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Work {
    Dispatch([u32; 3]),
    /// This many vertices of a triangle list.
    Draw(u32),
}

/// All that shaders can write.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Output {
    pub results: Vec<u32>,
    pub counts: Vec<u32>,
    pub picture: Vec<u32>,
    /// The colour attachment.
    pub target: Vec<u32>,
}

pub struct Rig {
    layout: vk::PipelineLayout,
    pub sizes: Sizes,
    set: vk::DescriptorSet,
    commands: vk::CommandBuffer,
    words: Buffer,
    results: Buffer,
    staging: Buffer,
    /// The storage images, then the colour attachment.
    written: [Image; 3],
    depth: Image,
    pub(super) device: Device,
}

impl Rig {
    /// Each binding's type and count.
    const BINDINGS: [(Type, u32); 13] = [
        (Type::STORAGE_BUFFER, 1),
        (Type::STORAGE_BUFFER, 1),
        (Type::UNIFORM_BUFFER, 1),
        (Type::COMBINED_IMAGE_SAMPLER, 2),
        (Type::STORAGE_IMAGE, 1),
        (Type::STORAGE_IMAGE, 1),
        (Type::UNIFORM_TEXEL_BUFFER, 1),
        (Type::STORAGE_BUFFER, 1),
        (Type::COMBINED_IMAGE_SAMPLER, 1),
        (Type::COMBINED_IMAGE_SAMPLER, 1),
        (Type::COMBINED_IMAGE_SAMPLER, 1),
        (Type::COMBINED_IMAGE_SAMPLER, 1),
        (Type::COMBINED_IMAGE_SAMPLER, 1),
    ];

    pub fn new(driver: &Driver, sizes: Sizes) -> Result<Rig> {
        let mut device = Device::new(driver)?;
        let mut random = Random::new(1);
        let Sizes { dwords, image_side: side, target_side, target_format } = sizes;
        let pixel_dwords = if target_format == vk::Format::R8G8B8A8_UNORM { 1 } else { 4 };
        let target_dwords = target_side.pow(2) * pixel_dwords;
        let mut noise = |count: usize| (0..count).map(|_| random.word()).collect::<Vec<_>>();
        let words = device.buffer(&noise(dwords))?;
        // Multiples of 1/64 from -4 to 4.
        let reals: Vec<u32> = noise(dwords).iter().map(|word| ((word % 512) as f32 / 64.0 - 4.0).to_bits()).collect();
        let reals = device.buffer(&reals)?;
        let results = device.buffer(&vec![0; dwords])?;
        let addresses = [words.address, results.address].map(|address| [address as u32, (address >> 32) as u32]);
        let uniforms = device.buffer(&[&noise(64), addresses.as_flattened()].concat())?;
        let staging = device.buffer(&noise((2 * side * side + target_dwords) as usize))?;
        let textures = Textures::new(&mut device, side)?;
        let mut image = |format, side, usage| device.image(square(format, side, usage), vk::ImageViewType::TYPE_2D);
        let written = [
            image(vk::Format::R32_UINT, side, Usage::STORAGE)?,
            image(vk::Format::R8G8B8A8_UNORM, side, Usage::STORAGE)?,
            image(target_format, target_side, Usage::COLOR_ATTACHMENT)?,
        ];
        let depth = image(vk::Format::D32_SFLOAT, target_side, Usage::DEPTH_STENCIL_ATTACHMENT)?;
        let (layout, set) = allocate_set(&mut device)?;
        let flags = vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER;
        let pool =
            own!(device, create_command_pool, destroy_command_pool, vk::CommandPoolCreateInfo::default().flags(flags));
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        // SAFETY: the pool is live.
        let commands = unsafe { device.api.allocate_command_buffers(&info)?[0] };
        let mut rig = Rig { layout, sizes, set, commands, words, results, staging, written, depth, device };
        rig.write_descriptors(&uniforms, &reals, &textures)?;
        rig.prepare_images(&textures)?;
        Ok(rig)
    }

    pub fn pipeline(&self, recipe: Recipe) -> Result<Pipeline<'_>> {
        let context = Context {
            api: &self.device.api,
            layout: self.layout,
            area: self.area(),
            target_format: self.sizes.target_format,
        };
        context.pipeline(recipe)
    }

    fn write_descriptors(&mut self, uniforms: &Buffer, reals: &Buffer, textures: &Textures) -> Result<()> {
        let info = vk::BufferViewCreateInfo::default()
            .buffer(self.words.handle)
            .format(vk::Format::R32_UINT)
            .range(vk::WHOLE_SIZE);
        let texels = [own!(self.device, create_buffer_view, destroy_buffer_view, info)];
        let image = |image: &Image| vk::DescriptorImageInfo::default().image_view(image.view).image_layout(GENERAL);
        let buffers = [&self.words, &self.results, uniforms, reals]
            .map(|buffer| [vk::DescriptorBufferInfo::default().buffer(buffer.handle).range(vk::WHOLE_SIZE)]);
        let sampled = textures.descriptors();
        let stored = self.written.each_ref().map(image);
        let write = |binding: u32| {
            vk::WriteDescriptorSet::default()
                .dst_set(self.set)
                .dst_binding(binding)
                .descriptor_type(Self::BINDINGS[binding as usize].0)
        };
        let mut writes = vec![
            write(0).buffer_info(&buffers[0]),
            write(1).buffer_info(&buffers[1]),
            write(2).buffer_info(&buffers[2]),
            write(3).image_info(&sampled[..2]),
            write(4).image_info(&stored[..1]),
            write(5).image_info(&stored[1..2]),
            write(6).texel_buffer_view(&texels),
            write(7).buffer_info(&buffers[3]),
        ];
        writes.extend((8..).zip(sampled[2..].chunks(1)).map(|(binding, info)| write(binding).image_info(info)));
        // SAFETY: each write suits its binding.
        unsafe { self.device.api.update_descriptor_sets(&writes, &[]) };
        Ok(())
    }

    /// Takes all images to the general layout, and fills the textures with the staging buffer's noise.
    fn prepare_images(&self, textures: &Textures) -> Result<()> {
        let images = self.written.iter().chain(&textures.images).chain([&self.depth]);
        let transitions: Vec<_> = images
            .map(|image| {
                let barrier = vk::ImageMemoryBarrier::default().dst_access_mask(vk::AccessFlags::MEMORY_WRITE);
                barrier.new_layout(GENERAL).image(image.handle).subresource_range(image.whole)
            })
            .collect();
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        // SAFETY: the staging buffer is twice as large as any level.
        self.submit(|api, commands| unsafe {
            api.cmd_pipeline_barrier(commands, all, all, vk::DependencyFlags::empty(), &[], &[], &transitions);
            textures.fill(api, commands, &self.staging);
        })
    }

    /// Runs commands to their end, and makes what they wrote visible to all that follows.
    fn submit(&self, record: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        let api = &self.device.api;
        let commands = self.commands;
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let visible = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE | vk::AccessFlags::HOST_READ;
        let barrier =
            vk::MemoryBarrier::default().src_access_mask(vk::AccessFlags::MEMORY_WRITE).dst_access_mask(visible);
        // SAFETY: the command buffer is idle, since every submission is waited for.
        unsafe {
            api.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            record(api, commands);
            api.cmd_pipeline_barrier(
                commands,
                all,
                all | vk::PipelineStageFlags::HOST,
                vk::DependencyFlags::empty(),
                &[barrier],
                &[],
                &[],
            );
            api.end_command_buffer(commands)?;
            let queue = api.get_device_queue(0, 0);
            api.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], vk::Fence::null())?;
            Ok(api.queue_wait_idle(queue)?)
        }
    }

    /// Runs a pipeline on cleared resources.
    pub fn run(&self, pipeline: &Pipeline, work: Work) -> Result<Output> {
        self.results.write(&vec![0; self.results.dwords]);
        // SAFETY: the images allow transfers.
        self.submit(|api, commands| unsafe {
            for image in &self.written {
                api.cmd_clear_color_image(
                    commands,
                    image.handle,
                    GENERAL,
                    &vk::ClearColorValue::default(),
                    &[image.whole],
                );
            }
        })?;
        self.execute(pipeline, work)?;
        let texels = self.sizes.image_side.pow(2) as usize;
        // SAFETY: the staging buffer has room for all three.
        self.submit(|api, commands| unsafe {
            for (index, image) in self.written.iter().enumerate() {
                let region = image.region(0, index * texels);
                api.cmd_copy_image_to_buffer(commands, image.handle, GENERAL, self.staging.handle, &[region]);
            }
        })?;
        let staged = self.staging.read();
        Ok(Output {
            results: self.results.read(),
            counts: staged[..texels].to_vec(),
            picture: staged[texels..2 * texels].to_vec(),
            target: staged[2 * texels..].to_vec(),
        })
    }

    /// Runs a pipeline on the resources as they are.
    pub fn execute(&self, pipeline: &Pipeline, work: Work) -> Result<()> {
        let push: Vec<u8> = (0..PUSH_BYTES).map(|byte| (byte * byte * 37 + 3) as u8).collect();
        let point =
            if let Work::Draw(_) = work { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        let attachment =
            |image: &Image| vk::RenderingAttachmentInfo::default().image_view(image.view).image_layout(GENERAL);
        let far = vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 } };
        let depth = attachment(&self.depth).load_op(vk::AttachmentLoadOp::CLEAR).clear_value(far);
        let colors = [attachment(&self.written[2])];
        let rendering = vk::RenderingInfo::default().render_area(self.area()).layer_count(1).color_attachments(&colors);
        // SAFETY: the pipeline was made by this rig, for this kind of work.
        self.submit(|api, commands| unsafe {
            api.cmd_bind_pipeline(commands, point, pipeline.handle);
            api.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[self.set], &[]);
            api.cmd_push_constants(commands, self.layout, vk::ShaderStageFlags::ALL, 0, &push);
            match work {
                Work::Dispatch([x, y, z]) => api.cmd_dispatch(commands, x, y, z),
                Work::Draw(vertices) => {
                    api.cmd_begin_rendering(commands, &rendering.depth_attachment(&depth));
                    api.cmd_bind_vertex_buffers(commands, 0, &[self.words.handle], &[0]);
                    api.cmd_draw(commands, vertices, 1, 0, 0);
                    api.cmd_end_rendering(commands);
                }
            }
        })
    }

    fn area(&self) -> vk::Rect2D {
        vk::Extent2D { width: self.sizes.target_side, height: self.sizes.target_side }.into()
    }
}

fn allocate_set(device: &mut Device) -> Result<(vk::PipelineLayout, vk::DescriptorSet)> {
    let stages = vk::ShaderStageFlags::ALL;
    let bindings: Vec<_> = (0..)
        .zip(Rig::BINDINGS)
        .map(|(binding, (ty, count))| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(ty)
                .descriptor_count(count)
                .stage_flags(stages)
        })
        .collect();
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    let sets = [own!(device, create_descriptor_set_layout, destroy_descriptor_set_layout, info)];
    let push = [vk::PushConstantRange::default().stage_flags(stages).size(PUSH_BYTES)];
    let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&push);
    let layout = own!(device, create_pipeline_layout, destroy_pipeline_layout, info);
    let sizes = Rig::BINDINGS.map(|(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count });
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
    let pool = own!(device, create_descriptor_pool, destroy_descriptor_pool, info);
    let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&sets);
    // SAFETY: the pool has room for the set.
    Ok((layout, unsafe { device.api.allocate_descriptor_sets(&info)?[0] }))
}
