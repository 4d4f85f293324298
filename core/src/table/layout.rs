//! Detects the header and the first data record.

use super::{
    cell::{self, CellType},
    header::TableShape,
    keywords,
    sheet::Sheet,
    statistics::find_mode,
};
use crate::{
    error::{Error, Result},
    limits,
};

/// The data must start within this many non-blank records.
const MAX_SAMPLE_RECORD_COUNT: usize = 1000;
/// The number of records from which a column's type is inferred.
const TYPE_SAMPLE_RECORD_COUNT: usize = 50;
/// The number of records, from an apparent data record onwards, that are searched for a later header.
const HEADER_LOOKAHEAD_RECORD_COUNT: usize = 40;

pub struct Layout {
    pub header_record: Option<usize>,
    /// The first record after the header and any unit rows.
    pub first_body_record: usize,
    pub column_count: usize,
}

/// `header_line` is the `header` option: the header's line number, or 0 if there is no header.
pub fn detect_layout(sheet: &Sheet, header_line: Option<usize>) -> Result<Layout> {
    let records = &sheet.records;
    let sample: Vec<_> =
        (0..records.len()).filter(|&record| !sheet.is_blank(record)).take(MAX_SAMPLE_RECORD_COUNT).collect();
    // The second half of the sample is assumed to be data.
    let data_sample: Vec<_> =
        sample[sample.len() / 2..].iter().copied().filter(|&record| !sheet.is_comment(record)).collect();
    let cell_counts = data_sample.iter().map(|&record| records.count_cells(record));
    let column_count = find_mode(cell_counts).map_or(1, |mode| mode.value);
    limits::check_column_count(column_count)?;

    let Some(classifier) = RecordClassifier::new(sheet, &data_sample, column_count) else {
        let header_record = sample.iter().copied().find(|&record| records.count_cells(record) >= column_count);
        let first_body_record = header_record.map_or(0, |record| record + 1);
        return Ok(Layout { header_record, first_body_record, column_count });
    };
    let preamble = classifier.find_preamble(&sample);
    let header_record = match header_line {
        Some(0) => None,
        Some(line) => Some(find_record_at_line(sheet, line)?),
        None => classifier.shape.select_header(preamble),
    };
    let last_preamble_record = preamble.iter().copied().rfind(|&record| {
        classifier.anchor.cell_type == CellType::Time || !sheet.iter_record(record).all(cell::is_missing)
    });
    Ok(Layout {
        header_record,
        first_body_record: last_preamble_record.max(header_record).map_or(0, |record| record + 1),
        column_count: header_record.map_or(column_count, |record| records.count_cells(record)),
    })
}

/// Returns the last record that starts on or before the one-based `line`.
fn find_record_at_line(sheet: &Sheet, line: usize) -> Result<usize> {
    (0..sheet.records.len().min(line)).rfind(|&record| sheet.get_line_number(record) <= line).ok_or_else(|| {
        Error::invalid_option(format!("`header` must be a line number of the file, got {line}")).with_option("header")
    })
}

/// A column whose cells are mostly numbers or mostly times.
#[derive(Clone, Copy)]
struct TypedColumn {
    index: usize,
    cell_type: CellType,
}

impl TypedColumn {
    fn infer(sheet: &Sheet, data_sample: &[usize], index: usize) -> Option<Self> {
        let cell_types: Vec<_> = (data_sample.iter().take(TYPE_SAMPLE_RECORD_COUNT))
            .map(|&record| sheet.classify_cell(record, index))
            .filter(|&cell_type| cell_type != CellType::Missing)
            .collect();
        let is_majority = |candidate: &CellType| {
            2 * cell_types.iter().filter(|&cell_type| cell_type == candidate).count() >= cell_types.len().max(1)
        };
        let cell_type = [CellType::Number, CellType::Time].into_iter().find(is_majority)?;
        Some(Self { index, cell_type })
    }
}

/// Distinguishes data records from the preamble: the titles, header and unit rows above the data.
struct RecordClassifier<'a> {
    sheet: &'a Sheet,
    shape: TableShape<'a>,
    /// The column that best identifies a data record: the first time column or, without one, the first numeric column.
    anchor: TypedColumn,
    anchor_has_gaps: bool,
}

impl<'a> RecordClassifier<'a> {
    /// Returns `None` if no column of `data_sample` contains numbers or times.
    fn new(sheet: &'a Sheet, data_sample: &[usize], column_count: usize) -> Option<Self> {
        let typed_columns: Vec<_> =
            (0..column_count).filter_map(|index| TypedColumn::infer(sheet, data_sample, index)).collect();
        let anchor =
            *typed_columns.iter().find(|column| column.cell_type == CellType::Time).or(typed_columns.first())?;
        let anchor_has_gaps = anchor.cell_type == CellType::Number
            && data_sample.iter().any(|&record| sheet.classify_cell(record, anchor.index) == CellType::Missing);
        let is_used = |&column: &usize| data_sample.iter().any(|&record| !sheet.get_text(record, column).is_empty());
        let used_column_count = (0..column_count).rfind(is_used).map_or(0, |last| last + 1);
        let typed_columns = typed_columns.iter().map(|column| column.index).collect();
        let shape = TableShape { sheet, column_count, used_column_count, typed_columns };
        Some(Self { sheet, shape, anchor, anchor_has_gaps })
    }

    /// Returns the records of `sample` that precede the first data record.
    fn find_preamble<'b>(&self, sample: &'b [usize]) -> &'b [usize] {
        let is_first_data = |&index: &usize| self.is_data(sample[index]) && !self.precedes_header(sample, index);
        &sample[..(0..sample.len()).find(is_first_data).unwrap_or(sample.len())]
    }

    fn is_data(&self, record: usize) -> bool {
        let count_cells =
            |expected| self.shape.classify_typed_cells(record).filter(|&actual| actual == expected).count();
        let is_mostly_numeric = || {
            let starts_with_number = self.sheet.classify_cell(record, 0) == CellType::Number;
            count_cells(CellType::Text) <= count_cells(CellType::Number).max(usize::from(starts_with_number))
        };
        let anchor_type = self.sheet.classify_cell(record, self.anchor.index);
        !self.sheet.is_comment(record)
            && (anchor_type == self.anchor.cell_type || anchor_type == CellType::Missing && self.anchor_has_gaps)
            && (anchor_type == CellType::Time || is_mostly_numeric())
    }

    /// Returns whether the header follows `sample[index]`. A title such as `Serial,1234` resembles data, so it can
    /// only be recognised by the header below it.
    fn precedes_header(&self, sample: &[usize], index: usize) -> bool {
        let (sheet, shape, earlier) = (self.sheet, &self.shape, &sample[..index]);
        let has_time_name = |record| keywords::has_time_name(sheet.iter_record(record));
        let has_header = earlier.iter().any(|&record| shape.is_all_text(record) && has_time_name(record));
        let is_repeat = |record| earlier.iter().any(|&other| sheet.iter_record(other).eq(sheet.iter_record(record)));
        (index..sample.len() - 1).take(HEADER_LOOKAHEAD_RECORD_COUNT).any(|position| {
            let record = sample[position];
            // Below a complete header, only a separate and longer table replaces the first one.
            let starts_main_table = || {
                position > index
                    && 2 * position < sample.len()
                    && sheet.is_divider(record - 1)
                    && shape.names_all_columns(record)
            };
            shape.is_all_text(record)
                && !is_repeat(record)
                && if has_header { starts_main_table() } else { shape.typed_columns.len() > 1 || has_time_name(record) }
        })
    }
}
