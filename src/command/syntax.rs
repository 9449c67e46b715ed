//! Turns a command's syntax line into the tree of arguments that `COMMAND DOCS` and command-line hints use.
//!
//! `[…]` is optional, `<…>` groups, `|` separates alternatives and `...` repeats. A word with no lower-case letter is
//! typed as it stands; any other names a value.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Key,
    Integer,
    Text,
    /// Only the token.
    Token,
    OneOf(Vec<Argument>),
    Block(Vec<Argument>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub kind: Kind,
    pub token: Option<String>,
    pub is_optional: bool,
    pub repeats: bool,
}

const KEYS: [&str; 2] = ["key", "destination"];
const INTEGERS: [&str; 11] =
    ["n", "ms", "bytes", "count", "seconds", "unix-ms", "min", "max", "min-idle-ms", "ticket", "due"];

pub fn parse(line: &str) -> Vec<Argument> {
    let spaced = ["[", "]", "<", ">", "|", "..."]
        .iter()
        .fold(line.to_owned(), |line, mark| line.replace(mark, &format!(" {mark} ")));
    sequence(&mut spaced.split_whitespace().peekable())
}

type Words<'a> = std::iter::Peekable<std::str::SplitWhitespace<'a>>;

fn sequence(words: &mut Words) -> Vec<Argument> {
    let mut arguments = Vec::new();
    while let Some(word) = words.next_if(|word| !["]", ">", "|"].contains(word)) {
        let mut argument = match word {
            "[" | "<" => group(words),
            _ => single(word),
        };
        argument.is_optional |= word == "[";
        argument.repeats |= words.next_if_eq(&"...").is_some();
        arguments.push(argument);
    }
    arguments
}

fn plain(name: String, kind: Kind) -> Argument {
    Argument { name, kind, token: None, is_optional: false, repeats: false }
}

fn single(word: &str) -> Argument {
    match word {
        _ if KEYS.contains(&word) => plain(word.into(), Kind::Key),
        _ if INTEGERS.contains(&word) => plain(word.into(), Kind::Integer),
        _ if word.contains(char::is_lowercase) => plain(word.into(), Kind::Text),
        _ => Argument { token: Some(word.into()), ..plain(word.to_lowercase(), Kind::Token) },
    }
}

/// What lies between brackets, and the closing one.
fn group(words: &mut Words) -> Argument {
    let mut alternatives = vec![joined(sequence(words))];
    while words.next() == Some("|") {
        alternatives.push(joined(sequence(words)));
    }
    match <[Argument; 1]>::try_from(alternatives) {
        Ok([only]) => only,
        Err(alternatives) => plain(
            alternatives.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join("-or-"),
            Kind::OneOf(alternatives),
        ),
    }
}

/// A sequence as one argument, whose leading keyword becomes its token.
fn joined(mut parts: Vec<Argument>) -> Argument {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let keyword = (parts[0].kind == Kind::Token).then(|| parts.remove(0));
    let name = keyword.as_ref().unwrap_or(&parts[0]).name.clone();
    let token = keyword.and_then(|keyword| keyword.token);
    match &parts[..] {
        [only] if only.token.is_none() && !only.is_optional => Argument { token, ..only.clone() },
        _ => Argument { token, ..plain(name, Kind::Block(parts)) },
    }
}
