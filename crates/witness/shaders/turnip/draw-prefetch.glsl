// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) out vec2 near;
layout(location = 1) out vec2 far;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); near = gl_Position.xy * 0.125; far = gl_Position.yx * 0.0625 + 0.5; }
// stage: frag
layout(location = 0) in vec2 near;
layout(location = 1) in vec2 far;
layout(location = 0) out vec4 color;
void main() { color = texture(textures[0], near) * 0.75 + texture(textures[0], far).bgra * 0.25; }
