//! Encodings that a byte-order mark (BOM) declares. Other text is processed as bytes, so its encoding is irrelevant.

use serde::Serialize;

use crate::error::{Error, Result};

pub const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";

/// The text encoding of a file, which is also the encoding of its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
pub enum Encoding {
    /// UTF-8, or any other encoding that extends ASCII.
    #[serde(rename = "utf-8")]
    Utf8,
    /// Little-endian UTF-16 with a byte-order mark.
    #[serde(rename = "utf-16le")]
    Utf16Le,
    /// Big-endian UTF-16 with a byte-order mark.
    #[serde(rename = "utf-16be")]
    Utf16Be,
}

impl Encoding {
    /// Detects the encoding, and transcodes UTF-16 to UTF-8, including the BOM.
    pub(super) fn decode(bytes: Vec<u8>) -> Result<(Self, Vec<u8>)> {
        let (encoding, decoded) = match bytes[..] {
            [0xFF, 0xFE, ..] => (Self::Utf16Le, String::from_utf16le(&bytes)),
            [0xFE, 0xFF, ..] => (Self::Utf16Be, String::from_utf16be(&bytes)),
            _ => return Ok((Self::Utf8, bytes)),
        };
        let text = decoded.map_err(|_| {
            Error::invalid_table(
                "the file has a UTF-16 byte-order mark, but its content is invalid or truncated UTF-16",
            )
        })?;
        Ok((encoding, text.into_bytes()))
    }

    /// Reverses [`Self::decode`].
    pub(super) fn encode(self, bytes: Vec<u8>) -> Vec<u8> {
        let encode_code_unit = match self {
            Self::Utf8 => return bytes,
            Self::Utf16Le => u16::to_le_bytes,
            Self::Utf16Be => u16::to_be_bytes,
        };
        String::from_utf8_lossy(&bytes).encode_utf16().flat_map(encode_code_unit).collect()
    }
}
