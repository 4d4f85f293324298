//! Attaches each quality column to the sensors that it describes.

use super::{
    cell,
    detected_format::PassthroughReason,
    keywords::{self, contains_keyword, equals_keyword},
    readings::SensorCells,
    role::{Role, find_columns},
    sheet::Sheet,
};
use crate::data::{Column, QualityCodes};

/// A column with only one of these names describes every sensor or, if there are several such columns, the one before
/// it.
const GENERIC_NAMES: &str =
    "qc qa qf flag flags quality qual qualifier qualifiers dataquality qualitycode qualityflag qcflag";

/// `columns` are the parsed readings of `sensors`.
pub fn attach_quality_codes(sheet: &Sheet, roles: &[Role], sensors: &[SensorCells], columns: &mut [Column]) {
    let is_quality = |&column: &usize| {
        let name = &sheet.column_names[column];
        matches!(roles[column], Role::Passthrough { reason: PassthroughReason::Quality | PassthroughReason::Text, .. })
            && (keywords::is_code_name(name) || contains_keyword(name, "status"))
    };
    let is_generic = |&column: &usize| {
        equals_keyword(&sheet.column_names[column].replace(|c: char| !c.is_alphabetic(), ""), GENERIC_NAMES)
    };
    let quality_columns: Vec<_> = (0..roles.len()).filter(is_quality).collect();
    let generic_count = quality_columns.iter().copied().filter(is_generic).count();
    let reading_columns = find_columns(roles, Role::Readings);
    for quality_column in quality_columns {
        let target = match find_named_target(sheet, quality_column, &reading_columns) {
            Some(target) => Some(target),
            None if !is_generic(&quality_column) => continue,
            None if generic_count > 1 => Some(quality_column.wrapping_sub(1)),
            None => None,
        };
        for (sensor, column) in sensors.iter().zip(&mut *columns) {
            if target.is_none_or(|target| target == sensor.column) {
                column.quality.push(read_codes(sheet, quality_column, sensor.records));
            }
        }
    }
}

/// Returns whether the code in `column` describes single readings, instead of a place or a method.
pub fn describes_readings(sheet: &Sheet, column: usize, reading_columns: &[usize]) -> bool {
    let name = &sheet.column_names[column];
    contains_keyword(name, keywords::QUALITY)
        || contains_keyword(name, "status error")
        || equals_keyword(name, keywords::CODE)
        || find_named_target(sheet, column, reading_columns).is_some()
        || reading_columns.iter().any(|&reading| {
            let (stem, prefix) = (get_name_stem(sheet, column), get_name_stem(sheet, reading));
            stem.strip_prefix(&prefix).is_some_and(|rest| rest.starts_with([' ', '_']))
        })
}

/// Returns the name of `column` in lower case, without its unit.
fn get_name_stem(sheet: &Sheet, column: usize) -> String {
    sheet.column_names[column].split(['(', '[']).next().unwrap_or("").trim().to_lowercase()
}

/// Returns the reading column with the longest name, without its unit, that starts or ends the quality column's name.
fn find_named_target(sheet: &Sheet, quality_column: usize, reading_columns: &[usize]) -> Option<usize> {
    let get_stem = |column| get_name_stem(sheet, column);
    let quality_name = get_stem(quality_column);
    let is_named = |&column: &usize| {
        let stem = get_stem(column);
        let remainder = quality_name.strip_prefix(&stem).or_else(|| quality_name.strip_suffix(&stem));
        let is_keyword = |word: &str| {
            [keywords::QUALITY, keywords::CODE, "status data ssitc test"].iter().any(|list| equals_keyword(word, list))
        };
        !stem.is_empty()
            && remainder.is_some_and(|rest| {
                rest.split(|c: char| !c.is_alphanumeric()).all(|word| word.is_empty() || is_keyword(word))
            })
    };
    reading_columns.iter().copied().filter(is_named).max_by_key(|&column| get_stem(column).len())
}

fn read_codes(sheet: &Sheet, column: usize, records: &[u32]) -> QualityCodes {
    let mut quality = QualityCodes { name: sheet.column_names[column].clone(), labels: vec![], codes: vec![] };
    let mut previous_text = None;
    for text in sheet.iter_cells(column, records) {
        match previous_text.replace(text) == Some(text) {
            true => quality.codes.push(quality.codes[quality.codes.len() - 1]),
            false => quality.push_label(&cell::decode_text(text)),
        }
    }
    quality
}
