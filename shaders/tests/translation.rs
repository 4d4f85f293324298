//! Checks that every kernel translates for Metal, Direct3D and Vulkan, although one machine cannot run all three.

use std::error::Error;

use gapweave_shaders::shared::recurrence::{HIDDEN_SIZE, UNITS_PER_TILE};
use naga::{
    Module, ShaderStage,
    back::{PipelineConstants, hlsl, msl, pipeline_constants::process_overrides, spv},
    valid::{Capabilities, ModuleInfo, ValidationFlags, Validator},
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The default values, a recurrent layer with an odd size, and a layer that spans several workgroups.
const OVERRIDE_SETS: [&[(&str, f64)]; 3] =
    [&[], &[(HIDDEN_SIZE, 50.0), (UNITS_PER_TILE, 64.0)], &[(HIDDEN_SIZE, 300.0), (UNITS_PER_TILE, 32.0)]];

/// Parses `source`, and applies those `overrides` that it declares.
fn parse_with_overrides(source: &str, overrides: &[(&str, f64)]) -> Result<(Module, ModuleInfo)> {
    let module = naga::front::wgsl::parse_str(source)?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module)?;
    let is_declared = |name| module.overrides.iter().any(|(_, constant)| constant.name.as_deref() == Some(name));
    let constants: PipelineConstants =
        overrides.iter().filter(|&&(name, _)| is_declared(name)).map(|&(name, value)| (name.into(), value)).collect();
    let (module, info) = process_overrides(&module, &info, Some((ShaderStage::Compute, "main")), &constants)?;
    Ok((module.into_owned(), info.into_owned()))
}

/// `translate` returns whether its output has a compute entry point.
fn assert_all_kernels_translate(translate: impl Fn(&Module, &ModuleInfo) -> Result<bool>) {
    assert!(!gapweave_shaders::ALL.is_empty());
    for shader in gapweave_shaders::ALL {
        for overrides in OVERRIDE_SETS {
            let result =
                parse_with_overrides(shader.source, overrides).and_then(|(module, info)| translate(&module, &info));
            assert!(matches!(result, Ok(true)), "{} with {overrides:?}: {result:?}", shader.name);
        }
    }
}

#[test]
fn kernels_translate_to_msl() {
    let options = msl::Options { lang_version: (2, 0), ..Default::default() };
    assert_all_kernels_translate(|module, info| {
        let (text, translation) = msl::write_string(module, info, &options, &Default::default())?;
        // `write_string` omits an entry point that fails to translate, and reports the error only here.
        translation.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
        Ok(text.contains("kernel void main"))
    });
}

#[test]
fn kernels_translate_to_hlsl() {
    assert_all_kernels_translate(|module, info| {
        let mut text = String::new();
        let reflection =
            hlsl::Writer::new(&mut text, &Default::default(), &Default::default()).write(module, info, None)?;
        reflection.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
        Ok(text.contains("[numthreads("))
    });
}

#[test]
fn kernels_translate_to_spirv() {
    let pipeline = spv::PipelineOptions { shader_stage: ShaderStage::Compute, entry_point: "main".into() };
    assert_all_kernels_translate(|module, info| {
        Ok(spv::write_vec(module, info, &Default::default(), Some(&pipeline))?.contains(&u32::from_le_bytes(*b"main")))
    });
}
