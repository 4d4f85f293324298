//! The blocking methods, thread safety and cancellation.

use std::{fmt::Debug, thread};

use gapweave_core::*;
use pollster::block_on;

use crate::{assertions::*, fixtures::*, runners::*};

fn create_masked_frame() -> Frame {
    create_frame(&mask_randomly(&generate_correlated(300, 2, 1), 0.1, 4))
}

/// Compares the `Debug` representations, which are exact for floats and in which NaN equals NaN.
#[track_caller]
fn assert_identical<T: Debug>(actual: T, expected: T) {
    assert_eq!(format!("{actual:?}"), format!("{expected:?}"));
}

#[track_caller]
fn assert_cancelled<T>(result: Result<T>) {
    assert_rejected(result, ExpectedError::new(ErrorKind::Cancelled, "the task was cancelled"));
}

#[test]
fn blocking_methods_equal_the_async_functions() {
    let (frame, run_options) = (create_masked_frame(), RunOptions { seed: 7, ..RunOptions::default() });
    let options = options_with_epochs(2);
    let (model, summary) = Model::fit(&frame, &options, &run_options).unwrap();
    let (expected_model, expected_summary) =
        block_on(train(&frame, None, &options, &run_options, None, &mut |_| {})).unwrap();
    assert_eq!(model, expected_model);
    assert_identical(summary, expected_summary);

    let options = options_with_intervals();
    assert_identical(
        model.fill(&frame, &options, &run_options).unwrap(),
        block_on(fill(&frame, Some(&model), &options, &run_options, &mut |_| {})).unwrap(),
    );
    let options = ForecastOptions { steps: 5, intervals: Some(0.8), ..ForecastOptions::default() };
    assert_identical(
        model.forecast(&frame, &options, &run_options).unwrap(),
        block_on(forecast(&frame, Some(&model), &options, &run_options, &mut |_| {})).unwrap(),
    );
    let options = ScoreOptions { particles: Some(4) };
    assert_identical(
        model.score(&frame, &options, &run_options).unwrap(),
        block_on(score(&frame, Some(&model), &options, &run_options, &mut |_| {})).unwrap(),
    );
    let options = SampleOptions { count: Some(2), ..SampleOptions::default() };
    assert_identical(
        model.sample(&frame, &options, &run_options).unwrap(),
        block_on(sample(&frame, Some(&model), &options, &run_options, &mut |_| {})).unwrap(),
    );
}

/// This compiles only if `Model` is `Sync`, and `Model`, `RunOptions`, `Output`, `Summary` and `Error` are `Send`.
#[test]
fn model_is_shared_between_threads() {
    let frame = &create_masked_frame();
    let model = &thread::scope(|scope| scope.spawn(|| train_model(frame, &options_with_epochs(1))).join().unwrap());
    let expected = model.fill(frame, &options_with_intervals(), &RunOptions::default()).unwrap();
    thread::scope(|scope| {
        let spawn_fill = |options: FillOptions| {
            let run_options = RunOptions::default();
            scope.spawn(move || model.fill(frame, &options, &run_options))
        };
        let handles: Vec<_> = (0..3).map(|_| spawn_fill(options_with_intervals())).collect();
        let invalid_handle = spawn_fill(FillOptions { intervals: Some(2.0), ..FillOptions::default() });
        for handle in handles {
            assert_identical(&handle.join().unwrap().unwrap(), &expected);
        }
        assert_rejected(invalid_handle.join().unwrap(), ExpectedError::invalid_option("intervals", "got 2"));
    });
}

/// This compiles only if `Stream` and `Table` are `Send`.
#[test]
fn stream_and_table_move_to_another_thread() {
    let model = train_model(&create_masked_frame(), &options_with_epochs(1));
    let create_stream = || {
        let mut stream = Stream::new(&model, &StreamOptions::default()).unwrap();
        stream.push(Some(0), &[1.0, 2.0]).unwrap();
        stream
    };
    let mut stream = create_stream();
    let update = thread::spawn(move || stream.push(None, &[1.5, MISSING])).join().unwrap().unwrap();
    assert_identical(update, create_stream().push(None, &[1.5, MISSING]).unwrap());

    let table = Table::read(b"step,level\n1,2.50\n2,\n3,2.50\n".to_vec(), &ReadOptions::default()).unwrap();
    let handle = thread::spawn(move || {
        let (output, _) = fill_and_check(table.frame(), None, &FillOptions::default(), &options_with_fast_effort())?;
        table.write(&output)
    });
    assert_eq!(handle.join().unwrap().unwrap(), b"step,level\n1,2.50\n2,2.50\n3,2.50\n");
}

#[test]
fn progress_callback_cancels_training() {
    let frame = create_masked_frame();
    for family in [Family::Gbn, Family::Dmm, Family::Kalman] {
        let (run_options, mut late_event_count) = (RunOptions::default(), 0);
        let mut cancel_after_second_epoch = |progress: Progress| {
            late_event_count += usize::from(run_options.cancellation.is_cancelled());
            if progress.stage.id == "generative" && progress.done >= 2 {
                run_options.cancellation.cancel();
            }
        };
        let options = options_with_family(family, 50);
        assert_cancelled(block_on(train(&frame, None, &options, &run_options, None, &mut cancel_after_second_epoch)));
        assert_eq!(late_event_count, 0, "{family:?}");
    }
}

#[test]
fn cancelled_token_stops_a_fill_before_it_starts() {
    let (frame, run_options) = (create_masked_frame(), RunOptions::default());
    let model = train_model(&frame, &options_with_epochs(1));
    // Clones of a token share its flag.
    run_options.cancellation.clone().cancel();
    assert_cancelled(model.fill(&frame, &FillOptions::default(), &run_options));

    let mut event_count = 0;
    assert_cancelled(block_on(fill(&frame, None, &FillOptions::default(), &run_options, &mut |_| event_count += 1)));
    assert_eq!(event_count, 0);
}
