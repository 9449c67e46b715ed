//! Finding the variable parts of text. Any answer is correct; a good one is smaller.

use std::ops::Range;

use super::table::TableBuilder;

/// Returns the first variable part at or after a position.
pub type Finder = fn(&[u8], usize) -> Option<Range<usize>>;

const WORD: u8 = 1;
const DIGIT: u8 = 2;
const CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' => WORD | DIGIT,
            b'a'..=b'z' | b'A'..=b'Z' | b'.' | b'-' | b'_' | b':' | b'/' | b'+' | b'@' | b'%' | 0x80.. => {
                WORD
            }
            _ => 0,
        };
        byte += 1;
    }
    classes
};

fn run_end(text: &[u8], start: usize, within: impl Fn(u8) -> bool) -> usize {
    text[start..].iter().position(|&byte| !within(byte)).map_or(text.len(), |len| start + len)
}

/// Finds the values of JSON and `key=value` text, quoted strings, and words with a digit.
pub fn words(text: &[u8], mut at: usize) -> Option<Range<usize>> {
    // The quote that closed the last part opens nothing.
    at += usize::from(at > 0 && text.get(at) == Some(&b'"'));
    let mut is_value = false;
    loop {
        let (start, byte) = (at, *text.get(at)?);
        at += 1;
        if byte == b'"' {
            while *text.get(at)? != b'"' {
                at += 1 + usize::from(text[at] == b'\\');
            }
            if text.get(at + 1) != Some(&b':') {
                return Some(start + 1..at);
            }
            (at, is_value) = (at + 2, true);
        } else if CLASSES[usize::from(byte)] != 0 {
            at = run_end(text, at, |byte| CLASSES[usize::from(byte)] != 0);
            if is_value || text[start..at].iter().any(|&byte| CLASSES[usize::from(byte)] & DIGIT != 0) {
                return Some(start..at);
            }
        } else {
            is_value = byte == b'=' || (is_value && byte == b' ');
        }
    }
}

/// Finds runs of digits, and long runs of hex such as UUIDs, inside a word.
pub fn numbers(text: &[u8], from: usize) -> Option<Range<usize>> {
    let start = run_end(text, from, |byte| !byte.is_ascii_digit());
    let end = (start < text.len()).then(|| run_end(text, start, |byte| byte.is_ascii_digit()))?;
    let letters = text[from..start].iter().rev().take_while(|byte| byte.is_ascii_hexdigit()).count();
    let hex = start - letters..run_end(text, end, |byte| byte.is_ascii_hexdigit() || byte == b'-');
    Some(if hex.len() >= 12 { hex } else { start..end })
}

/// How many parts `find` cuts out of the value, other than the whole of it.
pub fn count_parts(find: Finder, value: &[u8]) -> usize {
    let parts = std::iter::successors(find(value, 0), |last| find(value, last.end));
    parts.filter(|part| part.len() < value.len()).count()
}

/// Makes a row of each value: its variable parts, labelled by the text before them.
pub fn tabulate<'a>(find: Finder, values: &[&'a [u8]]) -> TableBuilder<'a> {
    let mut table = TableBuilder::default();
    for value in values {
        let (mut at, mut previous) = (0, 0);
        while let Some(part) = find(value, at) {
            let label = &value[at..part.start];
            // Punctuation says nothing of what follows it, so the label before it has to.
            let context = if label.iter().any(u8::is_ascii_alphabetic) { 0 } else { previous };
            at = part.end;
            previous = table.cell(label, context, &value[part]) + 1;
        }
        table.end_row(&value[at..]);
    }
    table
}
