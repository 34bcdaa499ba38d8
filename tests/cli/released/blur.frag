#version 450
layout(binding = 0) uniform sampler2D image;
layout(location = 0) in vec2 centre;
layout(location = 0) out float brightness;

void main() {
    brightness = 0.0;
    for (int x = -RADIUS; x <= RADIUS; x++) {
        brightness += texture(image, centre + vec2(x, 0) / 512.0).r;
    }
}
