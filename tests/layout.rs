//! The source's imports run one way: between the layers, between the folders of `engine` and of `host`, and between the
//! files of each folder of `host`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module or an item, as its names from the crate's root.
type Names = Vec<String>;

/// Every path in the code that starts with `crate`, `super` or `self`, with its braces multiplied out.
fn paths(code: &str, module: &[String]) -> Vec<Names> {
    let code: Vec<_> = code.lines().map(|line| line.split("//").next().unwrap()).collect();
    let code = code.join(" ").replace("pub(in crate::", "pub(").replace("::{", "::[").replace(", ", ",");
    let (mut found, mut prefixes) = (Vec::new(), Vec::<String>::new());
    for piece in code.split_inclusive(|it: char| !it.is_alphanumeric() && !"_:".contains(it)) {
        let (text, end) = piece.split_at(piece.char_indices().last().unwrap().0);
        let path = prefixes.last().cloned().unwrap_or_default() + text;
        if end == "[" && path.ends_with("::") {
            prefixes.push(path);
            continue;
        } else if end == "}" {
            prefixes.pop();
        }
        let names: Names = path.split("::").map(String::from).collect();
        let ups = names.iter().take_while(|name| *name == "super").count();
        match names[0].as_str() {
            _ if names.len() < 2 || text.is_empty() => {}
            "crate" => found.push(names[1..].to_vec()),
            "self" => found.push([module, &names[1..]].concat()),
            "super" => found.push([&module[..module.len().saturating_sub(ups)], &names[ups..]].concat()),
            _ => {}
        }
    }
    found
}

/// What each module under `folder` refers to, apart from its unit tests.
fn read(folder: &Path, parent: &[String], modules: &mut BTreeMap<Names, Vec<Names>>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = if name == "mod" { parent.to_vec() } else { [parent, &[name.into()]].concat() };
        if path.is_dir() {
            read(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let code = fs::read_to_string(&path).unwrap();
            modules.insert(module.clone(), paths(code.split("#[cfg(test)]").next().unwrap(), &module));
        }
    }
}

/// The imports among the children of `parent` that are part of a cycle. Its own file counts as the child `mod`.
fn cyclic_imports(modules: &BTreeMap<Names, Vec<Names>>, parent: &[String]) -> BTreeSet<(String, String)> {
    let child = |path: &Names| {
        let name = path.strip_prefix(parent)?.first();
        Some(
            name.filter(|_| modules.contains_key(&path[..=parent.len()])).map_or("mod".into(), String::clone),
        )
    };
    let pairs = modules.iter().flat_map(|(from, all)| all.iter().filter_map(|to| child(from).zip(child(to))));
    let mut edges: BTreeSet<_> = pairs.filter(|(from, to)| from != to).collect();
    loop {
        let old = edges.clone();
        edges.retain(|(from, to)| old.iter().any(|it| it.0 == *to) && old.iter().any(|it| it.1 == *from));
        if edges.len() == old.len() {
            return edges;
        }
    }
}

#[test]
fn imports_form_no_cycle() {
    let mut modules = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut modules);
    let checked = modules.keys().filter(|module| module[0] == "host" || **module == ["engine"]);
    for parent in checked.chain([&Vec::new()]) {
        let cycle = cyclic_imports(&modules, parent);
        assert!(cycle.is_empty(), "these form a cycle in src/{}: {cycle:?}", parent.join("/"));
    }
}
