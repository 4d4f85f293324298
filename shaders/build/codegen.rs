//! Generates Rust declarations from naga's modules. `src/lib.rs` describes the output.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use naga::{AddressSpace, Expression, Handle, Literal, Scalar, StorageAccess, StructMember, Type, TypeInner};

use crate::source::{Kernel, get_file_stem};

const SHARED_DIRECTORY: &str = "wgsl/shared";
/// The bind group of a kernel's own buffers.
const KERNEL_BIND_GROUP: u32 = 1;
const POD_DERIVES: &str = "#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]";

/// Collects the Rust items of all kernels, grouped by the WGSL file that declares them.
#[derive(Default)]
pub struct Generator {
    /// The code of each item, by file and then by item name.
    items: BTreeMap<PathBuf, BTreeMap<String, String>>,
    kernel_names: Vec<String>,
}

impl Generator {
    pub fn add_kernel(&mut self, kernel: &Kernel) {
        self.add_constants(kernel);
        for (_, variable) in kernel.module.global_variables.iter() {
            match (variable.space, &kernel.module.types[variable.ty].inner) {
                (AddressSpace::Uniform, TypeInner::Struct { members, .. }) => self.add_uniforms(kernel, members),
                (AddressSpace::Storage { .. }, &TypeInner::Array { base, stride, .. }) => {
                    self.add_array_element(kernel, base, stride);
                }
                _ => {}
            }
        }
        self.add_bindings(kernel);
        self.kernel_names.push(kernel.name.clone());
    }

    /// Returns the generated source.
    pub fn finish(self) -> String {
        let (mut kernel_modules, mut shared_modules) = (String::new(), String::new());
        for (file, items) in self.items {
            let modules = if file.starts_with(SHARED_DIRECTORY) { &mut shared_modules } else { &mut kernel_modules };
            let body: String = items.into_values().collect();
            *modules += &format!("/// The interface of `{}`.\n", file.display());
            *modules += &format!("pub mod {} {{\n{body}}}\n", get_file_stem(&file));
        }
        let shaders: String = self.kernel_names.iter().map(|name| format!("&{name}::SHADER, ")).collect();
        format!(
            "{kernel_modules}\
             /// The declarations that several kernels include.\npub mod shared {{\n{shared_modules}}}\n\
             /// Every kernel.\npub static ALL: &[&Shader] = &[{shaders}];\n"
        )
    }

    /// Panics if a shared file's item depends on which kernel includes it.
    fn add_item(&mut self, file: &Path, name: &str, code: String) {
        let existing = self.items.entry(file.into()).or_default().entry(name.into()).or_insert_with(|| code.clone());
        assert_eq!(*existing, code, "`{name}` in {} differs between kernels", file.display());
    }

    /// Adds the `u32` and `f32` constants, and the names of the pipeline-overridable constants.
    fn add_constants(&mut self, kernel: &Kernel) {
        for (_, constant) in kernel.module.constants.iter() {
            let Some(name) = &constant.name else { continue };
            let literal = match kernel.module.global_expressions[constant.init] {
                Expression::Literal(Literal::U32(value)) => value.to_string(),
                Expression::Literal(Literal::F32(value)) => format!("{value:?}"),
                _ => continue,
            };
            let rust_type = self.add_type(kernel, constant.ty);
            let is_newtype = rust_type.starts_with("crate::");
            let value = if is_newtype { format!("{rust_type}({literal})") } else { literal };
            let code = format!("/// The WGSL constant `{name}`.\npub const {name}: {rust_type} = {value};\n");
            self.add_item(&kernel.declaring_files[name], name, code);
        }
        for name in kernel.module.overrides.iter().filter_map(|(_, constant)| constant.name.as_ref()) {
            let code = format!("/// The key of the WGSL override `{name}`.\npub const {name}: &str = {name:?};\n");
            self.add_item(&kernel.declaring_files[name], name, code);
        }
    }

    /// Adds each member's type and byte offset. The host writes the members separately, so they may end in padding.
    fn add_uniforms(&mut self, kernel: &Kernel, members: &[StructMember]) {
        for member in members {
            self.add_type(kernel, member.ty);
            let name = format!("{}_OFFSET", get_member_name(member).to_uppercase());
            let code =
                format!("/// A member's byte offset in `Uniforms`.\npub const {name}: usize = {};\n", member.offset);
            self.add_item(&kernel.declaring_files["Uniforms"], &name, code);
        }
    }

    /// Adds the element type of a storage array if it is a struct, and asserts that its size is the array's stride.
    fn add_array_element(&mut self, kernel: &Kernel, element: Handle<Type>, stride: u32) {
        if let Type { name: Some(name), inner: TypeInner::Struct { .. } } = &kernel.module.types[element] {
            self.add_type(kernel, element);
            let code = format!("const _: () = assert!(size_of::<{name}>() == {stride});\n");
            self.add_item(&kernel.declaring_files[name], &format!("{name} size"), code);
        }
    }

    /// Adds a type's declaration if it needs one, and returns its Rust path.
    fn add_type(&mut self, kernel: &Kernel, handle: Handle<Type>) -> String {
        let Type { name, inner } = &kernel.module.types[handle];
        let declared_name = name.as_deref().filter(|&name| kernel.declaring_files.contains_key(name));
        let (name, code) = match (declared_name, inner) {
            (None, TypeInner::Scalar(Scalar::U32)) => return "u32".into(),
            (None, TypeInner::Scalar(Scalar::F32)) => return "f32".into(),
            (Some(name), TypeInner::Scalar(Scalar::U32)) => (name, format_newtype(name)),
            (Some(name), TypeInner::Struct { members, .. }) => (name, self.format_struct(kernel, name, members)),
            _ => panic!("{}.wgsl shares the unsupported type {inner:?} with the host", kernel.name),
        };
        let file = &kernel.declaring_files[name];
        self.add_item(file, name, code);
        let parent = if file.starts_with(SHARED_DIRECTORY) { "crate::shared" } else { "crate" };
        format!("{parent}::{}::{name}", get_file_stem(file))
    }

    /// Formats a `repr(C)` struct, with a compile-time assertion that each field has its WGSL offset.
    fn format_struct(&mut self, kernel: &Kernel, name: &str, members: &[StructMember]) -> String {
        let (mut fields, mut assertions) = (String::new(), String::new());
        for member in members {
            let (field, offset) = (get_member_name(member), member.offset);
            fields += &format!("/// The WGSL member `{field}`.\npub {field}: {},\n", self.add_type(kernel, member.ty));
            assertions += &format!("const _: () = assert!(std::mem::offset_of!({name}, {field}) == {offset});\n");
        }
        format!(
            "/// The WGSL struct `{name}`.\n{POD_DERIVES}\n#[repr(C)]\npub struct {name} {{\n{fields}}}\n{assertions}"
        )
    }

    /// Adds the kernel's `SHADER` and its `Bindings` struct.
    fn add_bindings(&mut self, kernel: &Kernel) {
        let Kernel { name, source, .. } = kernel;
        let (mut fields, mut field_values, mut is_writable) = (String::new(), String::new(), vec![]);
        for binding in list_storage_bindings(kernel) {
            fields += &format!("/// Binding {}.\npub {}: B,\n", binding.index, binding.name);
            field_values += &format!("self.{}, ", binding.name);
            is_writable.push(binding.is_writable);
        }
        let code = format!(
            "/// The kernel's source and binding layout.\n\
             pub static SHADER: crate::Shader =\n\
             crate::Shader {{ name: {name:?}, source: {source:?}, is_writable: &{is_writable:?} }};\n\
             /// The buffers of bind group {KERNEL_BIND_GROUP}.\n\
             pub struct Bindings<B> {{\n{fields}}}\n\
             impl<B> crate::KernelBindings<B> for Bindings<B> {{\n\
             const SHADER: &'static crate::Shader = &SHADER;\n\
             fn into_buffers(self) -> Vec<B> {{ vec![{field_values}] }}\n}}\n"
        );
        self.add_item(Path::new(&format!("wgsl/{name}.wgsl")), "Bindings", code);
    }
}

struct StorageBinding<'a> {
    index: u32,
    name: &'a str,
    is_writable: bool,
}

/// Lists the kernel's own buffers in binding order. Panics unless their indices count up from 0.
fn list_storage_bindings(kernel: &Kernel) -> Vec<StorageBinding<'_>> {
    let mut bindings = vec![];
    for (_, variable) in kernel.module.global_variables.iter() {
        if let AddressSpace::Storage { access } = variable.space
            && let (Some(name), Some(resource)) = (&variable.name, &variable.binding)
            && resource.group == KERNEL_BIND_GROUP
        {
            let is_writable = access.contains(StorageAccess::STORE);
            bindings.push(StorageBinding { index: resource.binding, name, is_writable });
        }
    }
    bindings.sort_by_key(|binding| binding.index);
    for (expected, StorageBinding { index, name, .. }) in (0..).zip(&bindings) {
        assert_eq!(*index, expected, "`{name}` in {}.wgsl has binding {index}, expected {expected}", kernel.name);
    }
    bindings
}

/// Formats an alias of `u32` as a newtype, so that other crates can use only its WGSL constants.
fn format_newtype(name: &str) -> String {
    format!("/// The WGSL alias `{name}`.\n{POD_DERIVES}\n#[repr(transparent)]\npub struct {name}(pub(crate) u32);\n")
}

fn get_member_name(member: &StructMember) -> &str {
    member.name.as_deref().expect("a WGSL struct member has a name")
}
