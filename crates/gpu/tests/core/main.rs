//! The shader core, driven by assembly.

mod rig;

use rig::Rig;

fn each(fibers: u32, value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..fibers).map(value).collect()
}

/// Leaves some registers as they are, but keeps the model from knowing that all fibers agree on them: it does not look
/// for that in what only some fibers write.
fn hide_agreement(registers: &[&str]) -> String {
    let each = registers.iter().map(|register| format!("mov.u32u32 {register}, {register}|"));
    format!("and.b p0.x, r0.x, 1|predt|{}prede|", String::from_iter(each))
}

#[test]
fn arithmetic_gives_the_hardwares_results() {
    let float = f32::to_bits;
    // An instruction, the values of r2.x, r2.y and r2.z, and r1.x afterwards, which starts as 0.
    let cases = [
        ("mad.f32 r1.x, r2.x, r2.x, r2.y", [float(1.000_244_1), float(-1.000_488_3), 0], 0),
        ("mul.f r1.x, r2.x, (0.5)", [0x0080_0000, 0, 0], 0),
        ("add.f r1.x, (neg)r2.x, (abs)r2.y", [float(1.0), float(-4.0), 0], float(3.0)),
        ("add.f (sat)r1.x, r2.x, r2.y", [float(f32::NAN), 0, 0], 0),
        ("min.f r1.x, r2.x, r2.y", [float(f32::NAN), float(2.0), 0], float(2.0)),
        ("cmps.f.ne r1.x, r2.x, r2.x", [float(f32::NAN), 0, 0], 1),
        ("add.f hr2.y, hr4.x, hc0.z", [0x3c00, 0, 0], 0x4100_0000),
        ("mul.f r1.x, hr4.x, hr4.y", [0x4000_3e00, 0, 0], float(3.0)),
        ("add.u hr2.x, hr4.x, hc0.w", [1, 0, 0], 0x5679),
        ("add.s r1.x, hr4.x, h(-3)", [1, 0, 0], -2i32 as u32),
        ("add.u r1.x, hr4.x, h(-3)", [1, 0, 0], 0xfffe),
        ("add.s (sat)r1.x, r2.x, r2.x", [0x7000_0000, 0, 0], 0x7fff_ffff),
        ("bfrev.b r1.x, hr4.x", [0xffff_0006, 0, 0], 0x6000_0000),
        ("ashr.b r1.x, hr4.x, h(17)", [0x8000, 0, 0], 0xc000),
        ("mul.s24 r1.x, r2.x, r2.y", [0x12ff_ffff, 7, 0], -7i32 as u32),
        ("madsh.m16 r1.x, r2.x, r2.y, r2.z", [0x5_0003, 0x7_0009, 1], 0x15_0001),
        ("sad.s32 r1.x, r2.x, (neg)r2.y, r2.z", [1, 10, 3], -6i32 as u32),
        ("shrg r1.x, 4, r2.y, r2.z", [0, 0x120, 0x100], 0x112),
        ("and.b r1.x, r2.x, (neg)r2.y", [0xff, 0x0f, 0], 0xf0),
        ("clz.b r1.x, r2.x", [0, 0, 0], u32::MAX),
        ("clz.s r1.x, r2.x", [0xfff0_0000, 0, 0], 12),
        ("sel.b32 r1.x, r2.x, r2.y, (neg)r2.z", [1, 0, float(2.0)], float(-2.0)),
        ("dp4acc.mixed.low r1.x, r2.x, r2.y, r2.z", [0x0100_00ff, 0x0200_00ff, 1000], 747),
        ("cov.f32f16 hr2.x, r2.x", [0x3f80_3fff, 0, 0], 0x3c01),
        ("cov.f32f16 (even)hr2.x, r2.x", [0x3f80_3fff, 0, 0], 0x3c02),
        ("cov.f32s32 r1.x, r2.x", [float(-2.9), 0, 0], -2i32 as u32),
        ("cov.u8s32 r1.x, hr4.x", [0x180, 0, 0], -128i32 as u32),
        ("hexp2 hr2.x, hr4.x", [0x4200, 0, 0], 0x4800),
        ("swz.u32u32 r1.x, r2.x, r2.x, r1.x", [5, 0, 0], 5),
        ("(rpt2)add.u r0.z, (r)r2.x, 1", [1, 2, 3], 4),
    ];
    for (instruction, [a, b, c], expected) in cases {
        let sources = format!("mov.u32u32 r2.x, {a}|mov.u32u32 r2.y, {b}|mov.u32u32 r2.z, {c}");
        for hidden in [&[][..], &["r2.x"], &["r2.y"], &["r2.x", "r2.y", "r2.z"]].map(hide_agreement) {
            let results = Rig::new(70).results(&format!("mov.u32u32 r1.x, 0|{sources}|{hidden}{instruction}"));
            assert_eq!(results, [expected; 70], "{hidden}{instruction}");
        }
    }
}

#[test]
fn every_kind_of_source_gives_what_a_relative_one_would() {
    // An instruction that has a relative source has it prepared for its kernel. The const c0.z is 1.5.
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let opcode = random
            .choice(["add.f", "mul.f", "mad.f32", "add.u", "min.u", "max.u", "min.s", "max.s", "sel.b32"])
            .unwrap();
        let (mut setup, mut quick, mut general) =
            (String::from("mov.u16u16 hr2.x, 0|mova a0.x, hr2.x|"), String::new(), String::new());
        let mut has_constant = false;
        for (index, name) in ["x", "y", "z"].into_iter().take(if opcode.ends_with("32") { 3 } else { 2 }).enumerate() {
            let value = random.choice([5, 0x8000_0007, 0x0080_0000, 0x3e00_0001, 0xc120_0000, 0x7e00_0000u32]).unwrap();
            setup += &format!("mov.u32u32 r2.{name}, {value}|");
            let mut source = format!("r2.{name}");
            if random.bool() {
                setup += &hide_agreement(&[&source]);
            }
            match random.u8(..3) {
                0 => setup += &format!("max.f {source}, {source}, {source}|"),
                1 if !has_constant && (index != 1 || !opcode.ends_with("32")) => {
                    setup += &format!("mov.u32u32 r49.x, {source}|");
                    source = random.choice(["c0.z", "r49.x"]).unwrap().into();
                    has_constant = true;
                }
                _ => {}
            }
            setup += &format!("mov.u32u32 r3.{name}, {source}|");
            let modifier = if opcode.contains(".f") && random.bool() { "(neg)" } else { "" };
            quick += &format!(", {modifier}{source}");
            general += &format!(", {modifier}{}", ["r<a0.x + 12>", "r3.y", "r3.z"][index]);
        }
        let [got, expected] =
            [&quick, &general].map(|sources| Rig::new(70).results(&format!("{setup}{opcode} r1.x{sources}")));
        assert_eq!(got, expected, "{setup}{opcode} r1.x{quick}");
    }
}

#[test]
fn values_that_all_fibers_share_give_what_rows_of_them_would() {
    // F is a full register, H a half of one, and N a number. r0.x differs from fiber to fiber.
    let steps = [
        "add.u F, F, F",
        "mul.f F, F, (neg)F",
        "mad.f32 F, F, F, F",
        "sel.b32 F, F, F, F",
        "mov.u32u32 F, F",
        "mov.u32u32 F, N",
        "xor.b F, F, r0.x",
        "mov.u16u16 H, H",
        "add.u H, H, hr0.x",
        "add.f H, H, H",
        "cov.s16s32 F, H",
        "ldc.offset0.1.imm.base0 F, F, 1",
        "mov.u16u16 hr12.x, 1|mova a0.x, hr12.x|mov.u32u32 r<a0.x + 8>, F",
        "and.b p0.x, F, 1|predt|mov.u32u32 F, N|predf|mov.u16u16 H, H|prede",
    ];
    let registers = ["r2.x", "r2.y", "r2.z"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut pattern = registers.map(|register| format!("mov.u32u32 {register}, N")).to_vec();
        pattern.extend((0..8).map(|_| random.choice(steps).unwrap().to_owned()));
        let mut fill_in = |letter: char| match letter {
            'F' => random.choice(registers).unwrap().into(),
            'H' => random.choice(["hr4.x", "hr4.y", "hr4.z", "hr4.w"]).unwrap().into(),
            'N' => random.choice([0, 5, 0x0080_0001, 0x3e00_3c01, 0x7e00_0000u32]).unwrap().to_string(),
            other => other.to_string(),
        };
        let lines = Vec::from_iter(pattern.iter().map(|step| String::from_iter(step.chars().map(&mut fill_in))));
        let [known, hidden] = [String::new(), hide_agreement(&registers)].map(|between| {
            let program = lines.join(&format!("|{between}"));
            Rig::new(72).results(&format!("{program}|sad.s32 r1.x, r2.x, r2.y, r2.z"))
        });
        assert_eq!(known, hidden, "{lines:?}");
    }
}

#[test]
fn a_denormal_is_flushed_whichever_way_it_has_come() {
    // Odd fibers come to the product with a denormal in r2.x, and even ones with the 1.0 that arithmetic has made.
    let (one, denormal) = ("add.f r2.x, r2.y, r2.y", "mov.u32u32 r2.x, 0x400000");
    let start = "mov.f32f32 r2.y, (0.5)|mov.u32u32 r2.z, 0x7e800000|and.b p0.x, r0.x, 1";
    let product = "mul.f r1.x, r2.x, r2.z";
    let ways = [
        format!("{denormal}|br p0.x, #join|{one}|join:|{product}"),
        format!("{one}|br !p0.x, #join|{denormal}|join:|{product}"),
        format!("{denormal}|predf|{one}|prede|{product}"),
        format!("{one}|mov.u32u32 r3.x, 0x400000|and.b r3.y, r0.x, 1|sel.b32 r2.x, r3.x, r3.y, r2.x|{product}"),
        format!("{one}|predt|{denormal}|prede|mov.u32u32 r3.x, r2.x|mov.u32u32 r2.x, r3.x|{product}"),
        format!("predt|{denormal}|predf|{one}|prede|{product}"),
        format!("{one}|predt|mov.u16u16 hr4.y, 0x40|prede|{product}"),
        format!("{one}|predt|mov.u32u32 r3.x, 0x400000|swz.u32u32 r3.x, r2.x, r2.x, r3.x|prede|{product}"),
        format!(
            "and.b r3.x, r0.x, 1|{one}|again:|{product}|{denormal}|cmps.u.ne p0.x, r3.x, 0|mov.u32u32 r3.x, 0
            br p0.x, #again|done:"
        ),
    ];
    for way in ways {
        let expected = each(8, |lane| if lane % 2 == 0 { 0x7e80_0000 } else { 0 });
        assert_eq!(Rig::new(8).results(&format!("{start}|{way}")), expected, "{way}");
    }
}

#[test]
fn a_stretch_of_arithmetic_spends_and_faults_as_its_instructions_would() {
    // A wave that is profiled runs one instruction at a time.
    let text = "mov.u32u32 r1.x, 1|nop|mov.u32u32 r1.y, 2|mov.u32u32 r1.z, 3|end";
    for budget in 1..7 {
        let [together, apart] = [false, true].map(|profile| {
            let mut rig = Rig::new(4);
            (rig.settings.budget, rig.settings.profile) = (budget, profile);
            rig.run(text).err().map(|fault| fault.to_string())
        });
        assert_eq!(together, apart);
        assert_eq!(together.is_some(), budget < 5);
    }
}

#[test]
fn undefined_registers_hold_garbage() {
    assert!(Rig::new(4).results("nop").iter().all(|&value| value > 1 << 16));
}

#[test]
fn fibers_reconverge_after_branches_and_loops() {
    let text = "mov.u32u32 r1.x, 0|mov.u32u32 r2.x, 0
        again:|and.b p0.x, r2.x, 1|br p0.x, #odd|add.u r1.x, r1.x, 100|jump #join
        odd:|add.u r1.x, r1.x, 1
        join:|add.u r2.x, r2.x, 1|cmps.u.le p0.y, r2.x, r0.x|br p0.y, #again
        done:|movmsk.w128 r49.x|add.u r1.x, r1.x, r49.w";
    let expected = each(100, |lane| 100 * (lane / 2 + 1) + lane.div_ceil(2) + 0xf);
    assert_eq!(Rig::new(100).results(text), expected);
}

#[test]
fn predication_enables_each_side_in_turn() {
    let text =
        "and.b p0.x, r0.x, 1|predt|mov.u32u32 r1.x, 7|predf|mov.u32u32 r49.x, r0.x|add.u r1.x, r49.x, r0.x|prede";
    assert_eq!(Rig::new(5).results(text), [0, 7, 2, 7, 4]);
}

#[test]
fn fibers_exchange_values() {
    let rig = Rig::new(128);
    assert_eq!(rig.results("shfl.rup.u32 r1.x, r0.x, 3"), each(128, |lane| (lane + 125) % 128));
    assert_eq!(rig.results("quad_shuffle.diag (u32)(x)r1.x, r0.x"), each(128, |lane| lane ^ 3));
    assert_eq!(rig.results("movs.u32u32 r49.x, r0.x, 77|mov.u32u32 r1.x, r49.x"), [77; 128]);
    assert_eq!(rig.results("mov.u32u32 r50.x, 9|movs.u32u32 r49.x, r50.x, 77|mov.u32u32 r1.x, r49.x"), [9; 128]);
    let text = "mov.u32u32 r1.x, 9|brcst.active.w4 (u32)(x)r1.x, r0.x";
    assert_eq!(rig.results(text), each(128, |lane| if lane & 2 == 0 { 9 } else { lane & !3 | 1 }));
    let text = "mul.u24 r2.x, r0.x, r0.x|cov.u32f32 r2.x, r2.x|dsxpp.1 (x)r2.x, r2.x|cov.f32u32 r1.x, r2.x";
    assert_eq!(rig.results(text), each(128, |lane| 2 * (lane & !1) + 1));
}

#[test]
fn relative_operands_index_for_each_fiber() {
    let text = "cov.u32s16 hr2.x, r0.x|mova a0.x, hr2.x|mov.u32u32 r<a0.x + 8>, c0.w|add.u r1.x, r<a0.x + 8>, r0.x";
    assert_eq!(Rig::new(24).results(text), each(24, |lane| 0x1234_5678 + lane));
    assert_eq!(Rig::new(25).try_results(text).unwrap_err().rule(), "operand");
}

#[test]
fn a_preamble_leaves_consts_for_all_waves() {
    let text = "shps #main|getone #main|mova1 a1.x, 16|ldc.4.k.imm.base0 c[a1.x], 4, 1|mov.u32u32 r2.x, 5
        stc.u32 c[4], r2.x, 1|(sy)(ss)shpe|main:|mov.u32u32 r1.x, c1.x|add.u r1.x, r1.x, c4.y";
    assert_eq!(Rig::new(300).results(text), [122; 300]);
}

#[test]
fn waves_meet_at_a_barrier() {
    let text =
        "shl.b r2.x, r0.x, 2|stl.u32 l[r2.x], r0.x, 1|bar.g|absneg.s r2.x, (neg)r2.x|ldl.u32 r1.x, l[r2.x+1020], 1";
    let mut rig = Rig::new(256);
    assert_eq!(rig.results(text), each(256, |lane| 255 - lane));
    (rig.fibers, rig.footprint.registers) = (1024, 20);
    assert_eq!(rig.try_results(text).unwrap_err().rule(), "barrier");
}

#[test]
fn each_memory_keeps_to_its_bounds() {
    let rig = Rig::new(3);
    assert_eq!(
        rig.results("mov.u32u32 r2.x, 1022|add.u r2.x, r2.x, r0.x|isam.v.base0 (u32)(x)r1.x, r2.x, s#0, t#0"),
        [1122, 1123, 0]
    );
    assert_eq!(rig.results("sub.u r2.x, r0.x, 1|ldib.b.untyped.1d.u32.1.imm.base0 r1.x, r2.x+1, 0"), [100, 101, 102]);
    assert_eq!(rig.results("ldc.offset1.1.imm.base0 r1.x, r0.x, 1"), [101, 105, 109]);
    let private = "shl.b r2.x, r0.x, 1|mov.u32u32 r2.y, 0|stp.u32 p[r2.y], r2.y, 1|stp.u16 p[r2.x], r0.x, 1|ldp.u32 r1.x, p[r2.y], 1";
    assert_eq!(rig.results(private), [0, 1 << 16, 0]);
    let stored = "shl.b r2.x, r0.x, 2|stl.u32 l[r2.x], r0.x, 1|mov.u32u32 r2.y, 2";
    assert_eq!(rig.results(&format!("{stored}|ldl.u32 r0.w, l[r2.y+2], 2")), [2; 3]);
    for (access, cause) in [
        ("ldl.u32 r1.x, l[r2.y], 1", "byte 2 of shared memory is misaligned"),
        ("ldl.u32 r1.x, l[r2.y+2042], 2", "byte 2044 of shared memory reaches outside"),
        ("ldp.u32 r1.x, p[r2.y-6], 1", "byte -4 of private memory reaches outside"),
    ] {
        let fault = rig.try_results(&format!("{stored}|{access}")).unwrap_err();
        assert!(fault.rule() == "memory" && fault.to_string().contains(cause), "{fault}");
    }
    let address = "(rpt1)mov.u32u32 r2.x, (r)c0.x";
    assert_eq!(rig.results(&format!("{address}|ldg.a.u32 r1.x, g[r2.x+(r0.x<<3)], 1")), [100, 102, 104]);
    for access in [
        "ldg.u32 r1.x, g[r2.x-4], 1",
        "ldg.u32 r1.x, g[r2.x+4092], 2",
        "ldp.u32 r1.x, p[r0.x], 1",
        "ldl.u8 r1.x, l[r0.x+2046], 1",
    ] {
        assert_eq!(rig.try_results(&format!("{address}|{access}")).unwrap_err().rule(), "memory", "{access}");
    }
}

#[test]
fn atomics_from_all_workgroups_count() {
    let rig = Rig { groups: 500, ..Rig::new(100) };
    let text =
        "mov.u32u32 r1.y, 2|mov.u32u32 r2.x, 0|(rpt5)nop|atomic.b.add.untyped.1d.u32.1.imm.base0 r1.x, r2.x, 0|end";
    assert_eq!(rig.run(text).unwrap().dwords[0], 100_100);
}

#[test]
fn a_fault_names_the_rule_and_the_instruction() {
    let mut rig = Rig::new(2);
    let cases = [
        ("H1", 2, "mov.u32u32 r1.x, 1|(rpt1)nop|add.u r1.y, r1.x, 1|end"),
        ("H10", 1, "rcp r1.x, r0.x|mov.u32u32 r1.x, 0|end"),
        ("H16", 4, "and.b p0.x, r0.x, 1|(rpt5)nop|br p0.x, #2|nop|end"),
        ("H10", 4, "mova a0.x, 1|rcp r1.y, r0.x|nop|(rpt4)nop|mov.u32u32 r2.x, r<a0.x + 4>|end"),
    ];
    for (rule, index, text) in cases {
        rig.settings.check_hazards = true;
        let fault = rig.run(text).err().unwrap();
        assert_eq!((fault.rule(), fault.place().unwrap().index), (rule, index), "{text}");
        rig.settings.check_hazards = false;
        assert!(rig.run(text).is_ok());
    }
    rig.settings.budget = 1000;
    assert_eq!(rig.run("nop|jump #-1|end").err().unwrap().rule(), "budget");
    assert_eq!(rig.run("mov.u32u32 r8.x, 0|end").err().unwrap().rule(), "operand");
    assert_eq!(rig.run("ldc.offset0.1.uniform.base0 r1.x, 0, r0.x|end").err().unwrap().rule(), "uniform");
    rig.footprint.branch_stack = 0;
    assert_eq!(rig.run("getone #2|nop|(jp)end").err().unwrap().rule(), "branch stack");
}

#[test]
fn each_hazard_faults_without_its_cure() {
    let cases = [
        ("H1", "(rpt2)mov.u32u32 r1.x, (r)c0.x|(rpt1)nop|{nop|}not.b r2.x, r1.z"),
        ("H1", "{(nop1) }mul.f r1.x, r0.x, r0.x|mad.f32 r2.x, r0.x, r0.x, r1.x"),
        ("H2", "mov.u32u32 r1.x, 0|(rpt4)nop|{nop|}not.b hr0.x, hr2.y"),
        ("H4", "mova a0.x, 1|(rpt4)nop|{nop|}mov.u32u32 r1.x, c<a0.x + 1>"),
        ("H10", "ldc.offset0.1.imm.base0 r1.x, 0, 1|{(sy)}(ss)not.b r2.x, r1.x"),
        ("H11", "add.u r49.x, c0.x, 1|{(ss)}not.b r1.x, r49.x"),
        ("H12", "stl.u8 l[r0.x], hr2.x, 1|(sy){(ss)}mov.u32u32 r1.x, 0"),
        ("H14", "shps #3|getone #2|(sy){(ss)}shpe|(jp)nop"),
        ("H15", "predt|nop|prede|(rpt4)nop{|nop}"),
        ("H16", "cmps.u.lt p0.x, r0.x, 1|(rpt5)nop|br p0.x, #2|nop|{(jp)}nop"),
        ("H19", "mova a0.x, 1|(rpt5)nop|(ul)not.b r1.x, c<a0.x + 1>|{mova a0.x, 2|}(rpt5)nop|not.b r1.y, c<a0.x + 1>"),
        ("H21", "dsxpp.1 (x)r1.x, r0.x{|dsxpp.1.p (x)r1.x, r0.x}"),
    ];
    let broken = |text: String| Rig::new(2).run(&format!("{text}|end")).err().map(|fault| fault.rule());
    for (rule, text) in cases {
        let (before, rest) = text.split_once('{').unwrap();
        let (cure, after) = rest.split_once('}').unwrap();
        assert_eq!(broken(format!("{before}{cure}{after}")), None, "{text}");
        assert_eq!(broken(format!("{before}{after}")), Some(rule), "{text}");
    }
}

#[test]
fn impossible_state_and_unknown_meanings_fault() {
    let changes: [fn(&mut Rig); 3] =
        [|rig| rig.footprint.registers = 33, |rig| rig.footprint.registers = 0, |rig| rig.footprint.const_len = 260];
    for (index, change) in changes.into_iter().enumerate() {
        let mut rig = Rig::new(2);
        change(&mut rig);
        assert_eq!(rig.run("end").err().unwrap().rule(), "state", "{index}");
    }
    let cases = [
        ("H20", "nop"),
        ("operand", "sam.p.base0 (f32)(x)r1.x, r0.x, s#0, t#0|end"),
        ("descriptor", "ldc.offset0.1.imm.base1 r1.x, 0, 0|end"),
        ("operand", "mov.u32u32 r1.x, c8.x|end"),
        ("operand", "sel.f32 r1.x, r0.x, r0.x, r0.x|end"),
        ("operand", "shps #6|getone #5|mova1 a1.x, 4|(rpt5)nop|ldc.4.k.imm.base0 c[a1.x], 0, 1|(sy)(ss)shpe|(jp)end"),
        ("uniform", "shfl.xor.u32 r1.x, r0.x, r0.x|end"),
    ];
    for (rule, text) in cases {
        assert_eq!(Rig::new(2).run(text).err().unwrap().rule(), rule, "{text}");
    }
}

#[test]
fn only_hazards_that_a_run_meets_are_faults() {
    let text = "cmps.u.lt p0.x, r0.x, 2|(rpt5)nop|br p0.x, #2|rcp r1.x, r0.x|(jp)mov.u32u32 r1.x, 0|end";
    assert!(Rig::new(2).run(text).is_ok());
    assert_eq!(Rig::new(3).run(text).err().unwrap().rule(), "H10");
}

#[test]
fn the_profile_counts_slots_and_lanes() {
    let mut rig = Rig { groups: 3, ..Rig::new(130) };
    rig.settings.profile = true;
    let profile = rig.run("getone #2|(rpt2)mov.u32u32 r1.x, 0|(jp)end").unwrap().profile;
    let counts: Vec<_> = profile.iter().map(|executed| (executed.times, executed.slots, executed.lanes)).collect();
    assert_eq!(counts, [(6, 6, 390), (6, 18, 6), (6, 6, 390)]);
}

#[test]
fn the_waves_of_a_workgroup_share_one_budget() {
    let mut rig = Rig::new(1024);
    rig.settings.budget = 100;
    let turns = |count: usize| format!("{}end", "bar.g|(sy)(ss)nop|".repeat(count));
    assert!(rig.run(&turns(5)).is_ok());
    assert_eq!(rig.run(&turns(7)).err().unwrap().rule(), "budget");
}

#[test]
fn a_barrier_leaves_predication_as_it_was() {
    let text = "mov.u32u32 r1.x, 1|and.b p0.x, r0.x, 1|predt|bar.g|mov.u32u32 r1.x, 7|prede";
    assert_eq!(Rig::new(256).results(text), each(256, |fiber| if fiber % 2 == 1 { 7 } else { 1 }));
}
