//! The `.ts` format of the UEA and UCR archives: one line for each series, with `:` between its channels and before
//! its label. A file is converted to CSV for the reader, and converted back if the task adds no row or column.

use super::{edit::Edit, encoding::UTF8_BOM, options::ReadOptions};
use crate::error::{Error, Result};

/// The CSV has the columns `series` and `step`, then the channels, then the optional `label`.
const SERIES_COLUMN: usize = 0;
const FIRST_CHANNEL_COLUMN: usize = 2;

/// The metadata of a `.ts` file.
#[derive(Default)]
pub struct UeaTsHeader {
    /// The lines up to and including `@data`.
    bytes: Vec<u8>,
    has_label: bool,
    channel_count: usize,
}

pub struct ConvertedFile {
    pub header: UeaTsHeader,
    pub csv: Vec<u8>,
    /// The options with which to read `csv`.
    pub options: ReadOptions,
}

/// Returns `None` if `bytes` is not a `.ts` file.
pub fn convert_to_csv(bytes: &[u8], user_options: &ReadOptions) -> Result<Option<ConvertedFile>> {
    let mut lines = (1..).zip(bytes.split_inclusive(|&byte| byte == b'\n'));
    let Some(mut header) = UeaTsHeader::parse(&mut lines)? else { return Ok(None) };
    let mut csv = vec![];
    for (series, (line_number, line)) in lines.filter(|(_, line)| !line.trim_ascii().is_empty()).enumerate() {
        let mut fields: Vec<_> = line.trim_ascii().split(|&byte| byte == b':').collect();
        let label = fields.pop_if(|_| header.has_label);
        let channels: Vec<Vec<_>> = fields.iter().map(|field| field.split(|&byte| byte == b',').collect()).collect();
        if series == 0 {
            header.channel_count = channels.len();
            let label_name = if header.has_label { ",label" } else { "" };
            csv.extend(format!("series,step,{}{label_name}\n", header.list_channel_names().join(",")).bytes());
        }
        validate_channels(&channels, header.channel_count.max(1), line_number)?;
        for step in 0..channels[0].len() {
            csv.extend(format!("{series},{step}").bytes());
            let cells = channels.iter().map(|values| values[step]).chain(label);
            cells.for_each(|cell| csv.extend(b",".iter().chain(cell)));
            csv.push(b'\n');
        }
    }
    let options = header.build_read_options(user_options);
    Ok(Some(ConvertedFile { header, csv, options }))
}

/// Fails unless there are `expected_count` channels of equal length. `expected_count` must be positive.
fn validate_channels(channels: &[Vec<&[u8]>], expected_count: usize, line_number: u32) -> Result<()> {
    let create_error = |problem| Error::invalid_table(format!("line {line_number}: {problem}")).with_line(line_number);
    if channels.len() != expected_count {
        return Err(create_error(format!("the series has {} channels, expected {expected_count}", channels.len())));
    }
    let expected_length = channels[0].len();
    let Some(channel) = channels.iter().position(|values| values.len() != expected_length) else { return Ok(()) };
    let (name, length) = (format_channel_name(channel), channels[channel].len());
    Err(create_error(format!("channel {name:?} has {length} values, expected {expected_length}")).with_column(name))
}

fn format_channel_name(channel: usize) -> String {
    format!("dim_{channel}")
}

impl UeaTsHeader {
    /// Consumes the numbered `lines` up to and including `@data`. Returns `None` if they are not a `.ts` header.
    fn parse<'a>(lines: impl Iterator<Item = (u32, &'a [u8])>) -> Result<Option<Self>> {
        let mut header = Self::default();
        for (line_number, line) in lines {
            header.bytes.extend(line);
            let text = line.trim_prefix(UTF8_BOM).trim_ascii().to_ascii_lowercase();
            match text.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty()).collect::<Vec<_>>()[..] {
                [b"@data"] => return Ok(Some(header)),
                [b"@timestamps", b"true"] => {
                    let problem = "`@timestamps true` is not supported in a .ts file; convert the file to CSV";
                    return Err(Error::invalid_table(format!("line {line_number}: {problem}")).with_line(line_number));
                }
                [b"@classlabel" | b"@targetlabel", b"true", ..] => header.has_label = true,
                [] | [[b'@' | b'#' | b'%', ..], ..] => {}
                _ => break,
            }
        }
        Ok(None)
    }

    fn list_channel_names(&self) -> Vec<String> {
        (0..self.channel_count).map(format_channel_name).collect()
    }

    /// Only the `missing` and `ignore` options of the user apply to a `.ts` file.
    fn build_read_options(&self, user_options: &ReadOptions) -> ReadOptions {
        ReadOptions {
            time: Some("step".into()),
            series: vec!["series".into()],
            missing: user_options.missing.iter().cloned().chain(["?".into()]).collect(),
            ignore: user_options.ignore.iter().cloned().chain(self.has_label.then(|| "label".into())).collect(),
            include: self.list_channel_names().into_iter().filter(|name| !user_options.ignore.contains(name)).collect(),
            separator: Some(",".into()),
            decimal: Some('.'),
            header: Some(1),
            ..ReadOptions::default()
        }
    }

    /// Returns the `.ts` file for `edit`, which must have exactly the rows and columns of the input.
    pub fn encode_file(&self, edit: &Edit) -> Vec<u8> {
        let line_ending: &[u8] = if self.bytes.ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
        let label_column = FIRST_CHANNEL_COLUMN + self.channel_count;
        let (mut text, rows) = (self.bytes.clone(), Vec::from_iter(0..edit.row_count()));
        for series in rows.chunk_by(|&a, &b| edit.format_cell(a, SERIES_COLUMN) == edit.format_cell(b, SERIES_COLUMN)) {
            let format_channel =
                |column| series.iter().map(|&row| edit.format_cell(row, column)).collect::<Vec<_>>().join(",");
            let label = self.has_label.then(|| edit.format_cell(series[0], label_column));
            let fields: Vec<_> = (FIRST_CHANNEL_COLUMN..label_column).map(format_channel).chain(label).collect();
            text.extend(fields.join(":").bytes());
            text.extend(line_ending);
        }
        text
    }
}
