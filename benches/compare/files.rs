//! Data sets from JSON Lines files.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value};

use crate::data::Fields;

pub struct Set {
    pub name: String,
    pub entries: Vec<Fields>,
}

/// One set for each `.jsonl` file, in order of name.
pub fn read_folder(folder: &Path) -> Result<Vec<Set>, String> {
    let listing = fs::read_dir(folder).map_err(|error| format!("DATA={}: {error}", folder.display()))?;
    let mut paths: Vec<_> = listing.flatten().map(|file| file.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("jsonl")));
    if paths.is_empty() {
        return Err(format!("DATA={}: the folder has no .jsonl file", folder.display()));
    }
    paths.sort();
    paths.iter().map(|path| read_file(path)).collect()
}

fn read_file(path: &Path) -> Result<Set, String> {
    let bytes = fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let lines =
        (1..).zip(bytes.split(|&byte| byte == b'\n')).filter(|(_, line)| !line.trim_ascii().is_empty());
    let entries: Vec<_> = lines
        .map(|(number, line)| parse(line).map_err(|cause| format!("{}:{number}: {cause}", path.display())))
        .collect::<Result<_, _>>()?;
    if entries.is_empty() {
        return Err(format!("{}: the file has no entries", path.display()));
    }
    Ok(Set { name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), entries })
}

/// Numbers, booleans and nulls become their JSON text.
fn parse(line: &[u8]) -> Result<Fields, String> {
    let object: Map<String, Value> = serde_json::from_slice(line)
        .map_err(|error| format!("not a JSON object: {}", error.to_string().replace("line 1 ", "")))?;
    if object.is_empty() {
        return Err("an entry needs at least one field".into());
    }
    let field = |(name, value): (String, Value)| match value {
        Value::Array(_) | Value::Object(_) => Err(format!("field {name:?} is nested; objects must be flat")),
        Value::String(text) => Ok((name.into_bytes(), text.into_bytes())),
        scalar => Ok((name.into_bytes(), scalar.to_string().into_bytes())),
    };
    object.into_iter().map(field).collect()
}
