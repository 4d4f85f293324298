//! A table's time step and its irregularities.

use gapweave_core::SamplingSummary;

use super::text::format_count;

pub fn format_sampling(sampling: &SamplingSummary) -> String {
    let SamplingSummary {
        step,
        is_regular,
        has_schedule,
        series_count,
        discontinuity_count,
        duplicate_timestamp_count,
    } = sampling;
    let step = if *is_regular { step } else { &format!("irregular, about {step} (--step sets a regular grid)") };
    let schedule = if *has_schedule { ", with recurring idle periods (--step adds rows there too)" } else { "" };
    let discontinuities = match discontinuity_count {
        0 => String::new(),
        1 => "; 1 discontinuity".into(),
        count => format!("; {count} discontinuities"),
    };
    let duplicates = match *duplicate_timestamp_count {
        0 => String::new(),
        count => format!("; {}", format_count(count, "duplicate timestamp")),
    };
    format!("Step: {step}{schedule}; {series_count} series{discontinuities}{duplicates}.\n")
}
