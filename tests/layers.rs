//! A folder of `src/` imports only from those before it in `LAYERS`.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [&str; 15] = [
    "base", "cluster", "scan", "stitch", "store", "output", "plugin", "registry", "pipeline", "plan", "record",
    "execute", "report", "run", "cli",
];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The Rust files at or below `path`, without those that hold only tests.
fn source_files(path: &Path) -> Vec<PathBuf> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        Vec::new()
    } else if path.is_dir() {
        path.read_dir().unwrap().flat_map(|entry| source_files(&entry.unwrap().path())).collect()
    } else {
        Vec::from_iter(path.extension().is_some_and(|ending| ending == "rs").then(|| path.to_owned()))
    }
}

/// The text without comments and modules of tests. Rustfmt puts the closing brace of such a module in the first column.
fn code(text: &str) -> String {
    let mut parts = text.split("#[cfg(test)]\nmod tests {\n");
    let before = parts.next().unwrap();
    let outside_tests = std::iter::once(before).chain(parts.map(|rest| rest.split_once("\n}\n").unwrap().1));
    outside_tests
        .flat_map(str::lines)
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The top-level names that the code of a module reaches, through `crate::` or through `depth` times `super::`.
/// A group of imports or a glob at the top level gives an empty name, which is in no layer.
fn imports(code: &str, depth: usize) -> Vec<&str> {
    let mut names = Vec::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for rest in code.split(&root).skip(1) {
            names.push(rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap());
        }
    }
    names
}

#[test]
fn every_folder_is_a_layer() {
    for entry in source_folder().read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(LAYERS.contains(&name.as_str()) || name == "lib.rs" || name == "main.rs", "src/{name} is no layer");
    }
}

#[test]
fn imports_go_one_way() {
    let (mut wrong, mut count) = (Vec::new(), 0);
    for (index, layer) in LAYERS.iter().enumerate() {
        for file in source_files(&source_folder().join(layer)) {
            let name = file.strip_prefix(source_folder()).unwrap();
            let depth = name.components().count() - usize::from(name.ends_with("mod.rs"));
            for import in imports(&code(&fs::read_to_string(&file).unwrap()), depth) {
                count += 1;
                if !LAYERS[..=index].contains(&import) {
                    wrong.push(format!("{} imports `{import}`", name.display()));
                }
            }
        }
    }
    assert!(wrong.is_empty() && count > 100, "{wrong:#?}, among {count} imports");
}

#[test]
fn each_library_stays_in_its_layers() {
    let of_files: &[&str] = &["base", "scan", "output"];
    let rules = [("hdf5::", of_files), ("hdf5_sys::", of_files), ("mpi::", &["cluster"])];
    for (library, allowed) in rules {
        for layer in LAYERS.iter().filter(|layer| !allowed.contains(layer)) {
            for file in source_files(&source_folder().join(layer)) {
                let code = code(&fs::read_to_string(&file).unwrap());
                assert!(!code.contains(library), "{} uses {library}", file.display());
            }
        }
    }
}

#[test]
fn the_search_finds_paths_anywhere_but_in_comments_and_tests() {
    let text = "use crate::a::B;\n/// crate::b\nfn f() { super::super::c::g(); super::h() }\n\
                #[cfg(test)]\nmod tests {\n    use crate::d;\n}\nuse crate::{e, f};\n";
    assert_eq!(imports(&code(text), 2), ["a", "", "c"]);
}
