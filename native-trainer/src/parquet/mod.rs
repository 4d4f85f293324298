//! Reads and writes Parquet.
//!
//! The reader converts a file to CSV, so that `gapweave-core` applies the same rules as to text. The writer copies
//! every unchanged cell from its original typed column.

mod conversion;
mod int96;
mod reader;
mod writer;

pub use self::{
    reader::{DecodedParquet, decode_file},
    writer::{encode_derived, encode_file},
};

pub const MAGIC: &[u8] = b"PAR1";

/// Text may start with the magic number too, as the name of its first column. In a Parquet file, even a truncated one,
/// a page header follows it, which starts with a control character.
pub fn is_parquet(bytes: &[u8]) -> bool {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    bytes
        .strip_prefix(MAGIC)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with(MAGIC) || rest.iter().take(64).any(is_binary))
}
