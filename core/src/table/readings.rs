//! Parses each sensor's readings, and infers the style in which its new cells are written.

use super::{
    cell,
    censored::CensoredReading,
    decimal_separator::{count_comma_votes, select_decimal_separator},
    detected_format::MissingSentinel,
    labels::LabelScale,
    number::{NumberFormat, ParsedNumber, parse_number, parse_with_either_separator},
    options::ReadOptions,
    sentinels::detect_sentinels,
    sheet::{SAMPLE_ROW_COUNT, Sheet},
    statistics::{find_mode, sample_evenly},
};
use crate::{
    data::Column,
    error::{Error, Result},
    limits::MAX_READING_MAGNITUDE,
};
use gapweave_compute::parallel;

const SI_PREFIXES: [(&str, f64); 6] = [("", 1.0), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("m", 1e-3), ("µ", 1e-6)];
/// If an evenly spaced sample has fewer non-missing cells than this, the first non-missing cells are used instead.
const MIN_OBSERVED_SAMPLE_COUNT: usize = 20;
const MAX_REPORTED_SENTINEL_COUNT: usize = 32;

/// The cells that contain one sensor's readings.
pub struct SensorCells<'a> {
    pub name: String,
    pub column: usize,
    pub records: &'a [u32],
}

/// The style in which a sensor's new cells are written.
#[derive(Clone)]
pub struct ColumnStyle {
    pub number_format: NumberFormat,
    pub is_quoted: bool,
    /// The raw text of the sensor's first missing cell, if it has one.
    pub missing_text: Option<Vec<u8>>,
}

pub struct Readings {
    pub columns: Vec<Column>,
    /// The style of each of `columns`.
    pub styles: Vec<ColumnStyle>,
    pub sentinels: Vec<MissingSentinel>,
    /// One sentence for each sensor with censored readings.
    pub notes: Vec<String>,
}

/// Returns whether at least half of the non-missing cells of `column` in `records` are numbers. A column with only
/// missing cells is numeric.
pub fn is_numeric_column(sheet: &Sheet, column: usize, records: &[u32], options: &ReadOptions) -> bool {
    let is_observed = |text: &&[u8]| !cell::is_missing(text) && !options.is_sentinel(&sheet.column_names[column], text);
    let sample = sample_evenly(records, SAMPLE_ROW_COUNT).map(|&record| sheet.get_text(record as usize, column));
    let mut texts: Vec<_> = sample.filter(is_observed).collect();
    if texts.len() < MIN_OBSERVED_SAMPLE_COUNT {
        texts = sheet.iter_cells(column, records).filter(is_observed).take(SAMPLE_ROW_COUNT).collect();
    }
    let units: Vec<_> =
        texts.iter().filter_map(|text| Some(parse_with_either_separator(cell::strip_inequality(text))?.unit)).collect();
    // Labels such as `1A` and `1B` parse as numbers with units, so the units must mostly be compatible.
    let column_unit = find_mode(units.iter().copied()).map_or(&b""[..], |mode| mode.value);
    let compatible_count = units.iter().filter(|unit| get_conversion_factor(unit, column_unit).is_some()).count();
    2 * compatible_count >= texts.len() && (column_unit.is_empty() || 5 * compatible_count >= 4 * units.len())
}

/// Returns the scale of `column` in `records`, if its readings are words such as `true` or `NNW`.
pub fn detect_labels(sheet: &Sheet, column: usize, records: &[u32], options: &ReadOptions) -> Option<LabelScale> {
    let is_missing = |text: &[u8]| cell::is_missing(text) || options.is_sentinel(&sheet.column_names[column], text);
    LabelScale::detect(sheet.iter_cells(column, records), is_missing).filter(|_| !sheet.is_array())
}

pub fn parse_readings(sheet: &Sheet, sensors: &[SensorCells], options: &ReadOptions) -> Result<Readings> {
    let votes = parallel::map(sensors, |sensor| {
        count_comma_votes(sheet.iter_cells(sensor.column, sensor.records).map(cell::strip_inequality))
    });
    let file_votes: i32 = votes.iter().map(|votes| votes.signum()).sum();
    let parsed = parallel::map(sensors.iter().zip(&votes), |(sensor, &sensor_votes)| {
        if let Some(labels) = detect_labels(sheet, sensor.column, sensor.records, options) {
            return Ok(ParsedSensor::from_labels(sheet, sensor, labels));
        }
        let votes = if sensor_votes == 0 { file_votes } else { sensor_votes };
        let separator = select_decimal_separator(sheet, sensor.column, sensor.records, votes, options.decimal)?;
        ParsedSensor::parse(sheet, sensor, separator, options)
    });
    let mut parsed: Vec<_> = parsed.into_iter().collect::<Result<_>>()?;

    let detected_sentinels = if options.missing.is_empty() {
        detect_sentinels(&parsed.iter().map(|sensor| &sensor.column.values[..]).collect::<Vec<_>>())
    } else {
        vec![vec![]; parsed.len()]
    };
    let jobs = parsed.iter_mut().zip(sensors).zip(&detected_sentinels);
    let sensor_counts = parallel::map(jobs, |((parsed, sensor), sentinels)| -> Result<TextCounts> {
        parsed.mask_sentinels(sheet, sensor, sentinels, options)?;
        parsed.substitute_censored_readings(sheet, sensor)?;
        Ok(parsed.collect_missing_texts(sheet, sensor))
    });
    let mut total_counts = TextCounts::default();
    for counts in sensor_counts {
        counts?.entries.into_iter().for_each(|(text, count)| total_counts.add(text, count));
    }
    let sentinels = (total_counts.entries.into_iter())
        .map(|(text, cell_count)| MissingSentinel { text: cell::decode_text(text), cell_count })
        .collect();
    let notes =
        parsed.iter().zip(sensors).filter_map(|(parsed, sensor)| parsed.describe_censoring(sheet, sensor)).collect();
    let (columns, styles) = parsed.into_iter().map(|sensor| (sensor.column, sensor.style)).unzip();
    Ok(Readings { columns, styles, sentinels, notes })
}

/// The occurrence counts of the first [`MAX_REPORTED_SENTINEL_COUNT`] distinct texts.
#[derive(Default)]
struct TextCounts<'a> {
    entries: Vec<(&'a [u8], usize)>,
}

impl<'a> TextCounts<'a> {
    fn add(&mut self, text: &'a [u8], count: usize) {
        if let Some((_, total)) = self.entries.iter_mut().find(|(existing, _)| *existing == text) {
            *total += count;
        } else if self.entries.len() < MAX_REPORTED_SENTINEL_COUNT {
            self.entries.push((text, count));
        }
    }
}

struct ParsedSensor {
    column: Column,
    style: ColumnStyle,
    /// The row and the meaning of each censored reading. Its value is NaN until the sentinels are masked.
    censored: Vec<(usize, CensoredReading)>,
}

impl ParsedSensor {
    fn from_labels(sheet: &Sheet, sensor: &SensorCells, labels: LabelScale) -> Self {
        let cells = sheet.iter_cells(sensor.column, sensor.records);
        let values: Vec<_> = cells.map(|text| labels.parse(text).unwrap_or(f64::NAN)).collect();
        let first_record = values.iter().position(|value| !value.is_nan()).map(|row| sensor.records[row] as usize);
        let is_quoted = first_record.is_some_and(|record| cell::is_quoted(sheet.get_raw(record, sensor.column)));
        let decimals = Some(labels.get_decimal_count());
        let number_format = NumberFormat { labels: Some(labels), ..NumberFormat::new(b'.') };
        Self {
            column: Column { name: sensor.name.clone(), values, decimals, quality: vec![] },
            style: ColumnStyle { number_format, is_quoted, missing_text: None },
            censored: vec![],
        }
    }

    fn parse(sheet: &Sheet, sensor: &SensorCells, decimal_separator: u8, options: &ReadOptions) -> Result<Self> {
        let mut style = infer_style(sheet, sensor, decimal_separator);
        let format = &mut style.number_format;
        let mut column_unit = format.unit.clone();
        // The maximum is `None` once a number has an exponent.
        let (mut min_decimal_count, mut max_decimal_count) = (u8::MAX, Some(0));

        let (mut values, mut censored) = (Vec::with_capacity(sensor.records.len()), vec![]);
        for record in sensor.records.iter().map(|&record| record as usize) {
            let text = sheet.get_text(record, sensor.column);
            let number = parse_number(text, decimal_separator);
            if number.is_none() && cell::is_missing(text) || options.is_sentinel(&sensor.name, text) {
                values.push(f64::NAN);
                continue;
            }
            let Some(ParsedNumber { mut value, decimal_count, has_exponent, thousands_separator, unit, .. }) = number
            else {
                let convert_limit = |limit: f64, unit: &[u8]| {
                    Some(limit * get_conversion_factor(unit, &column_unit)?)
                        .filter(|limit| limit.abs() <= MAX_READING_MAGNITUDE)
                };
                let reading = CensoredReading::parse(text, decimal_separator, convert_limit);
                censored.push((
                    values.len(),
                    reading.ok_or_else(|| create_not_a_number_error(sheet, record, sensor.column))?,
                ));
                // The decimals of a limit are the resolution of a column that has few other readings.
                let limit = parse_number(cell::strip_inequality(text), decimal_separator);
                max_decimal_count =
                    max_decimal_count.map(|max: u8| max.max(limit.map_or(0, |limit| limit.decimal_count)));
                values.push(f64::NAN);
                continue;
            };
            if !unit.is_empty() && unit != column_unit {
                // A few cells may have a symbol such as `%` in a column whose other cells have no unit.
                if column_unit.is_empty() && !unit[0].is_ascii_alphabetic() {
                    column_unit = unit.to_vec();
                }
                let factor = get_conversion_factor(unit, &column_unit).filter(|_| !column_unit.is_empty());
                value *= factor.ok_or_else(|| create_unit_error(sheet, record, sensor.column, &column_unit))?;
            }
            if format.thousands_separator.is_empty() && !thousands_separator.is_empty() {
                format.thousands_separator = thousands_separator.to_vec();
            }
            min_decimal_count = min_decimal_count.min(if has_exponent { 0 } else { decimal_count });
            max_decimal_count = max_decimal_count.filter(|_| !has_exponent).map(|max: u8| max.max(decimal_count));
            values.push(value);
        }
        format.min_decimal_count = min_decimal_count.min(max_decimal_count.unwrap_or(0));
        Ok(Self {
            column: Column { name: sensor.name.clone(), values, decimals: max_decimal_count, quality: vec![] },
            style,
            censored,
        })
    }

    /// Fails if a word such as `Low` has no number in its column to stand for it.
    fn substitute_censored_readings(&mut self, sheet: &Sheet, sensor: &SensorCells) -> Result<()> {
        let values = &mut self.column.values;
        let readings = if self.censored.is_empty() { &[] } else { &values[..] };
        let [min, max] = [f64::min, f64::max].map(|select| readings.iter().copied().fold(f64::NAN, select));
        for &(row, reading) in &self.censored {
            values[row] = reading.compute_substitute(min, max);
            if values[row].is_nan() {
                return Err(create_not_a_number_error(sheet, sensor.records[row] as usize, sensor.column));
            }
        }
        Ok(())
    }

    fn describe_censoring(&self, sheet: &Sheet, sensor: &SensorCells) -> Option<String> {
        let (&(row, _), count, name) = (self.censored.first()?, self.censored.len(), &sensor.name);
        let (text, value) =
            (cell::decode_text(sheet.get_text(sensor.records[row] as usize, sensor.column)), self.column.values[row]);
        Some(format!("Censored readings of {name:?} ({count}) are copied unchanged; {text:?} is modelled as {value}."))
    }

    /// Replaces `sentinels` with NaN, and fails if a remaining value exceeds [`MAX_READING_MAGNITUDE`].
    fn mask_sentinels(
        &mut self,
        sheet: &Sheet,
        sensor: &SensorCells,
        sentinels: &[f64],
        options: &ReadOptions,
    ) -> Result<()> {
        let values = &mut self.column.values;
        values.iter_mut().filter(|value| sentinels.contains(value)).for_each(|value| *value = f64::NAN);
        if let Some(row) = values.iter().position(|value| value.abs() > MAX_READING_MAGNITUDE) {
            let problem = format!(
                "exceeds the maximum magnitude of {MAX_READING_MAGNITUDE:e}; \
                 clear the cell, or declare it with --missing"
            );
            let error = sheet.create_cell_error(sensor.records[row] as usize, sensor.column, problem);
            return Err(error.with_option("missing"));
        }
        if !sentinels.is_empty() {
            // A sentinel's decimals are unrelated to the sensor's precision, so the style is inferred again without it.
            let observed = sensor.records.iter().zip(&*values).filter(|(_, value)| !value.is_nan());
            let records: Vec<_> = observed.map(|(&record, _)| record).collect();
            let observed_cells = SensorCells { name: String::new(), column: sensor.column, records: &records };
            let reparsed = Self::parse(sheet, &observed_cells, self.style.number_format.decimal_separator, options)?;
            self.column.decimals = reparsed.column.decimals;
            self.style = reparsed.style;
        }
        Ok(())
    }

    /// Sets [`ColumnStyle::missing_text`], and returns the counts of the non-empty texts of the missing cells.
    fn collect_missing_texts<'a>(&mut self, sheet: &'a Sheet, sensor: &SensorCells) -> TextCounts<'a> {
        let mut raw_cells = (sensor.records.iter().zip(&self.column.values))
            .filter(|(_, value)| value.is_nan())
            .map(|(&record, _)| sheet.get_raw(record as usize, sensor.column))
            .peekable();
        self.style.missing_text = raw_cells.peek().map(|raw| raw.to_vec());
        let mut counts = TextCounts::default();
        raw_cells.map(cell::unquote).filter(|text| !text.is_empty()).for_each(|text| counts.add(text, 1));
        counts
    }
}

/// Infers the unit, the currency and the quoting from the first [`SAMPLE_ROW_COUNT`] numbers.
fn infer_style(sheet: &Sheet, sensor: &SensorCells, decimal_separator: u8) -> ColumnStyle {
    let sample: Vec<_> = (sensor.records.iter())
        .map(|&record| sheet.get_raw(record as usize, sensor.column))
        .filter_map(|raw| Some((raw, parse_number(cell::unquote(raw), decimal_separator)?)))
        .take(SAMPLE_ROW_COUNT)
        .collect();
    let number_format = NumberFormat {
        currency: sample.first().map_or_default(|(_, number)| number.currency.to_vec()),
        unit: find_mode(sample.iter().map(|(_, number)| number.unit)).map_or_default(|mode| mode.value.to_vec()),
        ..NumberFormat::new(decimal_separator)
    };
    let is_quoted = !sample.is_empty() && sample.iter().all(|(raw, _)| cell::is_quoted(raw));
    ColumnStyle { number_format, is_quoted, missing_text: None }
}

fn create_not_a_number_error(sheet: &Sheet, record: usize, column: usize) -> Error {
    let problem = "is not a number; correct it, or declare it as a missing value with --missing";
    sheet.create_cell_error(record, column, problem).with_option("missing")
}

/// In a column without a unit, letters after a number make the cell non-numeric.
fn create_unit_error(sheet: &Sheet, record: usize, column: usize, column_unit: &[u8]) -> Error {
    if column_unit.is_empty() {
        return create_not_a_number_error(sheet, record, column);
    }
    let unit = cell::decode_text(column_unit.trim_ascii());
    sheet.create_cell_error(record, column, format!("is incompatible with the column's unit {unit:?}; convert it"))
}

/// Returns the factor that converts `unit` to `target_unit`, if they differ at most in an SI prefix, as kW and W do.
/// An empty unit is equivalent to any other.
fn get_conversion_factor(unit: &[u8], target_unit: &[u8]) -> Option<f64> {
    let (unit, target_unit) = (unit.trim_ascii(), target_unit.trim_ascii());
    if unit.is_empty() || target_unit.is_empty() || unit == target_unit {
        return Some(1.0);
    }
    SI_PREFIXES.iter().find_map(|(prefix, scale)| {
        let base_unit = unit.strip_prefix(prefix.as_bytes()).filter(|base_unit| !base_unit.is_empty())?;
        let target_prefix = target_unit.strip_suffix(base_unit)?;
        let (_, target_scale) = SI_PREFIXES.iter().find(|(prefix, _)| prefix.as_bytes() == target_prefix)?;
        Some(scale / target_scale)
    })
}
