//! A pass that draws the shadow map, and one that draws the picture.

use crate::mesh::{self, MATERIALS, TEXTURE_SIZE, Vertex};
use anyhow::Result;
use bytemuck::{Pod, Zeroable, cast_slice};
use glam::{Mat4, Vec3, Vec4, vec3, vec4};
use pollster::FutureExt;
use std::time::{Duration, Instant};
use wgpu::util::{BufferInitDescriptor, DeviceExt, TextureDataOrder};
use wgpu::*;

pub const WIDTH: u32 = 896;
pub const HEIGHT: u32 = 504;
const SHADOW_SIZE: u32 = 1024;
const COLOR: TextureFormat = TextureFormat::Rgba8UnormSrgb;
const DEPTH: TextureFormat = TextureFormat::Depth32Float;
const SKY: Vec4 = vec4(0.72, 0.8, 0.9, 1.0);

pub struct Frame {
    pub device: String,
    pub pixels: Vec<[u8; 4]>,
    /// Of the fastest frame.
    pub time: Duration,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Globals {
    camera: Mat4,
    light: Mat4,
    eye: Vec4,
    sun: Vec4,
    sky: Vec4,
}

fn globals() -> Globals {
    let (eye, sun) = (vec3(0.4, 3.6, 7.2), vec3(0.55, 0.75, 0.4).normalize());
    let lens = Mat4::perspective_rh(0.62, WIDTH as f32 / HEIGHT as f32, 0.5, 60.0);
    Globals {
        camera: lens * Mat4::look_at_rh(eye, vec3(0.2, 1.1, 0.0), Vec3::Y),
        light: Mat4::orthographic_rh(-6.0, 6.0, -6.0, 6.0, 0.0, 24.0)
            * Mat4::look_at_rh(12.0 * sun, Vec3::ZERO, Vec3::Y),
        eye: eye.extend(1.0),
        sun: sun.extend(0.0),
        sky: SKY,
    }
}

fn describe(
    format: TextureFormat,
    [width, height]: [u32; 2],
    samples: u32,
    usage: TextureUsages,
) -> TextureDescriptor<'static> {
    TextureDescriptor {
        label: None,
        size: Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: samples,
        dimension: TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
    }
}

fn materials(device: &Device, queue: &Queue) -> TextureView {
    let mut description = describe(COLOR, [TEXTURE_SIZE; 2], 1, TextureUsages::TEXTURE_BINDING);
    description.size.depth_or_array_layers = MATERIALS.len() as u32;
    description.mip_level_count = TEXTURE_SIZE.ilog2() + 1;
    let texels: Vec<u8> = MATERIALS.into_iter().flat_map(|material| material.texels()).flatten().collect();
    device
        .create_texture_with_data(queue, &description, TextureDataOrder::LayerMajor, &texels)
        .create_view(&Default::default())
}

/// A pipeline with its resources and its depth attachment.
struct Pass {
    pipeline: RenderPipeline,
    resources: BindGroup,
    depth: TextureView,
}

impl Pass {
    /// Without a fragment shader it draws a shadow map.
    fn new(device: &Device, vertex: &str, fragment: Option<&str>, samples: u32, resources: &[BindingResource]) -> Pass {
        let module = &device.create_shader_module(include_wgsl!("scene.wgsl"));
        let (size, usage, bias) = match fragment {
            Some(_) => ([WIDTH, HEIGHT], TextureUsages::empty(), DepthBiasState::default()),
            None => (
                [SHADOW_SIZE; 2],
                TextureUsages::TEXTURE_BINDING,
                DepthBiasState { constant: 2, slope_scale: 2.0, clamp: 0.0 },
            ),
        };
        let buffers = &[VertexBufferLayout {
            array_stride: size_of::<Vertex>() as u64,
            step_mode: VertexStepMode::Vertex,
            attributes: &vertex_attr_array![0 => Float32x3, 1 => Float32x3, 2 => Float32x2, 3 => Uint32],
        }];
        let targets = &[Some(COLOR.into())];
        let pipeline = device.create_render_pipeline(&RenderPipelineDescriptor {
            label: Some(vertex),
            layout: None,
            vertex: VertexState { module, entry_point: Some(vertex), compilation_options: Default::default(), buffers },
            primitive: PrimitiveState::default(),
            depth_stencil: Some(DepthStencilState {
                format: DEPTH,
                depth_write_enabled: true,
                depth_compare: CompareFunction::Less,
                stencil: StencilState::default(),
                bias,
            }),
            multisample: MultisampleState { count: samples, ..Default::default() },
            fragment: fragment.map(|name| FragmentState {
                module,
                entry_point: Some(name),
                compilation_options: Default::default(),
                targets,
            }),
            multiview: None,
            cache: None,
        });
        let entries = (0..).zip(resources.to_vec()).map(|(binding, resource)| BindGroupEntry { binding, resource });
        let (layout, entries) = (&pipeline.get_bind_group_layout(0), &entries.collect::<Vec<_>>());
        let resources = device.create_bind_group(&BindGroupDescriptor { label: None, layout, entries });
        let depth = device.create_texture(&describe(DEPTH, size, samples, usage | TextureUsages::RENDER_ATTACHMENT));
        Pass { pipeline, resources, depth: depth.create_view(&Default::default()) }
    }

    fn record(
        &self,
        commands: &mut CommandEncoder,
        colors: &[Option<RenderPassColorAttachment>],
        [vertices, indices]: [&Buffer; 2],
    ) {
        let depth_ops = Some(Operations { load: LoadOp::Clear(1.0), store: StoreOp::Store });
        let mut pass = commands.begin_render_pass(&RenderPassDescriptor {
            color_attachments: colors,
            depth_stencil_attachment: Some(RenderPassDepthStencilAttachment {
                view: &self.depth,
                depth_ops,
                stencil_ops: None,
            }),
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.resources, &[]);
        pass.set_vertex_buffer(0, vertices.slice(..));
        pass.set_index_buffer(indices.slice(..), IndexFormat::Uint32);
        pass.draw_indexed(0..indices.size() as u32 / 4, 0, 0..1);
    }
}

fn read(device: &Device, queue: &Queue, picture: &Texture) -> Result<Vec<[u8; 4]>> {
    let (size, usage) = (u64::from(4 * WIDTH * HEIGHT), BufferUsages::COPY_DST | BufferUsages::MAP_READ);
    let buffer = &device.create_buffer(&BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
    let layout = TexelCopyBufferLayout { bytes_per_row: Some(4 * WIDTH), ..Default::default() };
    let mut commands = device.create_command_encoder(&Default::default());
    commands.copy_texture_to_buffer(picture.as_image_copy(), TexelCopyBufferInfo { buffer, layout }, picture.size());
    queue.submit([commands.finish()]);
    let (sender, mapped) = std::sync::mpsc::channel();
    buffer.map_async(MapMode::Read, .., move |outcome| drop(sender.send(outcome)));
    device.poll(PollType::Wait)?;
    mapped.recv()??;
    Ok(cast_slice(&buffer.get_mapped_range(..)).to_vec())
}

/// Draws on the first Vulkan device.
pub fn draw(samples: u32, frames: u32) -> Result<Frame> {
    // wgpu hides a driver that claims no conformance, unless it is told not to.
    let flags = InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER;
    let instance = Instance::new(&InstanceDescriptor { backends: Backends::VULKAN, flags, ..Default::default() });
    let adapter = instance.request_adapter(&Default::default()).block_on()?;
    let (device, queue) = adapter.request_device(&Default::default()).block_on()?;

    let buffer =
        |contents: &[u8], usage| device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
    let mesh = mesh::scene();
    let geometry = [
        &buffer(cast_slice(&mesh.vertices), BufferUsages::VERTEX),
        &buffer(cast_slice(&mesh.indices), BufferUsages::INDEX),
    ];
    let globals = buffer(cast_slice(&[globals()]), BufferUsages::UNIFORM);
    let sampler = |address_mode, compare| {
        device.create_sampler(&SamplerDescriptor {
            address_mode_u: address_mode,
            address_mode_v: address_mode,
            mag_filter: FilterMode::Linear,
            min_filter: FilterMode::Linear,
            mipmap_filter: FilterMode::Linear,
            compare,
            ..Default::default()
        })
    };
    let shadows = Pass::new(&device, "cast_shadow", None, 1, &[globals.as_entire_binding()]);
    let resources = [
        globals.as_entire_binding(),
        BindingResource::TextureView(&materials(&device, &queue)),
        BindingResource::Sampler(&sampler(AddressMode::Repeat, None)),
        BindingResource::TextureView(&shadows.depth),
        BindingResource::Sampler(&sampler(AddressMode::ClampToEdge, Some(CompareFunction::LessEqual))),
    ];
    let lighting = Pass::new(&device, "place", Some("shade"), samples, &resources);

    let target = |samples| {
        device.create_texture(&describe(
            COLOR,
            [WIDTH, HEIGHT],
            samples,
            TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC,
        ))
    };
    let picture = target(1);
    let [resolved, multisampled] = [&picture, &target(samples)].map(|texture| texture.create_view(&Default::default()));
    let [r, g, b, a] = SKY.as_dvec4().to_array();
    let colors = [Some(RenderPassColorAttachment {
        view: if samples == 1 { &resolved } else { &multisampled },
        resolve_target: (samples > 1).then_some(&resolved),
        ops: Operations { load: LoadOp::Clear(Color { r, g, b, a }), store: StoreOp::Store },
    })];
    let mut time = Duration::MAX;
    for _ in 0..=frames {
        let mut commands = device.create_command_encoder(&Default::default());
        shadows.record(&mut commands, &[], geometry);
        lighting.record(&mut commands, &colors, geometry);
        let (commands, start) = (commands.finish(), Instant::now());
        queue.submit([commands]);
        device.poll(PollType::Wait)?;
        time = time.min(start.elapsed());
    }
    Ok(Frame { device: adapter.get_info().name, pixels: read(&device, &queue, &picture)?, time })
}
