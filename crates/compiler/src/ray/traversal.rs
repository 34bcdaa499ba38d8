//! The walk of a ray through an acceleration structure. Its whole state is the words of a query.

use super::hit::Record;
use super::words::query::*;
use super::words::{Words, *};
use crate::bvh::{Instance, Node, Primitive, ROOT, Shape};
use crate::emit::{Emitter, Variable};
use crate::ir::{Test, Value, Width};
use spirv::RayFlags;
use std::mem::offset_of;

/// The bits of `VkGeometryInstanceFlagsKHR`.
const KEEPS_BOTH_FACES: u32 = 0;
const FLIPS_FACES: u32 = 1;
const FORCES_OPAQUE: u32 = 2;
const FORCES_NOT_OPAQUE: u32 = 3;

/// Stands in for smaller components of a direction, so that no box test makes a NaN.
const LEAST_SLOPE: f32 = 1e-36;
/// Covers the rounding of a box test: Ize, "Robust BVH Ray Traversal".
const LENIENCE: f32 = 1.0 + 8.0 * f32::EPSILON;

impl Emitter {
    /// Whether the query's ray has a flag.
    pub fn has_flag(&mut self, query: Words, flag: RayFlags) -> Value {
        ir!(self, field(read(query, FLAGS), flag.bits().trailing_zeros(), 1))
    }

    /// `ray` is the words up to `T`. A null structure is empty.
    pub fn start_walk(&mut self, query: Words, ray: &[Value]) {
        self.write(query, STRUCTURE, ray);
        let root = ir!(self, select(or(ray[0], ray[1]), int(ROOT), Value::ZERO));
        self.write(query, SHAPE, &[Value::ZERO]);
        self.write(query, NEXT, &[Value::ZERO, root]);
    }

    pub fn end_walk(&mut self, query: Words) {
        self.write(query, NEXT, &[Value::ZERO; 2]);
    }

    /// Makes the candidate the committed hit.
    pub fn commit(&mut self, query: Words) {
        let candidate: [Value; CANDIDATE as usize] = self.read_run(query, CANDIDATE + T);
        self.write(query, T, &candidate);
        let ends = self.has_flag(query, RayFlags::TERMINATE_ON_FIRST_HIT_KHR);
        let next = self.read_run::<2>(query, NEXT).map(|node| self.select(ends, Value::ZERO, node));
        self.write(query, NEXT, &next);
    }

    /// Walks on to the next candidate that a shader must judge, and gives whether there is one.
    pub fn proceed(&mut self, query: Words) -> Value {
        let (outer, found) = (std::mem::replace(&mut self.exact, true), self.variable(Value::ZERO));
        self.repeat_until(|b| {
            let is_above = ir!(b, is(read(query, NEXT), 0));
            b.when(Test::Each(is_above), |b| b.return_to_top(query));
            let link = b.find_leaf(query);
            let (shape, leaf) =
                (b.and_imm(link, 3), Record { base: b.read_run(query, TREE), place: b.and_imm(link, !3) });
            b.when(Test::Each(link), |b| {
                let is_instance = b.is(shape, Shape::Instance as u32);
                b.either(Test::Each(is_instance), &mut |b, is_instance| {
                    if is_instance {
                        b.enter_instance(query, leaf)
                    } else {
                        b.visit(query, leaf, shape, found)
                    }
                    Default::default()
                });
            });
            Test::Each(ir!(b, or(get(found), is(or(read(query, NEXT), read(query, NEXT_ABOVE)), 0))))
        });
        self.exact = outer;
        self.get(found)
    }

    fn return_to_top(&mut self, query: Words) {
        let next = [self.read(query, NEXT_ABOVE), Value::ZERO];
        self.write(query, NEXT, &next);
        for (to, from, count) in [(TREE, STRUCTURE, 2), (LOCAL_ORIGIN, ORIGIN, 3), (LOCAL_DIRECTION, DIRECTION, 3)] {
            let words: [Value; 3] = self.read_run(query, from);
            self.write(query, to, &words[..count]);
        }
    }

    /// The link of the next leaf whose box the ray meets, or 0 at the end of the tree.
    fn find_leaf(&mut self, query: Words) -> Value {
        let (base, origin) = (self.read_run(query, TREE), self.read_run::<3>(query, LOCAL_ORIGIN));
        let direction: [Value; 3] = self.read_run(query, LOCAL_DIRECTION);
        let is_negative = direction.map(|slope| self.shr_imm(slope, 31));
        let inverse = direction.map(|x| ir!(self, rcp(or(fmax(fabs(x), like(x, LEAST_SLOPE)), and_imm(x, 1 << 31)))));
        let octant = self.join(&is_negative, 1, Width::Full);
        let (leaf, first) = (self.variable(Value::ZERO), self.read(query, NEXT));
        let step = |b: &mut Self| {
            let node = Record { base, place: b.read(query, NEXT) };
            let [min_x, min_y, min_z, link, max_x, max_y, max_z, swaps] = b.fields(node, offset_of!(Node, min));
            let own_skip = Record { place: b.iadd(node.place, octant), ..node };
            let [skip] = b.fields(own_skip, offset_of!(Node, skips));
            let (mut enters, mut leaves) = (b.read(query, T_MIN), b.read(query, T));
            for (axis, (min, max)) in [(min_x, max_x), (min_y, max_y), (min_z, max_z)].into_iter().enumerate() {
                let [near, far] = [(max, min), (min, max)].map(|(first, second)| {
                    ir!(b, fmul(fsub(select(is_negative[axis], first, second), origin[axis]), inverse[axis]))
                });
                (enters, leaves) = (b.fmax(enters, near), b.fmin(leaves, far));
            }
            let met = ir!(b, select(fge(scale(leaves, LENIENCE), enters), link, Value::ZERO));
            let found = ir!(b, select(and_imm(link, 3), met, Value::ZERO));
            let nearer = ir!(b, iadd(link, imul_imm(and_imm(shr(swaps, octant), 1), size_of::<Node>() as u32 / 4)));
            let next = ir!(b, select(equal(met, found), skip, nearer));
            b.write(query, NEXT, &[next]);
            b.set(leaf, found);
            Test::Each(ir!(b, or(not_equal(found, Value::ZERO), is(next, 0))))
        };
        self.when(Test::Each(first), |b| b.repeat_until(step));
        self.get(leaf)
    }

    fn enter_instance(&mut self, query: Words, instance: Record) {
        let [low, high, mask, flags] = self.fields(instance, offset_of!(Instance, structure));
        let is_visible = ir!(self, and(mask, read(query, MASK)));
        self.when(Test::Each(is_visible), |b| {
            for (to, from) in [(LOCAL_ORIGIN, ORIGIN), (LOCAL_DIRECTION, DIRECTION)] {
                let local = ir!(b, in_object_space(instance, read_run(query, from), from == ORIGIN));
                b.write(query, to, &local);
            }
            let next = [b.int(ROOT), b.read(query, NEXT)];
            b.write(query, NEXT, &next);
            b.write(query, TREE, &[low, high]);
            b.write(query, INSTANCE_FLAGS, &[flags]);
            b.write(query, CANDIDATE + INSTANCE, &[instance.place]);
        });
    }

    fn instance_flag(&mut self, query: Words, bit: u32) -> Value {
        ir!(self, field(read(query, INSTANCE_FLAGS), bit, 1))
    }

    /// Whether the ray has the first flag if `condition` holds, or the second if not.
    fn has_either(&mut self, query: Words, condition: Value, [first, second]: [RayFlags; 2]) -> Value {
        let flag = ir!(self, select(condition, int(first.bits()), int(second.bits())));
        ir!(self, not_equal(and(read(query, FLAGS), flag), Value::ZERO))
    }

    fn is_opaque(&mut self, query: Words, primitive: Record) -> Value {
        let [by_geometry] = self.fields(primitive, offset_of!(Primitive, is_opaque));
        let by_instance = [FORCES_OPAQUE, FORCES_NOT_OPAQUE].map(|bit| self.instance_flag(query, bit));
        let by_ray = [RayFlags::OPAQUE_KHR, RayFlags::NO_OPAQUE_KHR].map(|flag| self.has_flag(query, flag));
        [by_instance, by_ray]
            .into_iter()
            .fold(by_geometry, |so_far, [on, off]| ir!(self, or(on, and(so_far, not(off)))))
    }

    fn visit(&mut self, query: Words, primitive: Record, shape: Value, found: Variable) {
        let (is_opaque, is_triangle) = (self.is_opaque(query, primitive), self.is(shape, Shape::Triangle as u32));
        let is_skipped = self.has_either(query, is_triangle, [RayFlags::SKIP_TRIANGLES_KHR, RayFlags::SKIP_AAB_BS_KHR]);
        let is_culled = self.has_either(query, is_opaque, [RayFlags::CULL_OPAQUE_KHR, RayFlags::CULL_NO_OPAQUE_KHR]);
        let is_wanted = ir!(self, logical_not(or(is_skipped, is_culled)));
        self.write(query, CANDIDATE + PRIMITIVE, &[primitive.place]);
        self.write(query, CANDIDATE + SHAPE, &[shape, is_opaque]);
        self.set(found, is_wanted);
        let tests = self.and(is_wanted, is_triangle);
        self.when(Test::Each(tests), |b| {
            let is_hit = b.test_triangle(query, primitive);
            ir!(b, set(found, and(is_hit, logical_not(is_opaque))));
            let commits = b.and(is_hit, is_opaque);
            b.when(Test::Each(commits), |b| b.commit(query));
        });
    }

    /// Makes a triangle the candidate, and gives whether the ray hits it.
    fn test_triangle(&mut self, query: Words, triangle: Record) -> Value {
        let vertices = self.fields(triangle, offset_of!(Primitive, vertices));
        let crossing =
            ir!(self, cross_triangle(read_run(query, LOCAL_ORIGIN), read_run(query, LOCAL_DIRECTION), vertices));
        let is_front = ir!(self, xor(crossing.is_front, instance_flag(query, FLIPS_FACES)));
        let culls = [RayFlags::CULL_FRONT_FACING_TRIANGLES_KHR, RayFlags::CULL_BACK_FACING_TRIANGLES_KHR];
        let is_kept =
            ir!(self, or(logical_not(has_either(query, is_front, culls)), instance_flag(query, KEEPS_BOTH_FACES)));
        let is_within = ir!(self, and(flt(read(query, T_MIN), crossing.t), flt(crossing.t, read(query, T))));
        let ([u, v], kind) = (crossing.barycentrics, ir!(self, isub(int(FRONT_FACE + 1), is_front)));
        self.write(query, CANDIDATE + T, &[crossing.t]);
        self.write(query, CANDIDATE + HIT_KIND, &[kind, u, v]);
        ir!(self, and(and(crossing.is_inside, is_within), is_kept))
    }
}
