//! Reads what an acceleration structure holds about a hit.

use super::words::{INSTANCE, STRUCTURE, Words};
use crate::bvh::{Instance, Primitive};
use crate::emit::{Emitter, Matrix, Values};
use crate::ir::{Access, Address, Memory, Space, Value, Width};
use std::mem::offset_of;

/// A record in GPU memory that does not change while shaders run.
#[derive(Clone, Copy)]
pub struct Record {
    pub base: [Value; 2],
    /// In dwords.
    pub offset: Value,
}

/// What a shader can ask about a hit.
#[derive(Clone, Copy)]
pub enum HitProperty {
    InstanceIndex,
    CustomIndex,
    FirstRecord,
    ToObject,
    ToWorld,
    PrimitiveIndex,
    GeometryIndex,
    Vertices,
    /// The world-space point or direction, in object space.
    Point([Value; 3]),
    Direction([Value; 3]),
}

impl HitProperty {
    pub fn words(self) -> usize {
        match self {
            HitProperty::ToObject | HitProperty::ToWorld => 12,
            HitProperty::Vertices => 9,
            HitProperty::Point(_) | HitProperty::Direction(_) => 3,
            _ => 1,
        }
    }
}

impl Emitter {
    /// The dwords from the byte `offset` of a record on.
    pub fn fields<const N: usize>(&mut self, record: Record, offset: usize) -> [Value; N] {
        let memory = Memory { shift: 2, ..Memory::new(Space::Global, 0, Access::READ_ONLY) };
        std::array::from_fn(|index| {
            let constant = (offset + 4 * index) as u32;
            self.load(Address { memory, base: record.base, offset: record.offset, constant }, Width::Full)
        })
    }

    pub fn in_object_space(&mut self, instance: Record, vector: [Value; 3], is_point: bool) -> [Value; 3] {
        let matrix: [Value; 12] = self.fields(instance, offset_of!(Instance, to_object));
        let (linear, translation) = matrix.split_at(9);
        // The traversal and the shaders must get the same bits.
        self.exactly(|b| {
            let turned = b.transform(Matrix { elements: linear.into(), columns: 3 }, vector[..].into());
            [0, 1, 2].map(|axis| if is_point { b.fadd(turned[axis], translation[axis]) } else { turned[axis] })
        })
    }

    /// The instance that a query's `COMMITTED` hit or its `CANDIDATE` is in.
    pub fn hit_instance(&mut self, query: Words, hit: u32) -> Record {
        Record { base: self.read_run(query, STRUCTURE), offset: self.read(query, hit + INSTANCE) }
    }

    /// `primitive` is a dword offset into the instance's structure.
    pub fn hit_property(&mut self, instance: Record, primitive: Value, property: HitProperty) -> Values {
        let primitive = Record { base: self.fields(instance, offset_of!(Instance, structure)), offset: primitive };
        match property {
            HitProperty::InstanceIndex => self.fields::<1>(instance, offset_of!(Instance, index))[..].into(),
            HitProperty::CustomIndex => self.fields::<1>(instance, offset_of!(Instance, custom_index))[..].into(),
            HitProperty::FirstRecord => self.fields::<1>(instance, offset_of!(Instance, first_record))[..].into(),
            HitProperty::ToObject => self.fields::<12>(instance, offset_of!(Instance, to_object))[..].into(),
            HitProperty::ToWorld => self.fields::<12>(instance, offset_of!(Instance, to_world))[..].into(),
            HitProperty::PrimitiveIndex => self.fields::<1>(primitive, offset_of!(Primitive, index))[..].into(),
            HitProperty::GeometryIndex => self.fields::<1>(primitive, offset_of!(Primitive, geometry))[..].into(),
            HitProperty::Vertices => self.fields::<9>(primitive, offset_of!(Primitive, vertices))[..].into(),
            HitProperty::Point(point) => self.in_object_space(instance, point, true)[..].into(),
            HitProperty::Direction(direction) => self.in_object_space(instance, direction, false)[..].into(),
        }
    }
}
