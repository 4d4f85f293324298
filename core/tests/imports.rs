//! Checks the import rules of `docs/architecture.md` against the `use` statements of `src/`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// Each top-level module, and the others that it may import. Every module may import `error`.
const ALLOWED_IMPORTS: [(&str, &str); 18] = [
    ("error", ""),
    ("limits", ""),
    ("math", ""),
    ("banded", "math"),
    ("storage", ""),
    ("data", "limits"),
    ("screening", "data math"),
    ("table", "data limits"),
    ("options", "data"),
    ("runtime", "options"),
    ("nn", "math storage"),
    ("training", "data math nn options runtime storage"),
    ("models", "banded data limits math nn options runtime storage training"),
    ("ensemble", "data models runtime training"),
    ("model", "data ensemble models options runtime"),
    ("format", "data ensemble limits model models storage"),
    ("stream", "data ensemble limits model models options"),
    ("pipeline", "data ensemble limits math model models options runtime screening storage training"),
];

/// The modules of `models` that any model and the ensemble may import.
const SHARED_MODEL_MODULES: [&str; 7] = ["density", "estimator", "imputer", "method", "registry", "residual", "var"];

/// The segments of a path from the crate root.
type ModulePath = Vec<String>;

/// Reads the source of each module under `directory`, without its tests.
fn read_modules(directory: &Path, parent: &ModulePath, modules: &mut BTreeMap<ModulePath, String>) {
    for entry in std::fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = if name == "mod" { parent.clone() } else { [&parent[..], &[name.into()]].concat() };
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if !["lib", "tests"].contains(&name) {
            modules.insert(module, std::fs::read_to_string(&path).unwrap());
        }
    }
}

/// Expands a `use` tree such as `a::{b, c::{d, e}}` to its paths.
fn expand_use_tree(tree: &str) -> Vec<ModulePath> {
    let (mut paths, mut current, mut prefix_lengths) = (vec![], ModulePath::new(), vec![0]);
    for token in tree
        .replace('{', " { ")
        .replace('}', " , } ")
        .replace(',', " , ")
        .replace("::", " ")
        .split_whitespace()
        .chain([","])
    {
        let prefix_length = *prefix_lengths.last().unwrap();
        match token {
            "{" => prefix_lengths.push(current.len()),
            "}" => {
                prefix_lengths.pop();
                current.truncate(*prefix_lengths.last().unwrap());
            }
            "," => {
                paths.extend((current.len() > prefix_length).then(|| current.clone()));
                current.truncate(prefix_length);
            }
            segment => current.push(segment.into()),
        }
    }
    paths
}

/// Returns the absolute paths of the top-level statements of `module` that start with `keyword`.
fn list_paths(module: &ModulePath, modules: &BTreeMap<ModulePath, String>, keyword: &str) -> Vec<ModulePath> {
    let statements = modules[module].split(&format!("\n{keyword} ")).skip(1).collect::<Vec<_>>();
    let to_absolute = |path: ModulePath| match path[0].as_str() {
        "crate" => Some(path[1..].to_vec()),
        "self" => Some([module, &path[1..]].concat()),
        "super" => {
            let depth = path.iter().take_while(|segment| *segment == "super").count();
            Some([&module[..module.len() - depth], &path[depth..]].concat())
        }
        _ => modules.contains_key(&[module, &path[..1]].concat()).then(|| [&module[..], &path].concat()),
    };
    statements
        .iter()
        .flat_map(|text| expand_use_tree(text.split(';').next().unwrap()))
        .filter_map(to_absolute)
        .collect()
}

/// Returns the module that defines the item at `path`, following re-exports.
fn find_definition(path: &ModulePath, modules: &BTreeMap<ModulePath, String>) -> ModulePath {
    let length = (1..=path.len()).rfind(|&length| modules.contains_key(&path[..length]));
    let module = path[..length.unwrap_or_else(|| panic!("{path:?} is imported through the crate root"))].to_vec();
    let reexport =
        list_paths(&module, modules, "pub use").into_iter().find(|export| export.last() == path.get(module.len()));
    reexport.map_or(module, |export| find_definition(&export, modules))
}

/// Returns the modules that each module imports, apart from its own ancestors and descendants.
fn read_import_graph() -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
    let mut modules = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &vec![], &mut modules);
    let list_imports = |module: &ModulePath| {
        let targets = list_paths(module, &modules, "use").into_iter().map(|path| find_definition(&path, &modules));
        targets.filter(|target| !target.starts_with(module) && !module.starts_with(target)).collect()
    };
    modules.keys().map(|module| (module.clone(), list_imports(module))).collect()
}

#[test]
fn imports_follow_the_layers() {
    let graph = read_import_graph();
    assert!(graph.values().map(BTreeSet::len).sum::<usize>() > 500, "the imports were not parsed");
    for (module, targets) in &graph {
        let (_, allowed) = ALLOWED_IMPORTS.iter().find(|(name, _)| *name == module[0]).expect("the module is listed");
        for target in targets {
            let is_allowed = allowed.split(' ').chain(["error", &module[0]]).any(|name| name == target[0]);
            assert!(is_allowed, "{module:?} must not import {target:?}");
            let is_other_model = target[0] == "models"
                && !SHARED_MODEL_MODULES.contains(&target[1].as_str())
                && module.get(1) != target.get(1);
            let knows_no_model = ["models", "ensemble", "stream"].contains(&module[0].as_str());
            assert!(!(is_other_model && knows_no_model), "{module:?} must not import the model {target:?}");
        }
    }
}

#[test]
fn there_is_no_import_cycle() {
    let mut graph = read_import_graph();
    // Removing the modules that import nothing remaining, or that nothing remaining imports, leaves only cycles.
    loop {
        let is_in_chain = |module: &ModulePath| {
            graph[module].iter().any(|target| graph.contains_key(target))
                && graph.values().any(|targets| targets.contains(module))
        };
        let removable: Vec<_> = graph.keys().filter(|module| !is_in_chain(module)).cloned().collect();
        if removable.is_empty() {
            break;
        }
        graph.retain(|module, _| !removable.contains(module));
    }
    assert!(graph.is_empty(), "these modules form import cycles: {:?}", graph.keys());
}
