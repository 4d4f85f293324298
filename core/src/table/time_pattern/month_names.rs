//! Month names in European languages. jiff knows only the English ones.

use pure_rust_locales as locales;

use crate::table::text::copy_letter_case;

macro_rules! list_month_names {
    ($($locale:ident)*) => { &[$(locales::$locale::LC_TIME::ABMON, locales::$locale::LC_TIME::MON),*] };
}

/// The abbreviated and the full names of each language, in order of preference. No word denotes two different months.
const LOCALE_NAMES: &[&[&str]] =
    list_month_names!(en_US de_DE de_AT fr_FR es_ES it_IT pt_PT nl_NL sv_SE da_DK nb_NO fi_FI pl_PL cs_CZ);
/// The German abbreviations of Windows, which differ from those of the GNU C Library in March.
const WINDOWS_GERMAN_NAMES: &[&str] =
    &["Jan", "Feb", "Mrz", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"];

/// The twelve month names of one language, either abbreviated or full. An abbreviation may end with a point.
#[derive(Clone, Copy)]
pub struct MonthNames(&'static [&'static str]);

impl MonthNames {
    fn iter_all() -> impl Iterator<Item = Self> {
        LOCALE_NAMES.iter().copied().chain([WINDOWS_GERMAN_NAMES]).map(Self)
    }

    /// Returns the first list that contains all `words`.
    pub fn from_words<'a>(words: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        Self::iter_all().find(|names| words.clone().all(|word| names.find_month(word).is_some()))
    }

    /// Returns the one-based month of `word`, ignoring letter case.
    pub fn find_month(self, word: &str) -> Option<i8> {
        let to_lowercase = |text: &'static str| text.trim_end_matches('.').chars().flat_map(char::to_lowercase);
        let is_match = |name: &&'static str| to_lowercase(name).eq(word.chars().flat_map(char::to_lowercase));
        self.0.iter().position(is_match).map(|index| index as i8 + 1)
    }

    /// Returns whether the name of the one-based `month` ends with a point.
    pub fn has_point(self, month: i8) -> bool {
        self.0[month as usize - 1].ends_with('.')
    }

    /// Returns the name of the one-based `month`, without a point, and in the letter case of `example`.
    pub fn format_name(self, month: i8, example: &str) -> String {
        copy_letter_case(self.0[month as usize - 1].trim_end_matches('.'), example)
    }
}
