//! Time formats, row order, time steps and daylight saving.

use crate::*;

#[test]
fn inserted_rows_use_the_time_format_of_their_column() {
    for times in [
        [
            "2024-01-31T22:00:00+01:00",
            "2024-01-31T23:00:00+01:00",
            "2024-02-01T00:00:00+01:00",
            "2024-02-01T01:00:00+01:00",
        ],
        ["2024-03-31 00:00 +0100", "2024-03-31 01:00 +0100", "2024-03-31 03:00 +0200", "2024-03-31 04:00 +0200"],
        [
            "2024-01-01T00:00:00.500Z",
            "2024-01-01T00:00:01.000Z",
            "2024-01-01T00:00:01.500Z",
            "2024-01-01T00:00:02.000Z",
        ],
        ["31.01.2024 22:00", "31.01.2024 23:00", "01.02.2024 00:00", "01.02.2024 01:00"],
        ["1/31/2024 10:00 PM", "1/31/2024 11:00 PM", "2/1/2024 12:00 AM", "2/1/2024 1:00 AM"],
        ["07/26/17 10:00:00 pm", "07/26/17 11:00:00 pm", "07/27/17 12:00:00 am", "07/27/17 01:00:00 am"],
        ["30-Jan-2024", "31-Jan-2024", "01-Feb-2024", "02-Feb-2024"],
        ["\"April 29, 2024\"", "\"April 30, 2024\"", "\"May 1, 2024\"", "\"May 2, 2024\""],
        [
            "Wed Jan 31 22:00:00 2024",
            "Wed Jan 31 23:00:00 2024",
            "Thu Feb 01 00:00:00 2024",
            "Thu Feb 01 01:00:00 2024",
        ],
        ["201101312300", "201101312330", "201102010000", "201102010030"],
        ["2024-01-31 23:00", "2024-02-01", "2024-02-01 01:00", "2024-02-01 02:00"],
        ["2024-01-30 24:00", "2024-01-31 12:00", "2024-01-31 24:00", "2024-02-01 12:00"],
        ["2023-11", "2023-12", "2024-01", "2024-02"],
        ["2023-12-31", "2024-01-31", "2024-02-29", "2024-03-31"],
        ["22:00:00", "23:00:00", "00:00:00", "01:00:00"],
        ["1700000000", "1700000060", "1700000120", "1700000180"],
        ["1700000000000000001", "1700000000000000002", "1700000000000000003", "1700000000000000004"],
        ["0.10", "0.20", "0.30", "0.40"],
    ] {
        assert_inserted_time("Time", times);
    }
    assert_inserted_time(
        "Date,Time",
        ["31/01/2024,22.00.00", "31/01/2024,23.00.00", "01/02/2024,00.00.00", "01/02/2024,01.00.00"],
    );
    assert_inserted_time("date,hour", ["2024-01-31,22", "2024-01-31,23", "2024-02-01,0", "2024-02-01,1"]);
    assert_inserted_time("year,month,day,hour", ["2013,2,28,22", "2013,2,28,23", "2013,3,1,0", "2013,3,1,1"]);
    assert_inserted_time(
        "start,end",
        ["2024-01-01,2024-01-02", "2024-01-02,2024-01-03", "2024-01-03,2024-01-04", "2024-01-04,2024-01-05"],
    );
    assert_fill("a,b\n1,5\n«2»,«6»\n3,7\n");
}

#[test]
fn date_order_is_inferred_from_the_whole_column() {
    assert_inserted_time("date", ["10/01/2024", "11/01/2024", "12/01/2024", "13/01/2024"]);
    assert_inserted_time("date", ["01/02/2024 22:00", "01/02/2024 23:00", "02/02/2024 00:00", "02/02/2024 01:00"]);
    assert_inserted_time("date", ["02/01/2024 22:00", "02/01/2024 23:00", "02/02/2024 00:00", "02/02/2024 01:00"]);
    let ambiguous = "date,a\n01/02/2024,7\n02/02/2024,1\n«03/02/2024,2\n»04/02/2024,3\n";
    assert_rejected(&parse_fill_case(ambiguous).input, "--date-order");
    assert_fill_with_options(ambiguous, r#"{"dateOrder":"dmy"}"#);
    let one_day = "time,a\n01/02/2024 20:00,1\n01/02/2024 21:00,«2»\n01/02/2024 22:00,3\n";
    assert_fill(one_day);
    assert!(forecast_text(&parse_fill_case(one_day).input, 2).unwrap_err().to_string().contains("--date-order"));
}

#[test]
fn row_order_is_preserved() {
    assert_fill("step,a\n5,5\n«4,4\n»3,3\n2,«2»\n1,1\n");
    assert_fill("step,a\n3,3\n1,1\n2,«2»\n5,«5»\n6,6\n4,4\n");
    assert_fill("step,a\n1,1\n1,3\n2,«3»\n3,4\n3,«4»\n");
}

#[test]
fn jitter_causes_no_extra_inserted_rows() {
    assert_fill(
        "time,a\n1700000000,1\n1700000061,2\n1700000125,3\n«1700000187,4\n»1700000249,5\n1700000312,6\n1700000374,1\n",
    );
}

#[test]
fn irregular_times_get_inserted_rows_only_with_the_step_option() {
    let rows = ["00:00,0", "00:07,«7»", "00:31,31", "00:33,33", "01:20,80", "01:31,91"]
        .map(|row| format!("2024-01-13 {row}\n"));
    let FillCase { input, .. } = parse_fill_case(&format!("time,a\n{}", rows.concat()));
    assert_eq!(fill_text(&input, "{}").lines().count(), 7);
    let regular = fill_text(&input, r#"{"step":"10min"}"#);
    assert!(regular.lines().count() == 12 && regular.contains("\n2024-01-13 01:00,"), "{regular}");
}

#[test]
fn breaks_and_step_changes_insert_no_rows() {
    let format_hourly_rows =
        |day: &str| (0..24).map(|hour| format!("{day} {hour:02}:00,{}\n", hour % 5)).collect::<String>();
    assert_fill(&format!(
        "time,a\n1970-01-01 00:00,3\n{}{}",
        format_hourly_rows("2024-01-13"),
        format_hourly_rows("2024-07-13")
    ));
    let minute_rows: String = (0..60).map(|minute| format!("2024-01-14 00:{minute:02},{}\n", minute % 7)).collect();
    assert_fill(&format!("time,a\n{}{minute_rows}", format_hourly_rows("2024-01-13")));
}

#[test]
fn daylight_saving_transitions_neither_insert_nor_drop_rows() {
    let format_file = |day: &str, rows: &str| {
        format!("time,a\n{}", rows.split(' ').map(|row| format!("{day} {row}\n")).collect::<String>())
    };
    assert_fill(&format_file("2024-03-31", "00:00,0 01:00,1 03:00,«2» 04:00,3"));
    assert_fill(&format_file("03/13/2022", "00:00,0 01:00,1 03:00,«2» 04:00,3"));
    assert_fill(&format_file("2024-10-27", "01:00,1 02:00,2 02:00,«3» 03:00,4 04:00,5"));
    assert_fill(&format_file("2024-10-27", "04:00,5 03:00,4 02:00,«3» 02:00,2 01:00,1"));
    assert_fill(&format_file("2024-10-27", "01:00,1 01:30,2 02:00,3 02:30,«4» 02:00,5 02:30,6 03:00,7 03:30,8"));
    assert_fill(&format_file("2024-11-03", "00:00,1 01:00,2 01:00,«3» 02:00,4"));
    let with_inserted_hour =
        "time,a\n2024-03-31 00:00,0\n2024-03-31 01:00,1\n«2024-03-31 02:00,2\n»2024-03-31 03:00,3\n";
    assert_fill_with_options(with_inserted_hour, r#"{"zone":"none"}"#);
    assert_fill(&with_inserted_hour.replace("03-31", "03-30"));
    let transition_in_outage = "time,a\n2024-03-30 23:00,0\n2024-03-31 00:00,0\n«2024-03-31 01:00,1\n2024-03-31 03:00,2\n»2024-03-31 04:00,3\n";
    assert_fill_with_options(transition_in_outage, r#"{"zone":"CET-1CEST,M3.5.0,M10.5.0/3"}"#);
    assert_fill(
        "time,tz_cd,a\n2015-11-01 00:00,EDT,1\n2015-11-01 01:00,EDT,«2»\n2015-11-01 01:00,EST,3\n2015-11-01 02:00,EST,1\n",
    );
}

#[test]
fn a_forecast_preserves_the_preamble_and_formats() {
    let forecast = forecast_text("title\r\ndate;a\r\n;m\r\n30.01.2024;1,5\r\n31.01.2024;2,5\r\n", 1).unwrap();
    assert_eq!(forecast, "title\r\ndate;a\r\n;m\r\n01.02.2024;2,5\r\n");
}
