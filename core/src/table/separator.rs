//! Detects the cell separator.

use super::{
    cell::{self, CellType},
    records::{Records, Separator, Spacing},
};
use crate::error::{Error, Result};
use gapweave_compute::{parallel, sort};

/// The candidates in ascending priority: of two with equal scores, the later one is chosen.
const SEPARATORS: [Separator; 7] = [
    Separator::Spaces(Spacing::TwoOrMore),
    Separator::Spaces(Spacing::OutsideTimestamps),
    Separator::Spaces(Spacing::Any),
    Separator::Byte(b'|'),
    Separator::Byte(b';'),
    Separator::Byte(b'\t'),
    Separator::Byte(b','),
];
const MIN_SAMPLE_BYTES: usize = 1 << 16;
const MAX_SAMPLE_BYTES: usize = 64 * MIN_SAMPLE_BYTES;
/// The sample of a wide table is extended until it has this many line-ending bytes.
const MIN_SAMPLE_LINE_COUNT: usize = 20;
const MAX_SCORED_RECORD_COUNT: usize = 100;
const MAX_SCORED_COLUMN_COUNT: usize = 64;

/// Returns the separator with the highest score in `bytes[start..]`, among those that the `separator` option allows.
pub fn detect_separator(bytes: &[u8], start: usize, option: Option<&str>) -> Result<Separator> {
    let candidates = match option.map(str::as_bytes) {
        // Excel declares the separator in the first line.
        None if let [b's', b'e', b'p', b'=', byte @ (b'\t' | b',' | b':' | b';' | b'|'), b'\r' | b'\n', ..] =
            bytes[start..] =>
        {
            return Ok(Separator::Byte(byte));
        }
        None => &SEPARATORS[..],
        Some(b" " | b"space" | b"spaces") => &SEPARATORS[..3],
        Some(b"tab" | b"\\t") => return Ok(Separator::Byte(b'\t')),
        Some(&[byte]) if !byte.is_ascii_alphanumeric() && !b"\"\r\n".contains(&byte) => {
            return Ok(Separator::Byte(byte));
        }
        Some(_) => {
            let expected = "`tab`, `spaces`, or one ASCII character other than a letter, digit, quote or line ending";
            let message = format!("`separator` must be {expected}, got {:?}", option.unwrap_or_default());
            return Err(Error::invalid_option(message).with_option("separator"));
        }
    };
    let sample = take_sample(bytes);
    // All separators that do not occur in the sample have the same score, so only the last of them is scored.
    let is_absent = |separator: &&Separator| memchr::memchr(separator.to_byte(), sample).is_none();
    let last_absent = candidates.iter().rfind(is_absent);
    let distinct_candidates =
        candidates.iter().filter(|separator| !is_absent(separator) || Some(*separator) == last_absent);
    let scores =
        parallel::map(distinct_candidates, |&separator| (score_separator(sample, start, separator), separator));
    let best = scores.into_iter().max_by(|(a, _), (b, _)| a.total_cmp(b));
    Ok(best.map_or(Separator::Byte(b','), |(_, separator)| separator))
}

/// Returns a prefix of `bytes` that consists of complete lines, unless no line ends late enough.
fn take_sample(bytes: &[u8]) -> &[u8] {
    let end = memchr::memchr2_iter(b'\n', b'\r', bytes).enumerate().find(|&(line_count, offset)| {
        line_count >= MIN_SAMPLE_LINE_COUNT && offset >= MIN_SAMPLE_BYTES || offset >= MAX_SAMPLE_BYTES
    });
    &bytes[..end.map_or(bytes.len().min(MAX_SAMPLE_BYTES), |(_, offset)| offset)]
}

struct RecordScore {
    cell_count: usize,
    score: f64,
}

/// Returns the highest total score of records with an equal cell count, so consistent and parsable rows score best.
fn score_separator(sample: &[u8], start: usize, separator: Separator) -> f64 {
    let records = Records::split(sample, start, separator);
    let get_line = |record: usize| sample[records.get_record_range(record)].trim_ascii();
    let is_comment = |record| get_line(record).starts_with(b"#");
    let score_cell_at = |record, column| score_cell(cell::unquote(&sample[records.get_cell_range(record, column)]));
    let non_blank: Vec<_> = (0..records.len()).filter(|&record| !get_line(record).is_empty()).collect();

    // `21,5` parses as one number, but it is two cells if the header contains a comma too.
    let has_unsplit_header = (non_blank.iter().copied())
        .filter(|&record| !is_comment(record))
        .take(10)
        .any(|record| records.count_cells(record) == 1 && score_cell_at(record, 0) == 0.0);
    let score_record = |record| {
        let cell_count = records.count_cells(record);
        let scored_count = cell_count.min(MAX_SCORED_COLUMN_COUNT);
        let mean = (0..scored_count).map(|column| score_cell_at(record, column)).sum::<f64>() / scored_count as f64;
        let weight = match cell_count {
            _ if is_comment(record) => 1e-3,
            1 if has_unsplit_header => 0.1,
            _ => 1.0,
        };
        RecordScore { cell_count, score: weight * mean }
    };
    let stride = non_blank.len().div_ceil(MAX_SCORED_RECORD_COUNT).max(1);
    let mut scores: Vec<_> = non_blank.into_iter().step_by(stride).map(score_record).collect();
    sort::sort_by_key(&mut scores, |record| record.cell_count);
    let groups = scores.chunk_by(|a, b| a.cell_count == b.cell_count);
    groups.map(|group| group.iter().map(|record| record.score).sum::<f64>()).fold(0.0, f64::max) * stride as f64
}

/// Returns a score in `0..=1`, which is low if `text` appears to be several unsplit cells.
fn score_cell(text: &[u8]) -> f64 {
    let has_separator = || text.iter().any(|byte| b",;|\t".contains(byte));
    match cell::classify_cell(text) {
        CellType::Text if has_separator() => 0.0,
        CellType::Text => 0.5,
        CellType::Time if has_separator() || text.windows(2).any(|pair| pair == b"  ") => 0.4,
        _ => 1.0,
    }
}
