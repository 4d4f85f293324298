//! Reads a request's table into the core's types.

use gapweave_core::{Column, Error, Frame, Model, Result, Table, TimeKind, TimeValue, limits, time_from_number};

use crate::request::{ArraySource, TableSource};

/// A parsed table. The variant decides the form of the response.
pub enum Input {
    File(Box<Table>),
    Rows(Box<Table>),
    Arrays(Frame),
}

impl Input {
    pub fn read(source: TableSource, model: Option<&Model>) -> Result<Self> {
        Ok(match source {
            TableSource::File { bytes, options } => {
                limits::check_file_size(bytes.length().into(), limits::MAX_FILE_BYTES)?;
                Self::File(Box::new(Table::read(bytes.to_vec(), &options)?))
            }
            TableSource::Rows { csv, options, structured_options } => {
                limits::check_file_size(csv.length().into(), limits::MAX_FILE_BYTES)?;
                Self::Rows(Box::new(Table::read_structured(csv.to_vec(), &options, &structured_options)?))
            }
            TableSource::Template { row_count } => {
                let model = model.expect("the wrapper sends a template only with a model");
                Self::Arrays(model.schema().create_template(row_count)?)
            }
            TableSource::Arrays(arrays) => Self::Arrays(read_arrays(arrays)?),
        })
    }

    pub fn frame(&self) -> &Frame {
        match self {
            Self::File(table) | Self::Rows(table) => table.frame(),
            Self::Arrays(frame) => frame,
        }
    }

    /// Returns the frame of `history` with this input's series indices. The wrapper has aligned those of arrays.
    pub fn align_history(&self, history: &Self) -> Result<Frame> {
        match (self.table(), history.table()) {
            (Some(table), Some(history)) => Ok(table.align_history(history)),
            (None, None) => Ok(history.frame().clone()),
            _ if self.frame().series.is_empty() && history.frame().series.is_empty() => Ok(history.frame().clone()),
            _ => {
                let message = "--history must have the same form as the table if either has several series";
                Err(Error::invalid_option(message).with_option("history"))
            }
        }
    }

    pub fn table(&self) -> Option<&Table> {
        if let Self::File(table) | Self::Rows(table) = self { Some(table) } else { None }
    }
}

fn read_arrays(ArraySource { time_kind, times, series_indices, columns, step }: ArraySource) -> Result<Frame> {
    limits::check_cell_count((times.length() as usize).saturating_mul(columns.len()))?;
    Ok(Frame {
        time_kind,
        times: times.to_vec().into_iter().map(|time| convert_time(time, time_kind)).collect::<Result<_>>()?,
        local_time: Default::default(),
        series: series_indices.to_vec(),
        columns: columns.into_iter().map(|column| Column::new(column.name, column.values.to_vec())).collect(),
        step: step
            .map(|text| time_kind.parse_duration(&text))
            .transpose()
            .map_err(|error| error.with_option("step"))?,
    })
}

/// Converts milliseconds since 1970, or a step number, to the core's representation.
pub fn convert_time(time: f64, time_kind: TimeKind) -> Result<TimeValue> {
    time_from_number(time, time_kind).ok_or_else(|| Error::invalid_table(format!("{time} is not a time")))
}
