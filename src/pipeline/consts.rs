//! What a command buffer loads into a shader's const file.

use neep_compiler::{ConstWord, Parameter};
use neep_hw::Stage;
use neep_hw::write::Packets;
use std::ops::Range;

/// The vec4 of one stage that hold push constants and parameters.
pub struct GivenConsts {
    pub stage: Stage,
    pub first: u32,
    pub words: Vec<ConstWord>,
}

/// The command processor writes these itself for an indirect draw. They have a vec4 to themselves.
fn is_of_draw(word: ConstWord) -> bool {
    matches!(word, ConstWord::Parameter(Parameter::DrawId | Parameter::BaseVertex | Parameter::BaseInstance))
}

/// The vec4 from the first to the last that has a wanted word.
fn vec4s(words: &[ConstWord], is_wanted: impl Fn(ConstWord) -> bool) -> Option<Range<usize>> {
    let first = words.iter().position(|&word| is_wanted(word))?;
    let last = words.iter().rposition(|&word| is_wanted(word))?;
    Some(first / 4..last / 4 + 1)
}

fn words_of(words: &[ConstWord], vec4s: Range<usize>) -> impl ExactSizeIterator<Item = ConstWord> {
    (4 * vec4s.start..4 * vec4s.end).map(|index| words.get(index).copied().unwrap_or(ConstWord::Unset))
}

/// The vec4 that takes a draw's id, first vertex and first instance.
pub fn draw_parameters(words: &[ConstWord]) -> Option<u32> {
    vec4s(words, is_of_draw).map(|range| range.start as u32)
}

pub fn load_literals(packets: &mut Packets, stage: Stage, words: &[ConstWord]) {
    let Some(range) = vec4s(words, |word| matches!(word, ConstWord::Literal(_))) else { return };
    let bits = words_of(words, range.clone()).map(|word| if let ConstWord::Literal(bits) = word { bits } else { 0 });
    packets.load_consts(stage, range.start as u32, bits);
}

impl GivenConsts {
    pub fn of(stage: Stage, words: &[ConstWord]) -> Option<Self> {
        let is_given = |word| matches!(word, ConstWord::PushConstant(_) | ConstWord::Parameter(_)) && !is_of_draw(word);
        let range = vec4s(words, is_given)?;
        Some(Self { stage, first: range.start as u32, words: words_of(words, range).collect() })
    }

    #[inline]
    pub fn values(&self, pushed: &[u32], parameter: impl Fn(Parameter) -> u32) -> impl ExactSizeIterator<Item = u32> {
        self.words.iter().map(move |word| match *word {
            ConstWord::Literal(bits) => bits,
            ConstWord::PushConstant(index) => pushed.get(usize::from(index)).copied().unwrap_or(0),
            ConstWord::Parameter(which) => parameter(which),
            _ => 0,
        })
    }
}
