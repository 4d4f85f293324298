//! Expands and validates each kernel in `wgsl/`, and generates the Rust modules that `src/lib.rs` includes.

mod codegen;
mod source;

use std::{env, error::Error, fs, io, path::Path};

use self::{codegen::Generator, source::Kernel};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=wgsl");
    let mut paths = fs::read_dir("wgsl")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wgsl"));
    paths.sort();

    let mut generator = Generator::default();
    for path in &paths {
        generator.add_kernel(&Kernel::load(path)?);
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("shaders.rs"), generator.finish())?)
}
