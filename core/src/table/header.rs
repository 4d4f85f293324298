//! Selects the header among the records above the data, and finds the upper line of a two-line header.

use std::{cmp::Reverse, collections::HashSet, ops::Range};

use super::{
    cell::{self, CellType},
    keywords,
    sheet::Sheet,
};

/// Column names, units and similar metadata occupy at most this many records above the data. Settings do not count.
const MAX_HEADER_CANDIDATE_COUNT: usize = 6;

/// The evidence that a record is the header. Greater is better, and the fields are in descending priority.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HeaderRank {
    /// A comment is tabular only if it has one cell for each column.
    is_tabular: bool,
    names_most_columns: bool,
    has_time_name: bool,
    distinct_name_count: usize,
    has_no_unit: bool,
}

/// The columns that a header must describe.
pub struct TableShape<'a> {
    pub sheet: &'a Sheet,
    pub column_count: usize,
    /// The number of columns without those at the end that are always empty.
    pub used_column_count: usize,
    /// The columns whose cells are mostly numbers or mostly times.
    pub typed_columns: Vec<usize>,
}

impl TableShape<'_> {
    pub fn classify_typed_cells(&self, record: usize) -> impl Iterator<Item = CellType> {
        self.typed_columns.iter().map(move |&column| self.sheet.classify_cell(record, column))
    }

    /// Returns whether `record` has text in every typed column.
    pub fn is_all_text(&self, record: usize) -> bool {
        !self.sheet.is_comment(record) && self.classify_typed_cells(record).all(|cell_type| cell_type == CellType::Text)
    }

    /// Returns whether `record` has a different name for each typed column, and is not a row of units.
    pub fn names_all_columns(&self, record: usize) -> bool {
        let iter_names = || self.typed_columns.iter().map(|&column| self.sheet.get_text(record, column));
        self.is_all_text(record)
            && iter_names().collect::<HashSet<_>>().len() == self.typed_columns.len()
            && !keywords::has_unit(iter_names())
    }

    /// Returns the candidate with the highest rank. A tie is resolved in favour of the one nearest to the data.
    pub fn select_header(&self, preamble: &[usize]) -> Option<usize> {
        let (mut candidates, mut name_record_count) = (vec![], 0);
        for &record in preamble.iter().rev().filter(|&&record| self.is_candidate(record)) {
            let belongs_to_other_block = |&later: &usize| self.is_separate_block(record, later);
            if name_record_count == MAX_HEADER_CANDIDATE_COUNT || candidates.iter().any(belongs_to_other_block) {
                break;
            }
            name_record_count += usize::from(!self.has_number(record));
            candidates.push(record);
        }
        candidates.into_iter().min_by_key(|&record| Reverse(self.rank_header(record)))
    }

    fn has_number(&self, record: usize) -> bool {
        self.classify_typed_cells(record).any(|cell_type| cell_type == CellType::Number)
    }

    /// Returns whether `record` heads values of its own, such as a site's or another table's, above the header `later`.
    fn is_separate_block(&self, record: usize, later: usize) -> bool {
        let sheet = self.sheet;
        let has_time_name = |record| keywords::has_time_name(sheet.iter_record(record));
        let has_value = |record| sheet.iter_record(record).any(cell::is_number_or_time);
        self.names_all_columns(later)
            && (record + 1..later).any(has_value)
            && (has_time_name(later)
                || !has_time_name(record)
                || (record + 1..later).any(|other| sheet.is_divider(other)))
    }

    fn is_candidate(&self, record: usize) -> bool {
        let (sheet, typed_count) = (self.sheet, self.typed_columns.len());
        let cell_count = sheet.records.count_cells(record);
        let name_count =
            self.typed_columns.iter().filter(|&&column| !sheet.get_text(record, column).is_empty()).count();
        // A space separator splits a sentence into cells too, but rarely into one for each column.
        let is_sentence = sheet.separator.is_spaces() && cell_count != self.column_count;
        let has_other_width = !(self.used_column_count..=self.column_count + 1).contains(&cell_count);
        2 * (name_count + 1) > typed_count + usize::from(typed_count == 2)
            && name_count > 0
            && !(is_sentence || has_other_width && self.has_number(record) || self.is_setting(record))
    }

    /// Returns whether `record` is a key and its value, as in `Start = 2024-01-31` or `Start,2024-01-31`.
    fn is_setting(&self, record: usize) -> bool {
        let sheet = self.sheet;
        let iter_cells = || sheet.iter_record(record).filter(|text| !text.is_empty());
        let is_assignment = |text: &[u8]| text.starts_with(b"=") || text.ends_with(b"=") || text.ends_with(b":");
        let time_count = iter_cells().filter(|text| cell::classify_cell(text) == CellType::Time).count();
        sheet.get_record_bytes(record).starts_with(b"sep=")
            || sheet.separator.is_spaces() && iter_cells().any(is_assignment)
            || time_count == 1 && iter_cells().count() == 2
    }

    fn rank_header(&self, record: usize) -> HeaderRank {
        let sheet = self.sheet;
        let iter_names = || sheet.iter_record(record).take(self.column_count).filter(|text| !text.is_empty());
        let non_numeric_names = iter_names().filter(|text| cell::classify_cell(text) != CellType::Number);
        HeaderRank {
            is_tabular: !sheet.is_comment(record) || sheet.records.count_cells(record) == self.column_count,
            names_most_columns: 4 * iter_names().count() >= 3 * self.typed_columns.len(),
            has_time_name: keywords::has_time_name(iter_names()),
            distinct_name_count: non_numeric_names.collect::<HashSet<_>>().len(),
            has_no_unit: !keywords::has_unit(iter_names()),
        }
    }
}

/// Returns, for each cell of `header`, the byte range of the word above it, if the names take two lines.
///
/// The upper line has nothing above the first column, and words above at least two of the others.
pub fn find_upper_names(sheet: &Sheet, header: usize) -> Option<Vec<Range<usize>>> {
    let (upper, records) = (header.checked_sub(1)?, &sheet.records);
    let iter_words = || sheet.iter_record(upper).enumerate().filter(|(_, text)| !text.is_empty());
    let is_name = |text| !cell::is_number_or_time(text);
    if iter_words().count() < 2
        || !iter_words().all(|(_, text)| is_name(text))
        || keywords::has_unit(sheet.iter_record(upper))
    {
        return None;
    }
    // The positions of a cell's text within its line.
    let get_extent = |record: usize, column: usize| {
        let end = records.get_cell_range(record, column).end - records.get_record_range(record).start;
        end - sheet.get_raw(record, column).trim_ascii_start().len()..end
    };
    let mut names = vec![0..0; records.count_cells(header)];
    for (index, _) in iter_words() {
        let extent = get_extent(upper, index);
        let is_below = |&column: &usize| {
            let other = get_extent(header, column);
            other.start < extent.end && extent.start < other.end
        };
        let column = if sheet.separator.is_spaces() { (0..names.len()).find(is_below)? } else { index };
        let name = names.get_mut(column).filter(|name| column > 0 && name.start == name.end)?;
        *name = records.get_cell_range(upper, index);
    }
    Some(names)
}
