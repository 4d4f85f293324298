//! Aggregates follow the file's wall clock and dialect, and quality columns find their sensors.

use gapweave_core::*;
use pollster::block_on;

use crate::{parse_options, read_table};

/// Returns the first two cells of each row of the sums.
fn sum_by_period(text: &str, options_json: &str, every: &str) -> Vec<String> {
    let table = Table::read(text.into(), &parse_options(options_json)).unwrap();
    let options = AggregateOptions { every: every.into(), statistic: Statistic::Sum, intervals: None };
    let (aggregates, _) =
        block_on(aggregate(table.frame(), None, &options, &RunOptions::default(), &mut |_| {})).unwrap();
    let text = String::from_utf8(table.write_derived(&table.tabulate_aggregates(aggregates), None)).unwrap();
    text.lines().skip(1).map(|line| line.split(',').take(2).collect::<Vec<_>>().join(" ")).collect()
}

/// Hourly rows of 1 for the three days around the end of daylight saving in Central Europe.
fn format_autumn_log(format_time: impl Fn(usize, usize, usize) -> String) -> String {
    let format_row = |elapsed: usize| {
        let (local, offset) = if elapsed < 27 { (elapsed, 2) } else { (elapsed - 1, 1) };
        format!("{},1\n", format_time(26 + local / 24, local % 24, offset))
    };
    format!("time,a\n{}", (0..73).map(format_row).collect::<String>())
}

#[test]
fn days_follow_daylight_saving_and_utc_offsets() {
    let local = format_autumn_log(|day, hour, _| format!("2024-10-{day} {hour:02}:00"));
    assert_eq!(
        sum_by_period(&local, "{}", "1d"),
        ["2024-10-26T00:00:00 24", "2024-10-27T00:00:00 25", "2024-10-28T00:00:00 24"]
    );
    assert_eq!(sum_by_period(&local, "{}", "1h").len(), 73);
    assert_eq!(sum_by_period(&local, "{}", "1w"), ["2024-10-21T00:00:00 49", "2024-10-28T00:00:00 24"]);

    let expected = ["2024-10-26T00:00:00+02:00 24", "2024-10-27T00:00:00+02:00 25", "2024-10-28T00:00:00+01:00 24"];
    let with_offsets = format_autumn_log(|day, hour, offset| format!("2024-10-{day}T{hour:02}:00:00+0{offset}:00"));
    assert_eq!(sum_by_period(&with_offsets, "{}", "1d"), expected);
    let unix_rows: String = (0..73).map(|hour| format!("{},1\n", 1_729_893_600 + 3600 * hour)).collect();
    assert_eq!(
        sum_by_period(&format!("time,a\n{unix_rows}"), r#"{"zone": "CET-1CEST,M3.5.0,M10.5.0/3"}"#, "1d"),
        expected
    );
}

#[test]
fn months_are_calendar_months() {
    let text = "time,a\n2024-02-28,1\n2024-02-29,2\n2024-03-01,4\n2024-03-02,3\n";
    assert_eq!(sum_by_period(text, "{}", "1mo"), ["2024-02-01T00:00:00 3", "2024-03-01T00:00:00 7"]);
    assert_eq!(sum_by_period(text, "{}", "1y"), ["2024-01-01T00:00:00 10"]);
}

#[test]
fn derived_table_has_the_input_dialect_and_keeps_text_as_text() {
    let table = read_table("step;site;a;b\n1;=x;1,5;1\n2;=x;2,0;3\n1;\"y;z\";1,0;2\n2;\"y;z\";0,5;1\n");
    let options = AggregateOptions { every: "all".into(), statistic: Statistic::Mean, intervals: None };
    let (aggregates, _) =
        block_on(aggregate(table.frame(), None, &options, &RunOptions::default(), &mut |_| {})).unwrap();
    let expected = "step;site;a;a_lo;a_hi;a_filled;b;b_lo;b_hi;b_filled;period_coverage\n\
        1;'=x;1,75;1,75;1,75;0;2;2;2;0;1\n1;\"y;z\";0,75;0,75;0,75;0;1,5;1,5;1,5;0;1\n";
    assert_eq!(String::from_utf8(table.write_derived(&table.tabulate_aggregates(aggregates), None)).unwrap(), expected);
}

#[test]
fn quality_columns_describe_the_sensors_that_they_name_or_follow() {
    for (header, expected) in [
        ("T,T2 (C),T2_qc,weather_code", ["", "T2_qc"]),
        ("a,b,Quality,b status", ["Quality", "Quality,b status"]),
        ("a,b,QC_a,machine status", ["QC_a", ""]),
    ] {
        let table = read_table(&format!("step,{header}\n1,1.5,2.5,0,ok\n2,2.5,1.5,1,fault\n"));
        let list_names =
            |column: &Column| column.quality.iter().map(|quality| &*quality.name).collect::<Vec<_>>().join(",");
        assert_eq!(Vec::from_iter(table.frame().columns.iter().map(list_names)), expected);
    }
}
