//! A mutated model file is rejected, or gives a model that runs. It never causes a panic.
//!
//! The environment variable `FUZZ_CASES` overrides each test's number of cases.

use fastrand::Rng;
use gapweave_core::*;

use crate::{fixtures::*, metrics::*, model_file::train_small_model, runners::*, safetensors_file::*};

const ROW_COUNT: usize = 40;
/// The rows before this index have no gap.
const FIRST_GAP_ROW: usize = 9;

/// A valid model file, and a frame that matches its schema.
struct FuzzTarget {
    file: NamedFile,
    frame: Frame,
}

/// Masks an interior gap and a trailing gap in every column.
fn mask_gaps(mut frame: Frame) -> Frame {
    for column in &mut frame.columns {
        column.values = mask_rows(&mask_rows(&column.values, 35..ROW_COUNT), FIRST_GAP_ROW..12);
    }
    frame
}

/// Finds the header's digits that are not deep inside a long number. They include sizes, lags, offsets and exponents.
fn find_leading_digit_indices(bytes: &[u8]) -> Vec<usize> {
    (LENGTH_PREFIX_SIZE + 3..get_data_offset(bytes))
        .filter(|&index| bytes[index].is_ascii_digit() && !bytes[index - 3..index].iter().all(u8::is_ascii_digit))
        .collect()
}

/// Mutates 1 to 3 bytes of a target in each case. The checksum is recomputed, so that the mutation reaches the
/// validation and the tasks. Asserts that at least `min_fill_count` mutants of each target complete a fill.
fn fuzz_targets(targets: &[FuzzTarget], default_case_count: usize, min_fill_count: usize) {
    let case_count = std::env::var("FUZZ_CASES").map_or(default_case_count, |count| count.parse().unwrap());
    let mut rng = Rng::with_seed(0);
    for FuzzTarget { file, frame } in targets {
        let (digit_indices, mut fill_count) = (find_leading_digit_indices(&file.bytes), 0);
        for _ in 0..case_count / targets.len() {
            let mut bytes = file.bytes.clone();
            for _ in 0..rng.u8(1..4) {
                match rng.u8(..4) {
                    0 => bytes[rng.usize(..file.bytes.len())] = rng.u8(..),
                    _ => bytes[*rng.choice(&digit_indices).unwrap()] = *rng.choice(b"0123456789-e").unwrap(),
                }
            }
            update_checksum(&mut bytes);
            match Model::from_bytes(&bytes) {
                Ok(model) => fill_count += usize::from(bytes != file.bytes && run_and_check_tasks(&model, frame)),
                Err(error) => assert_eq!(error.kind, ErrorKind::InvalidModel, "{}: {error}", file.name),
            }
        }
        assert!(fill_count >= min_fill_count, "{}: only {fill_count} mutants completed a fill", file.name);
    }
}

/// Converts `result` to an option. An error's message must be one line.
fn accept_single_line_error<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert!(!error.to_string().contains('\n'), "{error}")).ok()
}

/// Asserts that each task either fails, or returns finite values and preserves the readings. Returns whether the fill
/// imputed every cell.
fn run_and_check_tasks(model: &Model, frame: &Frame) -> bool {
    assert!(!model.describe().components.is_empty());
    let run_options = RunOptions::default();

    let options = FillOptions { intervals: model.has_intervals().then_some(0.9), ..FillOptions::default() };
    let fill_output = accept_single_line_error(model.fill(frame, &options, &run_options)).map(|(output, _)| output);
    for (column, input_column) in fill_output.iter().flat_map(|output| output.columns.iter().zip(&frame.columns)) {
        let mut cells = column.values.iter().zip(&input_column.values);
        assert!(cells.all(|(value, reading)| reading.is_nan() || value == reading));
        assert!(find_filled_rows(column).all(|row| column.values[row].is_finite()));
    }

    let options = options_with_particles(model, 2);
    if let Some((output, _)) = accept_single_line_error(model.score(frame, &options, &run_options)) {
        let log_likelihoods = &output.log_likelihood.unwrap()[..FIRST_GAP_ROW];
        assert!(log_likelihoods.iter().all(|value| value.is_finite()), "{:?}", model.schema());
    }

    let mut readings = vec![MISSING; frame.columns.len()];
    readings[0] = 1.0;
    let update = Stream::new(model, &StreamOptions::default()).and_then(|mut stream| stream.push(Some(0), &readings));
    if let Some(update) = accept_single_line_error(update) {
        assert_eq!(update.intervals[0], PredictionInterval { lower: 1.0, value: 1.0, upper: 1.0 });
    }

    fill_output
        .is_some_and(|output| output.columns.iter().flat_map(|column| &column.values).all(|value| value.is_finite()))
}

#[test]
fn mutated_format_2_file_is_rejected_or_runs() {
    let frame = mask_gaps(create_frame(&vec![generate_correlated(ROW_COUNT, 1, 2).remove(0); 2]));
    let create_target = |name: String, model: Model| FuzzTarget {
        file: NamedFile { name, bytes: model.to_bytes(Precision::F16) },
        frame: frame.clone(),
    };
    let mut targets = vec![];
    for preset in [Preset::Default, Preset::Paper] {
        targets.push(create_target(format!("{preset:?}"), train_small_model(preset)));
    }
    for family in [Family::Kalman, Family::DmmAug, Family::Storn, Family::Tsbn] {
        let options = TrainOptions { states: Some(2), ..options_with_family(family, 1) };
        let model = train_model(&create_frame(&generate_correlated(200, 2, 1)), &options);
        targets.push(create_target(format!("{family:?}"), model));
    }
    fuzz_targets(&targets, 3000, 10);
}

#[test]
fn mutated_format_1_file_is_rejected_or_runs() {
    let create_target = |file: NamedFile| {
        let model = Model::from_bytes(&file.bytes).unwrap();
        let mut frame = model.schema().create_template(ROW_COUNT).unwrap();
        let mut rng = Rng::with_seed(1);
        for sensor in model.schema().sensors.iter().filter(|sensor| sensor.kind == Kind::Continuous) {
            let column = frame.columns.iter_mut().find(|column| column.name == sensor.name).unwrap();
            column.values.iter_mut().for_each(|value| *value += 0.1 * sensor.std_dev() * sample_normal(&mut rng));
        }
        FuzzTarget { file, frame: mask_gaps(frame) }
    };
    let targets: Vec<_> = read_format_1_fixtures().into_iter().map(create_target).collect();
    fuzz_targets(&targets, 1200, 3);
}
