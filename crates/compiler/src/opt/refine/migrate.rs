//! Moves arithmetic on varyings from a fragment shader to the stage before it, which runs far less often.
//!
//! Interpolation is a weighted mean, so it commutes with sums of varyings, and with adding and multiplying by
//! constants. Such *affine* work moves if that takes no more varyings. The coordinates of a sample move even if it
//! does, where that lets the hardware make the sample before the shader starts. A negation moves the other way: it takes
//! an instruction on an output, and none on an operand.
//!
//! A flat varying is one vertex's value as it is, so any arithmetic on flat varyings alone counts as affine here.

use crate::analysis::Liveness;
use crate::ir::{Block, Editor, Function, Input, Op, Output, Scope, TextureKind, Value, Width};
use crate::rules::rule;
use crate::sets::Sets;
use crate::shader::Varying;
use neep_hw::stage::Barycentric;

/// The indices of generic varyings end here.
const VARYINGS: u8 = 128;
/// Coordinates move only while the producer has no more outputs than this, since all share the varyings' storage.
const MOST_OUTPUTS: usize = 24;
/// An affine value has at most this many instructions below it, which bounds the recursion over them.
const MOST_DEPTH: u8 = 16;

/// The stage before a fragment shader.
pub struct Producer<'a> {
    pub function: &'a mut Function,
    /// From this index on, neither stage declares a generic varying.
    pub first_free: u8,
    /// How many samples the hardware can make before a fragment shader starts.
    pub prefetches: usize,
}

/// A value that is an affine function of varyings.
#[derive(Clone, Copy)]
struct Affine {
    /// The barycentrics of all of them, unless they are flat.
    weights: Option<[Value; 2]>,
    depth: u8,
}

struct Migration<'a> {
    producer: Producer<'a>,
    /// For each value of the fragment shader.
    affine: Vec<Option<Affine>>,
    /// What the producer has computed for values of the fragment shader.
    copies: Vec<Option<Value>>,
}

pub fn run(editor: &mut Editor<'_>, liveness: &Liveness, producer: Producer<'_>) {
    let mut migration = Migration { producer, affine: vec![None; editor.insts.len()], copies: Vec::new() };
    let mut operations = Vec::new();
    let mut samples = Vec::new();
    for value in editor.values().filter(|&value| liveness.is_live(value)) {
        match editor[value].op {
            Op::Interpolate(varying) if migration.written(varying).is_some() => {
                let weights = Some([editor[value].arg(0), editor[value].arg(1)]);
                migration.affine[value.index()] = Some(Affine { weights, depth: 0 });
            }
            Op::Flat(varying) if migration.varies(varying) && rule("migrate-flat") => {
                migration.affine[value.index()] = Some(Affine { weights: None, depth: 0 });
            }
            op if op.is_alu() => {
                migration.affine[value.index()] = migration.classify(editor, value);
                operations.extend(migration.affine[value.index()].map(|_| value));
            }
            Op::Texture(_) if editor[value].block == Block::ENTRY => samples.push(value),
            _ => {}
        }
    }
    let negated_reads = migration.negated_reads(editor, liveness);
    let moved_coordinates = migration.move_coordinates(editor, &samples);
    if operations.iter().any(|&value| editor[value].op != Op::FNeg) {
        migration.move_arithmetic(editor, liveness, &operations, &moved_coordinates);
    }
    // Only now, since the work that has moved was copied from the outputs as they were.
    for (read, varying) in negated_reads {
        migration.take_negation(editor, read, varying);
    }
}

impl Migration<'_> {
    fn written(&self, varying: Varying) -> Option<Value> {
        let mut outputs = self.producer.function.outputs.iter().filter(|_| matches!(varying, Varying::Generic(_)));
        outputs.find(|&&(output, _)| output == Output::Varying(varying)).map(|&(_, value)| value)
    }

    /// Work on a constant would reach the producer unfolded.
    fn varies(&self, varying: Varying) -> bool {
        self.written(varying).is_some_and(|value| self.producer.function[value].scope != Scope::Constant)
    }

    /// The reads of varyings that the producer negates, where each is the only one and all its users take modifiers.
    fn negated_reads(&self, function: &Function, liveness: &Liveness) -> Vec<(Value, Varying)> {
        let producer = &*self.producer.function;
        let is_negation = |value: Value| producer[value].op == Op::FNeg && !producer[value].exact;
        if !producer.outputs.iter().any(|&(_, value)| is_negation(value)) {
            return Vec::new();
        }
        let mut reads = Vec::new();
        let mut free_uses = vec![0; function.insts.len()];
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            let inst = &function[value];
            match inst.op {
                Op::Interpolate(varying) | Op::Flat(varying) => reads.push((value, varying)),
                Op::FAdd | Op::FMul | Op::FNeg | Op::FMin | Op::FMax if !inst.exact && !inst.relaxed => {
                    function.args(value).iter().for_each(|arg| free_uses[arg.index()] += 1);
                }
                _ => {}
            }
        }
        reads.sort_by_key(|&(_, varying)| varying);
        let lone_reads = reads.chunk_by(|first, second| first.1 == second.1).filter(|alike| alike.len() == 1);
        let gains = |&(read, varying): &(Value, Varying)| {
            self.affine[read.index()].is_some_and(|affine| affine.weights.is_some())
                && free_uses[read.index()] == liveness.uses[read.index()]
                && self.written(varying).is_some_and(is_negation)
                && rule("migrate-negation")
        };
        lone_reads.map(|alike| alike[0]).filter(gains).collect()
    }

    fn take_negation(&mut self, editor: &mut Editor<'_>, read: Value, varying: Varying) {
        let Function { outputs, insts, .. } = &mut *self.producer.function;
        for (_, written) in outputs.iter_mut().filter(|(output, _)| *output == Output::Varying(varying)) {
            *written = insts[written.index()].arg(0);
        }
        let weights = [editor[read].arg(0), editor[read].arg(1)];
        let opposite = editor.add(editor.before(read), Op::Interpolate(varying), Width::Full, &weights, read);
        editor.replace(read, Op::FNeg, &[opposite]);
    }

    fn classify(&self, function: &Function, value: Value) -> Option<Affine> {
        let inst = &function[value];
        let first = self.affine[inst.arg(0).index()].filter(|_| !inst.exact)?;
        let depth = match (inst.op, self.affine[inst.arg(1).index()]) {
            _ if first.weights.is_none() => self.depth_of_flat_work(function, value)?,
            (Op::FNeg, _) => first.depth,
            (Op::FAdd, Some(second)) if second.weights == first.weights => first.depth.max(second.depth),
            (Op::FAdd | Op::FMul, _) if function.constant(inst.arg(1)).is_some() => first.depth,
            _ => return None,
        };
        (depth < MOST_DEPTH).then_some(Affine { depth: depth + 1, ..first })
    }

    /// The depth of an instruction's deepest argument, if all are flat or constant.
    fn depth_of_flat_work(&self, function: &Function, value: Value) -> Option<u8> {
        function.args(value).iter().try_fold(0, |deepest: u8, &arg| match self.affine[arg.index()] {
            Some(Affine { weights: None, depth }) => Some(deepest.max(depth)),
            _ => function.constant(arg).map(|_| deepest),
        })
    }

    /// The producer's form of an affine value or a constant.
    fn copy(&mut self, function: &Function, value: Value) -> Value {
        self.copies.resize(self.affine.len(), None);
        if let Some(copy) = self.copies[value.index()] {
            return copy;
        }
        let inst = &function[value];
        let copy = match inst.op {
            Op::Interpolate(varying) | Op::Flat(varying) => {
                self.written(varying).expect("only written varyings are affine")
            }
            op => {
                let args: Vec<Value> = function.args(value).iter().map(|&arg| self.copy(function, arg)).collect();
                self.producer.function.append(op, inst.width, inst.imm, &args)
            }
        };
        self.copies[value.index()] = Some(copy);
        copy
    }

    /// Makes the producer write a value to a varying of its own.
    fn pass_as_varying(&mut self, function: &Function, value: Value) -> Varying {
        let varying = Varying::Generic(self.producer.first_free);
        self.producer.first_free += 1;
        let copy = self.copy(function, value);
        self.producer.function.outputs.push((Output::Varying(varying), copy));
        varying
    }

    /// Gives the coordinates that samples no longer read.
    fn move_coordinates(&mut self, editor: &mut Editor<'_>, samples: &[Value]) -> Vec<Value> {
        let plain = samples.iter().filter_map(|&sample| Some((sample, self.plain_sample(editor, sample)?)));
        let (prefetched, movable): (Vec<_>, Vec<_>) =
            plain.partition(|&(_, (coordinates, _))| are_consecutive_varyings(editor, coordinates));
        let mut moved = Vec::new();
        let mut pairs: Vec<([Value; 2], [Value; 2])> = Vec::new();
        let free_prefetches = self.producer.prefetches.saturating_sub(prefetched.len());
        for (sample, (coordinates, weights)) in movable.into_iter().take(free_prefetches) {
            let has_room =
                self.producer.first_free + 2 <= VARYINGS && self.producer.function.outputs.len() < MOST_OUTPUTS;
            let reads = match pairs.iter().find(|(earlier, _)| *earlier == coordinates) {
                Some(&(_, reads)) => reads,
                None if has_room && rule("migrate-coordinates") => coordinates.map(|coordinate| {
                    let read = Op::Interpolate(self.pass_as_varying(editor, coordinate));
                    editor.add(editor.before(sample), read, Width::Full, &weights, sample)
                }),
                None => break,
            };
            pairs.push((coordinates, reads));
            moved.extend(coordinates);
            // The coordinates follow the two descriptors.
            editor.set_arg(sample, 2, reads[0]);
            editor.set_arg(sample, 3, reads[1]);
        }
        moved
    }

    /// The coordinates and their barycentrics, for a sample that could be prefetched if they were varyings.
    fn plain_sample(&self, function: &Function, sample: Value) -> Option<([Value; 2], [Value; 2])> {
        let Op::Texture(texture) = function[sample].op else { return None };
        let &[image, sampler, s, t] = function.args(sample) else { return None };
        let has_fixed_descriptors = function.constant(image).and(function.constant(sampler)).is_some();
        let is_plain = texture.kind == TextureKind::Sample;
        let weights = self.affine[s.index()].or(self.affine[t.index()])?.weights?;
        let pixel = |axis: u8| Op::Input(Input::Barycentric(Barycentric::PerspectivePixel, axis));
        let is_at_pixel = weights.map(|weight| function[weight].op) == [pixel(0), pixel(1)];
        let can_move = |coordinate: Value| match self.affine[coordinate.index()] {
            Some(affine) => affine.weights == Some(weights),
            None => function[coordinate].width == Width::Full && function.constant(coordinate).is_some(),
        };
        (is_plain && has_fixed_descriptors && is_at_pixel && can_move(s) && can_move(t)).then_some(([s, t], weights))
    }

    /// Affine values that share a varying move together or not at all, since only then does the varying go.
    fn move_arithmetic(&mut self, editor: &mut Editor<'_>, liveness: &Liveness, operations: &[Value], moved: &[Value]) {
        let members: Vec<Value> =
            editor.values().take(self.affine.len()).filter(|value| self.affine[value.index()].is_some()).collect();
        let (uses, results) = self.find_results(editor, liveness, &members, moved);
        let mut families = Sets::new(editor.values());
        for &value in operations.iter().filter(|value| uses[value.index()] > 0) {
            for &arg in editor.args(value).iter().filter(|arg| self.affine[arg.index()].is_some()) {
                families.unite(value, arg);
            }
        }

        let mut tallies = vec![Tally::default(); self.affine.len()];
        for &value in members.iter().filter(|value| uses[value.index()] > 0) {
            let tally = &mut tallies[families.name_of(value).index()];
            tally.varyings += u32::from(is_read(editor, value));
            tally.instructions += u32::from(!is_read(editor, value) && !is_left_to_user(editor, value));
        }
        for &value in &results {
            tallies[families.name_of(value).index()].results += 1;
        }
        // All are copied before any is replaced, since one may be computed from another.
        let mut replacements = Vec::new();
        for &value in results.iter().filter(|&&value| !is_read(editor, value)) {
            let tally = tallies[families.name_of(value).index()];
            let gains = tally.instructions > 0 && tally.results <= tally.varyings;
            if gains && self.producer.first_free < VARYINGS && rule("migrate-arithmetic") {
                replacements.push((value, self.pass_as_varying(editor, value)));
            }
        }
        for (value, varying) in replacements {
            match self.affine[value.index()].and_then(|affine| affine.weights) {
                Some(weights) => editor.replace(value, Op::Interpolate(varying), &weights),
                None => editor.replace(value, Op::Flat(varying), &[]),
            }
        }
    }

    /// Gives how often each value is still used, and the *results*: the affine values that other work needs.
    fn find_results(
        &self,
        function: &Function,
        liveness: &Liveness,
        members: &[Value],
        moved: &[Value],
    ) -> (Vec<u32>, Vec<Value>) {
        let mut uses = liveness.uses.clone();
        moved.iter().for_each(|coordinate| uses[coordinate.index()] -= 1);
        let mut affine_uses = vec![0; uses.len()];
        let mut results = Vec::new();
        for &value in members.iter().rev() {
            let is_dead = uses[value.index()] == 0;
            let is_needed = uses[value.index()] > affine_uses[value.index()];
            let stays = is_needed && is_left_to_user(function, value);
            if is_needed && !stays {
                results.push(value);
            }
            for arg in function.args(value) {
                uses[arg.index()] -= u32::from(is_dead);
                affine_uses[arg.index()] += u32::from(!is_dead && !stays);
            }
        }
        results.reverse();
        (uses, results)
    }
}

/// What a family of affine values holds.
#[derive(Clone, Copy, Default)]
struct Tally {
    varyings: u32,
    instructions: u32,
    results: u32,
}

fn is_read(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Interpolate(_) | Op::Flat(_))
}

/// A modifier is free where it is, to test a comparison costs as much as to make it, and a varying has 32 bits.
fn is_left_to_user(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::FNeg | Op::FAbs | Op::Compare(..)) || function[value].width == Width::Half
}

fn are_consecutive_varyings(function: &Function, coordinates: [Value; 2]) -> bool {
    match coordinates.map(|coordinate| function[coordinate].op) {
        [Op::Interpolate(Varying::Generic(s)), Op::Interpolate(Varying::Generic(t))] => t == s + 1,
        _ => false,
    }
}
