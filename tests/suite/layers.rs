//! The layers in `ARCHITECTURE.md`.

use std::{fs, path::Path};

const LAYERS: [&[&str]; 5] = [
    &["text", "message", "budget", "answer", "team", "protocol", "event"],
    &["coordinator", "role"],
    &[
        "bus",
        "http",
        "journal",
        "memory",
        "model",
        "program",
        "sandbox",
        "settings",
        "shelf",
        "telemetry",
        "tool",
        "workspace",
        "world",
    ],
    &["action"],
    &["runtime"],
];

/// A module's code, without its comments.
fn code_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code_of(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension != "rs") => String::new(),
        Err(_) => fs::read_to_string(path.with_extension("rs"))
            .unwrap()
            .lines()
            .filter(|line| !line.trim().starts_with("//"))
            .collect::<Vec<_>>()
            .join("\n"),
    }
}

/// The top-level modules that `code` names after `crate::`, directly or in braces.
fn imports(code: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let (mut depth, mut starts) = (0, vec![0]);
        for (at, character) in rest.char_indices().take_while(|_| rest.starts_with('{')) {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => starts.push(at + 1),
                _ => {}
            }
        }
        found.extend(
            starts
                .into_iter()
                .filter_map(|at| rest[at..].trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next()),
        );
    }
    found
}

#[test]
fn a_module_uses_only_the_layers_above_it() {
    let code = |module: &str| code_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module));
    for (depth, module) in
        LAYERS.iter().enumerate().flat_map(|(depth, modules)| modules.iter().map(move |module| (depth, *module)))
    {
        let (code, below) = (code(module), [&LAYERS[depth + 1..].concat()[..], &["company", "lab", "teams"]].concat());
        assert_eq!(imports(&code).into_iter().find(|import| below.contains(import)), None, "in {module}");
        assert_eq!(code.contains("actix"), module == "runtime", "actix in {module}");
        let impure =
            ["async ", "tokio", "std::fs", "Instant", "SystemTime"].into_iter().find(|word| code.contains(word));
        assert!(depth > 1 || impure.is_none(), "{impure:?} in {module}");
    }
    let (company, private) = (code("company") + &code("lab") + &code("teams"), LAYERS.concat());
    assert_eq!(
        imports(&company).into_iter().find(|import| private.contains(import) && !["model", "world"].contains(import)),
        None
    );
}
