//! Missing-value tokens and numeric sentinels.

use crate::*;

/// Counts the gaps in a column of 40 readings from `min` to `max`, followed by the space-separated `extra_cells`.
fn count_gaps(min: f64, max: f64, extra_cells: &str, options_json: &str) -> usize {
    let readings = (0..40).map(|row| format!("{:.1}", min + (max - min) * f64::from(row * 7 % 40) / 39.0));
    let rows: String = readings
        .chain(extra_cells.split(' ').map(String::from))
        .enumerate()
        .map(|(row, text)| format!("{row},{text}\n"))
        .collect();
    let table = Table::read(format!("step,a\n{rows}").into(), &parse_options(options_json)).unwrap();
    table.frame().columns[0].values.iter().filter(|value| value.is_nan()).count()
}

#[test]
fn missing_value_tokens_are_gaps() {
    assert_eq!(count_gaps(0.0, 1.0, "NA nan \"NAN\" null MM unavailable #N/A None - inf -INF", "{}"), 11);
}

#[test]
fn repeated_isolated_extremes_are_sentinels() {
    for (min, max, sentinels) in [
        (-300.0, 400.0, "-9999 -9999.0"),
        (2.0, 1400.0, "-200 -200"),
        (0.0, 15.0, "99.0 99.00"),
        (0.0, 360.0, "999 999"),
        (10.0, 20.0, "-9999 -6999 -6999 9999 9999"),
        (10.0, 20.0, "-555 -555 -555"),
        (10.0, 20.0, "9.96921e36 9.96921e36"),
        (10.0, 20.0, "-9999"),
    ] {
        assert_eq!(count_gaps(min, max, sentinels, "{}"), sentinels.split(' ').count(), "{sentinels}");
    }
}

#[test]
fn plausible_extremes_are_readings() {
    for (min, max, readings) in [
        (500.0, 900.0, "0 0 0"),
        (20.0, 50.0, "100 100 100"),
        (1010.0, 1020.0, "999 999"),
        (950.0, 970.0, "999 999"),
        (20.0, 90.0, "99 99"),
        (-190.0, 0.0, "-200 -200"),
        (0.0, 15.0, "99"),
        (0.0, 0.0, "99 99 99"),
        (0.0, 3.0, "2000 2000 2000"),
    ] {
        assert_eq!(count_gaps(min, max, readings, "{}"), 0, "{readings}");
    }
}

#[test]
fn a_column_with_only_sentinels_is_empty() {
    assert_fill("step,a,b\n1,1,-9999\n2,«-9999.000¦2»,-9999\n«3,3,-9999\n»4,4,-9999\n");
}

#[test]
fn the_missing_option_disables_sentinel_detection() {
    assert_eq!(count_gaps(10.0, 20.0, "-9999 -9999 0 0.0 ERR7", r#"{"missing":["0","a=err7"]}"#), 3);
    assert_eq!(count_gaps(10.0, 20.0, "-9999 -9999", r#"{"missing":["none"]}"#), 0);
}
