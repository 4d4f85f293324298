//! Readings that are words: true and false, or the points of the compass.

use super::text::copy_letter_case;

/// The words for 0 and 1.
const BINARY_WORDS: [[&str; 2]; 11] = [
    ["false", "true"],
    ["no", "yes"],
    ["off", "on"],
    ["closed", "open"],
    ["f", "t"],
    ["n", "y"],
    ["falsch", "wahr"],
    ["nein", "ja"],
    ["aus", "ein"],
    ["faux", "vrai"],
    ["falso", "verdadero"],
];
const COMPASS_POINTS: &str = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw";
/// The letters for north, east, south and west in English, German, the Romance languages, Dutch and Swedish.
const COMPASS_ALPHABETS: [[char; 4]; 5] =
    [['n', 'e', 's', 'w'], ['n', 'o', 's', 'w'], ['n', 'e', 's', 'o'], ['n', 'o', 'z', 'w'], ['n', 'o', 's', 'v']];
/// Two letters may be a hemisphere or any other code.
const MIN_COMPASS_POINT_COUNT: usize = 3;
/// Sixteen points, in up to two letter cases.
const MAX_SPELLING_COUNT: usize = 32;

/// The words of one column. Their values are evenly spaced from zero.
#[derive(Clone)]
pub struct LabelScale {
    words: Vec<String>,
    /// 1 for a binary column, and otherwise the degrees between two points of the compass.
    spacing: f64,
}

impl LabelScale {
    /// Returns the scale that has every one of `cells` that is not missing.
    pub fn detect<'a>(cells: impl Iterator<Item = &'a [u8]>, is_missing: impl Fn(&[u8]) -> bool) -> Option<Self> {
        let mut spellings: Vec<&str> = vec![];
        for text in cells {
            if !spellings.iter().any(|spelling| spelling.as_bytes() == text) && !is_missing(text) {
                let is_word = text.iter().all(u8::is_ascii_alphabetic) && spellings.len() < MAX_SPELLING_COUNT;
                spellings.push(str::from_utf8(text).ok().filter(|_| is_word)?);
            }
        }
        let has_all_spellings = |scale: &Self| spellings.iter().all(|text| scale.parse(text.as_bytes()).is_some());
        let binary_scales = BINARY_WORDS.map(|words| Self { words: words.map(String::from).into(), spacing: 1.0 });
        // One word beside empty cells marks a presence, so the empty cells are not gaps.
        let is_binary = |scale: &Self| match spellings[..] {
            [word] => word.len() > 2 && scale.parse(word.as_bytes()) == Some(0.0),
            _ => true,
        };
        let compass_scales =
            COMPASS_ALPHABETS.iter().flat_map(|alphabet| [4, 2, 1].map(|stride| Self::from_compass(alphabet, stride)));
        let compass_scales = compass_scales.filter(|_| spellings.len() >= MIN_COMPASS_POINT_COUNT);
        let first = *spellings.first()?;
        let mut scale = binary_scales.into_iter().filter(is_binary).chain(compass_scales).find(has_all_spellings)?;
        for word in &mut scale.words {
            let own_spelling = spellings.iter().find(|spelling| spelling.eq_ignore_ascii_case(word));
            *word = own_spelling.map_or_else(|| copy_letter_case(word, first), |&spelling| spelling.into());
        }
        Some(scale)
    }

    /// Takes every `stride`th of the sixteen points.
    fn from_compass(alphabet: &[char; 4], stride: usize) -> Self {
        let translate = |point: &str| point.chars().filter_map(|letter| Some(alphabet["nesw".find(letter)?])).collect();
        Self {
            words: COMPASS_POINTS.split(' ').step_by(stride).map(translate).collect(),
            spacing: 22.5 * stride as f64,
        }
    }

    pub fn get_decimal_count(&self) -> u8 {
        u8::from(self.spacing.fract() != 0.0)
    }

    /// Ignores letter case.
    pub fn parse(&self, text: &[u8]) -> Option<f64> {
        let index = self.words.iter().position(|word| word.as_bytes().eq_ignore_ascii_case(text))?;
        Some(index as f64 * self.spacing)
    }

    /// Returns the word that is nearest to `value`.
    pub fn format(&self, value: f64) -> &str {
        let (index, count) = ((value / self.spacing).round(), self.words.len() as f64);
        &self.words[if self.spacing == 1.0 { index.clamp(0.0, 1.0) } else { index.rem_euclid(count) } as usize]
    }
}
