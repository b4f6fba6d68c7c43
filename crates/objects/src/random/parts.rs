//! Finds the random parts of a text, and what stood in their places in an earlier one.

use std::{collections::HashMap, ops::Range};

use similar::{Algorithm, DiffTag};

pub(super) const PEM: &str = "-----BEGIN ";
pub(super) const BCRYPT: &str = "$2a$";
const BCRYPT_LENGTH: usize = 60;
/// Two random texts often agree in a shorter stretch by chance.
const SHORTEST_FIXED: usize = 4;
/// How much of the text beside a random part identifies its place.
const CONTEXT: usize = 16;

/// A shorter random text may be a number, whose length is random too; and it may stand in another text by chance.
pub(super) const SHORTEST_PASSWORD: usize = 8;
const DAY: i64 = 24 * 60 * 60;

/// A text, and where it is random.
pub(super) struct Text {
    content: String,
    /// The same field in other renderings of the same inputs.
    samples: Vec<String>,
    parts: Vec<Range<usize>>,
}

impl Text {
    pub fn new(text: &str, other: &str) -> Self {
        let (words, others) = (words(text), words(other));
        let is_fixed = |stretch: &str| stretch.len() >= SHORTEST_FIXED || stretch.contains('\n');
        let (mut parts, mut start, mut has_fixed) = (Vec::<Range<usize>>::new(), 0, false);
        for operation in similar::capture_diff_slices(Algorithm::Myers, &words, &others) {
            let end = start + words[operation.old_range()].iter().map(|word| word.len()).sum::<usize>();
            match parts.last_mut() {
                _ if operation.tag() == DiffTag::Equal => has_fixed |= is_fixed(&text[start..end]),
                Some(last) if !is_fixed(&text[last.end..start]) => last.end = end,
                _ => parts.push(start..end),
            }
            start = end;
        }
        if !has_fixed && !text.contains(BCRYPT) {
            parts = Vec::from_iter(Some(0..text.len()));
        }
        Self { content: text.to_owned(), samples: vec![other.to_owned()], parts }
    }

    pub fn add_sample(&mut self, other: String) {
        self.samples.push(other);
    }

    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|range| &self.content[range.clone()])
    }

    /// Each random part whose place can be found in `old`, and what stands there, if the chart could still give that.
    pub fn counterparts<'a, 'b>(&'a self, old: &'b str) -> impl Iterator<Item = (&'a str, &'b str)> {
        self.parts().enumerate().filter_map(move |(index, part)| {
            Some((part, self.counterpart(index, old).filter(|old| self.could_have_given(index, old))?))
        })
    }

    /// Whether a part of `old` is unlike all the samples.
    pub fn seems_changed(&self, old: &str) -> bool {
        (0..self.parts.len())
            .any(|index| self.counterpart(index, old).is_some_and(|it| !self.could_have_given(index, it)))
    }

    /// The text with these parts replaced, and whether those are all.
    pub fn with(&self, replacements: &HashMap<&str, String>) -> (String, bool) {
        let mut text = self.content.clone();
        for range in self.parts.iter().rev() {
            if let Some(replacement) = replacements.get(&self.content[range.clone()]) {
                text.replace_range(range.clone(), replacement);
            }
        }
        (text, self.parts().all(|part| replacements.contains_key(part)))
    }

    /// Whether `old` has the length, the start and the end that this part has in all renderings.
    fn could_have_given(&self, index: usize, old: &str) -> bool {
        let part = &self.content[self.parts[index].clone()];
        let samples: Vec<_> = self.samples.iter().filter_map(|sample| self.counterpart(index, sample)).collect();
        if part.contains(PEM) || samples.is_empty() {
            return true;
        }
        let start = |other: &str| part.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let end = |other: &str| part.bytes().rev().zip(other.bytes().rev()).take_while(|(a, b)| a == b).count();
        let length = |other: &str| usize::from(part.len() >= SHORTEST_PASSWORD && part.len() == other.len());
        let is_alike = |shared: &dyn Fn(&str) -> usize| samples.iter().any(|sample| shared(sample) <= shared(old));
        is_alike(&start) && is_alike(&end) && is_alike(&length)
    }

    fn counterpart<'b>(&self, index: usize, old: &'b str) -> Option<&'b str> {
        let (text, Range { start, end }) = (self.content.as_str(), self.parts[index].clone());
        if text[start..].starts_with(PEM) {
            let earlier_blocks = text[..start].matches(PEM).count();
            return words(old).into_iter().filter(|word| word.starts_with(PEM)).nth(earlier_blocks);
        }
        if end - start == text.len() {
            return Some(old).filter(|old| !old.is_empty());
        }
        let after_previous = index.checked_sub(1).map_or(0, |previous| self.parts[previous].end);
        let before_next = self.parts.get(index + 1).map_or(text.len(), |next| next.start);
        let from = text.ceil_char_boundary(start.saturating_sub(CONTEXT).max(after_previous));
        let to = text.floor_char_boundary((end + CONTEXT).min(before_next));
        let (before, after) = (text[from..start].rsplit('\n').next()?, text[end..to].split('\n').next()?);
        // The same words may stand beside several parts.
        let find = |context: &str, at: usize| {
            let own: Vec<_> = text.match_indices(context).map(|(found, _)| found).collect();
            let theirs: Vec<_> = old.match_indices(context).map(|(found, _)| found).collect();
            let position = own.iter().position(|found| *found == at)?;
            (!context.is_empty() && own.len() == theirs.len()).then(|| theirs[position])
        };
        let places = [
            find(before, start - before.len()).map(|at| at + before.len()),
            find(after, end).and_then(|at| at.checked_sub(end - start)),
            (start == 0).then_some(0),
        ];
        places.into_iter().flatten().find_map(|at| {
            let (head, found, tail) = (old.get(..at)?, old.get(at..at + end - start)?, old.get(at + end - start..)?);
            let is_bounded_alike = head.chars().next_back() == text[..start].chars().next_back()
                && tail.chars().next() == text[end..].chars().next();
            is_bounded_alike.then_some(found)
        })
    }
}

/// Splits a text into PEM blocks, password hashes, words and single other characters.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let block = || {
            let footer = text.strip_prefix(PEM)?.find("-----END ")? + PEM.len() + "-----END ".len();
            Some(footer + text[footer..].find("-----")? + "-----".len())
        };
        let hash = || text.get(..BCRYPT_LENGTH).filter(|hash| hash.starts_with(BCRYPT)).map(str::len);
        let word = || text.find(|it: char| !it.is_ascii_alphanumeric()).unwrap_or(text.len()).max(first.len_utf8());
        let (next, rest) = text.split_at(block().or_else(hash).unwrap_or_else(word));
        words.push(next);
        text = rest;
    }
    words
}

/// What a chart can ask of a certificate: its subject, its other names, and for how many days it holds. A key has none.
pub(super) fn terms(pem: &str) -> Option<(String, String, i64)> {
    let unindented: Vec<_> = pem.lines().map(str::trim).collect();
    let (_, block) = x509_parser::pem::parse_x509_pem(unindented.join("\n").as_bytes()).ok()?;
    let certificate = block.parse_x509().ok()?;
    let names = certificate.subject_alternative_name().ok()?.map(|it| &it.value.general_names);
    let seconds = certificate.validity().not_after.timestamp() - certificate.validity().not_before.timestamp();
    Some((certificate.subject().to_string(), format!("{names:?}"), (seconds + DAY / 2) / DAY))
}
