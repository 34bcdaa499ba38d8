//! A pipeline layout with its descriptor sets, made from a list of resources.

use super::{Buffer, Gpu, Image};
use ash::vk::{self, DescriptorType as Type, ShaderStageFlags as Stages};

#[derive(Clone, Copy)]
pub enum Resource {
    Storage(Buffer),
    Uniform(Buffer),
    /// With the size of its range.
    DynamicUniform(Buffer, u64),
    DynamicStorage(Buffer, u64),
    Sampler(vk::Sampler),
    Texture(Image),
    Combined(Image, vk::Sampler),
    StorageImage(Image),
    InputAttachment(Image),
    UniformTexels(vk::BufferView),
    StorageTexels(vk::BufferView),
    AccelerationStructure(vk::AccelerationStructureKHR),
}

/// The layout also has 128 bytes of push constants for all stages.
#[derive(Clone)]
pub struct Bindings {
    pub layout: vk::PipelineLayout,
    pub set_layouts: Vec<vk::DescriptorSetLayout>,
    pub sets: Vec<vk::DescriptorSet>,
    pub dynamic_offsets: Vec<u32>,
    pub push_constants: Vec<u8>,
}

impl Resource {
    fn ty(&self) -> Type {
        match self {
            Self::Storage(_) => Type::STORAGE_BUFFER,
            Self::Uniform(_) => Type::UNIFORM_BUFFER,
            Self::DynamicUniform(..) => Type::UNIFORM_BUFFER_DYNAMIC,
            Self::DynamicStorage(..) => Type::STORAGE_BUFFER_DYNAMIC,
            Self::Sampler(_) => Type::SAMPLER,
            Self::Texture(_) => Type::SAMPLED_IMAGE,
            Self::Combined(..) => Type::COMBINED_IMAGE_SAMPLER,
            Self::StorageImage(_) => Type::STORAGE_IMAGE,
            Self::InputAttachment(_) => Type::INPUT_ATTACHMENT,
            Self::UniformTexels(_) => Type::UNIFORM_TEXEL_BUFFER,
            Self::StorageTexels(_) => Type::STORAGE_TEXEL_BUFFER,
            Self::AccelerationStructure(_) => Type::ACCELERATION_STRUCTURE_KHR,
        }
    }

    fn write(self, gpu: &Gpu, write: vk::WriteDescriptorSet) {
        let write = write.descriptor_type(self.ty());
        let update = |write| unsafe { gpu.device.update_descriptor_sets(&[write], &[]) };
        let buffer = |buffer: Buffer, range| [vk::DescriptorBufferInfo { buffer: buffer.handle, offset: 0, range }];
        let image = |image_view, sampler| {
            [vk::DescriptorImageInfo { sampler, image_view, image_layout: vk::ImageLayout::GENERAL }]
        };
        let (buffers, images, views, structures);
        let mut chained = vk::WriteDescriptorSetAccelerationStructureKHR::default();
        update(match self {
            Self::Storage(it) | Self::Uniform(it) => {
                buffers = buffer(it, vk::WHOLE_SIZE);
                write.buffer_info(&buffers)
            }
            Self::DynamicUniform(it, range) | Self::DynamicStorage(it, range) => {
                buffers = buffer(it, range);
                write.buffer_info(&buffers)
            }
            Self::Sampler(sampler) => {
                images = image(vk::ImageView::null(), sampler);
                write.image_info(&images)
            }
            Self::Combined(it, sampler) => {
                images = image(it.view, sampler);
                write.image_info(&images)
            }
            Self::Texture(it) | Self::StorageImage(it) | Self::InputAttachment(it) => {
                images = image(it.view, vk::Sampler::null());
                write.image_info(&images)
            }
            Self::UniformTexels(view) | Self::StorageTexels(view) => {
                views = [view];
                write.texel_buffer_view(&views)
            }
            Self::AccelerationStructure(structure) => {
                structures = [structure];
                chained = chained.acceleration_structures(&structures);
                write.descriptor_count(1).push_next(&mut chained)
            }
        });
    }
}

impl Gpu {
    /// Set 0, with a binding for each resource in turn.
    pub fn bind(&self, resources: &[Resource]) -> Bindings {
        self.bind_at(&(0..).zip(resources).map(|(binding, &resource)| (0, binding, resource)).collect::<Vec<_>>())
    }

    /// Each resource has its set and binding. Neighbours with the same ones form an array.
    pub fn bind_at(&self, resources: &[(u32, u32, Resource)]) -> Bindings {
        let device = &self.device;
        let arrays = || resources.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
        let set_layout = |set| {
            let bindings = arrays().filter(|array| array[0].0 == set).map(|array| {
                let ty = array[0].2.ty();
                vk::DescriptorSetLayoutBinding::default()
                    .binding(array[0].1)
                    .descriptor_type(ty)
                    .descriptor_count(array.len() as u32)
                    .stage_flags(if ty == Type::INPUT_ATTACHMENT { Stages::FRAGMENT } else { Stages::ALL })
            });
            self.set_layout(vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings.collect::<Vec<_>>()))
        };
        let set_layouts: Vec<_> = (0..=resources.iter().map(|it| it.0).max().unwrap_or(0)).map(set_layout).collect();
        let types = resources.iter().map(|it| it.2.ty()).chain([Type::SAMPLER]);
        let sizes: Vec<_> = types.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 }).collect();
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(set_layouts.len() as u32).pool_sizes(&sizes);
        let pool =
            self.own(unsafe { device.create_descriptor_pool(&info, None) }, ash::Device::destroy_descriptor_pool);
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&set_layouts);
        let sets = self.check(unsafe { device.allocate_descriptor_sets(&info) });
        for (element, &(set, binding, resource)) in arrays().flat_map(|array| (0..).zip(array)) {
            let write = vk::WriteDescriptorSet::default().dst_set(sets[set as usize]).dst_binding(binding);
            resource.write(self, write.dst_array_element(element));
        }
        Bindings { sets, ..self.layout(set_layouts) }
    }

    pub fn set_layout(&self, info: vk::DescriptorSetLayoutCreateInfo) -> vk::DescriptorSetLayout {
        self.own(
            unsafe { self.device.create_descriptor_set_layout(&info, None) },
            ash::Device::destroy_descriptor_set_layout,
        )
    }

    /// A layout with no sets allocated.
    pub fn layout(&self, set_layouts: Vec<vk::DescriptorSetLayout>) -> Bindings {
        let ranges = [vk::PushConstantRange::default().stage_flags(Stages::ALL).size(128)];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts).push_constant_ranges(&ranges);
        let layout =
            self.own(unsafe { self.device.create_pipeline_layout(&info, None) }, ash::Device::destroy_pipeline_layout);
        Bindings { layout, set_layouts, sets: Vec::new(), dynamic_offsets: Vec::new(), push_constants: vec![0; 128] }
    }
}

impl Bindings {
    pub fn push<T: bytemuck::Pod>(mut self, values: &[T]) -> Self {
        self.push_constants[..size_of_val(values)].copy_from_slice(bytemuck::cast_slice(values));
        self
    }

    pub fn record(&self, gpu: &Gpu, commands: vk::CommandBuffer, point: vk::PipelineBindPoint) {
        unsafe {
            if !self.sets.is_empty() {
                gpu.device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &self.sets, &self.dynamic_offsets);
            }
            gpu.device.cmd_push_constants(commands, self.layout, Stages::ALL, 0, &self.push_constants);
        }
    }
}
