//! Gapweave's WGSL kernels and their Rust interfaces. The build script validates the kernels and generates the
//! interfaces from them, so a mismatch between a kernel and its host code is a compile error.
//!
//! Each file in `wgsl/` is one kernel, whose entry point is `main`. Bind group 0 holds the dispatch's uniforms and the
//! batch's sequence table (`wgsl/shared/chunk.wgsl`). Bind group 1 holds the kernel's own buffers.
//!
//! Each WGSL file has a module of the same name, with these items:
//!
//! | WGSL | Rust |
//! | --- | --- |
//! | A struct in a uniform or storage buffer | A `#[repr(C)]` struct with the same field offsets |
//! | An alias of `u32`, which stands for an enum | A newtype |
//! | A constant of type `u32`, `f32` or such an alias | A constant |
//! | An override | Its key |
//! | A kernel | `SHADER`, and a `Bindings` struct with a field for each buffer of bind group 1 |

#![warn(missing_docs)]

/// A compute kernel.
#[derive(Debug)]
pub struct Shader {
    /// The stem of the kernel's file name.
    pub name: &'static str,
    /// The WGSL source, with includes expanded.
    pub source: &'static str,
    /// Whether the kernel may write to each binding of bind group 1.
    pub is_writable: &'static [bool],
}

/// A kernel's buffers, each of type `B`.
pub trait KernelBindings<B> {
    /// The kernel that declares these bindings.
    const SHADER: &'static Shader;

    /// Returns the buffers in binding order.
    fn into_buffers(self) -> Vec<B>;
}

impl From<bool> for shared::chunk::Flag {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

include!(concat!(env!("OUT_DIR"), "/shaders.rs"));
