//! Formats numbers, names and tables.

const MAX_NAME_CHARS: usize = 60;

/// Keeps at least three significant digits.
pub fn format_number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        1e-4..1e7 => format!("{value:.*}", (2.0 - value.abs().log10().floor()) as usize),
        _ => format!("{value:.2e}"),
    }
}

/// Pluralises `noun` unless `count` is 1.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Aligns the first column to the left, and the others to the right.
pub fn format_table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [_; N] =
        std::array::from_fn(|index| rows.iter().map(|row| row[index].chars().count()).max().unwrap_or(0));
    let pad_cell = |(index, text): (usize, &String)| match index {
        0 => format!("  {text:<0$}", widths[0]),
        _ => format!("  {text:>0$}", widths[index]),
    };
    rows.iter().flat_map(|row| row.iter().enumerate().map(pad_cell).chain(["\n".into()])).collect()
}

/// Truncates `name` and replaces its control characters, so that a file cannot inject terminal escape sequences.
pub fn sanitize_name(name: &str) -> String {
    let replace_control =
        |character: char| if character.is_control() { char::REPLACEMENT_CHARACTER } else { character };
    name.chars().take(MAX_NAME_CHARS).map(replace_control).collect()
}

pub fn quote_name(name: &String) -> String {
    format!("{name:?}")
}

pub fn join_with_commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
