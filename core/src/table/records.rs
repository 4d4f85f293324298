//! Splits bytes into records and cells, which are stored as byte ranges.

use std::{collections::HashMap, ops::Range};

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::cell::{self, CellType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Byte(u8),
    /// The columns are aligned with spaces. Each cell includes the padding before it.
    Spaces(Spacing),
}

/// The spaces that separate aligned cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    Any,
    /// Any space except the one between a date and its time of day.
    OutsideTimestamps,
    TwoOrMore,
}

impl Separator {
    pub fn to_byte(self) -> u8 {
        if let Self::Byte(byte) = self { byte } else { b' ' }
    }

    pub fn is_spaces(self) -> bool {
        matches!(self, Self::Spaces(_))
    }
}

/// The byte range of each cell, including quotes and padding. One separator byte lies between adjacent cells.
#[derive(Default)]
pub struct Records {
    /// The byte offset of each record.
    start_offsets: Vec<u32>,
    /// The exclusive end of each record's entries in `cell_ends`.
    end_cell_indices: Vec<u32>,
    /// The end of each cell, relative to its record's start. This is the largest part of the index, so it uses 16 bits.
    cell_ends: Vec<u16>,
    /// The ends that overflow 16 bits, keyed by their index in `cell_ends`, which has `u16::MAX` at that index.
    overflow_ends: HashMap<usize, usize>,
}

impl Records {
    /// Splits `bytes[offset..]`. `bytes` must be shorter than 4 GiB. A blank line is a record with one empty cell.
    pub fn split(bytes: &[u8], mut offset: usize, separator: Separator) -> Self {
        let mut records = Self::default();
        let mut reader = ReaderBuilder::new().delimiter(separator.to_byte()).build();
        while offset < bytes.len() {
            records.start_offsets.push(offset as u32);
            let line_end =
                memchr::memchr2(b'\n', b'\r', &bytes[offset..]).map_or(bytes.len(), |length| offset + length);
            let line = &bytes[offset..line_end];
            let has_quote = memchr::memchr(b'"', line).is_some();
            // A quote in a comment never extends it to the next line.
            let quotable = if line.starts_with(b"#") { &bytes[..line_end] } else { bytes };
            let record_end = match separator {
                Separator::Byte(_) if has_quote => records.push_quoted_record(&mut reader, quotable, offset),
                Separator::Byte(byte) => {
                    (0..line.len()).filter(|&index| line[index] == byte).for_each(|end| records.push_cell_end(end));
                    line_end
                }
                Separator::Spaces(spacing) => {
                    find_aligned_cell_ends(line, spacing).for_each(|end| records.push_cell_end(end));
                    line_end
                }
            };
            records.push_cell_end(record_end - offset);
            records.end_cell_indices.push(records.cell_ends.len() as u32);
            offset = record_end + match_line_ending(&bytes[record_end..]).len();
        }
        records
    }

    /// Pushes all cells but the last of the record at `record_start`, and returns the record's end offset.
    fn push_quoted_record(&mut self, reader: &mut csv_core::Reader, bytes: &[u8], record_start: usize) -> usize {
        reader.reset();
        let (mut offset, mut unescaped) = (record_start, [0; 256]);
        loop {
            // `reader` treats a quote after a space as literal text, but files contain rows such as `a, "b, c"`.
            let space_count = bytes[offset..].iter().take_while(|&&byte| byte == b' ').count();
            offset += if bytes.get(offset + space_count) == Some(&b'"') { space_count } else { 0 };
            let is_record_end = loop {
                if offset == bytes.len() {
                    return offset;
                }
                let (result, consumed_count, _) = reader.read_field(&bytes[offset..], &mut unescaped);
                offset += consumed_count;
                if let ReadFieldResult::Field { record_end } = result {
                    break record_end;
                }
            };
            if is_record_end {
                return offset - 1;
            }
            self.push_cell_end(offset - 1 - record_start);
        }
    }

    pub fn len(&self) -> usize {
        self.start_offsets.len()
    }

    fn push_cell_end(&mut self, relative_end: usize) {
        if relative_end >= u16::MAX.into() {
            self.overflow_ends.insert(self.cell_ends.len(), relative_end);
        }
        self.cell_ends.push(relative_end.try_into().unwrap_or(u16::MAX));
    }

    /// Returns the indices of a record's entries in `cell_ends`.
    fn get_cell_indices(&self, record: usize) -> Range<usize> {
        let start = record.checked_sub(1).map_or(0, |previous| self.end_cell_indices[previous] as usize);
        start..self.end_cell_indices[record] as usize
    }

    fn get_cell_end(&self, index: usize) -> usize {
        if self.cell_ends[index] == u16::MAX { self.overflow_ends[&index] } else { self.cell_ends[index].into() }
    }

    pub fn count_cells(&self, record: usize) -> usize {
        self.get_cell_indices(record).len()
    }

    /// Returns the byte range of a cell, which is empty if the record has fewer cells.
    pub fn get_cell_range(&self, record: usize, column: usize) -> Range<usize> {
        let Some(index) = self.get_cell_indices(record).nth(column) else { return 0..0 };
        let record_start = self.start_offsets[record] as usize;
        let relative_start = if column == 0 { 0 } else { self.get_cell_end(index - 1) + 1 };
        record_start + relative_start..record_start + self.get_cell_end(index)
    }

    /// Returns the byte range of a record, without its line ending.
    pub fn get_record_range(&self, record: usize) -> Range<usize> {
        let start = self.start_offsets[record] as usize;
        start..start + self.get_cell_end(self.end_cell_indices[record] as usize - 1)
    }
}

/// Returns the line ending at the start of `text`. A CRLF that was written in Windows text mode has two CRs.
pub fn match_line_ending(text: &[u8]) -> &[u8] {
    match text {
        [b'\r', b'\r', b'\n', ..] => &text[..3],
        [b'\r', b'\n', ..] => &text[..2],
        _ => &text[..text.len().min(1)],
    }
}

/// Returns the index of the first space after each cell but the last.
fn find_aligned_cell_ends(line: &[u8], spacing: Spacing) -> impl Iterator<Item = usize> {
    let (line, mut is_in_quotes, mut cell_start) = (line.trim_ascii_end(), false, 0);
    (0..line.len()).filter(move |&index| {
        is_in_quotes ^= line[index] == b'"';
        let is_cell_end = !is_in_quotes
            && line[index] == b' '
            && is_separating_space(line[cell_start..index].trim_ascii_start(), &line[index + 1..], spacing);
        cell_start = if is_cell_end { index } else { cell_start };
        is_cell_end
    })
}

/// Returns whether a space ends a cell, given the cell's text `before` it and the rest of the line `after` it.
fn is_separating_space(before: &[u8], after: &[u8], spacing: Spacing) -> bool {
    !matches!(before, b"" | b"#")
        && match spacing {
            Spacing::Any => true,
            Spacing::TwoOrMore => after.starts_with(b" "),
            Spacing::OutsideTimestamps => {
                !(after.iter().take(3).any(|&byte| byte == b':') && cell::classify_cell(before) == CellType::Time)
            }
        }
}
