//! Logs that are idle at night or at weekends, and events at irregular times.

use crate::*;

/// Formats the times from Monday 2024-01-08 onwards that satisfy `has_row`.
fn format_log(day_count: i32, step_minutes: i32, mut has_row: impl FnMut(DateTime) -> bool) -> String {
    let (start, step) = (date(2024, 1, 8).at(0, 0, 0, 0), step_minutes.minutes());
    let rows = format_rows(start, step, (day_count * 1440 / step_minutes) as usize, "%F %H:%M").into_iter();
    "time,a\n".to_owned()
        + &rows.zip(start.series(step)).filter(|(_, time)| has_row(*time)).map(|(row, _)| row).collect::<String>()
}

fn is_office_time(time: DateTime) -> bool {
    time.weekday().to_monday_zero_offset() < 5
        && (8 * 60..=17 * 60).contains(&(60 * i32::from(time.hour()) + i32::from(time.minute())))
}

#[test]
fn office_hours_gain_only_their_own_absent_rows() {
    for (step_minutes, rows_per_day) in [(60, 10), (15, 37), (5, 109)] {
        assert_eq!(count_absent_rows(&format_log(26, step_minutes, is_office_time)), 0);
        let without_wednesday = format_log(26, step_minutes, |time| is_office_time(time) && time.day() != 17);
        assert_eq!(count_absent_rows(&without_wednesday), rows_per_day);
    }
    // The gap runs from Friday afternoon to Monday morning.
    let gap = date(2024, 1, 12).at(16, 0, 0, 0)..date(2024, 1, 15).at(9, 0, 0, 0);
    let text = format_log(19, 60, |time| is_office_time(time) && !gap.contains(&time));
    let filled = fill_text(&text, "{}");
    let times: Vec<_> = list_changed_lines(&text, &filled).iter().map(|line| &line[8..16]).collect();
    assert_eq!(times, ["12 16:00", "12 17:00", "15 08:00"]);
    assert_eq!(fill_text(&text, r#"{"step":"1h"}"#).lines().count(), 1 + 18 * 24 + 10);
}

#[test]
fn a_forecast_skips_idle_periods() {
    let forecast = forecast_text(&format_log(19, 60, is_office_time), 12).unwrap();
    let times: Vec<_> = forecast.lines().skip(1).map(|line| &line[8..13]).collect();
    assert_eq!((times.len(), times[0], times[9], times[10]), (12, "29 08", "29 17", "30 08"));
}

#[test]
fn nights_that_change_with_the_season_gain_no_rows() {
    let is_daylight = |time: DateTime| {
        let half_day = 4.0 + f64::from(time.day_of_year()) / 45.0;
        (f64::from(time.hour()) + f64::from(time.minute()) / 60.0 - 12.0).abs() < half_day
    };
    assert_eq!(count_absent_rows(&format_log(150, 30, is_daylight)), 0);
}

#[test]
fn outages_and_short_recurring_gaps_are_not_schedules() {
    assert_eq!(count_absent_rows(&format_log(20, 60, |time| time.hour() != 3)), 20);
    assert_eq!(count_absent_rows(&format_log(20, 60, |time| ![10, 11, 19].contains(&time.day()))), 72);
    for seed in properties::list_seeds(100) {
        let (rng, mut absent_count) = (&mut fastrand::Rng::with_seed(seed), 0);
        let (day_count, absent_percentage) = (rng.i32(3..20), rng.u8(5..60));
        let text = format_log(day_count, 60, |time| {
            let is_end = time.hour() % 23 == 0 && [8, 7 + day_count].contains(&time.day().into());
            let has_row = is_end || rng.u8(..100) >= absent_percentage;
            absent_count += usize::from(!has_row);
            has_row
        });
        assert_eq!(count_absent_rows(&text), absent_count, "seed {seed}");
    }
}

#[test]
fn events_gain_no_rows_but_a_sparse_grid_does() {
    let rng = &mut fastrand::Rng::with_seed(1);
    assert_eq!(count_absent_rows(&format_log(1, 1, |_| rng.u8(..7) == 0)), 0);
    assert!(count_absent_rows(&format_log(20, 10, |_| rng.u8(..6) == 0)) > 2300);
}
