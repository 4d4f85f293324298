//! JSON lines: one object on each line. A file is converted to CSV for the reader, with a column for each key, and the
//! changes are applied to its objects.

mod object;

use std::{borrow::Cow, collections::HashMap, ops::Range};

use self::object::{Object, Spacing, encode_string};
use super::{
    edit::{Edit, EditedCell, OutputLine},
    encoding::UTF8_BOM,
};
use crate::{
    error::{Error, Result},
    limits,
};

/// A file of JSON lines. Object `index` is record `index + 1` of its CSV.
pub struct JsonLines {
    bytes: Vec<u8>,
    /// The byte range of each object.
    objects: Vec<Range<usize>>,
    columns: Vec<JsonColumn>,
}

struct JsonColumn {
    /// The keys, from the outermost object inwards.
    path: Vec<String>,
    /// The number of values that are strings, minus the number of other values that are not null.
    string_votes: isize,
}

pub struct ConvertedFile {
    pub source: JsonLines,
    pub csv: Vec<u8>,
    /// The line number of each record of `csv`.
    pub line_numbers: Vec<u32>,
    pub notes: Vec<String>,
}

/// Returns whether the first two lines that are not blank start like JSON. One such line may be the title of a CSV
/// file.
pub fn is_json(bytes: &[u8]) -> bool {
    let mut lines = bytes.trim_prefix(UTF8_BOM).split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let Some(first) = lines.find(|line| !line.is_empty()) else { return false };
    let starts_object =
        |text: &[u8]| matches!(text, [b'{', rest @ ..] if matches!(rest.trim_ascii(), [] | [b'"' | b'}', ..]));
    match first.strip_prefix(b"[").map(<[u8]>::trim_ascii) {
        Some(rest) => rest.is_empty() || starts_object(rest),
        None => {
            starts_object(first) && (first == b"{" || lines.find(|line| !line.is_empty()).is_none_or(starts_object))
        }
    }
}

pub fn convert_to_csv(bytes: Vec<u8>) -> Result<ConvertedFile> {
    limits::check_file_size(bytes.len() as u64, limits::MAX_FILE_BYTES)?;
    let (mut objects, mut line_numbers, mut notes) = (vec![], vec![1], vec![]);
    let (mut builder, mut line_end) = (CsvBuilder::default(), 0);
    for (line_number, line) in (1..).zip(bytes.split_inclusive(|&byte| byte == b'\n')) {
        line_end += line.len();
        let rest = line.trim_prefix(UTF8_BOM).trim_ascii_start();
        let text = rest.trim_ascii_end();
        match Object::parse(text) {
            _ if text.is_empty() => continue,
            Ok(object) => builder.push_row(object)?,
            Err(error)
                if (error.is_eof() || !text.ends_with(b"}")) && !objects.is_empty() && !line.ends_with(b"\n") =>
            {
                notes.push(format!("Line {line_number} is truncated, and is copied unchanged."));
                continue;
            }
            Err(error) => {
                let problem = format!(
                    "invalid JSON at column {}; expected one complete object on each line, with null for NaN",
                    error.column()
                );
                return Err(Error::invalid_table(format!("line {line_number}: {problem}")).with_line(line_number));
            }
        }
        objects.push(line_end - rest.len()..line_end - rest.len() + text.len());
        line_numbers.push(line_number);
    }
    let (csv, columns) = builder.finish();
    Ok(ConvertedFile { source: JsonLines { bytes, objects, columns }, csv, line_numbers, notes })
}

#[derive(Default)]
struct CsvBuilder {
    columns: Vec<JsonColumn>,
    indices_by_path: HashMap<Vec<String>, usize>,
    /// The rows, each with the columns that were known when it was added.
    body: Vec<u8>,
    /// The end of each row in `body`, and its cell count.
    row_ends: Vec<(usize, usize)>,
}

impl CsvBuilder {
    fn push_row(&mut self, object: Object) -> Result<()> {
        let mut cells = vec![Cow::Borrowed("null"); self.columns.len()];
        object.visit_leaves(&mut vec![], &mut |path, text| {
            let index = self.indices_by_path.get(path).copied().unwrap_or_else(|| {
                self.indices_by_path.insert(path.into(), self.columns.len());
                self.columns.push(JsonColumn { path: path.into(), string_votes: 0 });
                cells.push("null".into());
                cells.len() - 1
            });
            self.columns[index].string_votes += if text.starts_with('"') { 1 } else { -isize::from(text != "null") };
            cells[index] = text;
        });
        limits::check_column_count(cells.len())?;
        limits::check_cell_count((self.row_ends.len() + 1).saturating_mul(cells.len()))?;
        for (index, text) in cells.iter().enumerate() {
            self.body.extend((index > 0).then_some(b','));
            match text.as_bytes() {
                b"null" => {}
                [b'"' | b'[' | b'{', ..] => write_quoted(
                    &serde_json::from_str::<String>(text).unwrap_or_else(|_| text.to_string()),
                    &mut self.body,
                ),
                literal => self.body.extend(literal),
            }
        }
        self.row_ends.push((self.body.len(), cells.len().max(1)));
        Ok(())
    }

    fn finish(self) -> (Vec<u8>, Vec<JsonColumn>) {
        let (mut csv, mut row_start) = (vec![], 0);
        for (index, column) in self.columns.iter().enumerate() {
            csv.extend((index > 0).then_some(b','));
            write_quoted(&column.path.join("."), &mut csv);
        }
        for (row_end, cell_count) in self.row_ends {
            csv.push(b'\n');
            csv.extend(&self.body[std::mem::replace(&mut row_start, row_end)..row_end]);
            csv.extend(std::iter::repeat_n(b',', self.columns.len().saturating_sub(cell_count)));
        }
        csv.push(b'\n');
        (csv, self.columns)
    }
}

fn write_quoted(text: &str, csv: &mut Vec<u8>) {
    csv.extend(format!("\"{}\"", text.replace('"', "\"\"")).bytes());
}

impl JsonLines {
    /// Returns the file for `edit`. An object without a change keeps its bytes.
    pub fn encode_file(&self, edit: &Edit) -> Vec<u8> {
        let new_paths: Vec<_> = edit.list_column_names().drain(self.columns.len()..).map(|name| [name]).collect();
        let line_ending = if self.bytes[self.objects[0].end..].starts_with(b"\r") { "\r\n" } else { "\n" };
        let get_prefix = |index: usize| {
            &self.bytes
                [index.checked_sub(1).map_or(0, |previous| self.objects[previous].end)..self.objects[index].start]
        };
        let mut text = get_prefix(0).to_vec();
        for (position, line) in edit.list_lines().enumerate() {
            let (row, index) = match line {
                OutputLine::Row(row) => (Some(row), edit.get_row(row).record - 1),
                OutputLine::Record(record) => (None, record - 1),
            };
            let keeps_prefix =
                index > 0 && edit.output.covers_input_rows && !row.is_some_and(|row| edit.is_inserted(row));
            if position > 0 {
                text.extend(if keeps_prefix { get_prefix(index) } else { line_ending.as_bytes() });
            }
            let source = &self.bytes[self.objects[index].clone()];
            match row.and_then(|row| self.edit_object(edit, row, source, &new_paths)) {
                Some(object) => object.write(&detect_spacing(source), &mut text),
                None => text.extend(source),
            }
        }
        let suffix = &self.bytes[self.objects[self.objects.len() - 1].end..];
        text.extend(if edit.output.covers_input_rows { suffix } else { line_ending.as_bytes() });
        text
    }

    /// Returns the object `source` with the cells of `row`, or `None` if they are all copies.
    fn edit_object<'a>(
        &self,
        edit: &Edit,
        row: usize,
        source: &'a [u8],
        new_paths: &[[String; 1]],
    ) -> Option<Object<'a>> {
        let mut object = None;
        let paths = self.columns.iter().map(|column| &column.path[..]).chain(new_paths.iter().map(|path| &path[..]));
        for (column, path) in paths.enumerate() {
            let is_new = column >= self.columns.len();
            let type_column = match edit.get_cell(row, column) {
                EditedCell::Copied { column: source_column, .. } if source_column == column => continue,
                EditedCell::Copied { column, .. } => column,
                _ => column,
            };
            let is_string = self.columns.get(type_column).is_some_and(|column| column.string_votes > 0);
            let text = Some(edit.format_cell(row, column)).filter(|text| !text.is_empty()).map(|text| {
                let is_literal = matches!(&text[..], "true" | "false") || text.parse::<serde_json::Number>().is_ok();
                if is_literal && !is_string { text } else { encode_string(&text) }
            });
            if object.is_none() {
                object = Some(Object::parse(source).ok()?);
            }
            object.as_mut()?.set_leaf(path, text.or(is_new.then(|| "null".into())));
        }
        object
    }
}

/// Takes the spaces after the first key of `source` as those after every colon and comma.
fn detect_spacing(source: &[u8]) -> Spacing {
    match memchr::memmem::find(source, b"\":").and_then(|index| source.get(index + 2)) {
        Some(b' ') => Spacing { colon: ": ", comma: ", " },
        _ => Spacing { colon: ":", comma: "," },
    }
}
