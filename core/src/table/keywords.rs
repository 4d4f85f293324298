//! Keywords in column names, as space-separated lists. A name is only a hint that supplements the column's cells.

use super::cell;

pub const TIME: &str = "time timestamp datetime date step epoch unix unixtime zeit zeitstempel datum uhrzeit fecha hora \
    heure horodatage tijd tid";
/// These indicate a time only if the column is monotonic, or contains Unix times.
pub const AMBIGUOUS_TIME: &str = "t ts elapsed seconds millis year day index frame sample created at";
pub const COMPACT_DATE: &str = "yyyymmdd yyyymmddhh yyyymmddhhmm yyyymmddhhmmss";
pub const YEAR: &str = "year yyyy yy yr jahr année annee año ano anno";
pub const YEAR_MONTH: &str = "yyyymm yearmonth yearmon yrmo";
pub const MONTH: &str = "month mm mo mon monat mois mes mese";
pub const DAY: &str = "day dd dy tag jour día dia giorno";
pub const DAY_OF_YEAR: &str = "doy dayofyear yday yearday jday julian julianday";
pub const HOUR: &str = "hour hh hr stunde heure hora ora";
pub const HOUR_MINUTE: &str = "hhmm hrmn hourminute";
pub const MINUTE: &str = "minute min mn mm mi minuto";
pub const SECOND: &str = "second sec ss sekunde seconde segundo";
/// The components of a time, from the most significant to the least.
pub const TIME_COMPONENTS: [&str; 6] = [YEAR, MONTH, DAY, HOUR, MINUTE, SECOND];
pub const TIME_ZONE: &str = "tz zone timezone";
/// These indicate a key that identifies a station or a device.
pub const STATION: &str = "series station stn site location device node logger origin host unit id room sensor";
/// These indicate a key that identifies the measured quantity.
pub const QUANTITY: &str =
    "name entity variable parameter metric field measurement tag channel topic key sensor series";
pub const VALUE: &str = "value val state reading wert messwert valeur valor valore waarde";
pub const IDENTIFIER: &str = "id no nr num n number serial sn index idx record row table seq entry unnamed";
pub const QUALITY: &str = "qc qa qf qn flag flags quality qual qualifier qualifiers";
/// These indicate a quality code, or the code of a place or a method.
pub const CODE: &str = "code cd";
const UNIT: &str = "s ms utc unit units hpa mm m/s ppm kwh";

/// Returns whether a word of `name` is in `keywords`. Words end at punctuation and at camel-case boundaries.
pub fn contains_keyword(name: &str, keywords: &str) -> bool {
    let mut normalized = String::new();
    for (character, previous) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        normalized.extend((character.is_uppercase() && previous.is_lowercase()).then_some(' '));
        normalized.extend(character.to_lowercase());
    }
    let mut words = normalized.split(|character: char| !character.is_alphanumeric());
    words.any(|word| keywords.split(' ').any(|keyword| keyword == word))
}

/// Returns whether `name` is in `keywords`, ignoring case, surrounding punctuation and a unit in brackets.
pub fn equals_keyword(name: &str, keywords: &str) -> bool {
    let name = name.split(['(', '[']).next().unwrap_or(name);
    let name = name.trim_matches(|character: char| !character.is_alphanumeric()).to_lowercase();
    keywords.split(' ').any(|keyword| keyword == name)
}

/// Returns whether `name` suggests a quality code or any other code. `cd` is also the candela and cadmium, so it counts
/// only as the suffix `_cd`.
pub fn is_code_name(name: &str) -> bool {
    contains_keyword(name, QUALITY) || contains_keyword(name, "code") || name.to_lowercase().ends_with("_cd")
}

/// Returns whether one of a record's `cells` could be the name of a time column.
pub fn has_time_name<'a>(mut cells: impl Iterator<Item = &'a [u8]>) -> bool {
    cells.any(|text| contains_keyword(&cell::decode_text(text), TIME))
}

/// Returns whether one of a record's `cells` is a unit of measurement. `0xB0` is the degree sign.
pub fn has_unit<'a>(mut cells: impl Iterator<Item = &'a [u8]>) -> bool {
    cells.any(|text| {
        matches!(text, [b'[' | b'(' | b'%' | b'-' | 0xB0, ..] | [0xC2, 0xB0, ..] | [b'd', b'e', b'g', ..])
            || equals_keyword(&cell::decode_text(text), UNIT)
    })
}
