//! The checker, rule by rule, and the encoding on words that no compiler made.

use neep_hw::gpu::{A630, A660};
use neep_isa::check::{Target, analyze};
use neep_isa::listing::check_text;
use neep_isa::operand::{A0, P0};
use neep_isa::{Generation, Instruction, Operand};

const SAMPLE: &str = "sam.base0 (f32)(x)r1.x, r0.x, s#0, t#0";

/// The rule that the lines break, which `|` separates.
fn broken(text: &str) -> Option<&'static str> {
    check_text(&format!("{}\nend", text.replace("SAMPLE", SAMPLE).replace('|', "\n")), &A660)
        .err()
        .map(|error| error.rule)
}

#[test]
fn each_hazard_needs_exactly_its_cure() {
    // The program is right with what is between the brackets, and breaks the rule without it.
    let cases = [
        ("H1", "add.f r1.x, r0.x, r0.x|(rpt1)nop|{nop|}add.f r2.x, r1.x, r1.x"),
        ("H1", "(rpt2)mov.u32u32 r0.x, (r)c0.x|(rpt1)nop|{nop|}not.b r1.x, r0.z"),
        ("H1", "{(nop1) }mul.f r1.x, r0.x, r0.x|mad.f32 r2.x, r0.x, r0.x, r1.x"),
        ("H1", "add.u r1.x, r0.x, 1|{nop|}br p0.x, #1|(jp)(rpt1)nop|not.b r2.x, r1.x"),
        ("H1", "loop:|not.b r2.x, r1.x|add.u r1.x, r0.x, 1|(rpt1)nop|{nop|}br p0.x, #loop"),
        ("H2", "mov.u32u32 r1.x, 0|(rpt4)nop|{nop|}not.b hr0.x, hr2.y"),
        ("H2", "mov.u32u32 r1.x, 0|(rpt4)nop|{nop|}rcp r2.x, r1.x"),
        ("H4", "cmps.u.lt p0.x, r0.x, 1|(rpt4)nop|{nop|}kill p0.x"),
        ("H4", "cmps.u.lt p0.x, r0.x, 1|(rpt4)nop|{nop|}predf|prede|(rpt5)nop"),
        ("H4", "mova a0.x, hr0.x|(rpt4)nop|{nop|}mov.u32u32 r1.x, c<a0.x + 1>"),
        ("H1", "mov.u32u32 r1.x, 0|{(rpt1)nop|}nop|sel.b32 r2.x, r0.x, r0.y, r1.x"),
        ("H1", "swz.u32u32 r1.x, r1.y, r0.x, r0.y|(rpt1)nop|{nop|}not.b r2.x, r1.y"),
        ("H1", "mov.u32u32 r1.x, 0|rcp r2.x, r0.x|add.u r48.x, c0.x, 1|(rpt1)nop|{nop|}not.b r3.x, r1.x"),
        ("H10", "ldl.u32 r1.x, l[r0.x], 2|(sy){(ss)}not.b hr0.x, hr2.w"),
        ("H10", "@tex(r1.x) wrmask=0x3|{(sy)}not.b r2.x, r1.y"),
        ("H10", "@out(r1.x)|SAMPLE{|(sy)nop}"),
        ("H10", "shps #5|getone #4|stc.u32 c[4], r0.x, 1|{(ss)}mov.u32u32 r1.x, c1.x|(sy)(ss)shpe|(jp)nop"),
        ("H10", "br p0.x, #3|mov.u32u32 r48.x, r0.x|jump #2|{(ss)}(jp)not.b r2.x, r48.x|(jp)nop"),
        ("H10", "rcp r1.x, r0.x|(rpt7)nop|{(ss)}not.b r2.x, r1.x"),
        ("H10", "SAMPLE|{(sy)}(ss)mov.u32u32 r1.x, 0"),
        ("H10", "ldc.u.offset0.1.imm.base0 r48.x, 0, 0|(sy){(ss)}mov.u32u32 r1.x, r48.x"),
        ("H10", "br p0.x, #2|SAMPLE|{(sy)}(jp)not.b r2.x, r1.x"),
        ("H11", "add.u r48.x, c0.x, 1|add.u r48.y, r48.x, 1|{(ss)}not.b r1.x, r48.y"),
        ("H12", "stl.u32 l[r0.x], r1.x, 1|(sy){(ss)}mov.u32u32 r1.x, 0"),
        ("H12", "SAMPLE|{(sy)}mov.u32u32 r0.y, 0"),
        ("H12", "add.u r48.x, r49.x, 1|{(ss)}mov.u32u32 r49.x, r0.x"),
        ("H13", "(ss){nop|}SAMPLE"),
        ("H14", "shps #3|getone #2|(sy){(ss)}shpe|(jp)nop"),
        ("H14", "; GS:|(sy){(ss)}not.b r1.x, r0.x"),
        ("H15", "predt|nop|predf|(rpt2)nop|{nop|}prede|(rpt5)nop"),
        ("H17", "ldlv.u32 r1.x, l[0], 1|{(ss)}bary.f (ei)r63.x, 0, r0.x"),
        ("H19", "(ul)mov.u32u32 r1.x, c<a0.x + 1>|{mova a0.x, 1|}(rpt5)nop|mov.u32u32 r1.y, c<a0.x + 2>"),
        ("H15", "predt|nop|prede|(rpt4)nop{|nop}"),
        ("H16", "getone #2|nop|{(jp)}nop"),
        ("H21", "dsxpp.1 (x)r1.x, r0.x{|dsxpp.1.p (x)r1.x, r0.x}"),
    ];
    for (rule, text) in cases {
        let (before, rest) = text.split_once('{').unwrap();
        let (cure, after) = rest.split_once('}').unwrap();
        assert_eq!(broken(&format!("{before}{cure}{after}")), None, "{text}");
        assert_eq!(broken(&format!("{before}{after}")), Some(rule), "{text}");
    }
}

#[test]
fn misplaced_instructions_and_marks_are_rejected() {
    let cases = [
        ("H6", "(rpt1)(nop1) add.u r1.x, r0.x, 1"),
        ("H17", "bary.f (ei)r1.x, 0, r0.x|bary.f r1.y, 1, r0.x"),
        ("H17", "kill p0.x|bary.f (ei)r1.x, 0, r0.x"),
        ("H18", "(eq)nop|mov.u32u32 r0.x, 0|(rpt5)nop|SAMPLE"),
        ("H18", "(eq)nop|quad_shuffle.diag (u32)(x)r1.x, r0.x"),
        ("H18", "shps #4|getone #3|(eq)nop|(sy)(ss)shpe|(jp)nop"),
        ("H20", "end"),
        ("H21", "; VS:|samgq.base0 (f32)(x)r4.x, r0.x, s#0, t#0"),
        ("flow", "jump #9"),
        ("flow", "(sy)(ss)shpe"),
        ("flow", "shps #1"),
        ("flow", "stc.u32 c[0], r0.x, 1"),
        ("flow", "prede|(rpt5)nop"),
        ("flow", "predt|kill p0.x|prede|(rpt5)nop"),
        ("syntax", "add.f r1.x, r0.x"),
        ("syntax", "jump #nowhere"),
        ("syntax", "call #1"),
    ];
    for (rule, text) in cases {
        assert_eq!(broken(text), Some(rule), "{text}");
    }
}

#[test]
fn each_operand_rule_says_no() {
    // An instruction, and words from the rule that it breaks.
    let cases = [
        ("add.f r1.x, r0.x, hr0.x", "encoding"),
        ("mad.f32 r1.x, r0.x, c0.x, r0.x", "encoding"),
        ("(rpt3)mov.u32u32 r47.z, 0", "outside the footprint"),
        ("; VS:\nbary.f r1.x, 0, r0.x", "only for fragment"),
        ("add.u a0.x, hr0.x, hr0.y", "only mova"),
        ("add.u p0.x, r0.x, 1", "write p0"),
        ("not.b r1.x, p0.x", "reads p0"),
        ("(rpt1)kill p0.x", "encoding"),
        ("mov.u32u32 r<a0.x + 1>, c<a0.x + 1>", "relative on one side"),
        ("mov.u16u16 hr0.x, a0.x", "cannot be copied"),
        ("cov.u8f32 r1.x, hr0.x", "through 16 bits"),
        ("movmsk.w64 r1.x", "writes shared"),
        ("movs.u32u32 r1.x, r0.x, 3", "to a shared one"),
        ("cov.u32f32 r48.x, r0.x", "cannot convert floats"),
        ("mov.u16u16 hr48.x, hr0.x", "is broken"),
        ("swz.u32u32 r48.x, r0.x, r0.x, r48.x", "take per-fiber"),
        ("add.u hr1.x, a0.x, hr0.x", "not sources"),
        ("(rpt1)rcp r1.x, (r)r0.x", "cannot repeat"),
        ("rcp r1.x, c0.x", "only registers"),
        ("rcp r1.x, r48.x", "exactly when"),
        ("(rpt1)bary.f r1.x, (r)127, r0.x", "128 locations"),
        ("bary.f r1.x, r2.x, r0.x", "is an immediate"),
        ("bary.f r48.x, 0, r0.x", "go to per-fiber"),
        ("mad.f32 r1.x, r0.x, r48.x, r0.x", "s2 of cat3"),
        ("mad.f32 r48.x, c0.x, r48.y, c0.y", "has no mad"),
        ("add.u r1.x, 1, 2", "one immediate"),
        ("add.u r1.x, c0.x, r48.y", "one const or shared"),
        ("add.f r1.x, r0.x, 3", "only from the table"),
        ("add.u r1.x, r0.x, (0.5)", "cannot use the float table"),
        ("add.u r1.x, r0.x, 512", "-511 and 511"),
        ("(rpt1)add.u r1.x, r0.x, (r)1", "cannot advance"),
        ("add.u r48.x, r0.x, 1", "into a shared register"),
        ("add.u r1.x, (neg)r0.x, 1", "(neg) or (abs)"),
        ("rcp (sat)r1.x, r0.x", "(sat)"),
        ("mul.f (ei)r1.x, r0.x, r0.x", "(ei)"),
        ("rsq hr1.x, hr0.x", "need hrsq"),
        ("cbits.b r1.x, r0.x", "only half"),
        ("mad.s24 hr2.x, r0.x, r0.x, r0.x", "cannot convert its result"),
        ("ldl.u32 r1.x, l[r48.x], 1", "read per-fiber"),
        ("ldl.u32 r48.x, l[r0.x], 1", "only ldc.u"),
        ("ldc.offset0.1.imm.base5 r1.x, 0, 0", "5 sets"),
        ("ldc.offset2.3.imm.base0 r1.x, 0, 0", "crosses a vec4"),
        ("ldl.u32 r1.x, l[r0.x], 5", "1 to 4 components"),
    ];
    let missed = cases.map(|(text, words)| match check_text(&format!("{text}\nend"), &A660) {
        Err(error) if error.rule == "operand" && error.message.contains(words) => String::new(),
        other => format!("{text}: {other:?}\n"),
    });
    assert_eq!(missed.concat(), "");
}

#[test]
fn the_a630_lacks_what_the_a660_added() {
    let cases = [
        "add.u r48.x, c0.x, 1",
        "cov.u32f32 r48.x, r48.y",
        "getfiberid.u32 r1.x",
        "sad.s32 r1.x, r0.x, r0.y, r0.z",
        "sel.b32 r1.x, (neg)r0.x, r0.y, r0.z",
        "isam.v.base0 (u32)(xy)r1.x, r0.x, s#0, t#0",
        "ldib.b.untyped.1d.u32.1.imm.base0 r1.x, r0.x+1, 0",
        "ldib.b.untyped.1d.u16.1.imm.base0 hr2.x, r0.x, 0",
    ];
    for text in cases {
        assert_eq!(broken(text), None, "{text}");
        assert_eq!(check_text(&format!("{text}\nend"), &A630).unwrap_err().rule, "operand", "{text}");
    }
}

#[test]
fn what_the_rules_allow_is_accepted() {
    // H7, H22, and a pending result that is no output.
    assert_eq!(broken("not.b r1.x, r0.x|not.b r0.x, r2.x|not.b r1.x, r2.x"), None);
    assert_eq!(broken("mov.u32u32 r0.x, 0|bary.f (ei)r63.x, 0, r0.x"), None);
    assert_eq!(broken("@out(r2.x)|SAMPLE"), None);
}

#[test]
fn the_arms_of_a_branch_need_no_flags_between_them() {
    assert_eq!(broken("br p0.x, #3|SAMPLE|jump #2|(jp)mov.u32u32 r1.x, 0|(sy)(jp)nop"), None);
}

#[test]
fn any_word_that_decodes_encodes_again_and_reads_back() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut decoded = 0;
    for turn in 0..400_000 {
        // Most bits of most instructions are zero.
        let sparse = random.u64(..) & random.u64(..);
        let opcode_bits = 0xffc << 52;
        let mut word = random.u64(..) & (sparse | opcode_bits);
        // a0.x and p0.x keep their own width in any place.
        if turn % 2 == 0 {
            let low = [0, 1, 9, 14, 16, 24, 32, 47][random.usize(..8)];
            let number = u64::from([A0, P0][random.usize(..2)]);
            word = word & !(0xff << low) | number << low;
        }
        let generation = [Generation::A6xx, Generation::A7xx, Generation::A8xx][turn % 3];
        let Ok(instruction) = Instruction::decode(word, generation) else { continue };
        decoded += 1;
        let again = instruction.encode(generation).map(|word| Instruction::decode(word, generation));
        assert_eq!(again, Ok(Ok(instruction)), "{word:016x}");
        let text = instruction.to_string();
        assert_eq!(text.parse::<Instruction>().map(|read| read.to_string()).as_ref(), Ok(&text), "{word:016x}");
    }
    assert!(decoded > 20_000);
}

#[test]
fn a_width_bit_may_not_contradict_a_register_that_has_one_width() {
    // An instruction, and the bit that gives the width of its a0.x or p0.x.
    let cases = [
        ("add.u hr2.z, hr2.z, a0.x", 52),
        ("not.b r1.x, p0.x", 52),
        ("add.u a0.x, hr0.x, hr0.y", 46),
        ("cmps.u.lt p0.x, r0.x, 1", 46),
        ("shrm hr1.x, 1, a0.x, hr0.x", 42),
        ("sam.base0 (f32)(x)r1.x, a0.x, s#0, t#0", 0),
    ];
    for (text, bit) in cases {
        let word = text.parse::<Instruction>().unwrap().encode(Generation::A6xx).unwrap();
        assert!(Instruction::decode(word, Generation::A6xx).is_ok(), "{text}");
        assert!(Instruction::decode(word ^ 1 << bit, Generation::A6xx).is_err(), "{text}");
    }
}

#[test]
fn what_turnip_emits_is_accepted() {
    let copy = "ldc.64.k.imm.base0 c[a1.x], r50.x, 1";
    assert_eq!(
        broken(&format!(
            "shps #main|getone #main|mov.u32u32 r50.x, 256|mova1 a1.x, 0|(ss)(rpt5)nop|{copy}|(sy)(ss)shpe|main:|(jp)nop"
        )),
        None
    );
    assert_eq!(broken("(sy)(ss)log2 r1.z, r1.z|bar.g|cov.f32u32 r1.w, r1.z"), None);
    assert_eq!(broken("bar.g|(sy)(ss)log2 r1.z, r1.z|cov.f32u32 r1.w, r1.z"), Some("H10"));
}

#[test]
fn no_sample_has_a_projector() {
    for opcode in ["sam", "sam.3d", "sam.a"] {
        assert_eq!(broken(&format!("{opcode}.base0 (f32)(x)r1.x, r0.x, s#0, t#0")), None);
        assert_eq!(broken(&format!("{opcode}.p.base0 (f32)(x)r1.x, r0.x, s#0, t#0")), Some("operand"));
    }
}

#[test]
fn a_pending_result_at_the_end_spoils_only_the_proof_for_any_outputs() {
    let proofs = |lines: &[&str], output| {
        let program: Vec<Instruction> = lines.iter().map(|line| line.parse().unwrap()).collect();
        let report = analyze(&program, &Target { outputs: &[Operand::full(output)], ..Target::new(&A660) }).unwrap();
        (report.proven, report.proven_for_outputs)
    };
    let write_output = "mov.u32u32 r2.x, 0";
    assert_eq!(proofs(&[write_output, SAMPLE, "(sy)nop", "end"], 8), (true, true));
    assert_eq!(proofs(&[write_output, SAMPLE, "end"], 8), (false, true));
    assert_eq!(proofs(&[write_output, SAMPLE, "end"], 4), (false, false));
}
