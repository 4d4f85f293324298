//! Letter case and Unicode normalisation of labels.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// Returns `word` in lower case, capitalised or in upper case, like `example`. One capital alone counts as upper case.
pub fn copy_letter_case(word: &str, example: &str) -> String {
    let uppercase_count = match example.chars().any(char::is_lowercase) {
        true => usize::from(example.starts_with(char::is_uppercase)),
        false => word.len(),
    };
    let uppercase = word.chars().take(uppercase_count).flat_map(char::to_uppercase);
    uppercase.chain(word.chars().skip(uppercase_count).flat_map(char::to_lowercase)).collect()
}

/// Returns the canonical decomposition of UTF-8 `text`, in which `ü` and `u` with a combining diaeresis are equal.
pub fn normalize_label(text: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(text) {
        Ok(label) if !label.is_ascii() => label.nfd().collect::<String>().into_bytes().into(),
        _ => text.into(),
    }
}
