//! Matches `check` lines against a listing, a whole word at a time.

use std::collections::HashMap;

/// Words, and single marks of punctuation.
fn words(line: &str) -> Vec<&str> {
    let is_in_word = |character: char| character.is_alphanumeric() || "_.%-".contains(character);
    let mut found = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next() {
        let word_length = rest.find(|character| !is_in_word(character)).unwrap_or(rest.len());
        let (word, after) = rest.split_at(word_length.max(first.len_utf8()));
        found.push(word);
        rest = after.trim_start();
    }
    found
}

/// The word that each `%name` of the patterns stands for.
type Bindings<'a> = HashMap<&'a str, &'a str>;

pub struct Matcher<'a> {
    lines: Vec<Vec<&'a str>>,
    /// The line after the one that the last check matched.
    next_line: usize,
    bindings: Bindings<'a>,
}

impl<'a> Matcher<'a> {
    /// `fixed_names` stand for themselves. Any other `%name` stands for the word that it first matches.
    pub fn new(listing: &'a str, fixed_names: impl Iterator<Item = &'a str>) -> Self {
        let bindings = fixed_names.map(|name| (name, name)).collect();
        Self { lines: listing.lines().map(words).collect(), next_line: 0, bindings }
    }

    /// Whether a line after the last match holds the pattern. If so, the next search starts after that line.
    pub fn advance_to(&mut self, pattern: &'a str) -> bool {
        let Some((line, bindings)) = self.find(pattern, self.next_line) else { return false };
        self.next_line = line + 1;
        self.bindings = bindings;
        true
    }

    /// Whether any line holds the pattern.
    pub fn occurs(&self, pattern: &'a str) -> bool {
        self.find(pattern, 0).is_some()
    }

    fn find(&self, pattern: &'a str, first_line: usize) -> Option<(usize, Bindings<'a>)> {
        let pattern = words(pattern);
        self.lines.iter().enumerate().skip(first_line).find_map(|(index, line)| {
            let bindings = line.windows(pattern.len()).find_map(|found| self.bind(&pattern, found))?;
            Some((index, bindings))
        })
    }

    fn bind(&self, pattern: &[&'a str], found: &[&'a str]) -> Option<Bindings<'a>> {
        let mut bindings = self.bindings.clone();
        let mut matches = |wanted: &'a str, word: &'a str| match wanted {
            "*" => true,
            name if name.starts_with('%') => *bindings.entry(name).or_insert(word) == word,
            _ => wanted == word,
        };
        pattern.iter().zip(found).all(|(wanted, word)| matches(wanted, word)).then_some(bindings)
    }
}
