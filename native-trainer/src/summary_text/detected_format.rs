//! The detected dialect and column roles of an input file.

use gapweave_core::{DetectedFormat, Encoding, MissingSentinel, PassthroughColumn, PassthroughReason};

use super::text::{join_with_commas, quote_name, sanitize_name};

/// `format_name` is `None` for delimited text, whose dialect is described instead.
pub fn format_detected_format(format: &DetectedFormat, format_name: Option<&str>) -> String {
    let entries = [
        ("Dialect", format_name.map_or_else(|| format_dialect(format), String::from)),
        ("Time", format_time_columns(format)),
        ("Series", join_with_commas(format.series.iter().map(quote_name))),
        ("Sensor name columns", join_with_commas(format.names.iter().map(quote_name))),
        ("Missing-value sentinels", join_with_commas(format.missing_sentinels.iter().map(format_sentinel))),
        ("Passthrough columns", join_with_commas(format.passthrough_columns.iter().map(format_passthrough_column))),
    ];
    let lines =
        entries.iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| format!("{label}: {value}.\n"));
    lines.chain(format.notes.iter().map(|note| format!("{note}\n"))).collect()
}

fn format_dialect(format: &DetectedFormat) -> String {
    let encoding = if format.encoding == Encoding::Utf8 { "" } else { "UTF-16, " };
    let delimiter = match format.separator {
        ',' => "commas".into(),
        ';' => "semicolons".into(),
        '\t' => "tabs".into(),
        ' ' => "aligned spaces".into(),
        other => format!("{other:?}"),
    };
    let decimal_separator = if format.decimal == ',' { "commas" } else { "points" };
    let header = format.header_line.map_or("no header".into(), |line| format!("header on line {line}"));
    format!("{encoding}{delimiter}, decimal {decimal_separator}, {header}")
}

fn format_time_columns(format: &DetectedFormat) -> String {
    if format.time.is_empty() {
        return "the row index".into();
    }
    let names = join_with_commas(format.time.iter().map(quote_name));
    let daylight_saving =
        format.daylight_saving.as_ref().map_or_default(|zone| format!(", with the daylight saving time of {zone}"));
    format!("{names}, as {}{daylight_saving}", sanitize_name(&format.time_format))
}

fn format_sentinel(MissingSentinel { text, cell_count }: &MissingSentinel) -> String {
    format!("{} ({cell_count})", sanitize_name(text))
}

fn format_passthrough_column(PassthroughColumn { name, reason }: &PassthroughColumn) -> String {
    let reason = match reason {
        PassthroughReason::Text | PassthroughReason::Blank => "text",
        PassthroughReason::Identifier => "identifier",
        PassthroughReason::Quality => "quality code",
        PassthroughReason::Flag => "1 or empty",
        PassthroughReason::Time => "another time column",
        PassthroughReason::Detail => "detail",
        PassthroughReason::EarlierOutput => "from an earlier fill",
        PassthroughReason::Ignored => "ignored",
    };
    format!("{name:?} ({reason})")
}
