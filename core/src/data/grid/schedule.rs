//! Detects the hours of the day and the days of the week at which a series never has rows, such as nights or weekends.

use crate::data::time::{DAY, HOUR, MINUTE, TimeValue};

/// A shorter step is pooled into bins of this width.
const MIN_BIN_WIDTH: TimeValue = 15 * MINUTE;
/// A bin is idle if at most this fraction of the cycles has a row in it.
const MAX_IDLE_FRACTION: f64 = 0.05;
/// The expected number of bins, or of long periods, that would be idle by chance must be below this.
const MAX_CHANCE_COUNT: f64 = 0.05;
/// The series must cover an idle bin in this many cycles.
const MIN_CYCLE_COUNT: usize = 2;
const DAILY: CycleSpec = CycleSpec { period: DAY, min_idle_duration: 4 * HOUR, neighbor_count: 7 };
const WEEKLY: CycleSpec = CycleSpec { period: 7 * DAY, min_idle_duration: DAY, neighbor_count: 4 };

struct CycleSpec {
    period: TimeValue,
    /// A shorter recurring absence is a recurring gap.
    min_idle_duration: TimeValue,
    /// The number of cycles on each side that decide whether a time next to an idle period has a row.
    neighbor_count: usize,
}

/// The idle periods within a day or a week.
struct Cycle {
    spec: CycleSpec,
    /// The start of bin 0 of cycle 0.
    origin: TimeValue,
    bin_width: TimeValue,
    is_idle: Vec<bool>,
    /// The indices of the cycles that have a row, in ascending order.
    active_indices: Vec<TimeValue>,
}

/// The schedule of one series. All times are wall-clock times.
pub(super) struct Schedule {
    /// The times of the rows, in ascending order.
    times: Vec<TimeValue>,
    step: TimeValue,
    cycles: Vec<Cycle>,
}

impl Schedule {
    /// Returns `None` if the series with the ascending `times` has no recurring idle period.
    pub fn detect(times: impl Iterator<Item = TimeValue> + Clone, step: TimeValue) -> Option<Self> {
        let is_long_gap = |&(time, next): &(_, _)| next - time > DAILY.min_idle_duration.max(step + step / 2);
        if step > DAY || times.clone().zip(times.clone().skip(1)).filter(is_long_gap).count() < MIN_CYCLE_COUNT {
            return None;
        }
        let mut times: Vec<_> = times.collect();
        // The wall clock goes back by an hour at the end of daylight saving.
        gapweave_compute::sort::sort_ascending(&mut times);
        let bin_width = [step.max(MIN_BIN_WIDTH), HOUR].into_iter().find(|&width| DAY % width == 0 && width >= step)?;
        // The rows of a coarse step are in the middle of their bins, so that jitter does not move them to another.
        let origin = times[0] - step / 2;
        let daily = Cycle::detect(DAILY, &times, origin, bin_width, None);
        let weekly = Cycle::detect(WEEKLY, &times, origin, bin_width, daily.as_ref());
        let cycles: Vec<_> = daily.into_iter().chain(weekly).collect();
        (!cycles.is_empty()).then_some(Self { times, step, cycles })
    }

    /// Returns whether each of the consecutive `times` after a row gets a row too. If `ends_at_row`, a row follows
    /// them.
    ///
    /// A gap within the working hours gets all its rows. Beside an idle period, it gets them only as far as they are
    /// usual.
    pub fn select_rows(&self, times: &[TimeValue], ends_at_row: bool) -> Vec<bool> {
        let (mut is_row, mut start) = (vec![false; times.len()], 0);
        for run in times.split(|&time| self.is_idle(time)) {
            let (follows_row, precedes_row) = (start == 0, ends_at_row && start + run.len() == times.len());
            let is_usual = |&time: &TimeValue| self.is_usual(time);
            let first = if follows_row { Some(0) } else { run.iter().position(is_usual) };
            let end = if precedes_row { Some(run.len()) } else { run.iter().rposition(is_usual).map(|last| last + 1) };
            if let (Some(first), Some(end)) = (first, end) {
                is_row[start + first..start + end].fill(true);
            }
            start += run.len() + 1;
        }
        is_row
    }

    /// Returns whether the series never has rows at this time of the day or of the week.
    fn is_idle(&self, time: TimeValue) -> bool {
        self.cycles.iter().any(|cycle| cycle.is_idle[cycle.locate(time).1])
    }

    /// Returns whether at least two thirds of the nearest days or weeks have a row at `time`. This follows an idle
    /// period that changes with the seasons.
    fn is_usual(&self, time: TimeValue) -> bool {
        let (first, last) = (self.times[0], self.times[self.times.len() - 1]);
        let has_row = |&time: &TimeValue| {
            let index = self.times.partition_point(|&other| other < time - self.step / 2);
            self.times.get(index).is_some_and(|&other| other < time + self.step / 2)
        };
        let is_usual_in = |cycle: &Cycle| {
            let (index, Cycle { spec, active_indices, .. }) = (cycle.locate(time).0, cycle);
            let (earlier, later) = active_indices.split_at(active_indices.partition_point(|&other| other < index));
            let neighbors =
                earlier.iter().rev().take(spec.neighbor_count).chain(later.iter().take(spec.neighbor_count));
            let times = (neighbors.filter(|&&other| other != index).map(|other| time + (other - index) * spec.period))
                .filter(|time| (first..=last).contains(time));
            3 * times.clone().filter(has_row).count() >= 2 * times.count()
        };
        self.cycles.iter().all(is_usual_in)
    }
}

impl Cycle {
    /// Returns `None` unless there is a long idle period that `shorter_cycle` does not explain.
    fn detect(
        spec: CycleSpec,
        times: &[TimeValue],
        origin: TimeValue,
        bin_width: TimeValue,
        shorter_cycle: Option<&Self>,
    ) -> Option<Self> {
        let bin_count = (spec.period / bin_width) as usize;
        let mut cycle = Self { spec, origin, bin_width, is_idle: vec![false; bin_count], active_indices: vec![] };
        let mut locations: Vec<_> = times.iter().map(|&time| cycle.locate(time)).collect();
        locations.dedup();
        cycle.active_indices = locations.chunk_by(|a, b| a.0 == b.0).map(|run| run[0].0).collect();
        let mut row_counts = vec![0; bin_count];
        locations.iter().for_each(|&(_, bin)| row_counts[bin] += 1);

        // The first time is in bin 0, and the last cycle ends at the last time.
        let (_, last_bin) = locations[locations.len() - 1];
        let count_cycles = |bin: usize| cycle.active_indices.len() - usize::from(bin > last_bin);
        let is_rare = |bin: usize| row_counts[bin] as f64 <= MAX_IDLE_FRACTION * count_cycles(bin) as f64;
        let (present_count, total_count) = (0..bin_count)
            .filter(|&bin| !is_rare(bin))
            .fold((0, 0), |(present, total), bin| (present + row_counts[bin], total + count_cycles(bin)));
        let absence_rate = (total_count - present_count + 1) as f64 / (total_count + 2) as f64;
        let is_significant = |bin: usize, trial_count: usize| {
            let absent_count = count_cycles(bin) - row_counts[bin];
            let chance_count = trial_count as f64 * absence_rate.powi(absent_count.min(1000) as i32);
            is_rare(bin) && absent_count >= MIN_CYCLE_COUNT && chance_count < MAX_CHANCE_COUNT
        };
        let mut is_idle: Vec<_> = (0..bin_count).map(|bin| is_significant(bin, bin_count)).collect();

        // An outage takes adjacent bins together, so a long period is one trial. Bin 0 has a row, so none wraps around.
        let (bins, mut has_idle_period) = (Vec::from_iter(0..bin_count), false);
        let period_count = (cycle.spec.period / cycle.spec.min_idle_duration) as usize;
        let is_explained = |&bin: &usize| shorter_cycle.is_some_and(|other| other.is_idle[bin % other.is_idle.len()]);
        for run in bins.split(|&bin| !is_significant(bin, period_count)) {
            if run.len() * period_count >= bin_count {
                run.iter().for_each(|&bin| is_idle[bin] = true);
                has_idle_period |= !run.iter().all(is_explained);
            }
        }
        has_idle_period.then_some(Self { is_idle, ..cycle })
    }

    /// Returns the index of the cycle that contains `time`, and that of its bin.
    fn locate(&self, time: TimeValue) -> (TimeValue, usize) {
        let (elapsed, period) = (time - self.origin, self.spec.period);
        (elapsed.div_euclid(period), (elapsed.rem_euclid(period) / self.bin_width) as usize)
    }
}
