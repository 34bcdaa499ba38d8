// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) noperspective out vec2 place;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); place = gl_Position.xy; }
// stage: frag
layout(location = 0) noperspective in vec2 place;
layout(location = 0) out vec4 color;
void main() {
    float area = gl_FragCoord.x * gl_FragCoord.y / 64.0;
    color = vec4(dFdxFine(area), dFdyFine(area), dFdx(place.x) * 8.0, fwidth(place.y) * 4.0);
}
