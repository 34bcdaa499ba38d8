//! Source positions, from `OpLine` and from NonSemantic.Shader.DebugInfo.100.

use super::module::Module;
use super::reader::{HEADER_WORDS, Id, Text};
use crate::shader::{SourceFile, SourceMap};
use rustc_hash::FxHashMap;
use spirv::Op;

const DEBUG_INFO: &str = "NonSemantic.Shader.DebugInfo.100";
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;

/// Malformed debug instructions are passed over, since they change no code.
#[derive(Default)]
pub struct Lines {
    map: SourceMap,
    /// By the id of the file's name, or of its `DebugSource`.
    files: FxHashMap<Id, u32>,
    /// The strings that have not become a file's name or text.
    strings: FxHashMap<Id, String>,
    /// By file and line.
    numbers: FxHashMap<(u32, u32), u32>,
}

impl Lines {
    /// Collects the names and texts of the module's files. A long text comes in several instructions.
    pub fn new(module: &Module<'_>) -> Self {
        let mut lines = Self::default();
        let mut debug_set = None;
        // The file that further text belongs to.
        let mut open_file = None;
        for inst in module.instructions(HEADER_WORDS..u32::MAX).take_while(|inst| !inst.is(Op::Function)) {
            let text = |index: usize| inst.string(index).ok().map(|(text, _)| text.owned());
            let word = |index: usize| inst.optional(index).unwrap_or(0);
            let is_debug = inst.is(Op::ExtInst) && debug_set == Some(word(3));
            match inst.op() {
                Some(Op::ExtInstImport) if text(2).is_some_and(|name| name == DEBUG_INFO) => debug_set = Some(word(1)),
                Some(Op::String) => {
                    if let Some(text) = text(2) {
                        lines.strings.insert(word(1), text);
                    }
                }
                Some(Op::Source) => {
                    open_file = lines.file(word(3));
                    lines.append(open_file, text(4));
                }
                Some(Op::SourceContinued) => lines.append(open_file, text(1)),
                _ if is_debug && word(4) == DEBUG_SOURCE => {
                    let file = lines.file(word(5));
                    if let Some(file) = file {
                        lines.files.insert(word(2), file);
                    }
                    // `OpSource` may have given the same text.
                    open_file = file.filter(|&file| lines.map.files[file as usize].text.is_none());
                    let text = lines.strings.remove(&word(6));
                    lines.append(open_file, text);
                }
                _ if is_debug && word(4) == DEBUG_SOURCE_CONTINUED => {
                    let text = lines.strings.remove(&word(5));
                    lines.append(open_file, text);
                }
                _ => {}
            }
        }
        lines
    }

    fn append(&mut self, file: Option<u32>, text: Option<String>) {
        if let Some((file, text)) = file.zip(text) {
            self.map.files[file as usize].text.get_or_insert_default().push_str(&text);
        }
    }

    /// The index of a file. A string becomes a file's name when it is first used as one.
    fn file(&mut self, id: Id) -> Option<u32> {
        if let Some(name) = self.strings.remove(&id) {
            self.files.insert(id, self.map.files.len() as u32);
            self.map.files.push(SourceFile { name, text: None });
        }
        self.files.get(&id).copied()
    }

    /// The number of a position, counted from 1.
    pub fn number(&mut self, file: Id, line: u32) -> Option<u32> {
        let file = self.file(file)?;
        if line == 0 {
            return None;
        }
        let number = self.numbers.entry((file, line)).or_insert_with(|| {
            self.map.positions.push((file, line));
            self.map.positions.len() as u32
        });
        Some(*number)
    }

    pub fn into_map(self) -> SourceMap {
        self.map
    }
}

/// Whether a non-semantic instruction sets or clears the source position.
pub fn is_debug_line(set: Text<'_>, instruction: u32) -> bool {
    matches!(instruction, DEBUG_LINE | DEBUG_NO_LINE) && set.is(DEBUG_INFO)
}
