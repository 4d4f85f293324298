//! Times in numeric fields, ranges, month names and local clocks.

use crate::*;

/// Removes two rows from a file with the given times, and asserts that the fill restores their times exactly.
#[track_caller]
fn assert_restores_times(header: &str, mut rows: Vec<String>, first_absent_row: usize) {
    let strip_reading = |line: &str| line.rsplit_once(',').unwrap().0.to_owned();
    let expected: Vec<_> = rows.drain(first_absent_row..first_absent_row + 2).map(|row| strip_reading(&row)).collect();
    let input = format!("{header}{}", rows.concat());
    let filled = fill_text(&input, "{}");
    let actual: Vec<_> = list_changed_lines(&input, &filled).into_iter().map(strip_reading).collect();
    assert_eq!(actual, expected, "{header}{}", rows[0]);
}

#[test]
fn calendar_fields_are_found_under_any_names() {
    let start = date(2023, 12, 30).at(12, 0, 0, 0);
    for (names, time_format, step) in [
        ("a,b,c,d", "%Y,%-m,%-d,%-H", 1.hour()),
        ("dag,maand,jaar,uur", "%d,%m,%Y,%H", 1.hour()),
        ("a,b,c,d,e", "%-m,%-d,%Y,%-H,%-M", 30.minutes()),
        ("a,b,c,d", "%Y,%m,%d,%H%M", 30.minutes()),
        ("a,b,c", "%Y,%-j,%H%M", 30.minutes()),
        ("a,b,c,d,e,f", "%Y,%-j,%-m,%-d,%-H,%-M", 30.minutes()),
        ("Year,Day of year,Time", "%Y,%j,%H:%M", 30.minutes()),
        ("Hour,Day,Month,Year", "%-H,%-d,%-m,%Y", 1.hour()),
        ("YY,MM,DD,hh", "%y,%m,%d,%H", 1.hour()),
        ("Year,Month,Day,Hour", "%Y,%b,%d,%H", 1.hour()),
        ("date,x", "%F,%-H", 1.hour()),
        ("k,MESS", "7,%Y%m%d%H", 1.hour()),
        ("doy,hour", "%-j,%-H", 1.hour()),
        ("Month,Day,Hour", "%-m,%-d,%-H", 1.hour()),
        ("time", "%H%M", 30.minutes()),
        ("a,b", "%Y,%-m", 1.month()),
        ("period", "%Y%m", 1.month()),
        ("a", "%y%m%d", 1.day()),
        ("a,b", "%Y%j,%H%M", 30.minutes()),
    ] {
        // For the short steps, the absent rows are the last of a year and the first of the next.
        let first_absent_row = if step.get_minutes() > 0 { 71 } else { 35 };
        let start = if step.get_months() > 0 { date(2020, 1, 1).into() } else { start };
        assert_restores_times(&format!("{names},level\n"), format_rows(start, step, 80, time_format), first_absent_row);
    }
}

#[test]
fn the_end_of_a_day_keeps_its_notation() {
    assert_inserted_time("year,month,day,hour", ["2024,1,30,24", "2024,1,31,12", "2024,1,31,24", "2024,2,1,12"]);
    assert_inserted_time("YYYYMMDD,HH", ["20240130,24", "20240131,12", "20240131,24", "20240201,12"]);
    assert_inserted_time("year,doy,hhmm", ["2024,365,2400", "2024,366,1200", "2024,366,2400", "2025,1,1200"]);
    assert_inserted_time("year,doy,time", ["2024,7,24:00", "2024,8,12:00", "2024,8,24:00", "2024,9,12:00"]);
    assert_inserted_time("date,time", ["2024-01-31,2330", "2024-01-31,2345", "2024-02-01,0", "2024-02-01,15"]);
    assert_inserted_time("date,hour", ["2024-01-31,0.667", "2024-01-31,0.833", "2024-01-31,1.000", "2024-01-31,1.167"]);
    assert_inserted_time("date,hour", ["2024-01-31,12", "2024-01-31,12.5", "2024-01-31,13", "2024-01-31,13.5"]);
    assert_inserted_time("date,time", ["2024-01-31,12.30", "2024-01-31,12.45", "2024-01-31,13.00", "2024-01-31,13.15"]);
    assert_inserted_time("year,doy", ["2024,366.50", "2024,366.75", "2025,1.00", "2025,1.25"]);
}

#[test]
fn a_typical_year_gains_no_rows_between_its_source_years() {
    for (header, time_format) in [("Year,Month,Day,level\n", "%Y,%-m,%-d"), ("date,level\n", "%m/%d/%Y")] {
        let format_month =
            |(year, month, day_count)| format_rows(date(year, month, 1).into(), 1.day(), day_count, time_format);
        let rows = [(1995, 1, 31), (2004, 2, 28), (1995, 3, 31)].into_iter().flat_map(format_month).collect();
        assert_restores_times(header, rows, 40);
    }
}

#[test]
fn a_second_compact_time_advances_with_the_first() {
    let start = date(2024, 1, 31).at(20, 0, 0, 0);
    let local_rows = format_rows(start - 7.hours(), 5.minutes(), 200, "%Y%m%d,%H%M");
    let rows = start
        .series(5.minutes())
        .zip(local_rows)
        .map(|(utc, row)| format!("53131,{},{row}", utc.strftime("%Y%m%d,%H%M")));
    let rows: Vec<_> = rows.collect();
    assert_restores_times("", rows.clone(), 131);
    assert_restores_times("", rows[..40].into(), 11);
}

#[test]
fn a_calendar_that_is_not_read_is_an_error() {
    let weeks: String = (0..120).map(|row| format!("{},{},{}.5\n", 2020 + row / 52, 1 + row % 52, row % 7)).collect();
    assert_rejected(&format!("Year,Week,level\n{weeks}"), r#"["Year", "Week"] behave like a calendar"#);
    let hours: String = (0..60).map(|row| format!("{},{},{row}.5\n", 1 + row / 24, row % 24)).collect();
    let text = format!("a,b,level\n{hours}").replace("2,3,27.5\n", "");
    assert_rejected(&text, r#"["a", "b"] behave like a calendar"#);
    assert_eq!(list_changed_lines(&text, &fill_text(&text, r#"{"time":"a,b"}"#)), ["2,3,27.5"]);
    assert_eq!(fill_text(&text, r#"{"time":"none"}"#), text);
}

#[test]
fn readings_are_not_taken_for_calendar_fields() {
    let find_time = |header: &str, format_row: &dyn Fn(usize) -> String| {
        let rows: String = (0..100).map(|row| format_row(row) + "\n").collect();
        read_table(&format!("{header}\n{rows}")).detected_format().time.clone()
    };
    assert!(find_time("power,b", &|row| format!("{},{row}.5", 1200 * (row % 2))).is_empty());
    assert!(find_time("altitude,satellites,fix", &|row| format!("{},{},3", 1700 + row, 5 + row % 4)).is_empty());
    assert!(find_time("rpm,count,b", &|row| format!("2000,{},{row}.5", row + 1)).is_empty());
    assert!(find_time("k,serial,b", &|row| format!("{},20190512,{row}.5", row % 7)).is_empty());
    let format_hour =
        |row: usize| format!("2024,1,{},{},{}", 1 + (row - row / 50) / 24, (row - row / 50) % 24, 20 + row % 9);
    assert_eq!(find_time("year,month,day,hour,humidity", &format_hour), ["year", "month", "day", "hour"]);
    let format_date = |day: usize| date(2024, 1, 1) + (day as i32).days();
    assert_eq!(
        find_time("date,temp", &|row| format!("{},{}", format_date(row / 2), 2 + row / 10 + 9 * (row % 2))),
        ["date"]
    );
    assert_eq!(find_time("date,sunshine", &|row| format!("{},{}", format_date(row), row % 13)), ["date"]);
    assert_eq!(
        find_time("date,plot,b", &|row| format!("{},{},{row}.5", format_date(row / 10), 1 + row % 10)),
        ["date"]
    );
}

#[test]
fn an_empty_column_is_not_part_of_the_time() {
    assert_eq!(
        read_table("date,lead time,a\n2024-01-13 00:00,,1\n2024-01-13 01:00,,2\n").detected_format().time,
        ["date"]
    );
}

#[test]
fn a_range_is_the_time_of_its_start() {
    let start = date(2024, 1, 30).at(0, 0, 0, 0);
    for (header, start_format, end_format) in [
        ("time", "%d.%m.%Y %H:%M - ", "%d.%m.%Y %H:%M"),
        ("time", "%m/%d/%Y %H:%M to ", "%m/%d/%Y %H:%M"),
        ("time", "%FT%TZ/", "%FT%TZ"),
        ("time", "%FT%H:%M+01:00/", "PT1H"),
        ("time", "%F %H:%M – ", "%H:%M"),
        ("time", "%F %H:%M-", "%H:%M"),
        ("date,interval", "%F,%H:%M-", "%H:%M"),
        ("date,interval", "%d.%m.%Y,%H:%M - ", "%H:%M"),
    ] {
        let ends = format_rows(start + 1.hour(), 1.hour(), 60, end_format);
        let starts = start.series(1.hour()).map(|time| time.strftime(start_format).to_string());
        assert_restores_times(
            &format!("{header},level\n"),
            starts.zip(ends).map(|(start, end)| start + &end).collect(),
            47,
        );
    }
    assert_inserted_time(
        "month",
        ["2023-12-01 - 2023-12-31", "2024-01-01 - 2024-01-31", "2024-02-01 - 2024-02-29", "2024-03-01 - 2024-03-31"],
    );
    assert_restores_times("time,level\n", format_rows(start, 1.hour(), 60, "%F %H:%M-05:00"), 4);
}

#[test]
fn month_names_are_read_and_written_in_their_language() {
    for times in [
        ["1. Januar 2024", "1. Februar 2024", "1. März 2024", "1. April 2024"],
        ["01-Okt-2023", "01-Nov-2023", "01-Dez-2023", "01-Jan-2024"],
        ["Mrz 2024", "Apr 2024", "Mai 2024", "Jun 2024"],
        ["30 sept. 2024", "31 oct. 2024", "30 nov. 2024", "31 déc. 2024"],
        ["1 juin 2024", "1 juil. 2024", "1 août 2024", "1 sept. 2024"],
        ["1 de enero de 2024", "1 de febrero de 2024", "1 de marzo de 2024", "1 de abril de 2024"],
        ["01-MAG-2024", "01-GIU-2024", "01-LUG-2024", "01-AGO-2024"],
    ] {
        assert_inserted_time("date", times);
    }
}

#[test]
fn local_days_keep_their_time_of_day_across_daylight_saving() {
    let days = "time,a\n2024-03-29 00:00,7\n2024-03-30 00:00,1\n«2024-03-31 00:00,2\n2024-04-01 00:00,3\n»2024-04-02 00:00,4\n";
    let berlin = r#"{"zone":"CET-1CEST,M3.5.0,M10.5.0/3"}"#;
    assert_fill_with_options(days, berlin);
    assert_fill_with_options(&days.replace(":00,", ":00Z,"), berlin);
    assert_fill(
        "time,a\n2024-03-08T00:00-05:00,7\n2024-03-09T00:00-05:00,1\n«2024-03-10T00:00-05:00,2\n2024-03-11T00:00-04:00,3\n»\
         2024-03-12T00:00-04:00,4\n",
    );
}

#[test]
fn every_layout_of_fields_gives_the_same_times() {
    let layouts = ["%Y,%m,%d,%H,%M", "%-d,%-m,%Y,%-H,%-M", "%Y,%-j,%H%M", "%Y,%j,%H:%M", "%Y%m%d,%H%M", "%F,%-H,%-M"];
    for seed in properties::list_seeds(120) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let start = date(rng.i16(1950..2050), rng.i8(5..9), rng.i8(13..29)).at(rng.i8(0..24), 0, 0, 0);
        let step = rng.choice([10, 15, 30]).unwrap().minutes();
        let is_kept: Vec<_> = (0..200).map(|_| rng.u8(..10) > 0).collect();
        let read_times = |time_format: &str| {
            let rows = format_rows(start, step, is_kept.len(), time_format).into_iter().zip(&is_kept);
            let text: String = rows.filter(|(_, is_kept)| **is_kept).map(|(row, _)| row).collect();
            read_table(&text).frame().times.clone()
        };
        let layout = layouts[seed as usize % layouts.len()];
        assert!(read_times(layout) == read_times("%F %T"), "seed {seed}: {layout} from {start}");
    }
}
