//! Results whose rows are periods or faults instead of the input's rows.

use super::{
    Table, cell,
    number::NumberFormat,
    role::{Role, find_columns},
};
use crate::data::{Aggregates, Fault, TimeKind, TimeValue, time_to_number};

/// A table with rows of its own.
#[derive(Clone, Debug)]
pub struct DerivedTable {
    /// The number of rows.
    pub row_count: usize,
    /// The columns, in order.
    pub columns: Vec<DerivedColumn>,
}

/// One column of a [`DerivedTable`].
#[derive(Clone, Debug)]
pub struct DerivedColumn {
    /// The column's name.
    pub name: String,
    /// The column's cells.
    pub cells: DerivedCells,
}

/// The cells of a [`DerivedColumn`].
#[derive(Clone, Debug)]
pub enum DerivedCells {
    /// Numbers, with NaN for an empty cell.
    Numbers(Vec<f64>),
    /// Text.
    Texts(Vec<String>),
    /// Times in ISO 8601, on the input's wall clock.
    Timestamps(Vec<String>),
}

impl Table {
    /// Lays out `aggregates`: each period's start and series, four columns for each sensor, and `period_coverage`.
    pub fn tabulate_aggregates(&self, Aggregates { periods, columns }: Aggregates) -> DerivedTable {
        let time_name = if let [name] = &self.detected_format.time[..] { name } else { "time" };
        let mut table = DerivedTable { row_count: periods.len(), columns: vec![] };
        table.push_column(time_name, self.convert_times(periods.iter().map(|period| period.start)));
        for column in find_columns(&self.roles, Role::SeriesKey) {
            let get_key =
                |row: usize| self.sheet.format_key(self.sheet.rows[self.get_sheet_row(row)] as usize, &[column]);
            let keys = periods.iter().map(|period| get_key(period.source_row)).collect();
            table.push_column(&self.sheet.column_names[column], DerivedCells::Texts(keys));
        }
        for column in columns {
            let parts = [
                ("", column.values),
                ("_lo", column.lower),
                ("_hi", column.upper),
                ("_filled", column.filled_fractions),
            ];
            for (suffix, values) in parts {
                table.push_column(&format!("{}{suffix}", column.name), DerivedCells::Numbers(values));
            }
        }
        table.push_column(
            "period_coverage",
            DerivedCells::Numbers(periods.iter().map(|period| period.coverage).collect()),
        );
        table
    }

    /// Lays out `faults` in the columns `series`, `column`, `start`, `end`, `kind` and `z_score`.
    pub fn tabulate_faults(&self, faults: &[Fault]) -> DerivedTable {
        let collect_texts =
            |get_text: &dyn Fn(&Fault) -> String| DerivedCells::Texts(faults.iter().map(get_text).collect());
        let mut table = DerivedTable { row_count: faults.len(), columns: vec![] };
        table.push_column("series", collect_texts(&|fault| self.get_series_name(fault.source_row)));
        table.push_column("column", collect_texts(&|fault| self.frame.columns[fault.column].name.clone()));
        table.push_column("start", self.convert_times(faults.iter().map(|fault| fault.start)));
        table.push_column("end", self.convert_times(faults.iter().map(|fault| fault.end)));
        table.push_column("kind", collect_texts(&|fault| fault.kind.as_str().into()));
        table.push_column("z_score", DerivedCells::Numbers(faults.iter().map(|fault| fault.z_score).collect()));
        table
    }

    /// Encodes `table` as UTF-8 text with the input's decimal separator, and with `separator` or else the input's.
    pub fn write_derived(&self, table: &DerivedTable, separator: Option<u8>) -> Vec<u8> {
        let number_format = NumberFormat::new(self.detected_format.decimal as u8);
        let input_separator = Some(self.sheet.separator).filter(|separator| !separator.is_spaces());
        let separator = separator.or(input_separator.map(|separator| separator.to_byte())).unwrap_or(b',');
        let mut text = vec![];
        for row in [None].into_iter().chain((0..table.row_count).map(Some)) {
            for (index, DerivedColumn { name, cells }) in table.columns.iter().enumerate() {
                text.extend((index > 0).then_some(separator));
                let mut content = vec![];
                match (row, cells) {
                    (None, _) => write_text(name, &mut content),
                    (Some(row), DerivedCells::Numbers(values)) if values[row].is_nan() => {}
                    (Some(row), DerivedCells::Numbers(values)) => number_format.write_number(values[row], &mut content),
                    (Some(row), DerivedCells::Texts(texts) | DerivedCells::Timestamps(texts)) => {
                        write_text(&texts[row], &mut content)
                    }
                }
                if content.iter().any(|byte| [separator, b'"', b'\n', b'\r'].contains(byte)) {
                    content = [
                        &b"\""[..],
                        &content.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]),
                        b"\"",
                    ]
                    .concat();
                }
                text.extend(content);
            }
            text.extend(self.sheet.get_line_ending());
        }
        text
    }

    fn convert_times(&self, times: impl Iterator<Item = TimeValue>) -> DerivedCells {
        match self.frame.time_kind {
            TimeKind::Steps => DerivedCells::Numbers(times.map(|time| time_to_number(time, TimeKind::Steps)).collect()),
            TimeKind::Timestamps => {
                DerivedCells::Timestamps(times.map(|time| self.frame.local_time.format_timestamp(time)).collect())
            }
        }
    }
}

impl DerivedTable {
    /// Appends underscores to `name` while another column has it.
    fn push_column(&mut self, name: &str, cells: DerivedCells) {
        let mut name = name.to_owned();
        while self.columns.iter().any(|column| column.name == name) {
            name.push('_');
        }
        self.columns.push(DerivedColumn { name, cells });
    }
}

/// The apostrophe prevents a spreadsheet from evaluating the text as a formula.
fn write_text(text: &str, content: &mut Vec<u8>) {
    let is_formula =
        text.starts_with(['=', '+', '-', '@']) && cell::classify_cell(text.as_bytes()) != cell::CellType::Number;
    content.extend(is_formula.then_some(b'\'').into_iter().chain(text.bytes()));
}
