//! Holds each folder of the crate to importing only those above it in the table of `lib.rs`.

use std::fs;
use std::path::{Path, PathBuf};

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The source files in a folder at any depth, but for those of tests.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = children(folder).filter(|path| path.file_stem().unwrap() != "tests");
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The code of a file, without its comments and the tests at its end.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|&line| line != "mod tests {");
    lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
}

/// The name that follows each `prefix` in `code` or, where braces follow, each name that they list.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let first_name = |path: &'a str| {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    };
    let mut names = Vec::new();
    for path in code.split(prefix).skip(1) {
        names.push(first_name(path));
        let mut depth = 0;
        for (at, c) in path.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(first_name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names
}

#[test]
fn each_folder_imports_only_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(root.join("lib.rs")).unwrap();
    let order: Vec<&str> =
        lib.lines().filter_map(|line| line.strip_prefix("//! | [`")?.split('`').next()).collect();
    let mut imports_seen = 0;
    for folder in children(&root).filter(|path| path.is_dir()) {
        let rank = order.iter().position(|name| folder.ends_with(name));
        let rank = rank.unwrap_or_else(|| panic!("the table lacks {}", folder.display()));
        for file in sources(&folder) {
            // A path can also reach the crate's root by climbing out of the file's module.
            let depth = file.strip_prefix(&root).unwrap().iter().filter(|&part| part != "mod.rs");
            let (code, climb) = (code(&file), "super::".repeat(depth.count()));
            for name in [names_after("crate::", &code), names_after(&climb, &code)].concat() {
                assert!(!order[rank + 1..].contains(&name), "{} imports {name}", file.display());
                imports_seen += usize::from(order[..rank].contains(&name));
            }
        }
    }
    assert!(imports_seen > 0, "the sources were not understood");
}
