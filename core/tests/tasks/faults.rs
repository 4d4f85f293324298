//! Detection finds each kind of fault, and nothing in clean data.

use gapweave_core::*;
use pollster::block_on;

use crate::{fixtures::*, runners::*};

fn generate_clean() -> Vec<Vec<f64>> {
    let mut columns = generate_correlated(4000, 5, 8);
    columns.iter_mut().flatten().for_each(|value| *value += 30.0);
    columns
}

fn generate_faulty() -> Vec<Vec<f64>> {
    let mut columns = generate_clean();
    columns[0][100] += 13.0;
    let stuck_value = columns[1][500];
    columns[1][500..530].fill(stuck_value);
    columns[2][900..905].fill(0.0);
    columns[3][1500..1700].iter_mut().for_each(|value| *value += 6.0);
    (0..400).for_each(|row| columns[4][2500 + row] += 8.0 * row as f64 / 400.0);
    columns
}

fn detect_faults(columns: &[Vec<f64>]) -> Vec<Fault> {
    block_on(detect(&create_frame(columns), None, &options_with_fast_effort(), &mut |_| {})).unwrap().0
}

#[test]
fn each_fault_is_one_event_of_its_kind() {
    let events: Vec<_> = detect_faults(&generate_faulty())
        .iter()
        .map(|fault| (fault.column, fault.kind, fault.start / HOUR, fault.end / HOUR))
        .collect();
    let expected = [
        (0, FaultKind::Spike, 100, 100),
        (1, FaultKind::Stuck, 501, 529),
        (2, FaultKind::Dropout, 900, 904),
        (3, FaultKind::Shift, 1500, 1699),
    ];
    assert_eq!(events[..events.len().min(4)], expected);
    assert!(matches!(events[4..], [(4, FaultKind::Drift, 2500..2700, 2880..2920)]), "{events:?}");
    assert!(detect_faults(&generate_clean()).is_empty());
}

#[test]
fn repair_replaces_spikes_stuck_readings_and_dropouts() {
    let options = FillOptions { repair: true, ..FillOptions::default() };
    let (_, summary) =
        fill_and_check(&create_frame(&generate_faulty()), None, &options, &options_with_fast_effort()).unwrap();
    assert_eq!(Vec::from_iter(summary.columns.iter().map(|column| column.repaired_count)), [1, 29, 5, 0, 0]);
}

#[test]
fn peaks_in_a_volatile_period_are_no_spikes() {
    let (mut columns, noise) = (generate_clean(), generate_ar1(4000, 0.0, 3));
    (2000..2100).for_each(|row| columns[0][row] += 6.0 * noise[row].clamp(-1.5, 1.5));
    columns[0][100] += 9.0;
    let spikes = detect_faults(&columns).into_iter().filter(|fault| fault.kind == FaultKind::Spike);
    assert_eq!(Vec::from_iter(spikes.map(|fault| fault.start / HOUR)), [100]);
}
