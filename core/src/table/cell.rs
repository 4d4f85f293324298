//! Lexical analysis of a single cell.

use super::{censored, number, time_pattern};

/// Case-insensitive tokens for a missing value. They include infinities, which loggers write when a measurement fails.
const MISSING_TOKENS: &str = "na n/a n.a. #n/a #na <na> n/d nd nan -nan +nan nat null (null) none nil undefined mm m - \
    -- --- ---- ? . * ** *** **** – — unavailable unknown missing nodata invalid offline err error inf +inf -inf \
    infinity +infinity -infinity #value! #div/0! #num! #ref! #null! #nv \\n";

/// Removes the surrounding whitespace, quotes and NUL padding.
pub fn unquote(raw: &[u8]) -> &[u8] {
    let mut text = raw.trim_ascii();
    while let [0, rest @ ..] | [rest @ .., 0] = text {
        text = rest.trim_ascii();
    }
    match text {
        [b'"', inner @ .., b'"'] => inner.trim_ascii(),
        text => text,
    }
}

/// Returns whether `raw` starts with a quote, after any whitespace.
pub fn is_quoted(raw: &[u8]) -> bool {
    raw.trim_ascii_start().starts_with(b"\"")
}

/// Returns whether `text` is empty or a token for a missing value.
pub fn is_missing(text: &[u8]) -> bool {
    let equals = |token: &str| text.eq_ignore_ascii_case(token.as_bytes());
    text.is_empty() || !text[0].is_ascii_digit() && (MISSING_TOKENS.split(' ').any(equals) || equals("no data"))
}

/// The lexical type of a cell, which is independent of its column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellType {
    Missing,
    Number,
    /// A date, a time of day, or both.
    Time,
    Text,
}

pub fn classify_cell(text: &[u8]) -> CellType {
    if is_missing(text) {
        CellType::Missing
    } else if number::parse_with_either_separator(strip_inequality(text)).is_some() {
        CellType::Number
    } else if time_pattern::is_date_or_time(text) {
        CellType::Time
    } else {
        CellType::Text
    }
}

pub fn is_number_or_time(text: &[u8]) -> bool {
    matches!(classify_cell(text), CellType::Number | CellType::Time)
}

/// Returns the limit of a censored reading such as `<0.5`, and any other text unchanged.
pub fn strip_inequality(text: &[u8]) -> &[u8] {
    censored::split_limit(text).map_or(text, |(limit, _)| limit)
}

/// Decodes an unquoted cell for a message or a name: invalid UTF-8 is replaced, and doubled quotes are unescaped.
pub fn decode_text(text: &[u8]) -> String {
    String::from_utf8_lossy(text).replace("\"\"", "\"")
}
