//! Property tests on generated tables in every dialect, and on corrupted copies. `FUZZ_CASES` sets the case count.

use std::ops::Range;

use fastrand::Rng;

use crate::*;

const TIME_FORMATS: [&str; 7] =
    ["%FT%TZ", "%F %T", "%d.%m.%Y %H:%M", "%m/%d/%Y %-I:%M %p", "%d/%m/%Y %T", "%Y%m%d%H%M", "%d-%b-%Y %T"];
const HOUR_COUNT: usize = 40;
/// Tokens that are significant to the reader, and are therefore inserted by the fuzzer.
const FUZZ_TOKENS: [&str; 16] =
    ["\"", "\n", ",", ";", " ", "#", "1e308", "-", "\r", "9999", "24:00", "+99:99", "\u{FEFF}", "value", "series", "%"];
const UEA_TS_FILE: &[u8] = b"@problemName A\n@classLabel true a b\n@data\n1,2,?,4:2.5,1,0,3:a\n3,1,2:?,2,2:b\n";

struct GeneratedRow {
    hour: usize,
    /// The values are in hundredths.
    readings: Vec<Option<i32>>,
}

/// Returns hourly rows with random gaps and absent rows, except that the first four rows and the last are complete.
fn generate_rows(rng: &mut Rng) -> Vec<GeneratedRow> {
    let column_count = rng.usize(1..5);
    let generate_row = |hour| {
        let is_complete = hour < 4 || hour == HOUR_COUNT - 1;
        let readings =
            (0..column_count).map(|_| (is_complete || rng.u8(..5) > 0).then(|| 10 * rng.i32(-30_000..30_000) + 1));
        let row = GeneratedRow { hour, readings: readings.collect() };
        (is_complete || rng.u8(..8) > 0).then_some(row)
    };
    (0..HOUR_COUNT).filter_map(generate_row).collect()
}

fn format_in_random_dialect(rows: &[GeneratedRow], rng: &mut Rng) -> String {
    let mut choose = |choices: &[&'static str]| *rng.choice(choices).unwrap();
    let (separator, line_ending) = (choose(&[",", ";", "\t", "|", "   "]), choose(&["\n", "\r\n", "\r"]));
    let (quote, time_format) = (choose(&["", "\""]), choose(&TIME_FORMATS));
    let decimal_separator = if separator == "," && quote.is_empty() { "." } else { choose(&[".", ","]) };
    let missing_text = choose(&["", "NA", "null", "-99999", "#N/A"][usize::from(separator == "   ")..]);
    let (title, unit) = (choose(&["", "\u{FEFF}", "Logger 7\n\n", "# a comment\n"]), choose(&["", "", " °C"]));
    let format_line = |cells: Vec<String>| {
        cells.iter().map(|cell| format!("{quote}{cell}{quote}")).collect::<Vec<_>>().join(separator) + "\n"
    };
    let format_reading = |reading: &Option<i32>| match *reading {
        Some(value) => format!("{:.2}{unit}", f64::from(value) / 100.0).replace('.', decimal_separator),
        None => missing_text.into(),
    };

    let sensor_names = (0..rows[0].readings.len()).map(|column| format!("Wärme{column}"));
    let header = [choose(&["time", "Zeit", "DATE"]).into()].into_iter().chain(sensor_names).collect();
    let mut text = title.to_string() + &format_line(header);
    for GeneratedRow { hour, readings } in rows {
        let time = (date(2024, 1, 31).at(0, 0, 0, 0) + (*hour as i32).hours()).strftime(time_format).to_string();
        text += &format_line([time].into_iter().chain(readings.iter().map(format_reading)).collect());
    }
    text.replace('\n', line_ending)
}

pub fn list_seeds(default_count: u64) -> Range<u64> {
    0..std::env::var("FUZZ_CASES").map_or(default_count, |count| count.parse().unwrap())
}

/// Fills `input`, asserts that the fill is idempotent and preserves the readings of `rows`, and returns its frame.
fn fill_and_verify(input: &str, rows: &[GeneratedRow]) -> Frame {
    let filled = fill_text(input, "{}");
    assert_eq!(fill_text(&filled, "{}"), filled, "{input}");
    let frame = read_table(&filled).frame().clone();
    assert_eq!((frame.times.len(), frame.columns.len()), (HOUR_COUNT, rows[0].readings.len()), "{input}");
    for GeneratedRow { hour, readings } in rows {
        for (column, reading) in frame.columns.iter().zip(readings) {
            assert!(reading.is_none_or(|reading| column.values[*hour] == f64::from(reading) / 100.0), "{input}");
        }
    }
    frame
}

#[test]
fn every_dialect_preserves_the_readings_and_gives_the_same_fill() {
    for seed in list_seeds(300) {
        let rng = &mut Rng::with_seed(seed);
        let rows = generate_rows(rng);
        let [first, second] = [(); 2].map(|()| {
            let frame = fill_and_verify(&format_in_random_dialect(&rows, rng), &rows);
            (frame.times, frame.columns.into_iter().map(|column| column.values).collect::<Vec<_>>())
        });
        assert_eq!(first, second, "seed {seed}");
    }
}

/// Replaces up to four random ranges of `bytes`, each with a random byte, a copy of another range or a token.
pub fn corrupt_bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    for _ in 0..rng.usize(1..5) {
        let start = rng.usize(..=bytes.len());
        let range = start..bytes.len().min(start + rng.choice([0, 0, 1, 1, 5, 40, 1000]).unwrap());
        let replacement = match rng.u8(..4) {
            0 => vec![rng.u8(..)],
            1 => bytes[rng.usize(..=bytes.len())..].iter().copied().take(rng.usize(..60)).collect(),
            _ => rng.choice(FUZZ_TOKENS).unwrap().into(),
        };
        bytes.splice(range, replacement);
    }
}

#[test]
fn a_corrupted_file_is_filled_without_data_loss_or_rejected() {
    let count_line_endings = |bytes: &[u8]| bytes.iter().filter(|byte| matches!(byte, b'\n' | b'\r')).count();
    let (seeds, mut filled_count) = (list_seeds(1500), 0);
    for seed in seeds.clone() {
        let (rng, is_uea_ts) = (&mut Rng::with_seed(seed), seed % 8 == 1);
        let mut input = match seed % 4 {
            0 => parse_fill_case(long_tables::ENTITY_STATES).input.into_bytes(),
            _ if is_uea_ts => UEA_TS_FILE.to_vec(),
            _ => format_in_random_dialect(&generate_rows(rng)[..rng.usize(1..12)], rng).into_bytes(),
        };
        corrupt_bytes(&mut input, rng);
        let options = FillOptions { flags: rng.bool(), intervals: rng.bool().then_some(0.9), ..FillOptions::default() };
        let context = format!("seed {seed}: {}", input.escape_ascii());
        let result = std::panic::catch_unwind(|| try_fill(&input, &ReadOptions::default(), options));
        match result.unwrap_or_else(|_| panic!("{context}")) {
            Ok(filled) => {
                assert!(count_line_endings(&filled) >= count_line_endings(&input) || is_uea_ts, "{context}");
                assert!(preserves_numbers(&input, &filled), "{context}");
                filled_count += usize::from(filled != input);
            }
            Err(error) => assert!(!error.to_string().contains('\n'), "seed {seed}: {error}"),
        }
    }
    assert!(8 * filled_count > seeds.count(), "only {filled_count} files were filled");
}

/// Returns whether each run of digits in `input`, other than a sentinel's, occurs in `filled` in the same order.
fn preserves_numbers(input: &[u8], filled: &[u8]) -> bool {
    fn split_digits(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
        bytes.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty())
    }
    let table = Table::read(input.to_vec(), &ReadOptions::default()).unwrap();
    if table.is_uea_ts() && !filled.contains(&b'@') {
        // With new columns the output is CSV, which omits the `.ts` header and has the values in a different order.
        let converted = Table::read(filled.to_vec(), &ReadOptions::default()).unwrap();
        return table.frame().columns.iter().all(|column| {
            let other = converted.frame().columns.iter().find(|other| other.name == column.name).unwrap();
            column.values.iter().zip(&other.values).all(|(reading, value)| reading.is_nan() || reading == value)
        });
    }
    let sentinels = &table.detected_format().missing_sentinels;
    let sentinel_digits: Vec<_> =
        sentinels.iter().flat_map(|sentinel| split_digits(sentinel.text.as_bytes())).collect();
    let mut remaining = split_digits(filled);
    split_digits(input)
        .filter(|digits| !sentinel_digits.contains(digits))
        .all(|digits| remaining.any(|other| other == digits))
}
