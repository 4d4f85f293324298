//! A task's output as changes to a table: the rows to write, and the content of each cell.

use std::collections::HashMap;

use super::{
    Table, cell,
    number::{NumberFormat, parse_number, parse_with_either_separator},
    pivot::CellIndex,
    role::{Role, find_columns},
    time::TimeFormatter,
    written_rows::{Insertion, OutputPosition, WrittenRow},
};
use crate::{
    data::{CellStatus, Output, OutputColumn, Row, TimeValue},
    error::{Error, Result},
};
use gapweave_compute::parallel;

/// A [`Table`] with a task's output applied, which can be encoded as a file or read cell by cell.
///
/// Row indices count the data rows to write, including inserted rows. Column indices are those of
/// [`Self::list_column_names`].
pub struct Edit<'a> {
    pub(super) table: &'a Table,
    pub(super) output: &'a Output,
    /// The rows of a long table. The list is empty for a wide table, whose rows are those of `output`.
    long_rows: Vec<EditRow>,
    /// The inserted rows of a wide table, in ascending order.
    inserted_rows: Vec<InsertedRow>,
    /// The columns that follow the sheet's columns.
    pub(super) new_columns: Vec<NewColumn>,
    /// For each sheet column, its content if an earlier fill added it.
    rewritten_columns: Vec<Option<NewColumn>>,
    /// For each sheet column of a wide table that contains readings, the index of its output column.
    output_column_indices: Vec<usize>,
    /// The time cells of the inserted rows. Samples and plans repeat their rows, and the repeats share one entry.
    inserted_times: Vec<TimeCells>,
    /// For each sheet column, the raw text of a missing cell. The list is empty if no row is inserted.
    pub(super) missing_marks: Vec<Vec<u8>>,
    /// The format of the numbers that are not in a sensor's unit.
    default_number_format: NumberFormat,
}

/// The formatted times of one row, indexed by the `time_index` and `cell_index` of [`Role::Time`].
type TimeCells = Vec<Vec<String>>;

struct InsertedRow {
    row: u32,
    /// The index in [`Edit::inserted_times`].
    inserted_time_index: u32,
}

#[derive(Clone, Copy)]
pub(super) struct EditRow {
    /// The record that this row is or, if it is inserted, a neighbour in the same series.
    pub record: usize,
    /// The index in [`Edit::inserted_times`], or `None` if the row is in the input.
    inserted_time_index: Option<usize>,
    /// `None` for a row of a long table whose sensor's values are text.
    pub position: Option<OutputPosition>,
}

impl EditRow {
    pub fn is_inserted(&self) -> bool {
        self.inserted_time_index.is_some()
    }
}

/// The time of an inserted row, relative to the time of `record`.
struct TimeShift {
    record: usize,
    /// The difference in local time, which applies to the primary time.
    local: TimeValue,
    /// The difference in DST-free time, which applies to the secondary times.
    elapsed: TimeValue,
    /// The difference in the primary time's UTC offset.
    offset: TimeValue,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct NewColumn {
    kind: NewColumnKind,
    /// The sheet column that this column describes, or `None` if it describes the whole row.
    pub source_column: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum NewColumnKind {
    LowerBound,
    UpperBound,
    Flag,
    ZScore,
    LogLikelihood,
    SampleIndex,
    /// An index into [`Output::extra_columns`].
    Extra(usize),
}

/// An item of [`Edit::list_lines`].
pub enum OutputLine {
    /// The index of a data row of the edit.
    Row(usize),
    /// The zero-based index of an input record that is not a data row, such as a blank line or a footer.
    Record(usize),
}

/// The content of one cell of an [`Edit`].
pub enum EditedCell<'a> {
    /// A copy of an input cell.
    Copied {
        /// The zero-based index of the input record, counting the header.
        record: usize,
        /// The zero-based index of the input column.
        column: usize,
    },
    /// A computed number, and the format in which [`Edit::format_cell`] writes it.
    Number(f64, &'a NumberFormat),
    /// Generated text: the time of an inserted row, or a flag.
    Text(&'a str),
    /// A missing reading in an inserted row.
    Missing,
    /// An empty cell in a column that does not contain readings.
    Empty,
}

impl NewColumn {
    /// Returns the suffix for the name of `source_column` or, without one, the whole name.
    pub fn get_name_suffix(self, output: &Output) -> &str {
        match self.kind {
            NewColumnKind::LowerBound => "_lo",
            NewColumnKind::UpperBound => "_hi",
            NewColumnKind::Flag => "_flag",
            NewColumnKind::ZScore => "_surprise",
            NewColumnKind::LogLikelihood => "log_likelihood",
            NewColumnKind::SampleIndex => "sample",
            NewColumnKind::Extra(index) => &output.extra_columns[index].0,
        }
    }
}

/// Returns the kinds of new column that one sensor's output requires.
fn list_sensor_column_kinds(column: &OutputColumn) -> Vec<NewColumnKind> {
    let mut kinds = vec![];
    if column.intervals.is_some() {
        kinds.extend([NewColumnKind::LowerBound, NewColumnKind::UpperBound]);
    }
    kinds.extend(column.has_flag_column.then_some(NewColumnKind::Flag));
    kinds.extend(column.z_scores.is_some().then_some(NewColumnKind::ZScore));
    kinds
}

impl Table {
    /// Applies `output`, which must have been computed from [`Self::frame`].
    ///
    /// # Errors
    ///
    /// Fails if a new column has the name of an input column, or if an inserted row's time cannot be formatted.
    pub fn edit<'a>(&'a self, output: &'a Output) -> Result<Edit<'a>> {
        let edit = Edit { new_columns: self.list_new_columns(output), ..self.edit_without_new_columns(output)? };
        let input_names = &self.sheet.column_names;
        if let Some(name) = edit.list_column_names()[input_names.len()..].iter().find(|name| input_names.contains(name))
        {
            let message = format!("the output column {name:?} already exists in the input; rename or remove it");
            return Err(Error::invalid_table(message).with_column(name));
        }
        Ok(edit)
    }

    /// Applies `output` like [`Self::edit`], but adds no columns for intervals, flags or scores.
    ///
    /// # Errors
    ///
    /// Fails if an inserted row's time cannot be formatted.
    pub fn edit_without_new_columns<'a>(&'a self, output: &'a Output) -> Result<Edit<'a>> {
        let (mut long_rows, mut inserted_rows, mut shifts) = (vec![], vec![], vec![]);
        let mut shift_indices = HashMap::new();
        self.visit_written_rows(output, |WrittenRow { source_row, insertion, position }| {
            let record = self.sheet.rows[source_row] as usize;
            let inserted_time_index = insertion.map(|insertion| {
                let mut push_shift = || {
                    shifts.push(self.compute_time_shift(record, insertion));
                    shifts.len() - 1
                };
                if output.covers_input_rows {
                    push_shift()
                } else {
                    *shift_indices.entry((record, insertion.time)).or_insert_with(push_shift)
                }
            });
            if self.pivot.is_some() {
                long_rows.push(EditRow { record, inserted_time_index, position });
            } else if let (Some(index), Some(position)) = (inserted_time_index, position) {
                inserted_rows.push(InsertedRow { row: position.row as u32, inserted_time_index: index as u32 });
            }
        });
        let mut output_column_indices = vec![0; self.roles.len()];
        for (index, column) in find_columns(&self.roles, Role::Readings).into_iter().enumerate() {
            output_column_indices[column] = index;
        }
        let mut rewritten_columns = vec![None; self.roles.len()];
        self.iter_rewritten_columns().for_each(|(column, content)| rewritten_columns[column] = Some(content));
        Ok(Edit {
            table: self,
            rewritten_columns,
            output,
            long_rows,
            inserted_rows,
            new_columns: vec![],
            output_column_indices,
            inserted_times: self.format_inserted_times(&shifts)?,
            missing_marks: if shifts.is_empty() { vec![] } else { self.list_missing_marks() },
            default_number_format: NumberFormat::new(self.detected_format.decimal as u8),
        })
    }

    fn list_new_columns(&self, output: &Output) -> Vec<NewColumn> {
        let mut new_columns = vec![];
        for (index, column) in find_columns(&self.roles, Role::Readings).into_iter().enumerate() {
            // All sensors of a long table share its value column, so the one with the most new columns decides.
            let sensors = if self.pivot.is_some() { &output.columns[..] } else { &output.columns[index..=index] };
            let kinds = sensors.iter().map(list_sensor_column_kinds).max_by_key(Vec::len).unwrap_or_default();
            let columns = kinds.into_iter().map(|kind| NewColumn { kind, source_column: Some(column) });
            new_columns
                .extend(columns.filter(|column| !self.iter_rewritten_columns().any(|(_, other)| other == *column)));
        }
        let row_kinds = (output.log_likelihood.iter().map(|_| NewColumnKind::LogLikelihood))
            .chain(output.sample_indices.iter().map(|_| NewColumnKind::SampleIndex))
            .chain((0..output.extra_columns.len()).map(NewColumnKind::Extra));
        new_columns.extend(row_kinds.map(|kind| NewColumn { kind, source_column: None }));
        new_columns
    }

    /// Yields each sheet column that an earlier fill added, with its content.
    fn iter_rewritten_columns(&self) -> impl Iterator<Item = (usize, NewColumn)> {
        self.earlier_columns.iter().flat_map(|group| {
            let kinds = group.bounds.iter().flat_map(|_| [NewColumnKind::LowerBound, NewColumnKind::UpperBound]);
            let columns =
                kinds.chain([NewColumnKind::Flag]).map(|kind| NewColumn { kind, source_column: Some(group.source) });
            group.iter_columns().zip(columns)
        })
    }

    fn compute_time_shift(&self, record: usize, Insertion { source_time, time }: Insertion) -> TimeShift {
        let local =
            self.dst_transitions.local_time.to_local(time) - self.dst_transitions.local_time.to_local(source_time);
        let get_offset = |time| self.frame.local_time.get_offset(time);
        let offset = if self.dst_transitions.has_zone_offsets { get_offset(time) - get_offset(source_time) } else { 0 };
        TimeShift { record, local, elapsed: time - source_time, offset }
    }

    /// A secondary time that cannot be formatted has no cells, whereas such a primary time is an error.
    fn format_inserted_times(&self, shifts: &[TimeShift]) -> Result<Vec<TimeCells>> {
        if shifts.is_empty() {
            return Ok(vec![]);
        }
        let formatters: Vec<_> = self.time_columns.iter().map(|time| TimeFormatter::new(&self.sheet, time)).collect();
        let format_row = |shift: &TimeShift| -> Result<TimeCells> {
            let cells = formatters.iter().enumerate().map(|(time_index, formatter)| match time_index {
                0 => formatter.format_shifted_time(shift.record, shift.local, shift.offset),
                _ => Ok(formatter.format_shifted_time(shift.record, shift.elapsed, 0).unwrap_or_default()),
            });
            cells.collect()
        };
        parallel::map(shifts, format_row).into_iter().collect()
    }
}

impl Edit<'_> {
    /// Returns the number of data rows to write, including inserted rows.
    pub fn row_count(&self) -> usize {
        if self.table.pivot.is_some() { self.long_rows.len() } else { self.output.rows.len() }
    }

    /// Returns whether `row` is absent from the input.
    pub fn is_inserted(&self, row: usize) -> bool {
        self.get_row(row).is_inserted()
    }

    pub(super) fn get_row(&self, row: usize) -> EditRow {
        if self.table.pivot.is_some() {
            return self.long_rows[row];
        }
        let Row { source, is_inserted, .. } = self.output.rows[row];
        let inserted_time_index = is_inserted.then(|| {
            let index = self.inserted_rows.partition_point(|inserted| (inserted.row as usize) < row);
            self.inserted_rows[index].inserted_time_index as usize
        });
        let position = Some(OutputPosition { row, column: None });
        EditRow { record: self.table.sheet.rows[source] as usize, inserted_time_index, position }
    }

    /// Returns the names of the input columns, followed by those of the new columns.
    pub fn list_column_names(&self) -> Vec<String> {
        let input_names = &self.table.sheet.column_names;
        let format_name = |new_column: &NewColumn| {
            let prefix = new_column.source_column.map_or_default(|column| input_names[column].clone());
            prefix + new_column.get_name_suffix(self.output)
        };
        input_names.iter().cloned().chain(self.new_columns.iter().map(format_name)).collect()
    }

    /// Returns the data rows to write, interleaved with the non-data records below the header in their input positions.
    /// A forecast or a sample has only data rows.
    pub fn list_lines(&self) -> impl Iterator<Item = OutputLine> {
        let sheet = &self.table.sheet;
        let mut next_record = sheet.header_record.map_or(0, |header| header + 1);
        (0..=self.row_count()).flat_map(move |row| {
            let is_end = row == self.row_count();
            let record = match is_end {
                _ if !self.output.covers_input_rows => None,
                true => Some(sheet.records.len()),
                false => Some(self.get_row(row)).filter(|row| !row.is_inserted()).map(|row| row.record),
            };
            let preceding = record.map_or(0..0, |record| std::mem::replace(&mut next_record, record + 1)..record);
            preceding.map(OutputLine::Record).chain((!is_end).then_some(OutputLine::Row(row)))
        })
    }

    /// Returns the output cell for `row` and `sheet_column`, which must contain readings.
    pub(super) fn find_output_cell(&self, row: &EditRow, sheet_column: usize) -> Option<CellIndex> {
        let OutputPosition { row, column } = row.position?;
        Some(CellIndex { row, column: column.unwrap_or(self.output_column_indices[sheet_column]) })
    }

    /// Returns the content of a cell.
    pub fn get_cell(&self, row: usize, column: usize) -> EditedCell<'_> {
        self.resolve_cell(&self.get_row(row), column)
    }

    pub(super) fn resolve_cell(&self, row: &EditRow, column: usize) -> EditedCell<'_> {
        let Table { roles, styles, .. } = self.table;
        let copied = EditedCell::Copied { record: row.record, column };
        match (roles.get(column), row.inserted_time_index) {
            (None, _) => {
                self.resolve_new_cell(row, self.new_columns[column - roles.len()]).unwrap_or(EditedCell::Empty)
            }
            _ if let Some(content) = self.rewritten_columns[column] => {
                self.resolve_rewritten_cell(row, column, content)
            }
            (Some(Role::Readings), _) => match self.find_output_cell(row, column) {
                Some(cell) if self.output.columns[cell.column].statuses[cell.row] != CellStatus::Unchanged => {
                    let value = self.output.columns[cell.column].values[cell.row];
                    EditedCell::Number(value, &styles[cell.column].number_format)
                }
                _ if row.is_inserted() => EditedCell::Missing,
                _ => copied,
            },
            (Some(&Role::Time { time_index, cell_index }), Some(index)) => {
                let text = self.inserted_times[index][time_index].get(cell_index);
                text.map_or(EditedCell::Empty, |text| EditedCell::Text(text))
            }
            (Some(Role::Passthrough { is_copied: false, .. }), Some(_)) => EditedCell::Empty,
            _ => copied,
        }
    }

    /// An unchanged value keeps its bounds and its flag, but a reading that was appended since gets bounds.
    fn resolve_rewritten_cell(&self, row: &EditRow, column: usize, content: NewColumn) -> EditedCell<'_> {
        let copied = EditedCell::Copied { record: row.record, column };
        let Some(cell) = content.source_column.and_then(|source| self.find_output_cell(row, source)) else {
            return copied;
        };
        let sensor = &self.output.columns[cell.column];
        // A repaired cell is filled again as a gap, and its flag still records that a reading was replaced.
        if !row.is_inserted()
            && self.table.sheet.get_text(row.record, column) == format_status(CellStatus::Repaired).as_bytes()
        {
            return copied;
        }
        if row.is_inserted() || sensor.statuses[cell.row] != CellStatus::Unchanged {
            return self.resolve_new_cell(row, content).unwrap_or(EditedCell::Empty);
        }
        let needs_bound = content.kind != NewColumnKind::Flag
            && sensor.intervals.is_some()
            && self.table.sheet.get_text(row.record, column).is_empty();
        match sensor.values[cell.row] {
            value if needs_bound && !value.is_nan() => {
                EditedCell::Number(value, &self.table.styles[cell.column].number_format)
            }
            _ => copied,
        }
    }

    /// Returns `None` if the cell is empty.
    fn resolve_new_cell(&self, edit_row: &EditRow, new_column: NewColumn) -> Option<EditedCell<'_>> {
        let NewColumn { kind, source_column } = new_column;
        let CellIndex { row, column } = self.find_output_cell(edit_row, source_column.unwrap_or(0))?;
        let sensor = &self.output.columns[column];
        let value = match kind {
            NewColumnKind::Flag => return Some(EditedCell::Text(format_status(sensor.statuses[row]))),
            NewColumnKind::LowerBound => sensor.intervals.as_ref()?[0][row],
            NewColumnKind::UpperBound => sensor.intervals.as_ref()?[1][row],
            NewColumnKind::ZScore => sensor.z_scores.as_ref()?[row],
            NewColumnKind::LogLikelihood => self.output.log_likelihood.as_ref()?[row],
            NewColumnKind::SampleIndex => self.output.sample_indices.as_ref()?[row].into(),
            NewColumnKind::Extra(index) => self.output.extra_columns[index].1[row],
        };
        if value.is_nan() {
            None
        } else if !matches!(kind, NewColumnKind::LowerBound | NewColumnKind::UpperBound) {
            Some(EditedCell::Number(value, &self.default_number_format))
        } else if sensor.statuses[row] == CellStatus::Unchanged {
            // Both bounds of an observed reading are copies of its input cell.
            Some(EditedCell::Copied { record: edit_row.record, column: source_column? })
        } else {
            Some(EditedCell::Number(value, &self.table.styles[column].number_format))
        }
    }

    /// Returns the value of a cell, with NaN for a missing value, or `None` if the cell is neither a numeric reading
    /// nor a computed number.
    pub fn get_number(&self, row: usize, column: usize) -> Option<f64> {
        let (row, roles) = (&self.get_row(row), &self.table.roles);
        let content =
            self.rewritten_columns.get(column).copied().unwrap_or_else(|| Some(self.new_columns[column - roles.len()]));
        let new_column_kind = content.map(|content| content.kind);
        match (self.resolve_cell(row, column), new_column_kind) {
            (_, Some(NewColumnKind::Flag)) => None,
            (EditedCell::Number(value, format), _) => format.labels.is_none().then_some(value),
            (EditedCell::Copied { record, column }, _) if roles[column] == Role::Readings => {
                let value =
                    self.find_output_cell(row, column).map(|cell| self.output.columns[cell.column].values[cell.row])?;
                // The number of a word or of a censored reading is only its model's substitute.
                (value.is_nan() || parse_with_either_separator(self.table.sheet.get_text(record, column)).is_some())
                    .then_some(value)
            }
            (EditedCell::Copied { record, column }, Some(_)) => {
                let number =
                    parse_number(self.table.sheet.get_text(record, column), self.table.detected_format.decimal as u8);
                Some(number.map_or(f64::NAN, |number| number.value))
            }
            (EditedCell::Missing, _) | (EditedCell::Empty, Some(_)) => Some(f64::NAN),
            _ => None,
        }
    }

    /// Returns the text of a cell, without quotes.
    pub fn format_cell(&self, row: usize, column: usize) -> String {
        let mut text = vec![];
        match self.get_cell(row, column) {
            EditedCell::Copied { record, column } => text.extend(self.table.sheet.get_text(record, column)),
            EditedCell::Number(value, format) => format.write_number(value, &mut text),
            EditedCell::Text(generated) => text.extend(generated.bytes()),
            EditedCell::Missing | EditedCell::Empty => {}
        }
        cell::decode_text(&text)
    }
}

/// Returns the text of a flag column.
fn format_status(status: CellStatus) -> &'static str {
    match status {
        CellStatus::Unchanged => "",
        CellStatus::Filled => "filled",
        CellStatus::Repaired => "repaired",
    }
}
