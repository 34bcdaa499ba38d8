//! The rules about one instruction's operands, beyond what its encoding can hold.

use super::{Breach, Target, breach, const_count};
use crate::alias::AliasTable;
use crate::instruction::{AtomicOp, Flags, Instruction, Type};
use crate::opcode::{Form, Opcode, Opcode::*};
use crate::operand::{FIRST_SHARED, Marks, Operand, OperandKind, SHARED_END};
use neep_hw::gpu::Gpu;
use neep_hw::stage::Stage;

/// The scalar places in a vertex's varying storage.
const LOCATIONS: i32 = 128;
/// The largest magnitude of a cat2 immediate that Turnip uses. The field has one more bit.
const MAX_IMMEDIATE: i32 = 511;

type Outcome = Result<(), Breach>;

fn require(holds: bool, rule: &str) -> Outcome {
    if holds { Ok(()) } else { breach("operand", rule) }
}

pub(super) fn check(instruction: &Instruction, aliases: &AliasTable, target: &Target<'_>) -> Outcome {
    let category = instruction.opcode.category();
    if matches!(category, 5 | 6) && instruction.has(Flags::SS) {
        return breach("H13", "cat5 and cat6 have no (ss) bit: put (ss)nop in front");
    }
    if instruction.repeat > 0 && instruction.nops > 0 {
        return breach("H6", "(nopN) excludes (rptN)");
    }
    require(
        instruction.encode(target.gpu.generation).is_ok(),
        "an operand, a width or a flag does not fit the encoding",
    )?;
    require(exists(instruction, target.gpu), "this GPU lacks the instruction, or this form of it")?;
    check_ranges(instruction, aliases, target)?;
    let fragment_only = matches!(instruction.opcode, BaryF | FlatB | Ldlv | AliasRt) || instruction.has(Flags::EQ);
    require(!fragment_only || target.stage.is_none_or(|stage| stage == Stage::Fragment), "only for fragment shaders")?;
    let dst = instruction.dst;
    require(!dst.is_address() || instruction.opcode == Mov, "only mova and mova1 write a0.x and a1.x")?;
    let sets_predicate = matches!(instruction.opcode, CmpsF | CmpsU | CmpsS | AndB | OrB | XorB | NotB | GetbitB);
    require(!dst.is_predicate() || sets_predicate, "only cmps and bitwise operations write p0")?;
    require(category == 0 || !instruction.src.iter().any(|source| source.is_predicate()), "only cat0 reads p0")?;
    require(
        instruction.src.iter().all(|source| !source.has(Marks::LAST) || source.is_per_fiber()),
        "(last) is for per-fiber registers",
    )?;
    let ends_accesses = instruction.flags.intersects(Flags::EOLM | Flags::EOGM);
    let is_wide_stage = target.stage.is_none_or(|stage| stage >= Stage::Fragment);
    require(!ends_accesses || is_wide_stage, "(eolm) and (eogm) are for fragment and compute shaders")?;
    match category {
        1 => check_move(instruction, target.gpu),
        2..=4 => check_arithmetic(instruction, target.gpu),
        5 | 6 => check_memory(instruction, target.gpu),
        7 => check_alias(instruction),
        _ => Ok(()),
    }
}

fn check_alias(instruction: &Instruction) -> Outcome {
    let source = instruction.src[0];
    match instruction.opcode {
        AliasTex => {
            require(instruction.dst.is_per_fiber(), "an alias has the name of a per-fiber register")?;
            require(source.is_per_fiber() || !source.is_register(), "an alias cannot stand for a shared register")
        }
        AliasRt => {
            let is_full_const = source.is_const() && !source.half;
            require(is_full_const || source.is_immediate(), "alias.rt takes a full const or an immediate")?;
            require(instruction.count == 1, "alias.rt starts no table")
        }
        _ => Ok(()),
    }
}

/// Whether the GPU has this form of the instruction.
fn exists(instruction: &Instruction, gpu: &Gpu) -> bool {
    match instruction.opcode {
        Getfiberid | Getlast | BrcstActive | QuadBrcst | QuadHoriz | QuadVert | QuadDiag | Movs => gpu.has_fiber_ops,
        Dp2acc => gpu.has_dp2acc,
        RayIntersection => gpu.has_ray_intersection,
        AliasRt => gpu.has_output_aliases,
        AtomicB | AtomicG if instruction.ty == Type::U64 => gpu.has_64bit_atomics,
        Dp4acc if instruction.has(Flags::HIGH) => gpu.has_signed_dp4acc && instruction.has(Flags::MIXED),
        Dp4acc | SadS16 | SadS32 => gpu.has_extended_cat3,
        Isam if instruction.has(Flags::VECTOR) || instruction.offset != 0 => gpu.has_16bit_buffers,
        Ldib | Stib if instruction.offset != 0 => gpu.has_16bit_buffers,
        Ldib | Stib if !instruction.has(Flags::TYPED) => match instruction.ty.bytes() {
            1 => false,
            2 => gpu.has_half_buffer_access,
            _ => true,
        },
        opcode => !instruction.dst.is_shared() || opcode.category() == 1 || gpu.has_scalar_alu,
    }
}

/// Every register and const must exist, and lie within the footprint.
fn check_ranges(instruction: &Instruction, aliases: &AliasTable, target: &Target<'_>) -> Outcome {
    let (registers, consts) = match target.footprint {
        Some(footprint) => (4 * footprint.registers, 4 * footprint.const_len),
        None => (4 * target.gpu.limits.registers, const_count(target.gpu)),
    };
    let updates_discarded = matches!(instruction.opcode, AtomicB | RayIntersection) && instruction.dst.is_discard();
    require(!updates_discarded && !instruction.src.iter().any(|source| source.is_discard()), "r63 cannot be read")?;
    let names_predicate = instruction.src.iter().chain([&instruction.dst]).any(|operand| operand.is_predicate());
    require(
        !names_predicate || instruction.opcode.category() < 5,
        "texture and memory instructions take no predicate",
    )?;
    // Repetitions must not run on from the per-fiber registers into the shared ones.
    let runs_into_shared =
        |operand: &Operand| operand.is_per_fiber() && operand.number() + u32::from(instruction.repeat) >= FIRST_SHARED;
    let mut advancing =
        instruction.src.into_iter().filter(|source| source.has(Marks::ADVANCES)).chain([instruction.dst]);
    let mut outside = advancing.find(runs_into_shared);
    aliases.accesses(instruction, |access| {
        let operand = access.operand;
        let end = match operand.kind {
            OperandKind::Const => consts,
            OperandKind::Register if operand.is_per_fiber() => {
                let in_footprint = if operand.half { 2 * registers } else { registers };
                in_footprint.min(FIRST_SHARED)
            }
            OperandKind::Register if operand.is_shared() => SHARED_END,
            // The numbers between the files name nothing.
            OperandKind::Register if !operand.is_address() && !operand.is_predicate() => 0,
            _ => return,
        };
        if operand.number() + access.count > end && !instruction.only_warms_cache() {
            outside = Some(operand);
        }
    });
    match outside {
        Some(operand) => breach("operand", format!("{operand} reaches outside the footprint")),
        None => Ok(()),
    }
}

fn check_move(instruction: &Instruction, gpu: &Gpu) -> Outcome {
    let Instruction { dst, src: [source, ..], source_type: from, ty: to, .. } = *instruction;
    require(!(dst.is_relative() && source.is_relative()), "a move is relative on one side at most")?;
    require(
        !(source.is_immediate() && source.has(Marks::ADVANCES) && instruction.repeat > 0),
        "an immediate cannot advance",
    )?;
    require(!source.is_address(), "a0.x and a1.x cannot be copied")?;
    let is_one_half = to.bytes() == 2 && instruction.repeat == 0;
    require(!dst.is_address() || is_one_half, "a0.x and a1.x take one 16-bit value")?;
    let through_byte = (from == Type::U8 && to.is_float()) || (to == Type::U8 && from.is_float());
    require(!through_byte, "a byte converts to and from float only through 16 bits")?;
    match instruction.opcode {
        Movmsk => require(dst.is_shared(), "movmsk writes shared registers"),
        Movs => require(
            dst.is_shared() && (source.is_per_fiber() || source.is_shared()) && from != Type::U8,
            "movs is from a register to a shared one, not of bytes",
        ),
        Mov if dst.is_shared() && source.is_shared() => {
            require(gpu.has_scalar_alu || from == to, "this GPU cannot convert shared to shared")
        }
        Mov if dst.is_shared() && !source.is_const() && !source.is_immediate() => {
            let converts = from != to && (from.is_float() || to.is_float() || from == Type::U8);
            require(!converts, "a move from per-fiber to shared cannot convert floats or extend bytes")?;
            let narrows = !source.half && dst.half;
            require(!narrows || !gpu.saturates_into_shared, "a narrowing move to a shared register saturates")?;
            require(
                !(source.half && dst.half) || gpu.moves_halves_to_shared,
                "a move from a per-fiber half to a shared half is broken",
            )
        }
        Mov => Ok(()),
        _ => require(
            dst.is_per_fiber() && instruction.src.iter().all(|other| !other.is_some() || other.is_per_fiber()),
            "swz, gat and sct take per-fiber registers",
        ),
    }
}

fn check_arithmetic(instruction: &Instruction, gpu: &Gpu) -> Outcome {
    let Instruction { opcode, dst, repeat, .. } = *instruction;
    let sources = &instruction.src[..opcode.arity()];
    let scalar = instruction.is_scalar(gpu);
    require(!sources.iter().any(|source| source.is_address()), "a0.x and a1.x are not sources")?;
    require(repeat == 0 || !matches!(opcode, Rcp | Dp2acc | Dp4acc), "the opcode cannot repeat")?;
    let last_component = dst.number() % 4 + u32::from(repeat);
    require(!dst.is_predicate() || last_component < 4, "there are four predicates")?;
    check_modifiers(instruction, sources, gpu)?;
    check_widths(instruction, sources.iter().any(|source| source.half))?;
    match opcode.form() {
        Form::Special => return check_special(dst, sources[0]),
        Form::Varying => return check_varying(instruction),
        Form::Ternary | Form::Shift | Form::Dot => check_cat3_sources(opcode, sources, scalar)?,
        _ => check_cat2_sources(opcode, sources, scalar)?,
    }
    let immediate_advances = sources.iter().any(|source| source.is_immediate() && source.has(Marks::ADVANCES));
    require(repeat == 0 || !immediate_advances, "an immediate cannot advance")?;
    require(
        scalar || !(dst.is_shared() || instruction.has(Flags::UNIFORM)),
        "arithmetic into a shared register or up0 takes only shared, const and immediate sources",
    )
}

fn check_special(dst: Operand, source: Operand) -> Outcome {
    require(!source.is_const() && !source.is_immediate(), "cat4 takes only registers")?;
    require(source.is_shared() == dst.is_shared(), "cat4 reads a shared register exactly when it writes one")
}

fn check_varying(instruction: &Instruction) -> Outcome {
    let [location, weights, ..] = instruction.src;
    require(location.kind == OperandKind::Immediate, "the location is an immediate")?;
    let first_locations = 0..LOCATIONS - i32::from(instruction.repeat);
    require(first_locations.contains(&location.value), "there are 128 locations")?;
    let in_full_registers = weights.is_per_fiber() && !weights.half;
    require(instruction.opcode == FlatB || in_full_registers, "(i, j) is in full registers")?;
    require(!instruction.dst.is_shared(), "varyings go to per-fiber registers")
}

fn check_cat3_sources(opcode: Opcode, sources: &[Operand], scalar: bool) -> Outcome {
    require(scalar || !sources[1].is_shared(), "s2 of cat3 is shared only on the scalar ALU")?;
    let selects_or_shifts = opcode.form() == Form::Shift || (SelB16..=SelF32).contains(&opcode);
    require(!scalar || selects_or_shifts, "the scalar ALU has no mad, madsh, sad or dot product")?;
    let has_const = sources.iter().any(|source| source.is_const());
    require(opcode.form() != Form::Dot || !has_const, "dot products take no consts")
}

fn check_cat2_sources(opcode: Opcode, sources: &[Operand], scalar: bool) -> Outcome {
    let count = |test: fn(&Operand) -> bool| sources.iter().filter(|source| test(source)).count();
    require(count(|source| source.is_immediate()) < 2, "cat2 takes one immediate at most")?;
    let uniforms = count(|source| source.is_const() || source.is_shared());
    require(scalar || uniforms < 2, "cat2 takes one const or shared register at most")?;
    if opcode.is_float() {
        let integers = count(|source| source.kind == OperandKind::Immediate);
        require(integers == 0, "a float operation takes immediates only from the table")
    } else {
        let floats = count(|source| source.kind == OperandKind::FloatTable);
        require(floats == 0, "an integer operation cannot use the float table")?;
        let too_large = count(|source| source.kind == OperandKind::Immediate && source.value.abs() > MAX_IMMEDIATE);
        require(too_large == 0, "a cat2 immediate lies between -511 and 511")
    }
}

fn check_modifiers(instruction: &Instruction, sources: &[Operand], gpu: &Gpu) -> Outcome {
    let opcode = instruction.opcode;
    for (index, source) in sources.iter().enumerate() {
        let takes_abs = (opcode.is_float() && opcode != BaryF) || opcode == AbsnegS;
        let takes_neg = match opcode {
            AndB | OrB | NotB | XorB | BfrevB | ClzB | ShlB | ShrB | AshrB | GetbitB | CbitsB => true,
            SelB16 | SelB32 => gpu.has_extended_cat3,
            SadS16 | SadS32 => index == 1,
            // There the bit makes a saturating sum signed.
            Dp2acc | Dp4acc => index == 2,
            _ => takes_abs,
        };
        require(
            (takes_abs || !source.has(Marks::ABS)) && (takes_neg || !source.has(Marks::NEG)),
            "the opcode does not take this (neg) or (abs)",
        )?;
    }
    let saturates = match opcode {
        AddU | AddS | SubU | SubS | Dp2acc => true,
        Dp4acc => instruction.has(Flags::MIXED) || gpu.has_signed_dp4acc,
        BaryF | SelF16 | SelF32 | CmpsF => false,
        _ => opcode.is_float() && opcode.category() != 4,
    };
    require(saturates || !instruction.has(Flags::SAT), "(sat) does not work on this opcode")?;
    require(!instruction.has(Flags::EI) || matches!(opcode, BaryF | FlatB | AddU | AddS), "(ei) means nothing here")
}

fn check_widths(instruction: &Instruction, half: bool) -> Outcome {
    let Instruction { opcode, dst, .. } = *instruction;
    match opcode {
        Rsq | Log2 | Exp2 => require(!half, "half sources need hrsq, hlog2 or hexp2")?,
        Hrsq | Hlog2 | Hexp2 | CbitsB => require(half, "the opcode takes only half sources")?,
        _ => {}
    }
    let converts = dst.half != half && !dst.is_predicate() && !dst.is_discard();
    let widens_reversal = opcode == BfrevB && half;
    require(!converts || can_convert(opcode) || widens_reversal, "the opcode cannot convert its result")
}

/// Whether Turnip lets the destination have the other width than the sources.
fn can_convert(opcode: Opcode) -> bool {
    match opcode {
        AddF | MulF | MadF16 | MadF32 | BaryF | FlatB => true,
        AddU | SubU | MinU | MaxU | MullU | MulU24 => true,
        AddS | SubS | MinS | MaxS | AbsnegS | MulS24 => true,
        AndB | OrB | XorB | NotB | ShlB | ShrB | AshrB => true,
        CmpsF | CmpsU | CmpsS => true,
        _ => opcode.form() == Form::Shift,
    }
}

fn check_memory(instruction: &Instruction, gpu: &Gpu) -> Outcome {
    let opcode = instruction.opcode;
    for (index, source) in instruction.src.iter().enumerate().filter(|(_, source)| source.is_register()) {
        let may_be_shared = match opcode {
            _ if instruction.only_warms_cache() => true,
            Stc | LdcK | LdgK => true,
            Shfl => index == 1,
            Ldc => instruction.dst.is_shared(),
            _ => false,
        };
        let is_a1 = matches!((opcode, index), (Stc, 0) | (LdgK, 1));
        require(
            source.is_per_fiber() || is_a1 || (source.is_shared() && may_be_shared),
            "cat5 and cat6 read per-fiber registers",
        )?;
    }
    let projects = instruction.has(Flags::PROJECT) && !matches!(opcode, Dsxpp | Dsypp);
    require(!projects, "no GPU after the a3xx has a projector (.p): divide the coordinates")?;
    require(!instruction.dst.is_shared() || opcode == Ldc, "only ldc.u loads shared registers")?;
    let sets = gpu.limits.descriptor_sets;
    if instruction.binding.set.is_some_and(|set| u32::from(set) >= sets) {
        return breach("operand", format!("there are {sets} sets"));
    }
    match opcode {
        _ if opcode.category() == 5 => require(instruction.mask != 0, "the write mask is empty"),
        LdcK | RayIntersection => Ok(()),
        LdgK => {
            require(!instruction.src[1].is_some() || instruction.first_const == 0, "ldg.k ignores an offset on a1.x")
        }
        Stsc => require(instruction.count > 0, "stsc copies nothing"),
        AtomicG | AtomicB if instruction.ty == Type::U64 => {
            let exchanges = matches!(instruction.atomic, AtomicOp::Exchange | AtomicOp::CompareExchange);
            // An image's texel counts as two components.
            let count = if instruction.has(Flags::TYPED) { 2 } else { 1 };
            require(exchanges && instruction.count == count, "only xchg and cmpxchg work on 64 bits")
        }
        Ldc => require(instruction.offset + i32::from(instruction.count) <= 4, "ldc crosses a vec4"),
        AtomicL | AtomicG | AtomicB => {
            require(instruction.ty.bytes() == 4 && instruction.count == 1, "atomics are on one dword")
        }
        Ldib | Stib if instruction.dimensions > 3 => breach("operand", "an image has three coordinates at most"),
        _ => require((1..=4).contains(&instruction.count), "an access has 1 to 4 components"),
    }
}
