// groups: 2
layout(local_size_x = 128) in;
void main() {
    vec3 a = vec3(REAL(0), REAL(1), REAL(2)), b = vec3(REAL(3), REAL(4), 5.0);
    mat3 m = mat3(a, b, cross(a, b)) * 0.125 + mat3(8.0);
    vec3 turned = inverse(m) * a, reflected = reflect(a, normalize(b));
    for (int axis = 0; axis < 3; axis++) {
        NEAR(axis, turned[axis]); NEAR(4 + axis, reflected[axis]); NEAR(8 + axis, (m * transpose(m))[axis].y);
    }
    NEAR(12, determinant(m)); NEAR(13, distance(a, b));
}
