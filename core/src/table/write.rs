//! Encodes an edited table in the dialect of its input file.

use std::ops::Range;

use super::{
    SourceFormat, Table, cell,
    edit::{Edit, EditRow, EditedCell, NewColumn},
    records::{Records, Separator, Spacing},
    written_rows::OutputPosition,
};
use crate::{
    data::{CellStatus, Output, OutputColumn},
    error::Result,
};
use gapweave_compute::parallel;

/// The approximate number of cells in one parallel work item.
const CHUNK_CELL_COUNT: usize = 1 << 16;
/// The number of chunks that are encoded for each thread before any is returned. It bounds the memory use.
const BUFFERED_CHUNKS_PER_THREAD: usize = 8;

/// Consecutive rows that one thread encodes.
struct RowChunk {
    rows: Range<usize>,
    /// The first input record that the previous chunks do not write.
    first_record: usize,
}

impl Table {
    /// Returns the input file with the values of `output` in its gaps, its absent rows inserted, and any new columns
    /// appended.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`Self::edit`].
    pub fn write(&self, output: &Output) -> Result<Vec<u8>> {
        Ok(self.edit(output)?.to_bytes())
    }
}

impl Edit<'_> {
    /// Encodes the whole file in the format of the input.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_chunks(false).collect::<Vec<_>>().concat()
    }

    /// Encodes the bytes of [`Self::to_bytes`] lazily, a few megabytes at a time. If `forces_delimited_text` is set,
    /// the result is delimited text even if the input is a `.ts` file or JSON lines.
    pub fn encode_chunks(&self, forces_delimited_text: bool) -> impl Iterator<Item = Vec<u8>> {
        let converted = match &self.table.source {
            _ if forces_delimited_text => None,
            SourceFormat::UeaTs(header) if self.is_uea_ts() => Some(header.encode_file(self)),
            SourceFormat::JsonLines(source) => Some(source.encode_file(self)),
            _ => None,
        };
        let delimited_chunks = converted.is_none().then(|| self.encode_delimited_text()).into_iter().flatten();
        let chunks = converted.into_iter().chain(delimited_chunks);
        chunks.map(|chunk| self.table.detected_format.encoding.encode(chunk))
    }

    /// Encodes delimited text like [`Self::encode_chunks`], with tabs instead of the input's separator.
    pub fn encode_tab_separated(&self) -> impl Iterator<Item = Vec<u8>> {
        let Table { sheet, detected_format, .. } = self.table;
        self.encode_delimited_text()
            .map(|chunk| detected_format.encoding.encode(replace_separator_with_tabs(&chunk, sheet.separator)))
    }

    /// Returns whether [`Self::to_bytes`] produces a `.ts` file. That format cannot represent new rows or columns.
    pub fn is_uea_ts(&self) -> bool {
        self.table.is_uea_ts() && self.output.covers_input_rows && self.new_columns.is_empty()
    }

    /// Returns chunks of complete records, before transcoding to the output encoding.
    fn encode_delimited_text(&self) -> impl Iterator<Item = Vec<u8>> {
        let mut chunks = self.partition_rows();
        let encode_next_batch = move || {
            let batch = chunks.by_ref().take(BUFFERED_CHUNKS_PER_THREAD * parallel::get_thread_count());
            Some(parallel::map(batch, |chunk| self.encode_rows(chunk))).filter(|encoded| !encoded.is_empty())
        };
        let mut preamble = vec![];
        self.copy_records(0..self.table.sheet.rows[0] as usize, &mut preamble);
        [preamble].into_iter().chain(std::iter::from_fn(encode_next_batch).flatten()).chain([self.encode_footer()])
    }

    fn partition_rows(&self) -> impl Iterator<Item = RowChunk> {
        let sheet = &self.table.sheet;
        let chunk_row_count = (CHUNK_CELL_COUNT / sheet.column_names.len()).max(1);
        let mut next_record = sheet.rows[0] as usize;
        (0..self.row_count()).step_by(chunk_row_count).map(move |start| {
            let (rows, first_record) = (start..self.row_count().min(start + chunk_row_count), next_record);
            if let Some(last_input_row) = rows.clone().map(|row| self.get_row(row)).rfind(|row| !row.is_inserted()) {
                next_record = last_input_row.record + 1;
            }
            RowChunk { rows, first_record }
        })
    }

    /// Each row is written after the line ending that precedes it, so a missing final line ending is preserved.
    fn encode_rows(&self, chunk: RowChunk) -> Vec<u8> {
        let sheet = &self.table.sheet;
        let (mut text, mut next_record) = (vec![], chunk.first_record);
        for index in chunk.rows {
            let row = self.get_row(index);
            if !row.is_inserted() && self.output.covers_input_rows {
                self.copy_records(next_record..row.record, &mut text);
                next_record = row.record + 1;
                text.extend(self.get_record_prefix(row.record));
            } else {
                let is_file_start = index == 0 && sheet.rows[0] == 0;
                text.extend(if is_file_start { self.get_record_prefix(0) } else { sheet.get_line_ending() });
            }
            self.write_row(&row, &mut text);
        }
        text
    }

    /// Returns everything after the last data row. A forecast or a sample omits the input's footer.
    fn encode_footer(&self) -> Vec<u8> {
        let sheet = &self.table.sheet;
        if !self.output.covers_input_rows {
            return sheet.get_line_ending().to_vec();
        }
        let (mut text, record_count) = (vec![], sheet.records.len());
        self.copy_records(sheet.rows[sheet.rows.len() - 1] as usize + 1..record_count, &mut text);
        text.extend(&sheet.bytes[sheet.records.get_record_range(record_count - 1).end..]);
        text
    }

    /// Returns the bytes between `record` and the previous record: a line ending or, for record 0, any byte-order mark.
    fn get_record_prefix(&self, record: usize) -> &[u8] {
        let sheet = &self.table.sheet;
        let start = record.checked_sub(1).map_or(0, |previous| sheet.records.get_record_range(previous).end);
        &sheet.bytes[start..sheet.records.get_record_range(record).start]
    }

    /// Copies non-data `records`. A header receives the names of the new columns, and a later record with the table's
    /// cell count, such as a unit row, receives empty cells.
    fn copy_records(&self, records: Range<usize>, text: &mut Vec<u8>) {
        let sheet = &self.table.sheet;
        for record in records {
            text.extend(self.get_record_prefix(record));
            text.extend(sheet.get_record_bytes(record));
            let is_header = sheet.equals_header(record);
            let is_tabular = sheet.header_record.is_some_and(|header| header < record)
                && sheet.records.count_cells(record) == sheet.column_names.len().max(2);
            for &new_column in self.new_columns.iter().filter(|_| is_header || is_tabular) {
                text.push(sheet.separator.to_byte());
                if is_header {
                    self.write_new_column_name(record, new_column, text);
                } else if sheet.separator.is_spaces() {
                    text.push(b'-');
                }
            }
        }
    }

    fn write_new_column_name(&self, header_record: usize, new_column: NewColumn, text: &mut Vec<u8>) {
        let (sheet, cell_start) = (&self.table.sheet, text.len());
        let prefix = &*new_column.source_column.map_or_default(|column| match sheet.has_header_name(column) {
            true => sheet.get_header_text(header_record, column),
            false => sheet.column_names[column].as_bytes().into(),
        });
        // The apostrophe prevents a spreadsheet from evaluating the name as a formula.
        text.extend(matches!(prefix, [b'=' | b'+' | b'-' | b'@', ..]).then_some(b'\''));
        text.extend(prefix.iter().chain(new_column.get_name_suffix(self.output).as_bytes()));
        let is_source_quoted =
            new_column.source_column.is_some_and(|column| cell::is_quoted(sheet.get_raw(header_record, column)));
        self.quote_last_cell(text, cell_start, is_source_quoted);
    }

    fn write_row(&self, row: &EditRow, text: &mut Vec<u8>) {
        let sheet = &self.table.sheet;
        let (column_count, cell_count) = (sheet.column_names.len(), sheet.records.count_cells(row.record));
        let (is_changed, has_new_columns) = (self.is_changed(row), !self.new_columns.is_empty());
        if !is_changed {
            let mut range = sheet.records.get_record_range(row.record);
            // Trailing separators are removed, because they would displace the new columns.
            if cell_count > column_count && has_new_columns {
                range.end = sheet.records.get_cell_range(row.record, column_count - 1).end;
            }
            text.extend(&sheet.bytes[range]);
        }
        let start_column = if is_changed { 0 } else { cell_count.min(column_count) };
        let end_column = if has_new_columns || !self.table.earlier_columns.is_empty() {
            column_count + self.new_columns.len()
        } else {
            // A short row is extended only up to its last cell with new content.
            let has_new_content =
                |column| !matches!(self.resolve_cell(row, column), EditedCell::Copied { .. } | EditedCell::Empty);
            (0..column_count).rfind(|&column| column < cell_count || has_new_content(column)).map_or(0, |last| last + 1)
        };
        for column in start_column..end_column {
            text.extend((column > 0).then_some(sheet.separator.to_byte()));
            self.write_cell(row, column, text);
        }
        // Some files end every row with separators, which a changed row retains.
        if is_changed && !has_new_columns {
            text.extend(std::iter::repeat_n(sheet.separator.to_byte(), cell_count.saturating_sub(column_count)));
        }
    }

    #[inline]
    fn write_cell(&self, row: &EditRow, column: usize, text: &mut Vec<u8>) {
        let Table { sheet, styles, .. } = self.table;
        let (cell_start, is_input_column) = (text.len(), column < sheet.column_names.len());
        // The input cell at this position determines the quoting of text, and the padding.
        let get_template = || if is_input_column { sheet.get_raw(row.record, column) } else { b"" };
        let get_style = || self.find_output_cell(row, column).map(|cell| &styles[cell.column]);
        let get_mark = || self.missing_marks.get(column).filter(|_| row.is_inserted()).map_or(&b""[..], Vec::as_slice);
        match self.resolve_cell(row, column) {
            EditedCell::Copied { record, column } => return text.extend(sheet.get_raw(record, column)),
            EditedCell::Number(value, format) => {
                format.write_number(value, text);
                let is_quoted = is_input_column && get_style().is_some_and(|style| style.is_quoted);
                self.quote_last_cell(text, cell_start, is_quoted);
            }
            EditedCell::Text(generated) => {
                text.extend(generated.bytes());
                // In aligned columns, a time contains a space only if the column's other times do, so it needs no
                // quotes.
                let is_quoted = cell::is_quoted(get_template());
                if is_quoted || !sheet.separator.is_spaces() {
                    self.quote_last_cell(text, cell_start, is_quoted);
                }
            }
            EditedCell::Missing => text
                .extend(get_style().and_then(|style| style.missing_text.as_deref()).unwrap_or(get_mark()).trim_ascii()),
            EditedCell::Empty => text.extend(get_mark()),
        }
        if sheet.separator.is_spaces() && text.len() == cell_start {
            text.extend(b"NA");
        }
        let template = get_template();
        let padding = match sheet.separator {
            Separator::Spaces(spacing) => {
                let min_padding = usize::from(spacing == Spacing::TwoOrMore && column > 0);
                template.len().saturating_sub(text.len() - cell_start).max(min_padding)
            }
            Separator::Byte(_) => template.len() - template.trim_ascii_start().len(),
        };
        text.splice(cell_start..cell_start, std::iter::repeat_n(b' ', padding));
    }

    fn is_changed(&self, row: &EditRow) -> bool {
        row.is_inserted()
            || !self.table.earlier_columns.is_empty()
            || row.position.is_some_and(|OutputPosition { row, column }| {
                let has_new_value = |sensor: &OutputColumn| sensor.statuses[row] != CellStatus::Unchanged;
                match column {
                    Some(column) => has_new_value(&self.output.columns[column]),
                    None => self.output.columns.iter().any(has_new_value),
                }
            })
    }

    /// Quotes `text[cell_start..]` if it contains the separator, or if `is_forced` is set.
    fn quote_last_cell(&self, text: &mut Vec<u8>, cell_start: usize, is_forced: bool) {
        let has_separator = match self.table.sheet.separator {
            Separator::Spaces(Spacing::TwoOrMore) => false,
            separator => text[cell_start..].contains(&separator.to_byte()),
        };
        if is_forced || has_separator {
            text.insert(cell_start, b'"');
            text.push(b'"');
        }
    }
}

/// `text` must consist of complete records. Cells keep their bytes, except for the padding of aligned columns.
fn replace_separator_with_tabs(text: &[u8], separator: Separator) -> Vec<u8> {
    let records = Records::split(text, 0, separator);
    let (mut converted, mut copied_end) = (Vec::with_capacity(text.len()), 0);
    for record in 0..records.len() {
        let range = records.get_record_range(record);
        converted.extend(&text[std::mem::replace(&mut copied_end, range.end)..range.start]);
        for column in 0..records.count_cells(record) {
            converted.extend((column > 0).then_some(b'\t'));
            let raw = &text[records.get_cell_range(record, column)];
            let is_quoted = cell::is_quoted(raw);
            let content = if is_quoted || separator.is_spaces() { raw.trim_ascii() } else { raw };
            if is_quoted || !content.contains(&b'\t') {
                converted.extend(content);
            } else {
                let escaped = content.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]);
                converted.extend([&b"\""[..], &escaped, b"\""].concat());
            }
        }
    }
    converted.extend(&text[copied_end..]);
    converted
}
