// groups: 64 64 1
// A binomial blur of 5 by 5 over an image of 1,024 by 1,024.
layout(local_size_x = 16, local_size_y = 16) in;
const float WEIGHTS[] = { 0.0625, 0.25, 0.375, 0.25, 0.0625 };
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), last = textureSize(textures[1], 0) - 1;
    vec4 sum = vec4(0);
    for (int y = 0; y < 5; y++) {
        for (int x = 0; x < 5; x++) {
            sum += WEIGHTS[x] * WEIGHTS[y] * texelFetch(textures[1], clamp(at + ivec2(x, y) - 2, ivec2(0), last), 0);
        }
    }
    imageStore(picture, at, sum);
}
