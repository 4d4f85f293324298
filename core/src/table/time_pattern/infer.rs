//! Infers a `strftime` pattern from one time, by replacing each of its tokens with a conversion specifier.

use super::{DateOrder, MonthWord, TimePattern, month_names::MonthNames};

const MONTH_NAMES: &str = "january february march april may june july august september october november december";
const WEEKDAY_NAMES: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// Returns the pattern that matches the syntax of `text`. The values of the fields are not validated.
pub fn infer_pattern(text: &[u8], order: DateOrder) -> Option<TimePattern> {
    let (text, suffix) = split_literal_suffix(str::from_utf8(text).ok()?);
    let tokens = split_tokens(text);
    let specifiers = tokens.iter().map(|&token| if token == "%" { "%%" } else { token }.into()).collect();
    let mut builder = PatternBuilder { text, tokens, specifiers, ..PatternBuilder::default() };
    let mut index = 0;
    while index < builder.tokens.len() {
        index += builder.consume_tokens(index)?;
    }
    builder.assign_date_numbers(order)?;
    builder.specifiers.push(suffix.replace('%', "%%"));
    builder.finish()
}

/// Splits off an RFC 9557 annotation, such as `[Europe/Berlin]`, or the duration of an ISO 8601 interval, such as
/// `/PT1H`.
fn split_literal_suffix(text: &str) -> (&str, &str) {
    let is_annotation = |&index: &usize| {
        text.ends_with(']') && text[..index].ends_with(|last: char| last.is_ascii_digit() || last == 'Z')
    };
    let is_duration = |&index: &usize| text[index + 1..].bytes().all(|byte| b"PYMWDTHS0123456789".contains(&byte));
    text.split_at(text.find('[').filter(is_annotation).or(text.find("/P").filter(is_duration)).unwrap_or(text.len()))
}

/// Other scripts are literals, as in `2024年1月31日`.
fn is_latin_letter(character: char) -> bool {
    character.is_alphabetic() && character < '\u{250}'
}

/// Splits `text` into runs of ASCII digits, runs of Latin letters, and single other characters.
fn split_tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = vec![];
    while let Some(first) = text.chars().next() {
        let length = match first {
            '0'..='9' => text.bytes().take_while(u8::is_ascii_digit).count(),
            _ if is_latin_letter(first) => text.find(|character| !is_latin_letter(character)).unwrap_or(text.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, text) = text.split_at(length);
        tokens.push(token);
    }
    tokens
}

#[derive(Default)]
struct PatternBuilder<'a> {
    text: &'a str,
    tokens: Vec<&'a str>,
    /// The part of the format for each token. It is the literal token until a specifier replaces it.
    specifiers: Vec<String>,
    /// The token indices of the date's numbers, whose meanings depend on each other and on the [`DateOrder`].
    date_number_indices: Vec<usize>,
    /// How many of the year, month and day have been consumed.
    date_field_count: usize,
    /// How many of the hour, minute, second and fraction have been consumed.
    time_field_count: usize,
    /// The token index of the hour.
    hour_index: Option<usize>,
    pattern: TimePattern,
}

impl<'a> PatternBuilder<'a> {
    fn get_previous_token(&self, index: usize) -> &'a str {
        index.checked_sub(1).map_or("", |previous| self.tokens[previous])
    }

    fn is_followed_by(&self, index: usize, token: &str) -> bool {
        self.tokens.get(index + 1) == Some(&token)
    }

    /// Consumes the field that starts at `index` and returns its token count, or `None` if the text is not a time.
    fn consume_tokens(&mut self, index: usize) -> Option<usize> {
        let (token, previous) = (self.tokens[index], self.get_previous_token(index));
        if !token.starts_with(|character: char| character.is_ascii_digit()) {
            self.consume_non_numeric(index)?;
        } else if self.is_utc_offset(index) {
            return self.consume_utc_offset(index);
        } else if self.time_field_count == 3 && matches!(previous, "." | ",") {
            self.specifiers[index] = format!("%{}f", token.len());
            self.time_field_count = 4;
        } else if self.date_field_count == 0 && matches!(token.len(), 8 | 10 | 12 | 14) {
            self.consume_compact_date(index)?;
        } else if self.is_followed_by(index, ":")
            || previous == ":" && self.time_field_count > 0
            || self.date_field_count == 3
        {
            self.consume_time_number(index)?;
        } else {
            self.date_number_indices.push(index);
            self.date_field_count += 1;
        }
        Some(1)
    }

    fn is_utc_offset(&self, index: usize) -> bool {
        // A hyphen is not a minus sign in `14-30-00`, or in a date that follows its time of day.
        let is_time_hyphenated = self.hour_index.is_some_and(|hour_index| self.is_followed_by(hour_index, "-"));
        let previous = self.get_previous_token(index);
        self.time_field_count > 0
            && (previous == "+" || previous == "-" && self.date_field_count == 3 && !is_time_hyphenated)
    }

    /// Returns the number of tokens consumed from `index`. The specifier also replaces the sign before `index`.
    fn consume_utc_offset(&mut self, index: usize) -> Option<usize> {
        let has_minutes = self.is_followed_by(index, ":");
        let specifier = match self.tokens[index].len() {
            2 if has_minutes => "%:z",
            2 => "%:::z",
            4 => "%z",
            _ => return None,
        };
        let token_count = if has_minutes { 3 } else { 1 };
        self.specifiers.get_mut(index - 1..index + token_count)?.fill(String::new());
        self.specifiers[index] = specifier.into();
        Some(token_count)
    }

    /// Consumes an hour, a minute or a second, or several of them without separators, as in `143000`.
    fn consume_time_number(&mut self, index: usize) -> Option<()> {
        let token = self.tokens[index];
        // After `14:30`, a number that does not follow a colon is not part of the time of day.
        let lacks_colon = self.get_previous_token(index) != ":"
            && self.hour_index.is_some_and(|hour_index| self.is_followed_by(hour_index, ":"));
        if lacks_colon || token.len() > 1 && token.len() % 2 == 1 {
            return None;
        }
        let letters = ["H", "M", "S"].get(self.time_field_count..self.time_field_count + token.len().div_ceil(2))?;
        self.specifiers[index] = letters.iter().map(|letter| build_numeric_specifier(letter, token)).collect();
        self.hour_index.get_or_insert(index);
        self.time_field_count += letters.len();
        Some(())
    }

    /// Consumes a date without separators, which may include a time of day, as in `202401311430`.
    fn consume_compact_date(&mut self, index: usize) -> Option<()> {
        let token = self.tokens[index];
        // With any other century, the digits are more likely to be a plain number.
        if !matches!(&token[..2], "19" | "20") {
            return None;
        }
        self.specifiers[index] = "%Y%m%d%H%M%S"[..token.len() - 2].into();
        self.date_field_count = 3;
        self.time_field_count = (token.len() - 8) / 2;
        Some(())
    }

    /// Consumes a month name, a weekday name, AM or PM, a zone abbreviation, or a literal.
    fn consume_non_numeric(&mut self, index: usize) -> Option<()> {
        let token = self.tokens[index];
        if let Some(specifier) = match_name(token, MONTH_NAMES, "%b", "%B") {
            self.specifiers[index] = specifier.into();
            self.consume_month_name(token, true)?;
        } else if let Some(specifier) = match_name(token, WEEKDAY_NAMES, "%a", "%A") {
            self.specifiers[index] = specifier.into();
        } else if matches!(token, "AM" | "PM" | "am" | "pm") {
            let hour_index = self.hour_index?;
            self.specifiers[index] = if token.ends_with('M') { "%p" } else { "%P" }.into();
            self.specifiers[hour_index] = self.specifiers[hour_index].replace('H', "I");
        } else if self.time_field_count > 0
            && let Some(offset) = parse_zone_abbreviation(token)
        {
            self.pattern.abbreviation_offset = Some(offset);
        } else if token.starts_with(is_latin_letter) && !matches!(token, "T" | "t" | "h" | "at" | "Uhr" | "de" | "à") {
            self.consume_month_name(token, false)?;
        }
        Some(())
    }

    fn consume_month_name(&mut self, token: &str, is_english: bool) -> Option<()> {
        let month = MonthNames::from_words([token].into_iter())?.find_month(token)?;
        self.date_field_count += 1;
        self.pattern.month_word.replace(MonthWord { text: token.into(), month, is_english }).is_none().then_some(())
    }

    /// Decides which of the date's numbers are the year, the month and the day.
    fn assign_date_numbers(&mut self, order: DateOrder) -> Option<()> {
        let is_full_year = |position: usize| self.tokens[self.date_number_indices[position]].len() == 4;
        let letters: &[&str] = match (self.date_number_indices.len(), self.date_field_count) {
            (0, 0 | 3) => &[],
            (1, 2) => &["y"],
            (2, 3) if is_full_year(0) => &["y", "d"],
            (2, 3) => &["d", "y"],
            // A month and a year with a point, a comma or a space between them are a number.
            (2, 2) if self.text.contains(['.', ',', ' ']) => return None,
            (2, 2) if is_full_year(0) => &["y", "m"],
            (2, 2) if is_full_year(1) => &["m", "y"],
            (3, 3) if is_full_year(0) => &["y", "m", "d"],
            (3, 3) => {
                self.pattern.depends_on_order = true;
                match order {
                    DateOrder::Dmy => &["d", "m", "y"],
                    DateOrder::Mdy => &["m", "d", "y"],
                    DateOrder::Ymd => &["y", "m", "d"],
                }
            }
            _ => return None,
        };
        for (&index, &letter) in self.date_number_indices.iter().zip(letters) {
            self.specifiers[index] = match (letter, self.tokens[index].len()) {
                ("y", 4) => "%Y".into(),
                ("y", 2) | ("m" | "d", 1 | 2) => build_numeric_specifier(letter, self.tokens[index]),
                _ => return None,
            };
        }
        Some(())
    }

    /// Returns `None` unless the text has a date, or at least an hour and a minute.
    fn finish(mut self) -> Option<TimePattern> {
        // `%H` does not accept 24, so that hour becomes a literal.
        if let Some(index) = self.hour_index
            && self.tokens[index].starts_with("24")
            && self.specifiers[index].starts_with("%H")
        {
            self.specifiers[index] = self.specifiers[index].replace("%H", "24");
            self.pattern.has_hour_24 = true;
        }
        let (has_date, has_time_of_day) = (self.date_field_count > 0, self.time_field_count > 0);
        (has_date || self.time_field_count > 1).then(|| TimePattern {
            format: self.specifiers.concat(),
            has_date,
            has_time_of_day,
            ..self.pattern
        })
    }
}

/// Returns the specifier for `letter`, which is unpadded if `token` has one digit.
fn build_numeric_specifier(letter: &str, token: &str) -> String {
    format!("%{}{letter}", if token.len() == 1 { "-" } else { "" })
}

/// Returns `abbreviated` if `token` is the first three letters of one of `names`, and `full` if it is a whole name.
fn match_name(token: &str, names: &str, abbreviated: &'static str, full: &'static str) -> Option<&'static str> {
    match token.len() {
        ..3 => None,
        3 => names.split(' ').any(|name| name[..3].eq_ignore_ascii_case(token)).then_some(abbreviated),
        _ => names.split(' ').any(|name| name.eq_ignore_ascii_case(token)).then_some(full),
    }
}

/// Returns the daylight saving offset, in seconds, of a zone abbreviation such as `EDT`.
fn parse_zone_abbreviation(token: &str) -> Option<i32> {
    let is_daylight_saving = token.ends_with("DT") || ["CEST", "EEST", "WEST", "BST", "MESZ"].contains(&token);
    let is_zone = (3..=4).contains(&token.len()) && token.ends_with(['T', 'Z']) && token == token.to_uppercase();
    (is_zone || matches!(token, "Z" | "z" | "UTC" | "utc")).then_some(if is_daylight_saving { 3600 } else { 0 })
}
