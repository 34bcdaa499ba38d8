//! Reads the shader binding tables.

use super::hit::{HitProperty, Record};
use super::words::inputs::{MISS_INDEX, RECORD_OFFSET, RECORD_STRIDE};
use super::words::{PRIMITIVE, Words};
use crate::bvh::GroupHandle;
use crate::emit::{Emitter, Num};
use crate::ir::{Op, Value};
use crate::shader::{Parameter, ShaderTable};
use std::mem::offset_of;

/// Vulkan has a trace use only these bits of its record offset and stride, and of its miss index.
const SELECTION_MASK: u32 = 0xf;
const MISS_MASK: u32 = 0xffff;
/// Geometries are fewer than this allows, which makes their product with the stride a cheap one.
const GEOMETRY_MASK: u32 = 0xff_ffff;

/// One record of a table. Its shaders are those of a [`GroupHandle`], each a program counter or 0.
pub struct Group {
    pub main: Value,
    pub any_hit: Value,
    pub intersection: Value,
    /// The address of the application's data, which follows the handle.
    pub data: [Value; 2],
}

impl Group {
    pub fn load(b: &mut Emitter, table: ShaderTable, index: Value) -> Self {
        let [low, high] = [0, 1].map(|word| b.parameter(Parameter::TableAddress(table, word)));
        let offset = ir!(b, imul(index, parameter(Parameter::TableStride(table))));
        let start = b.operate(Op::IAdd, Num::long(low, high), Num::long(offset, Value::ZERO));
        let data = b.operate_imm(Op::IAdd, start, size_of::<GroupHandle>() as u64);
        let handle = Record { base: [start.low, start.high], offset: Value::ZERO };
        let [main, any_hit, intersection] = b.fields(handle, offset_of!(GroupHandle, main));
        Self { main, any_hit, intersection, data: [data.low, data.high] }
    }

    /// The group of a query's `COMMITTED` hit or its `CANDIDATE`. `trace` holds the arguments of the trace.
    pub fn of_hit(b: &mut Emitter, trace: Words, query: Words, hit: u32) -> Self {
        let instance = b.hit_instance(query, hit);
        let offset = b.read(trace, RECORD_OFFSET);
        let stride = b.read(trace, RECORD_STRIDE);
        let primitive = b.read(query, hit + PRIMITIVE);
        let of_instance = b.hit_property(instance, primitive, HitProperty::FirstRecord)[0];
        let geometry = b.hit_property(instance, primitive, HitProperty::GeometryIndex)[0];
        let first = ir!(b, iadd(of_instance, and_imm(offset, SELECTION_MASK)));
        let further = ir!(b, imul(and_imm(geometry, GEOMETRY_MASK), and_imm(stride, SELECTION_MASK)));
        let index = b.iadd(first, further);
        Self::load(b, ShaderTable::Hit, index)
    }

    pub fn of_miss(b: &mut Emitter, trace: Words) -> Self {
        let index = ir!(b, and_imm(read(trace, MISS_INDEX), MISS_MASK));
        Self::load(b, ShaderTable::Miss, index)
    }
}
