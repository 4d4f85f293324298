//! Reads a kernel's WGSL source, expands its includes and validates the result.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use naga::{
    Module,
    valid::{Capabilities, ValidationFlags, Validator},
};

/// The keywords of the declarations that can get a Rust counterpart.
const DECLARATION_KEYWORDS: [&str; 4] = ["alias", "const", "override", "struct"];

/// A kernel that is valid in WebGPU with no optional capability.
pub struct Kernel {
    /// The file stem.
    pub name: String,
    /// The source with includes expanded, and without comments or indentation.
    pub source: String,
    pub module: Module,
    /// The file that declares each type and constant.
    pub declaring_files: HashMap<String, PathBuf>,
}

impl Kernel {
    /// Panics with naga's diagnostic if the kernel is invalid.
    pub fn load(path: &Path) -> io::Result<Self> {
        let mut declaring_files = HashMap::new();
        let source = expand_includes(path, &mut declaring_files)?;
        let module = parse_and_validate(&source, path);
        Ok(Self { name: get_file_stem(path), source, module, declaring_files })
    }
}

pub fn get_file_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Replaces each `#include NAME` line with `wgsl/shared/NAME.wgsl`, and removes comments and indentation.
fn expand_includes(path: &Path, declaring_files: &mut HashMap<String, PathBuf>) -> io::Result<String> {
    let mut source = String::new();
    for line in fs::read_to_string(path)?.lines() {
        let code = line.split("//").next().unwrap_or_default().trim();
        if let Some(name) = code.strip_prefix("#include ") {
            source += &expand_includes(Path::new(&format!("wgsl/shared/{name}.wgsl")), declaring_files)?;
        } else if !code.is_empty() {
            declaring_files.extend(parse_declared_name(code).map(|name| (name.into(), path.into())));
            source.extend([code, "\n"]);
        }
    }
    Ok(source)
}

fn parse_declared_name(line: &str) -> Option<&str> {
    let (keyword, declaration) = line.split_once(' ')?;
    declaration.split([' ', ':']).next().filter(|_| DECLARATION_KEYWORDS.contains(&keyword))
}

fn parse_and_validate(source: &str, path: &Path) -> Module {
    let path = path.to_string_lossy();
    let module = naga::front::wgsl::parse_str(source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string_with_path(source, &path)));
    if let Err(error) = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module) {
        panic!("{}", error.emit_to_string_with_path(source, &path));
    }
    module
}
