#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_null_initializer : require
#extension GL_AMD_shader_image_load_store_lod : require

layout(local_size_x = 96) in;
layout(binding = 0) coherent buffer Data { uint words[]; } data[2];
layout(set = 1, binding = 0, r32ui) uniform uimage2DArray counts;
layout(set = 1, binding = 1, rgba8) uniform imageCube cube;
shared uvec2 sums[96] = {};
shared bool flag;

void main() {
    uint own = gl_LocalInvocationIndex, x = data[gl_WorkGroupID.y].words[own];
    sums[own] = uvec2(subgroupExclusiveAdd(x), subgroupClusteredMax(x, 8));
    if (subgroupElect()) flag = subgroupAllEqual(x);
    barrier();
    while (subgroupAny(x > 1) && flag) {
        x = subgroupShuffle(x, x) / 3 + subgroupQuadSwapDiagonal(atomicAdd(sums[x].y, 1));
        if (subgroupBallotBitCount(subgroupBallot(x == 4) & gl_SubgroupLtMask) > 3) continue;
        x = atomicCompSwap(data[0].words[x], x, imageAtomicMax(counts, imageSize(counts) - 1, x));
    }
    imageStoreLodAMD(cube, ivec3(own), int(x), imageLoad(cube, ivec3(subgroupBroadcastFirst(x))));
    atomicStore(data[1].words[0], x, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease);
}
