//! Whole files from `exports/`, which have made-up values in the shapes of real exports.

use std::ops::RangeInclusive;

use crate::*;

/// A file, and the lines that its fill changes or inserts.
struct Export {
    table: Table,
    input: String,
    filled: String,
}

fn read_export(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/files/exports/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

impl Export {
    fn fill(name: &str) -> Self {
        Self::fill_with_options(name, "{}")
    }

    fn fill_with_options(name: &str, options_json: &str) -> Self {
        let input = read_export(name);
        let table = Table::read(input.clone().into(), &parse_options(options_json)).unwrap();
        Self { table, filled: fill_text(&input, options_json), input }
    }

    fn list_changes(&self) -> Vec<&str> {
        list_changed_lines(&self.input, &self.filled)
    }

    /// Asserts the numbers of rows that the fill inserts, and of input lines that it changes.
    #[track_caller]
    fn assert_counts(&self, inserted_count: usize, changed_count: usize) -> &Self {
        let actual_inserted_count = self.filled.lines().count() - self.input.lines().count();
        let actual_changed_count = list_changed_lines(&self.filled, &self.input).len();
        assert_eq!((actual_inserted_count, actual_changed_count), (inserted_count, changed_count));
        self
    }

    /// Asserts that new lines start with each of `prefixes`, in this order.
    #[track_caller]
    fn assert_new_lines(&self, prefixes: &[&str]) -> &Self {
        let changes = self.list_changes();
        let mut remaining = changes.iter();
        assert!(prefixes.iter().all(|prefix| remaining.any(|line| line.starts_with(prefix))), "{changes:#?}");
        self
    }

    #[track_caller]
    fn assert_layout(&self, header_line: Option<usize>, time: &[&str], sensors: &[&str]) -> &Self {
        assert_eq!(self.table.detected_format().header_line, header_line);
        assert_eq!(self.table.detected_format().time, time);
        assert_eq!(list_sensor_names(&self.table), sensors);
        self
    }

    /// Returns the cell `column` of each new comma-separated line that starts with `prefix`. There must be one.
    #[track_caller]
    fn list_fills(&self, prefix: &str, column: usize) -> Vec<f64> {
        let lines = self.list_changes().into_iter().filter(|line| line.starts_with(prefix));
        let fills: Vec<f64> = lines.map(|line| line.split(',').nth(column).unwrap().parse().unwrap()).collect();
        assert!(!fills.is_empty(), "no new line starts with {prefix:?}");
        fills
    }

    #[track_caller]
    fn assert_fills(&self, prefix: &str, column: usize, range: RangeInclusive<f64>) -> &Self {
        let fills = self.list_fills(prefix, column);
        assert!(fills.iter().all(|fill| range.contains(fill)), "{fills:?}");
        self
    }

    fn get_kind(&self, column: usize) -> String {
        inspect(self.table.frame()).unwrap().columns.swap_remove(column).kind
    }
}

#[test]
fn counters_ignore_false_zeros_and_restart_on_schedule() {
    let meter = Export::fill("meter-false-zero.csv");
    meter.assert_fills("2024-06-03 02", 1, 409.18..=409.37).assert_fills("2024-06-04 03", 1, 415.17..=415.45);
    assert!(
        meter.assert_fills("2024-06-01", 1, 400.96..=401.19).list_fills("2024-06-01", 1).is_sorted_by(|a, b| a < b)
    );
    Export::fill("daily-total-reset.csv").assert_fills("2024-02-03", 1, 11.02..=13.0).assert_fills(
        "2024-02-04 00:00",
        1,
        0.0..=0.29,
    );
}

#[test]
fn presence_flags_are_not_filled() {
    let export = Export::fill("presence-flags.csv");
    export.assert_layout(Some(1), &["DATE"], &["TMAX"]);
    assert_eq!(export.list_changes(), ["2021-02-20,11.4,1,,"]);
}

#[test]
fn events_and_idle_periods_gain_no_rows() {
    let records = Export::fill("record-types.csv");
    for line in records.assert_counts(4, 0).list_changes() {
        assert!(line.split(',').nth(2) == Some("0") && line.ends_with(",,"), "{line}");
    }
    Export::fill("solar-no-night-rows.csv").assert_counts(0, 0);
    Export::fill("irregular-times.csv").assert_counts(0, 7);
    Export::fill("weekdays-only.csv").assert_counts(1, 0).assert_new_lines(&["2023-05-24,"]);
}

#[test]
fn angles_are_detected_from_their_values() {
    let longitudes = Export::fill("longitude-dateline.csv").list_fills("2024", 2);
    assert!(longitudes.len() == 10 && longitudes.iter().all(|longitude| (179.8..=180.0).contains(&longitude.abs())));

    let coded = Export::fill("wind-direction-990.csv");
    let fills = coded.assert_counts(0, 4).list_fills("2021-01-05", 1);
    assert!(fills.iter().all(|fill| !(20.0..340.0).contains(fill) && *fill <= 360.0), "{fills:?}");
    assert_eq!(coded.get_kind(0), "angle");

    for (name, header) in
        [("wind-direction-unnamed.csv", "Windrichtung(°)"), ("wind-direction-990.csv", "wind_direction_deg")]
    {
        for text in [read_export(name), read_export(name).replace(header, "x")] {
            assert_eq!(inspect(read_table(&text).frame()).unwrap().columns[0].kind, "angle", "{name}");
        }
    }
}

#[test]
fn times_in_several_columns_are_combined() {
    Export::fill("year-m-d-time.csv")
        .assert_layout(Some(1), &["Year", "m", "d", "Time"], &["Temperature (degC)", "Humidity (%)"])
        .assert_counts(36, 0)
        .assert_new_lines(&["2022,1,31,21:00,UTC,", "2022,2,1,02:00,UTC,", "2022,2,4,10:00,", "2022,2,5,15:00,"]);
    for options_json in ["{}", r#"{"time":"Year,DoY,Hour"}"#] {
        Export::fill_with_options("year-doy-hour.txt", options_json)
            .assert_layout(Some(1), &["Year", "DoY", "Hour"], &["Tair", "rH"])
            .assert_counts(4, 0)
            .assert_new_lines(&["2021\t3\t2.5\t", "2021\t3\t3\t", "2021\t3\t3.5\t", "2021\t3\t4\t"]);
    }
    let unnamed = Export::fill("doy-hhmm-no-names.txt");
    unnamed
        .assert_layout(None, &["column 1", "column 2"], &["column 3", "column 4", "column 5", "column 6"])
        .assert_counts(4, 0)
        .assert_new_lines(&["1\t825\t", "1\t830\t", "1\t835\t", "1\t840\t"]);
    assert_eq!(unnamed.table.frame().times.len(), 396);
}

#[test]
fn compact_dates_and_ranges_are_times() {
    let compact = Export::fill("compact-date.txt");
    compact.assert_counts(4, 0).assert_new_lines(&["123,20210411,", "123,20210412,", "123,20210413,", "123,20210414,"]);
    assert!(forecast_text(&compact.input, 6).unwrap().lines().last().unwrap().starts_with("123,20211102,"));
    Export::fill("time-range.csv")
        .assert_counts(4, 1)
        .assert_new_lines(&[r#""12.01.2021 02:00 - "#, r#""14.01.2021 04:00 - 14.01.2021 05:00","#]);
    Export::fill("date-colon-hhmm.csv").assert_counts(4, 0).assert_new_lines(&["20210105:0400,", "20210105:0700,"]);
    Export::fill("rfc9557.csv").assert_counts(1, 3).assert_new_lines(&["2024-01-14T06:00:00+01:00[Europe/Berlin],"]);
}

#[test]
fn inserted_rows_follow_the_local_clock() {
    Export::fill("local-months-in-utc.csv").assert_counts(3, 0).assert_new_lines(&["2021-03-31 22:00:00+00,"]);
    for options_json in ["{}", r#"{"zone":"CET-1CEST,M3.5.0,M10.5.0/3"}"#] {
        Export::fill_with_options("local-days-in-utc.csv", options_json).assert_counts(6, 0).assert_new_lines(&[
            "2023-03-25 23:00:00+00,",
            "2023-03-26 22:00:00+00,",
            "2023-03-27 22:00:00+00,",
        ]);
    }
    for options_json in ["{}", r#"{"zone":"AEST-10AEDT,M10.1.0,M4.1.0/3"}"#] {
        let export = Export::fill_with_options("offset-change-hourly.csv", options_json);
        let times: Vec<_> =
            export.list_changes().iter().map(|line| format!("{}{}", &line[11..13], &line[19..22])).collect();
        assert_eq!(times, ["00+11", "01+11", "02+11", "02+10", "03+10", "04+10", "05+10"]);
    }
    Export::fill("dublin.csv").assert_counts(0, 3);
}

#[test]
fn the_header_is_found_among_other_blocks() {
    Export::fill("site-block-above-header.csv")
        .assert_layout(Some(3), &["Year", "Month", "Day", "Hour", "Minute"], &["Temperature", "Humidity"])
        .assert_counts(4, 0)
        .assert_new_lines(&["2021,1,3,2,0,", "2021,1,3,3,30,"]);
    Export::fill("settings-below-header.csv")
        .assert_layout(Some(1), &["Timestamp"], &["Event Subtype", "Patient Info", "Glucose (mg/dL)", "Duration"])
        .assert_counts(4, 0)
        .assert_new_lines(&[",2024-05-01T08:22:10,EGV,,,Phone,136,"]);
    Export::fill("two-tables.csv")
        .assert_layout(Some(8), &["Meetdatum"], &["Depth (cm)", "Level (cm)", "Remark"])
        .assert_counts(4, 0)
        .assert_new_lines(&["W001,001,11-04-2021,164,491,,,,,,,"]);
    Export::fill("key-value-preamble.lev")
        .assert_layout(None, &["column 1", "column 2"], &["column 3", "column 4"])
        .assert_counts(4, 0);
    Export::fill("channel-block.lvm")
        .assert_layout(Some(11), &[], &["X_Value", "Force", "Strain", "Comment"])
        .assert_counts(0, 1)
        .assert_new_lines(&["\t7.59"]);
    let weather = Export::fill("long-preamble-lines.epw");
    weather.assert_counts(4, 2).assert_new_lines(&["2021,1,3,3,60,A7A7?9?9,3.9,", "2021,1,5,5,60,", "2021,1,5,8,60,"]);
    assert_eq!(weather.table.detected_format().header_line, None);
}

#[test]
fn a_two_line_header_names_the_columns() {
    Export::fill("two-line-header.txt")
        .assert_layout(Some(2), &["Date", "Time"], &["Temp Out", "Hi Temp", "Out Hum", "Wind Dir"])
        .assert_counts(4, 77)
        .assert_new_lines(&["20/01/21  16:40   12.7   12.9    63   NNE"]);
}

#[test]
fn messages_padding_and_other_records_are_copied() {
    for name in ["event-line.csv", "nul-in-preamble.csv"] {
        let times: Vec<_> =
            Export::fill(name).assert_counts(4, 0).list_changes().iter().map(|line| line[11..16].to_owned()).collect();
        assert_eq!(times, ["01:00", "01:15", "01:30", "01:45"]);
    }
    let meter = Export::fill("meter-day-rows.csv");
    meter.assert_counts(1, 1).assert_new_lines(&["300,20230306,", "300,20230313,"]);
    for column in 2..50 {
        meter.assert_fills("300", column, 0.15..=1.0);
    }
    assert!(meter.list_changes().iter().all(|line| line.ends_with(",A,,,20230401090000,")));

    let (first_block, _) = meter.input.split_once("900\n").unwrap();
    let second_block = first_block.split_once('\n').unwrap().1.replace("E1", "B1");
    assert_rejected(&format!("{first_block}{second_block}900\n"), "line 30: the times restart");
}

#[test]
fn columns_keep_their_roles_and_spellings() {
    Export::fill("candela-unit.csv").assert_counts(0, 1).assert_fills("2021-06-03 12:00", 2, 1250.0..=1400.0);
    let codes = Export::fill("constant-codes.csv");
    assert!(codes.assert_counts(4, 0).list_changes().iter().all(|line| line.ends_with(",99,Example,001")));
    let heating = Export::fill("true-false.csv");
    heating.assert_new_lines(&["2024-01-01 06:40,false,", "2024-01-01 06:50,false,", "2024-01-01 07:00,false,"]);
    let input_times: Vec<_> = heating.input.lines().filter_map(|line| line.split(',').next()).collect();
    let inserted = heating.list_changes().into_iter().filter(|line| !input_times.contains(&&line[..16]));
    assert_eq!(inserted.map(|line| &line[17..23]).collect::<Vec<_>>(), ["false,"; 4]);
}

#[test]
fn censored_readings_stay_as_typed() {
    for (name, text, count, substitute) in [("trace-rain.csv", ",T,", 8, 0.0), ("below-limit.csv", ",<0.50,", 40, 0.25)]
    {
        let export = Export::fill(name);
        assert_eq!(export.assert_counts(0, 6).filled.matches(text).count(), count);
        let row = export.input.lines().skip(1).position(|line| line.contains(text)).unwrap();
        assert_eq!(export.table.frame().columns[0].values[row], substitute);
    }
}

#[test]
fn hashes_and_separator_declarations_follow_their_specifications() {
    Export::fill("hash-header.csv").assert_layout(Some(1), &["time"], &["Temp, C", "RH, %"]).assert_counts(1, 3);
    Export::fill("hash-na.csv").assert_counts(1, 3).assert_new_lines(&[r#"22.13,"1,055.3",2024-01-13 10:00:00"#]);
    Export::fill("sep-headerless.csv")
        .assert_layout(None, &["column 1"], &["column 2", "column 3"])
        .assert_counts(1, 3);
}

#[test]
fn json_lines_are_filled() {
    Export::fill("lines.jsonl").assert_counts(4, 1).assert_new_lines(&[
        r#"{"time": "2021-01-03T02:00:00Z", "temp": 5.4, "rh": 83}"#,
        r#"{"time": "2021-01-05T04:00:00Z", "temp": 3.8, "rh": 85}"#,
        r#"{"time": "2021-01-05T07:00:00Z", "temp": 5.8, "rh": 80}"#,
    ]);
}

/// Fitting a model would dominate the time, so this writes each file with its absent rows, and with nothing filled.
#[test]
fn a_corrupted_export_is_read_and_written_or_rejected() {
    let directory = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files/exports")).unwrap();
    let mut names: Vec<_> = directory.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    let (seeds, mut written_count) = (properties::list_seeds(600), 0);
    for seed in seeds.clone() {
        let (rng, name) = (&mut fastrand::Rng::with_seed(seed), &names[seed as usize % names.len()]);
        let text = read_export(name);
        let mut input: Vec<_> = text.split_inclusive('\n').take(rng.usize(2..40)).flat_map(str::bytes).collect();
        properties::corrupt_bytes(&mut input, rng);
        let context = format!("seed {seed}: {}", input.escape_ascii());
        let result = std::panic::catch_unwind(|| write_with_next_row(&input));
        match result.unwrap_or_else(|_| panic!("{context}")) {
            Ok(written) => {
                let mut remaining = written.iter();
                assert!(input.iter().all(|byte| remaining.any(|other| other == byte)), "{context}");
                written_count += 1;
            }
            Err(error) => assert!(!error.to_string().contains('\n'), "seed {seed}: {error}"),
        }
    }
    assert!(8 * written_count > seeds.count(), "only {written_count} files were written");
}

/// Reads `input`, and writes it with an inserted row of missing cells after its last row.
fn write_with_next_row(input: &[u8]) -> Result<Vec<u8>> {
    let table = Table::read(input.to_vec(), &ReadOptions::default())?;
    let (frame, last_row) = (table.frame(), table.frame().times.len() - 1);
    inspect(frame)?;
    let mut rows: Vec<_> =
        (0..=last_row).map(|source| Row { time: frame.times[source], source, is_inserted: false }).collect();
    let time = 2 * frame.times[last_row] - frame.times[last_row.saturating_sub(1)];
    rows.push(Row { time, source: last_row, is_inserted: true });
    table.write(&Output::from_frame(frame, rows))
}
