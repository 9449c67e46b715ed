//! Replies with their exact protocol types.

use std::fmt;
use std::io::{self, BufRead};
use std::ops::Index;

/// One RESP2 or RESP3 reply. It prints in a notation that tells the types apart:
///
/// `+OK`  `-ERR text`  `:3`  `bulk`  `"bulk with \x00 or spaces"`  `[a b]`  `{key value}`  `~[set]`
/// `>[push]`  `,1.5`  `#true`  `="verbatim"`  `nil` (`$-1`)  `nil-array` (`*-1`)  `null` (RESP3's `_`)
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reply {
    Status(Vec<u8>),
    Error(Vec<u8>),
    Int(i64),
    Bulk(Vec<u8>),
    Array(Vec<Reply>),
    Nil,
    NilArray,
    Null,
    Map(Vec<(Reply, Reply)>),
    Set(Vec<Reply>),
    Push(Vec<Reply>),
    Double(String),
    Bool(bool),
    Verbatim(Vec<u8>),
}

impl Reply {
    pub fn read(input: &mut impl BufRead) -> io::Result<Reply> {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line)?;
        let [kind, body @ .., b'\r', b'\n'] = &line[..] else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        let text = String::from_utf8_lossy(body);
        let length = || text.parse::<usize>().map_err(io::Error::other);
        Ok(match (kind, body) {
            (b'$', b"-1") => Reply::Nil,
            (b'*', b"-1") => Reply::NilArray,
            (b'_', _) => Reply::Null,
            (b'+', _) => Reply::Status(body.to_vec()),
            (b'-', _) => Reply::Error(body.to_vec()),
            (b':', _) => Reply::Int(text.parse().map_err(io::Error::other)?),
            (b',', _) => Reply::Double(text.into_owned()),
            (b'#', _) => Reply::Bool(body == b"t"),
            (b'$', _) => Reply::Bulk(read_bytes(input, length()?)?),
            (b'=', _) => Reply::Verbatim(read_bytes(input, length()?)?.split_off("txt:".len())),
            (b'*', _) => Reply::Array(read_items(input, length()?)?),
            (b'~', _) => Reply::Set(read_items(input, length()?)?),
            (b'>', _) => Reply::Push(read_items(input, length()?)?),
            (b'%', _) => Reply::Map(
                (0..length()?)
                    .map(|_| Ok((Reply::read(input)?, Reply::read(input)?)))
                    .collect::<io::Result<_>>()?,
            ),
            _ => return Err(io::Error::other(format!("not a reply: {}", line.escape_ascii()))),
        })
    }

    /// Asserts that the reply prints as `expected`. A trailing `...` stands for any ending.
    #[track_caller]
    pub fn is(&self, expected: &str) {
        assert!(self.matches(expected), "\n     got: {self}\nexpected: {expected}");
    }

    /// The test behind [`Reply::is`].
    pub fn matches(&self, expected: &str) -> bool {
        let printed = self.to_string();
        expected.strip_suffix("...").map_or(printed == expected, |start| printed.starts_with(start))
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Reply::Error(_))
    }

    /// True for each of the three kinds of null.
    pub fn is_nil(&self) -> bool {
        matches!(self, Reply::Nil | Reply::NilArray | Reply::Null)
    }

    #[track_caller]
    pub fn int(&self) -> i64 {
        let Reply::Int(number) = self else { panic!("not an integer: {self}") };
        *number
    }

    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Reply::Status(bytes) | Reply::Bulk(bytes) | Reply::Verbatim(bytes) => bytes,
            _ => panic!("not a string: {self}"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    #[track_caller]
    pub fn items(&self) -> &[Reply] {
        match self {
            Reply::Array(items) | Reply::Set(items) | Reply::Push(items) => items,
            _ => panic!("not an array: {self}"),
        }
    }

    /// The pairs of a RESP3 map or of a flat RESP2 array.
    #[track_caller]
    pub fn pairs(&self) -> Vec<(&Reply, &Reply)> {
        match self {
            Reply::Map(pairs) => pairs.iter().map(|(name, value)| (name, value)).collect(),
            _ => self.items().chunks(2).map(|pair| (&pair[0], &pair[1])).collect(),
        }
    }

    /// The value named `name` among [`Reply::pairs`]; `reply["name"]` insists on it.
    #[track_caller]
    pub fn get(&self, name: &str) -> Option<&Reply> {
        self.pairs().into_iter().find(|(key, _)| key.bytes() == name.as_bytes()).map(|(_, value)| value)
    }

    /// The IDs of an array of entries or of pending records.
    #[track_caller]
    pub fn ids(&self) -> Vec<String> {
        self.items().iter().map(|entry| entry[0].text()).collect()
    }
}

fn read_bytes(input: &mut impl BufRead, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length + 2];
    input.read_exact(&mut bytes)?;
    bytes.truncate(length);
    Ok(bytes)
}

fn read_items(input: &mut impl BufRead, count: usize) -> io::Result<Vec<Reply>> {
    (0..count).map(|_| Reply::read(input)).collect()
}

impl Index<usize> for Reply {
    type Output = Reply;

    #[track_caller]
    fn index(&self, position: usize) -> &Reply {
        let Some(item) = self.items().get(position) else { panic!("no item {position} in {self}") };
        item
    }
}

impl Index<&str> for Reply {
    type Output = Reply;

    #[track_caller]
    fn index(&self, name: &str) -> &Reply {
        let Some(value) = self.get(name) else { panic!("no field {name} in {self}") };
        value
    }
}

/// Whether a bulk string can go without quotes and not be taken for another type.
fn is_plain(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(u8::is_ascii_alphanumeric)
        && bytes.iter().all(|byte| byte.is_ascii_graphic() && !b"[]{}\"".contains(byte))
        && !matches!(bytes, b"nil" | b"nil-array" | b"null")
}

/// Lines keep their quotation marks as they are, so that error texts read naturally.
fn line(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), str::to_owned)
}

fn spaced<'a>(items: impl IntoIterator<Item = &'a Reply>) -> String {
    items.into_iter().map(Reply::to_string).collect::<Vec<_>>().join(" ")
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reply::Status(text) => write!(f, "+{}", line(text)),
            Reply::Error(text) => write!(f, "-{}", line(text)),
            Reply::Int(number) => write!(f, ":{number}"),
            Reply::Bulk(bytes) if is_plain(bytes) => f.write_str(&line(bytes)),
            Reply::Bulk(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Reply::Array(items) => write!(f, "[{}]", spaced(items)),
            Reply::Nil => f.write_str("nil"),
            Reply::NilArray => f.write_str("nil-array"),
            Reply::Null => f.write_str("null"),
            Reply::Map(pairs) => write!(f, "{{{}}}", spaced(pairs.iter().flat_map(|(k, v)| [k, v]))),
            Reply::Set(items) => write!(f, "~[{}]", spaced(items)),
            Reply::Push(items) => write!(f, ">[{}]", spaced(items)),
            Reply::Double(text) => write!(f, ",{text}"),
            Reply::Bool(value) => write!(f, "#{value}"),
            Reply::Verbatim(bytes) => write!(f, "=\"{}\"", bytes.escape_ascii()),
        }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
