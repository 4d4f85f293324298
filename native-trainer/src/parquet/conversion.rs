//! The definitions that the conversions to and from text share.

use arrow_schema::DataType;

pub type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

pub const UTC_OFFSET: &str = "+00:00";

/// A named zone would need a time zone database, and a timestamp's instant does not depend on its zone.
pub fn replace_zone_with_utc(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some(UTC_OFFSET.into())),
        other => other.clone(),
    }
}
