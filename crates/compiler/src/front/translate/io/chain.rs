//! What passes through memory between the geometry stages.
//!
//! A VS or TES stores each vertex's record in local memory for the TCS or GS that follows it in the same wave. A TCS
//! stores its patch in the parameter buffer: the patch's own record, then one for each vertex. The levels go to the
//! factor buffer. A record has a dword for each port that is in use, with no gaps.

use super::{Port, Slot};
use crate::error::{Error, Result};
use crate::front::entry::TessellationModes;
use crate::front::translate::Translator;
use crate::ir::{Access, Address, Input, Memory, Op, Space, Test, Value, Width};
use crate::shader::Parameter;
use neep_hw::Stage;
use neep_hw::stage::Domain;
use spirv::BuiltIn;

/// The most control points of a patch.
const PATCH_VERTICES: u32 = 32;
/// A patch takes a multiple of this in the parameter buffer.
const PATCH_ALIGNMENT_DWORDS: u32 = 16;

/// The ports that a record holds: a bit for each built-in scalar, then for each generic one.
#[derive(Clone, Copy, Default)]
pub(super) struct RecordLayout {
    built_in: u32,
    generic: u128,
}

impl RecordLayout {
    fn only(port: Port) -> Self {
        let bit = match port {
            Port::Generic(index) => return Self { built_in: 0, generic: 1 << index },
            Port::BuiltIn(BuiltIn::Position, axis @ ..4) => axis,
            Port::BuiltIn(BuiltIn::PointSize, 0) => 4,
            Port::BuiltIn(BuiltIn::ClipDistance, index) => 8 + index,
            Port::BuiltIn(BuiltIn::CullDistance, index) => 16 + index,
            Port::BuiltIn(..) => return Self::default(),
        };
        Self { built_in: 1 << bit, generic: 0 }
    }

    fn or(self, other: Self) -> Self {
        Self { built_in: self.built_in | other.built_in, generic: self.generic | other.generic }
    }

    fn and(self, other: Self) -> Self {
        Self { built_in: self.built_in & other.built_in, generic: self.generic & other.generic }
    }

    pub fn dwords(self) -> u32 {
        self.built_in.count_ones() + self.generic.count_ones()
    }

    /// The dword that holds a port.
    fn place(self, port: Port) -> Option<u32> {
        let own = Self::only(port);
        let before = Self { built_in: own.built_in.wrapping_sub(1), generic: own.generic.saturating_sub(1) };
        (self.and(own).dwords() == 1).then(|| self.and(before).dwords())
    }
}

/// What a stage has agreed with its neighbours.
#[derive(Clone, Copy, Default)]
pub(super) struct Chain {
    /// The stage that follows in the same wave.
    pub feeds: Option<Stage>,
    /// The record of each vertex that is read, and of each that is written.
    pub input: RecordLayout,
    pub output: RecordLayout,
    pub patch: RecordLayout,
    /// The vertices of a primitive of the GS.
    pub primitive_vertices: u32,
    /// The control points of the TCS's output.
    pub patch_vertices: u32,
    pub tessellation: TessellationModes,
    pub stores_primitive_id: bool,
}

impl Chain {
    /// The number of outer and of inner levels.
    fn levels(&self) -> [u32; 2] {
        match self.tessellation.domain.unwrap_or_default() {
            Domain::Isolines => [2, 0],
            Domain::Triangles => [3, 1],
            Domain::Quads => [4, 2],
        }
    }

    pub fn patch_dwords(&self, vertex: RecordLayout) -> u32 {
        (self.patch.dwords() + self.patch_vertices * vertex.dwords()).next_multiple_of(PATCH_ALIGNMENT_DWORDS)
    }
}

/// Settles the records between the stages, which are in pipeline order. A stage whose neighbour is missing goes by its
/// own declarations and its key.
pub fn connect(stages: &mut [Translator<'_>]) -> Result<()> {
    let is_chained = |it: &Translator<'_>| it.info.key().has_gs || it.info.key().tessellation.is_some();
    if !stages
        .iter()
        .any(|it| is_chained(it) || matches!(it.info.stage(), Stage::TessControl | Stage::TessEval | Stage::Geometry))
    {
        return Ok(());
    }
    let find = |stage: Stage| stages.iter().find(|it| it.info.stage() == stage);
    let (control, evaluation, geometry) = (find(Stage::TessControl), find(Stage::TessEval), find(Stage::Geometry));
    let mut tessellation = [evaluation, control]
        .into_iter()
        .flatten()
        .fold(TessellationModes::default(), |all, it| all.or(it.info.modes().tessellation));
    tessellation.domain = tessellation.domain.or(stages.iter().find_map(|it| it.info.key().tessellation));
    let tessellates = control.or(evaluation).is_some() || tessellation.domain.is_some();
    let has_gs = geometry.is_some() || stages.iter().any(|it| it.info.key().has_gs);
    let patch_vertices =
        control.and_then(|it| it.info.modes().tessellation.output_vertices).or(tessellation.output_vertices);
    if control.is_some() && evaluation.is_some() && (patch_vertices.is_none() || tessellation.domain.is_none()) {
        return Err(
            invalid!("the tessellation stages do not give both a domain and a patch size").in_stage(Stage::TessControl)
        );
    }
    let patch_vertices = patch_vertices.unwrap_or(PATCH_VERTICES);
    if !(1..=PATCH_VERTICES).contains(&patch_vertices) {
        return Err(over_limit!("a patch has {patch_vertices} vertices, and 1 to {PATCH_VERTICES} fit")
            .in_stage(Stage::TessControl));
    }
    geometry.map_or(Ok(()), |it| it.check_geometry_modes().map_err(|error: Error| error.in_stage(Stage::Geometry)))?;

    let between = |producer: Option<&Translator<'_>>, consumer: Option<&Translator<'_>>| {
        let records = [producer.map(|it| it.record(true, false)), consumer.map(|it| it.record(false, true))];
        records.into_iter().flatten().reduce(RecordLayout::and).unwrap_or_default()
    };
    let to_control = between(find(Stage::Vertex), control);
    let to_geometry = between(find(if tessellates { Stage::TessEval } else { Stage::Vertex }), geometry);
    let [patch, to_evaluation] = [false, true].map(|is_per_vertex| match (control, evaluation) {
        (Some(control), _) => control.record(true, is_per_vertex),
        (_, Some(evaluation)) => evaluation.record(false, is_per_vertex),
        _ => RecordLayout::default(),
    });
    let reads_id =
        |it: &Translator<'_>| it.info.stage() > Stage::TessControl && it.module.mentions_built_in(BuiltIn::PrimitiveId);
    let common = Chain {
        patch,
        primitive_vertices: geometry.map_or(3, |it| it.info.modes().input_vertices),
        patch_vertices,
        tessellation,
        stores_primitive_id: control.is_some_and(|it| it.info.key().tcs_stores_primitive_id)
            || stages.iter().any(reads_id),
        ..Chain::default()
    };
    let to_next = if has_gs { Chain { feeds: Some(Stage::Geometry), output: to_geometry, ..common } } else { common };
    for it in stages {
        it.io.chain = match it.info.stage() {
            Stage::Vertex if tessellates => Chain { feeds: Some(Stage::TessControl), output: to_control, ..common },
            Stage::Vertex => to_next,
            Stage::TessControl => Chain { input: to_control, output: to_evaluation, ..common },
            Stage::TessEval => Chain { input: to_evaluation, ..to_next },
            Stage::Geometry => Chain { input: to_geometry, ..common },
            Stage::Fragment | Stage::Compute => continue,
        };
    }
    Ok(())
}

impl Translator<'_> {
    fn record(&self, is_output: bool, is_per_vertex: bool) -> RecordLayout {
        let slots = self
            .io
            .slots
            .iter()
            .filter(|slot| self.io.is_output(slot) == is_output && slot.is_per_vertex == is_per_vertex);
        slots.fold(RecordLayout::default(), |record, slot| record.or(RecordLayout::only(slot.port)))
    }

    /// Whether a slot that has no local is loaded, and not preloaded or computed.
    #[inline]
    pub(super) fn is_in_memory(&self, slot: Slot) -> bool {
        match self.info.stage() {
            Stage::TessControl if self.io.is_output(&slot) => true,
            Stage::TessEval => slot.is_per_vertex || matches!(slot.port, Port::Generic(_)) || slot.port.is_level(),
            _ => slot.is_per_vertex,
        }
    }

    fn header_field(&mut self, low: u32, count: u32) -> Value {
        ir!(self.b, field(input(Input::Chained(0)), low, count))
    }

    pub(super) fn invocation_id(&mut self) -> Value {
        self.header_field(11, 5)
    }

    /// The vertex that this fiber of a GS keeps.
    pub(super) fn output_vertex(&mut self) -> Value {
        self.header_field(16, 10)
    }

    pub(super) fn tess_coord(&mut self, axis: u8) -> Value {
        let [u, v] = [0, 1].map(|axis| self.b.input(Input::TessCoord(axis)));
        match axis {
            0 => u,
            1 => v,
            _ if self.io.chain.tessellation.domain.unwrap_or_default() != Domain::Triangles => Value::ZERO,
            _ => ir!(self.b, fsub(fsub(like(u, 1.0), v), u)),
        }
    }

    /// The record of a vertex in local memory, on its way to `consumer`.
    fn local_record(&mut self, consumer: Stage, record: RecordLayout, vertex: Value) -> Address {
        let through_shared = consumer == Stage::TessControl && self.b.gpu.tessellates_through_shared;
        let primitive = self.header_field(if through_shared && self.info.stage() == consumer { 16 } else { 0 }, 6);
        let vertices = match consumer {
            Stage::TessControl => self.b.parameter(Parameter::PatchVertices),
            _ => self.b.int(self.io.chain.primitive_vertices),
        };
        let stride = 4 * record.dwords();
        let start = ir!(self.b, binary(Op::IMul24, primitive, scale_index(vertices, stride, true)));
        let offset = ir!(self.b, iadd(start, scale_index(vertex, stride, true)));
        Address::within(if through_shared { Space::Shared } else { Space::InterStage }, offset, 0)
    }

    /// This patch's part of a buffer that has `dwords` for each patch.
    fn patch_record(&mut self, buffer: fn(u8) -> Parameter, dwords: u32) -> Address {
        let is_control = self.info.stage() == Stage::TessControl;
        let patch = self.b.bounded_input(if is_control { Input::Chained(1) } else { Input::RelativePatchId }, 0xffff);
        let access = Access::NONE.with(Access::READ_ONLY, !is_control);
        Address {
            memory: Memory { shift: 2, ..Memory::new(Space::Global, 0, access) },
            base: [0, 1].map(|word| self.b.parameter(buffer(word))),
            offset: self.b.scale_index(patch, dwords, true),
            constant: 0,
        }
    }

    fn factor_record(&mut self) -> Address {
        let [outer, inner] = self.io.chain.levels();
        self.patch_record(Parameter::TessFactorAddress, 1 + outer + inner)
    }

    /// The dword of a slot within its record.
    fn place(&self, index: u32) -> Option<u32> {
        let (slot, chain) = (self.io.slots[index as usize], &self.io.chain);
        let [outer, inner] = chain.levels();
        match slot.port {
            Port::BuiltIn(BuiltIn::TessLevelOuter, level) => Some(1 + u32::from(level)).filter(|&place| place <= outer),
            Port::BuiltIn(BuiltIn::TessLevelInner, level) => {
                Some(1 + outer + u32::from(level)).filter(|&place| place <= outer + inner)
            }
            port if !slot.is_per_vertex => chain.patch.place(port),
            port => if self.io.is_output(&slot) { chain.output } else { chain.input }.place(port),
        }
    }

    /// The start of the record that holds a slot.
    fn record_address(&mut self, slot: Slot, vertex: Value) -> Address {
        let chain = self.io.chain;
        if slot.port.is_level() {
            return self.factor_record();
        } else if self.info.stage() != Stage::TessEval && !self.io.is_output(&slot) {
            return self.local_record(self.info.stage(), chain.input, vertex);
        }
        let record = if self.info.stage() == Stage::TessEval { chain.input } else { chain.output };
        let mut address = self.patch_record(Parameter::TessParameterAddress, chain.patch_dwords(record));
        if slot.is_per_vertex {
            address.constant = 4 * chain.patch.dwords();
            match self.b.as_constant(vertex) {
                Some(vertex) => address.constant += 4 * record.dwords() * (vertex % PATCH_VERTICES),
                None => address.offset = ir!(self.b, iadd(address.offset, scale_index(vertex, record.dwords(), true))),
            }
        }
        address
    }

    /// The address of the slot that is `offset` after slot `index`, and whether it has one. `None` if none has.
    fn slot_address(&mut self, index: u32, vertex: Value, offset: Value) -> Option<(Address, Value)> {
        let slot = self.io.slots[index as usize];
        let mut address = self.record_address(slot, vertex);
        if offset == Value::ZERO {
            address.constant += 4 * self.place(index)?;
            return Some((address, Value::ONE));
        }
        let reach = index..self.io.pieces[slot.piece as usize].slots.end;
        self.budget.charge(reach.len());
        let places: Vec<Option<u32>> = reach.map(|index| self.place(index)).collect();
        let count = places.iter().rposition(Option::is_some)? as u32 + 1;
        let first =
            places[0].filter(|&first| (first..).zip(&places[..count as usize]).all(|(at, &place)| place == Some(at)));
        // Only the levels may be fewer than their array says.
        let is_present = if count as usize == places.len() { Value::ONE } else { ir!(self.b, ult(offset, int(count))) };
        let dwords = match first {
            Some(_) => offset,
            None => ir!(
                self.b,
                apply(
                    Op::LoadTable,
                    Width::Full,
                    table(places.iter().map(|place| place.unwrap_or(0)).collect()),
                    &[offset]
                )
            ),
        };
        address.constant += 4 * first.unwrap_or(0);
        let dword_shift = 2 - u32::from(address.memory.shift);
        address.offset =
            ir!(self.b, iadd(address.offset, shl_imm(select(is_present, dwords, Value::ZERO), dword_shift)));
        Some((address, is_present))
    }

    /// What the previous stage did not declare, and a level that the domain lacks, is undefined.
    pub(super) fn load_chained(&mut self, index: u32, vertex: Value, offset: Value) -> Value {
        self.slot_address(index, vertex, offset).map_or(Value::ZERO, |(address, _)| self.b.load(address, Width::Full))
    }

    pub(super) fn store_chained(&mut self, index: u32, vertex: Value, offset: Value, value: Value) {
        let slot = self.io.slots[index as usize];
        if offset != Value::ZERO && slot.port.is_level() {
            for (distance, component) in (0..).zip(index..self.io.pieces[slot.piece as usize].slots.end) {
                if let Some((address, _)) = self.slot_address(component, vertex, Value::ZERO) {
                    let is_chosen = self.b.is(offset, distance);
                    self.b.when(Test::Each(is_chosen), |b| b.store(address, value));
                }
            }
        } else if let Some((address, is_present)) = self.slot_address(index, vertex, offset) {
            self.b.when(Test::Each(is_present), |b| b.store(address, value));
        }
    }

    pub(super) fn store_primitive_id(&mut self) {
        if self.io.chain.stores_primitive_id {
            let address = self.factor_record();
            ir!(self.b, store(address, input(Input::Chained(2))));
        }
    }

    /// Stores one output of a stage that feeds `consumer`, if that reads it.
    pub(super) fn hand_on(&mut self, consumer: Stage, port: Port, value: Value) {
        if let Some(place) = self.io.chain.output.place(port) {
            let vertex = self.header_field(6, 5);
            let address = self.local_record(consumer, self.io.chain.output, vertex);
            self.b.store(Address { constant: 4 * place, ..address }, value);
        }
    }
}
