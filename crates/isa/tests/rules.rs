//! The checker, rule by rule, and the encoding on words that no compiler made.

use neep_isa::Instruction;
use neep_isa::gpu::{A630, A660};
use neep_isa::listing::check_text;

const SAMPLE: &str = "sam.base0 (f32)(x)r1.x, r0.x, s#0, t#0";

/// The rule that the lines break, which `|` separates.
fn broken(text: &str) -> Option<&'static str> {
    check_text(&format!("{}\nend", text.replace("SAMPLE", SAMPLE).replace('|', "\n")), &A660).err().map(|error| error.rule)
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
        ("H4", "mova a0.x, hr0.x|(rpt4)nop|{nop|}mov.u32u32 r1.x, c<a0.x + 1>"),
        ("H10", "rcp r1.x, r0.x|(rpt7)nop|{(ss)}not.b r2.x, r1.x"),
        ("H10", "SAMPLE|{(sy)}(ss)mov.u32u32 r1.x, 0"),
        ("H10", "ldc.u.offset0.1.imm.base0 r48.x, 0, 0|(sy){(ss)}mov.u32u32 r1.x, r48.x"),
        ("H10", "br p0.x, #2|SAMPLE|{(sy)}(jp)not.b r2.x, r1.x"),
        ("H11", "add.u r48.x, c0.x, 1|add.u r48.y, r48.x, 1|{(ss)}not.b r1.x, r48.y"),
        ("H12", "stl.u32 l[r0.x], r1.x, 1|(sy){(ss)}mov.u32u32 r1.x, 0"),
        ("H12", "SAMPLE|{(sy)}mov.u32u32 r0.y, 0"),
        ("H13", "(ss){nop|}SAMPLE"),
        ("H14", "shps #3|getone #2|(sy){(ss)}shpe|(jp)nop"),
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
fn misplaced_marks_and_illegal_operands_are_rejected() {
    let cases = [
        ("H17", "bary.f (ei)r1.x, 0, r0.x|bary.f r1.y, 1, r0.x"),
        ("H18", "(eq)nop|mov.u32u32 r0.x, 0|(rpt5)nop|SAMPLE"),
        ("H19", "(ul)mov.u32u32 r1.x, c<a0.x + 1>|mov.u32u32 r1.y, c<a0.x + 2>"),
        ("H20", "end"),
        ("operand", "add.u r1.x, c0.x, c0.y"),
        ("operand", "add.u r1.x, r0.x, 512"),
        ("operand", "mad.f32 r1.x, r0.x, r48.x, r0.x"),
        ("operand", "add.f r1.x, r0.x, hr0.x"),
        ("operand", "mov.u16u16 hr48.x, hr0.x"),
        ("syntax", "add.f r1.x, r0.x"),
    ];
    for (rule, text) in cases {
        assert_eq!(broken(text), Some(rule), "{text}");
    }
    assert_eq!(check_text("add.u r48.x, c0.x, 1\nend", &A630).unwrap_err().rule, "operand");
}

#[test]
fn the_arms_of_a_branch_need_no_flags_between_them() {
    assert_eq!(broken("br p0.x, #3|SAMPLE|jump #2|(jp)mov.u32u32 r1.x, 0|(sy)(jp)nop"), None);
}

#[test]
fn any_word_that_decodes_encodes_again_and_reads_back() {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        state ^ state >> 29
    };
    let mut decoded = 0;
    for _ in 0..200_000 {
        // Most bits of most instructions are zero.
        let word = random() & (random() & random() | 0xffc << 52);
        let Ok(instruction) = Instruction::decode(word) else { continue };
        decoded += 1;
        assert_eq!(instruction.encode().map(Instruction::decode), Ok(Ok(instruction)), "{word:016x}");
        let text = instruction.to_string();
        assert_eq!(text.parse::<Instruction>().map(|read| read.to_string()).as_ref(), Ok(&text), "{word:016x}");
    }
    assert!(decoded > 10_000);
}
