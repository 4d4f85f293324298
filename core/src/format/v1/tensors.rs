//! Migrates the tensors' names and layouts.

use serde_json::Value;

use crate::{
    error::{Error, Result},
    models::var::BlockLayout,
    storage::{StoredTensor, TensorStore},
};

/// The first matching prefix of a name is replaced.
const PREFIXES: [(&str, &str); 20] = [
    ("linear.", "var."),
    ("seasonal.", "seasonal_ar."),
    ("generative.", "autoregressive."),
    ("two_way.0.embed", "bigru.embedding"),
    ("two_way.0.gru.0.", "bigru.gru."),
    ("two_way.0.inner.clues", "bigru.mlp.features"),
    ("two_way.0.inner.", "bigru.mlp."),
    ("two_way.0.", "bigru."),
    ("latent.inference.left.", "state_space.inference.forward."),
    ("latent.inference.right.", "state_space.inference.backward."),
    ("latent.memory.", "state_space.decoder."),
    ("latent.emission.centre.", "state_space.emission.location."),
    ("latent.emission.first", "state_space.emission.hidden.0"),
    ("latent.emission.second", "state_space.emission.hidden.1"),
    ("latent.posterior.guess.", "state_space.posterior.input_imputation."),
    ("latent.nade.start.", "state_space.nade.initial."),
    ("latent.nade.in.", "state_space.nade.input."),
    ("latent.nade.out.", "state_space.nade.output."),
    ("latent.first.", "state_space.initial_"),
    ("latent.", "state_space."),
];

/// Then the first matching suffix is replaced.
const SUFFIXES: [(&str, &str); 9] = [
    (".shares.inner", ".mixture_weights.hidden"),
    (".shares.outer", ".mixture_weights.output"),
    (".inner", ".hidden"),
    (".outer", ".output"),
    (".own", ".diagonal"),
    (".cross", ".full"),
    (".whiten", ".whitening"),
    (".drift", ".process_covariance"),
    (".noise", ".observation_variances"),
];

/// `metadata` is already in format 2.
pub fn migrate_tensors(tensors: TensorStore, metadata: &Value) -> Result<TensorStore> {
    let (model, mut migrated) = (&metadata["model"], TensorStore::default());
    let is_kalman = model["state_space"]["dynamics"]["family"] == "kalman";
    for (old_name, mut tensor) in tensors.into_tensors() {
        let unused = || Error::invalid_model(format!("tensor {old_name:?} does not belong to the model"));
        let name = rename_tensor(&old_name).ok_or_else(unused)?;
        if is_kalman {
            remove_bias_row(&mut tensor);
        } else if name.ends_with(".full") || name.ends_with(".whitening") {
            let ensemble = &model["ensemble"];
            let lags = if name.starts_with("var.") { &ensemble["var"] } else { &ensemble["methods"]["seasonal_ar"] };
            pack_blocks(&old_name, &mut tensor, lags["block_width"].as_u64())?;
        }
        if migrated.remove(&name).is_some() {
            return Err(unused());
        }
        migrated.insert(name, tensor.shape, tensor.values);
    }
    Ok(migrated)
}

fn rename_tensor(name: &str) -> Option<String> {
    let name = PREFIXES.iter().find_map(|(old, new)| Some(format!("{new}{}", name.strip_prefix(old)?)))?;
    Some(SUFFIXES.iter().find_map(|(old, new)| Some(format!("{}{new}", name.strip_suffix(old)?))).unwrap_or(name))
}

/// A matrix of the family `kalman` was stored as a layer, with a last row of zeros for the bias.
fn remove_bias_row(tensor: &mut StoredTensor) {
    if let [1, row_count @ (1..), column_count] = tensor.shape[..] {
        tensor.shape = vec![row_count - 1, column_count];
        tensor.values.truncate((row_count - 1) * column_count);
    }
}

/// Block-diagonal matrices were stored in full. A tensor with an invalid shape is left for format 2 to reject.
fn pack_blocks(name: &str, tensor: &mut StoredTensor, block_width: Option<u64>) -> Result<()> {
    if let [.., row_count, channel_count] = &mut tensor.shape[..]
        && row_count == channel_count
        && let Some(width) = block_width.filter(|width| (1..=*channel_count as u64).contains(width))
    {
        let layout = BlockLayout::new(*channel_count, Some(width as usize));
        let packed = layout.pack(&tensor.values);
        if layout.unpack(&packed) != tensor.values {
            return Err(Error::invalid_model(format!(
                "tensor {name:?} has a value outside its blocks, expected zeros"
            )));
        }
        (*channel_count, tensor.values) = (layout.width, packed);
    }
    Ok(())
}
