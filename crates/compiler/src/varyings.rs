//! What passes from the last geometry stage to the fragment shader: what it can do without, and where the rest lies.

use crate::analysis::Liveness;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Function, Memory, Op, Output, Scope, Space, Value, Width};
use crate::opt::Replacement;
use crate::rules::rule;
use crate::shader::{Varying, VaryingInput};
use neep_hw::stage::{Location, MAX_ROUTES};
use smallvec::{SmallVec, smallvec};

/// The most scalars that are packed with no regard for their vec4. Each may need a route of its own.
const MOST_LOOSE: usize = MAX_ROUTES - 8;
const LOCATIONS: usize = 128;
/// The most operations and operands that a fragment shader takes over for one varying.
const MOST_REPEATED: usize = 32;

/// The varyings that live instructions read, sorted, each with whether it is flat.
pub fn read_by(function: &Function, is_live: impl Fn(Value) -> bool) -> Vec<(Varying, bool)> {
    let reads = function.values().filter_map(|value| match function[value].op {
        Op::Interpolate(varying) if is_live(value) => Some((varying, false)),
        Op::Flat(varying) if is_live(value) => Some((varying, true)),
        _ => None,
    });
    let mut reads: Vec<_> = reads.collect();
    reads.sort_unstable();
    reads.dedup_by_key(|&mut (varying, _)| varying);
    reads
}

/// Whether a fragment shader can compute a value of the producer itself, from constants and uniforms at fixed places.
/// Its preamble then does that, and all that follows from it.
fn is_repeatable(producer: &Function, value: Value) -> bool {
    if producer[value].scope == Scope::Fiber || producer[value].width != Width::Full {
        return false;
    }
    let mut unchecked: SmallVec<[Value; 8]> = smallvec![value];
    for _ in 0..=MOST_REPEATED {
        let Some(next) = unchecked.pop() else { return true };
        let args = producer.args(next);
        match producer[next].op {
            Op::Const => {}
            Op::Load(Memory { space: Space::Uniform | Space::Push, .. })
                if args.iter().all(|&arg| producer.constant(arg).is_some()) && rule("uniform-varying") => {}
            op if op.is_alu() => unchecked.extend_from_slice(args),
            _ => return false,
        }
    }
    false
}

/// Such a sum moves to the producer whole, which saves more.
fn is_added_to_varying(fragment: &Function, varying: Varying) -> bool {
    let interpolated = |term: Value| {
        let unsigned = if matches!(fragment[term].op, Op::FNeg) { fragment[term].arg(0) } else { term };
        if let Op::Interpolate(read) = fragment[unsigned].op { Some(read) } else { None }
    };
    let sums = fragment.insts.iter().filter(|inst| matches!(inst.op, Op::FAdd));
    let mut pairs = sums.filter_map(|sum| Some([interpolated(sum.arg(0))?, interpolated(sum.arg(1))?]));
    pairs.any(|pair| pair.contains(&varying)) && rule("uniform-varying-stays-in-sum")
}

/// The varyings that the producer makes of constants and uniforms, or equal to an earlier one.
pub fn replacements<'a>(producer: &'a Function, fragment: &Function) -> Vec<(Varying, Replacement<'a>)> {
    /// The first varying that carries a value, for one way of interpolating it.
    struct Carrier {
        varying: Varying,
        value: Value,
        flat: bool,
    }
    let mut carriers: Vec<Carrier> = Vec::with_capacity(producer.outputs.len());
    let mut replacements = Vec::new();
    for (varying, flat) in read_by(fragment, |_| true) {
        if !matches!(varying, Varying::Generic(_)) {
            continue;
        }
        let written = producer.outputs.iter().find(|&&(output, _)| output == Output::Varying(varying));
        let Some(&(_, value)) = written else { continue };
        let is_constant = producer.constant(value).is_some();
        if is_repeatable(producer, value) && (is_constant || !is_added_to_varying(fragment, varying)) {
            replacements.push((varying, Replacement::Uniform(producer, value)));
        } else if let Some(twin) = carriers.iter().find(|it| it.value == value && it.flat == flat) {
            replacements.push((varying, Replacement::Varying(twin.varying)));
        } else {
            carriers.push(Carrier { varying, value, flat });
        }
    }
    replacements
}

/// The first generic varying of the locations above all that are `declared`, and all that the producer writes.
pub fn first_free(declared: u128, producer: &Function) -> u8 {
    let taken = producer.outputs.iter().fold(declared, |taken, &(output, _)| match output {
        Output::Varying(Varying::Generic(index)) => taken | 1 << index,
        _ => taken,
    });
    (u128::BITS - taken.leading_zeros()).next_multiple_of(4) as u8
}

/// Whether an output is uniform or equal to an earlier one, so that a linked fragment shader would do without it.
pub fn is_replaceable(producer: &Function, varying: Varying, value: Value) -> bool {
    let is_earlier_twin = |&(output, other): &(Output, Value)| {
        other == value && matches!(output, Output::Varying(twin @ Varying::Generic(_)) if twin < varying)
    };
    let is_redundant = is_repeatable(producer, value) || producer.outputs.iter().any(is_earlier_twin);
    matches!(varying, Varying::Generic(_)) && is_redundant
}

/// Gives each varying that the fragment shader reads a location. With `keeps_vectors`, or if there are many, the
/// components of a vec4 keep their distances, so that one route serves them all.
pub fn locate(fragment: &Function, liveness: &Liveness, keeps_vectors: bool) -> Result<Vec<VaryingInput>> {
    let reads = read_by(fragment, |value| liveness.is_live(value));
    let keeps_vectors = keeps_vectors || reads.len() > MOST_LOOSE;
    let mut inputs: Vec<VaryingInput> = Vec::with_capacity(reads.len());
    for (varying, flat) in reads {
        let location = inputs.last().map_or(0, |last| match (last.varying, varying) {
            (Varying::Generic(before), Varying::Generic(index)) if keeps_vectors && before / 4 == index / 4 => {
                usize::from(last.location + index - before)
            }
            _ => usize::from(last.location) + 1,
        });
        if location >= LOCATIONS {
            let message = format!("the fragment shader reads more than the hardware's {LOCATIONS} components");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        inputs.push(VaryingInput { varying, location: location as Location, flat });
    }
    Ok(inputs)
}

/// Whether the fixed function reads it, to place a primitive.
pub fn places_primitive(output: Output) -> bool {
    use Varying::*;
    matches!(output, Output::Varying(Position(_) | PointSize | ClipDistance(_) | CullDistance(_) | Layer | Viewport))
}

/// Whether the outputs are too many for a route each.
pub fn needs_vectors(outputs: &[(Output, Value)]) -> bool {
    outputs.len() > MAX_ROUTES - 4
}
