// groups: 2 2 2
layout(local_size_x = 4, local_size_y = 3, local_size_z = 2) in;
void main() {
    uvec3 id = gl_GlobalInvocationID;
    uint at = 8u * (id.x + 8u * id.y + 48u * id.z);
    results[at] = gl_LocalInvocationIndex;
    results[at + 1] = gl_LocalInvocationID.x | gl_LocalInvocationID.y << 8 | gl_LocalInvocationID.z << 16;
    results[at + 2] = gl_WorkGroupID.x | gl_WorkGroupID.y << 8 | gl_WorkGroupID.z << 16;
    results[at + 3] = gl_NumWorkGroups.x + gl_NumWorkGroups.y * id.y + gl_NumWorkGroups.z * id.z;
}
