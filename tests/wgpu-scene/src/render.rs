//! A shadow pass, and then a multisampled colour pass.

use crate::scene::{self, TEXTURE_LEVELS, Vertex};
use glam::{Mat4, Vec3, vec3};
use wgpu::util::{BufferInitDescriptor, DeviceExt, TextureDataOrder};
use wgpu::*;

pub const SIZE: [u32; 2] = [640, 400];
const SHADOW_SIZE: [u32; 2] = [1024; 2];
const SAMPLES: u32 = 4;
const COLOR: TextureFormat = TextureFormat::Rgba8UnormSrgb;
const DEPTH: TextureFormat = TextureFormat::Depth32Float;
const SKY: Color = Color { r: 0.45, g: 0.6, b: 0.85, a: 1.0 };

fn view_uniforms() -> Vec<f32> {
    let (eye, to_light) = (vec3(1.2, 3.6, 7.0), vec3(-0.55, 0.75, 0.45).normalize());
    let lens = Mat4::perspective_rh(0.7, SIZE[0] as f32 / SIZE[1] as f32, 0.5, 30.0);
    let camera = lens * Mat4::look_at_rh(eye, vec3(0.0, 1.45, 0.0), Vec3::Y);
    let light =
        Mat4::orthographic_rh(-6.0, 6.0, -6.0, 6.0, -12.0, 12.0) * Mat4::look_to_rh(Vec3::ZERO, -to_light, Vec3::Y);
    [&camera.to_cols_array()[..], &light.to_cols_array(), &eye.extend(1.0).to_array(), &to_light.extend(0.0).to_array()]
        .concat()
}

fn texture(
    format: TextureFormat,
    [width, height]: [u32; 2],
    sample_count: u32,
    usage: TextureUsages,
) -> TextureDescriptor<'static> {
    let size = Extent3d { width, height, depth_or_array_layers: 1 };
    let dimension = TextureDimension::D2;
    TextureDescriptor {
        label: None,
        size,
        mip_level_count: 1,
        sample_count,
        dimension,
        format,
        usage,
        view_formats: &[],
    }
}

fn pipeline(device: &Device, module: &ShaderModule, vertex: &str, fragment: Option<&str>) -> RenderPipeline {
    let attributes = &vertex_attr_array![0 => Float32x3, 1 => Float32x3, 2 => Float32x2, 3 => Float32x3];
    let buffers = &[VertexBufferLayout {
        array_stride: size_of::<Vertex>() as u64,
        step_mode: VertexStepMode::Vertex,
        attributes,
    }];
    let targets = &[Some(COLOR.into())];
    let shadow_bias = DepthBiasState { constant: 2, slope_scale: 2.0, clamp: 0.0 };
    device.create_render_pipeline(&RenderPipelineDescriptor {
        label: Some(vertex),
        layout: None,
        vertex: VertexState { module, entry_point: Some(vertex), compilation_options: Default::default(), buffers },
        primitive: PrimitiveState { cull_mode: Some(Face::Back), ..Default::default() },
        depth_stencil: Some(DepthStencilState {
            format: DEPTH,
            depth_write_enabled: true,
            depth_compare: CompareFunction::Less,
            stencil: Default::default(),
            bias: if fragment.is_some() { Default::default() } else { shadow_bias },
        }),
        multisample: MultisampleState { count: if fragment.is_some() { SAMPLES } else { 1 }, ..Default::default() },
        fragment: fragment.map(|name| FragmentState {
            module,
            entry_point: Some(name),
            compilation_options: Default::default(),
            targets,
        }),
        multiview: None,
        cache: None,
    })
}

fn bind(device: &Device, pipeline: &RenderPipeline, group: u32, resources: &[BindingResource]) -> BindGroup {
    let entries: Vec<_> =
        (0..).zip(resources.iter().cloned()).map(|(binding, resource)| BindGroupEntry { binding, resource }).collect();
    device.create_bind_group(&BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(group),
        entries: &entries,
    })
}

/// The texture and the shadow map, each with its sampler.
fn bind_textures(device: &Device, queue: &Queue, pipeline: &RenderPipeline, shadow_map: &TextureView) -> BindGroup {
    let tiles = texture(COLOR, [1 << (TEXTURE_LEVELS - 1); 2], 1, TextureUsages::TEXTURE_BINDING);
    let tiles = TextureDescriptor { mip_level_count: TEXTURE_LEVELS, ..tiles };
    let tiles =
        device.create_texture_with_data(queue, &tiles, TextureDataOrder::MipMajor, scene::texture().as_flattened());
    let linear =
        SamplerDescriptor { mag_filter: FilterMode::Linear, min_filter: FilterMode::Linear, ..Default::default() };
    let trilinear = device.create_sampler(&SamplerDescriptor {
        address_mode_u: AddressMode::Repeat,
        address_mode_v: AddressMode::Repeat,
        mipmap_filter: FilterMode::Linear,
        ..linear.clone()
    });
    let comparison = device.create_sampler(&SamplerDescriptor { compare: Some(CompareFunction::LessEqual), ..linear });
    let resources = [
        BindingResource::TextureView(&tiles.create_view(&Default::default())),
        BindingResource::Sampler(&trilinear),
        BindingResource::TextureView(shadow_map),
        BindingResource::Sampler(&comparison),
    ];
    bind(device, pipeline, 1, &resources)
}

fn read_back(device: &Device, queue: &Queue, mut encoder: CommandEncoder, picture: &Texture) -> Vec<u8> {
    let (size, usage) = (u64::from(4 * SIZE[0] * SIZE[1]), BufferUsages::COPY_DST | BufferUsages::MAP_READ);
    let buffer = &device.create_buffer(&BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
    let layout = TexelCopyBufferLayout { bytes_per_row: Some(4 * SIZE[0]), ..Default::default() };
    encoder.copy_texture_to_buffer(picture.as_image_copy(), TexelCopyBufferInfo { buffer, layout }, picture.size());
    queue.submit([encoder.finish()]);
    buffer.map_async(MapMode::Read, .., |mapped| mapped.expect("the picture can be mapped"));
    device.poll(PollType::wait_indefinitely()).expect("the device finishes");
    buffer.get_mapped_range(..).to_vec()
}

/// The picture, as rows of sRGB pixels with alpha.
pub fn render(device: &Device, queue: &Queue) -> Vec<u8> {
    let buffer =
        |usage, contents: &[u8]| device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
    let mesh = scene::mesh();
    let vertices = buffer(BufferUsages::VERTEX, bytemuck::cast_slice(&mesh.vertices));
    let indices = buffer(BufferUsages::INDEX, bytemuck::cast_slice(&mesh.indices));
    let uniforms = buffer(BufferUsages::UNIFORM, bytemuck::cast_slice(&view_uniforms()));

    let attachment = |format, size, samples, usage| {
        let descriptor = texture(format, size, samples, usage | TextureUsages::RENDER_ATTACHMENT);
        device.create_texture(&descriptor).create_view(&Default::default())
    };
    let shadow_map = attachment(DEPTH, SHADOW_SIZE, 1, TextureUsages::TEXTURE_BINDING);
    let [color, depth] = [COLOR, DEPTH].map(|format| attachment(format, SIZE, SAMPLES, TextureUsages::empty()));
    let picture = attachment(COLOR, SIZE, 1, TextureUsages::COPY_SRC);

    let module = device.create_shader_module(include_wgsl!("scene.wgsl"));
    let (casting, shading) =
        (pipeline(device, &module, "cast_shadow", None), pipeline(device, &module, "place", Some("shade")));
    let textures = bind_textures(device, queue, &shading, &shadow_map);
    let ops = Operations { load: LoadOp::Clear(SKY), store: StoreOp::Discard };
    let colors =
        [Some(RenderPassColorAttachment { view: &color, depth_slice: None, resolve_target: Some(&picture), ops })];

    let mut encoder = device.create_command_encoder(&Default::default());
    for (pipeline, color_attachments, view, textures) in
        [(&casting, &[][..], &shadow_map, None), (&shading, &colors, &depth, Some(&textures))]
    {
        let depth_ops = Some(Operations { load: LoadOp::Clear(1.0), store: StoreOp::Store });
        let depth_stencil_attachment = Some(RenderPassDepthStencilAttachment { view, depth_ops, stencil_ops: None });
        let mut pass = encoder.begin_render_pass(&RenderPassDescriptor {
            color_attachments,
            depth_stencil_attachment,
            ..Default::default()
        });
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &bind(device, pipeline, 0, &[uniforms.as_entire_binding()]), &[]);
        pass.set_bind_group(1, textures, &[]);
        pass.set_vertex_buffer(0, vertices.slice(..));
        pass.set_index_buffer(indices.slice(..), IndexFormat::Uint32);
        pass.draw_indexed(0..mesh.indices.len() as u32, 0, 0..1);
    }
    read_back(device, queue, encoder, picture.texture())
}
