//! Model files round-trip, and invalid ones are rejected.

use std::collections::BTreeMap;

use fastrand::Rng;
use gapweave_core::*;
use safetensors::Dtype;
use serde_json::Value;

use crate::{assertions::*, fixtures::*, runners::*, safetensors_file::*};

/// Trains a two-channel model with a hidden size of 4, for one epoch.
pub fn train_small_model(preset: Preset) -> Model {
    let options = match preset {
        Preset::Default => options_with_family(Family::Gbn, 1),
        Preset::Paper => {
            TrainOptions { cell: Some(RecurrentCell::Lstm), ..options_with_paper_preset(Family::GbnMixture, 1) }
        }
    };
    train_model(&create_frame(&generate_correlated(500, 2, 1)), &TrainOptions { hidden: Some(4), ..options })
}

/// Parses each format-1 fixture and its conversion to format 2. Returns them by name.
fn parse_fixtures_in_both_formats() -> BTreeMap<String, SafetensorsFile> {
    let mut files = BTreeMap::new();
    for NamedFile { name, bytes } in read_format_1_fixtures() {
        let model = Model::from_bytes(&bytes).unwrap();
        for (format, bytes) in [(1, bytes), (2, model.to_bytes(Precision::F32))] {
            let file = SafetensorsFile::parse(&bytes).unwrap();
            assert_eq!(parse_metadata(&file)["format"], format);
            // The unedited file must load, so that a rejection can only be due to an edit.
            assert!(Model::from_bytes(&file.to_bytes()).unwrap() == model, "{name}, format {format}");
            files.insert(format!("{name}, format {format}"), file);
        }
    }
    files
}

fn parse_metadata(file: &SafetensorsFile) -> Value {
    serde_json::from_str(&file.metadata_entries[METADATA_KEY]).unwrap()
}

/// Asserts that `file` is rejected although its checksum is valid, and returns the error's message.
#[track_caller]
fn assert_invalid_model(file: &SafetensorsFile, description: &str) -> String {
    let Err(error) = Model::from_bytes(&file.to_bytes()) else { panic!("{description}: the file was accepted") };
    assert_eq!(error.kind, ErrorKind::InvalidModel, "{description}");
    assert!(!error.message.contains("the file is corrupt"), "{description}: {error}");
    error.message
}

/// Collects the JSON pointer of one object at each level of `value`. A level is a pointer without its array indices.
fn collect_object_pointers(value: &Value, pointer: &str, level: &str, pointers: &mut BTreeMap<String, String>) {
    match value {
        Value::Object(fields) => {
            pointers.entry(level.into()).or_insert_with(|| pointer.into());
            for (key, child) in fields {
                collect_object_pointers(child, &format!("{pointer}/{key}"), &format!("{level}/{key}"), pointers);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_object_pointers(item, &format!("{pointer}/{index}"), level, pointers);
            }
        }
        _ => {}
    }
}

#[test]
fn trained_model_round_trips() {
    for preset in [Preset::Default, Preset::Paper] {
        assert_round_trips(&train_small_model(preset));
    }
}

#[test]
fn every_format_1_fixture_round_trips_through_format_2() {
    for NamedFile { name, bytes } in read_format_1_fixtures() {
        let model = Model::from_bytes(&bytes).unwrap();
        assert!(Model::from_bytes(&model.to_bytes(Precision::F32)).unwrap() == model, "{name}");
    }
}

#[test]
fn block_diagonal_model_is_smaller_in_format_2() {
    let format_1_bytes = read_format_1_fixtures().into_iter().find(|file| file.name == "blocks").unwrap().bytes;
    let format_2_bytes = Model::from_bytes(&format_1_bytes).unwrap().to_bytes(Precision::F32);
    let compute_size_ratio =
        |get_size: fn(&[u8]) -> usize| get_size(&format_2_bytes) as f64 / get_size(&format_1_bytes) as f64;
    let data_size_ratio = compute_size_ratio(|bytes| bytes.len() - get_data_offset(bytes));
    let file_size_ratio = compute_size_ratio(<[u8]>::len);
    // Only the block-diagonal tensors shrink, and the header is over a third of the format-1 file.
    assert!(data_size_ratio < 0.55 && file_size_ratio < 0.75, "data: {data_size_ratio}, file: {file_size_ratio}");
}

#[test]
fn truncated_file_is_rejected() {
    let bytes = train_small_model(Preset::Default).to_bytes(Precision::F16);
    for length in (0..bytes.len()).step_by(97) {
        assert_rejected(Model::from_bytes(&bytes[..length]), ExpectedError::new(ErrorKind::InvalidModel, "corrupt"));
    }
}

#[test]
fn newer_format_is_rejected() {
    let mut bytes = train_small_model(Preset::Default).to_bytes(Precision::F16);
    let pattern = br#"format\":2"#;
    let version_index = bytes.windows(pattern.len()).position(|window| window == pattern).unwrap() + pattern.len() - 1;
    bytes[version_index] = b'9';
    let message = "`format` is 9, and this version reads 1..=2; upgrade Gapweave";
    assert_rejected(Model::from_bytes(&bytes), ExpectedError::new(ErrorKind::InvalidModel, message));
}

#[test]
fn stored_checksum_is_the_crc32_of_the_metadata_and_the_tensors() {
    let model = train_small_model(Preset::Default);
    for precision in [Precision::F32, Precision::F16] {
        let file = SafetensorsFile::parse(&model.to_bytes(precision)).unwrap();
        let checksum = &file.tensors[CHECKSUM_TENSOR];
        assert_eq!((checksum.dtype, &checksum.shape[..]), (Dtype::U32, &[1][..]));
        assert_eq!(checksum.data, file.compute_checksum().to_le_bytes(), "{precision:?}");
    }
}

#[test]
fn single_byte_corruption_is_rejected_or_gives_an_equal_model() {
    let model = train_small_model(Preset::Default);
    let (bytes, mut rng) = (model.to_bytes(Precision::F32), Rng::with_seed(0));
    let data_offset = get_data_offset(&bytes);
    for byte_range in [0..data_offset, data_offset..bytes.len()] {
        for _ in 0..400 {
            // A single-bit flip often keeps the header valid JSON, so that only the checksum can detect it.
            let flipped_bits = if rng.bool() { 1 << rng.u8(..8) } else { rng.u8(1..) };
            let (index, mut corrupted) = (rng.usize(byte_range.clone()), bytes.clone());
            corrupted[index] ^= flipped_bits;
            match Model::from_bytes(&corrupted) {
                Ok(actual) => assert!(actual == model, "byte {index} XOR {flipped_bits:#04x} changed the model"),
                Err(error) => assert_eq!(error.kind, ErrorKind::InvalidModel, "byte {index}: {error}"),
            }
        }
    }
}

#[test]
fn unknown_key_is_rejected_at_every_object_level_in_both_formats() {
    for (name, file) in parse_fixtures_in_both_formats() {
        let (metadata, mut pointers) = (parse_metadata(&file), BTreeMap::new());
        collect_object_pointers(&metadata, "", "", &mut pointers);
        assert!(pointers.len() >= 5, "{name}: {pointers:?}");
        for pointer in pointers.values() {
            let (mut edited_metadata, mut edited_file) = (metadata.clone(), file.clone());
            edited_metadata.pointer_mut(pointer).unwrap()["unknown_key"] = 1.into();
            edited_file.metadata_entries.insert(METADATA_KEY.into(), edited_metadata.to_string());
            assert_invalid_model(&edited_file, &format!("{name}, unknown key in {pointer:?}"));
        }

        let mut edited_file = file;
        edited_file.metadata_entries.insert("unknown_key".into(), "1".into());
        let message = assert_invalid_model(&edited_file, &name);
        assert!(message.contains(r#"unknown key "unknown_key""#), "{name}: {message}");
    }
}

#[test]
fn missing_tensor_is_rejected_in_both_formats() {
    for (name, file) in parse_fixtures_in_both_formats() {
        for tensor_name in file.tensors.keys() {
            let mut edited_file = file.clone();
            edited_file.tensors.remove(tensor_name);
            if tensor_name == CHECKSUM_TENSOR {
                let expected = ExpectedError::new(ErrorKind::InvalidModel, "it has no checksum");
                assert_rejected(Model::from_bytes(&edited_file.to_bytes()), expected);
            } else {
                let message = assert_invalid_model(&edited_file, &format!("{name}, without {tensor_name}"));
                assert!(message.contains("is missing"), "{name}, without {tensor_name}: {message}");
            }
        }
    }
}

#[test]
fn unused_tensor_is_rejected_in_both_formats() {
    for (name, file) in parse_fixtures_in_both_formats() {
        // The second name has a valid prefix, which the migration from format 1 recognises.
        for tensor_name in ["unused".to_owned(), format!("{}.unused", file.tensors.keys().next().unwrap())] {
            let mut edited_file = file.clone();
            edited_file.tensors.insert(tensor_name, Tensor { dtype: Dtype::F32, shape: vec![1], data: vec![0; 4] });
            let message = assert_invalid_model(&edited_file, &name);
            assert!(message.contains(r#"unused" does not belong to the model"#), "{name}: {message}");
        }
    }
}
