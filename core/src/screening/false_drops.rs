//! Finds the readings at which a counter drops, typically to zero, and then continues from its earlier value.

use crate::math::select_quantile;
use gapweave_compute::Span;

/// The jump back exceeds the counter's 95th percentile rate by this factor, unlike the regrowth after a real reset.
const MIN_RELATIVE_JUMP_RATE: f64 = 5.0;
/// Without the drops, the column must have this many increases for each run between resets.
const MIN_INCREASES_PER_RUN: usize = 5;

struct Candidate {
    slots: Vec<usize>,
    jump_rate: f64,
}

/// Returns the slots in ascending order. There are none unless the other `readings` are those of a counter.
pub fn find_false_drops(readings: &[f64], sequences: &[Span]) -> Vec<usize> {
    let (mut candidates, mut rates, mut reset_count) = (vec![], vec![], 0);
    for &sequence in sequences {
        let mut slots = sequence.into_iter().filter(|&slot| !readings[slot].is_nan()).peekable();
        let Some(mut previous) = slots.next() else { continue };
        while let Some(slot) = slots.next() {
            let (previous_value, value) = (readings[previous], readings[slot]);
            if value >= previous_value {
                rates.extend((value > previous_value).then(|| (value - previous_value) / (slot - previous) as f64));
                previous = slot;
                continue;
            }
            if value >= 0.5 * previous_value {
                // Only within a gap can a counter reset and then regain half of its value.
                if slot == previous + 1 {
                    return vec![];
                }
                (previous, reset_count) = (slot, reset_count + 1);
                continue;
            }
            let mut run = vec![slot];
            run.extend(std::iter::from_fn(|| slots.next_if(|&slot| readings[slot] == value)));
            let last = run[run.len() - 1];
            match slots.peek().filter(|&&next| readings[next] >= previous_value) {
                Some(&next) => {
                    candidates
                        .push(Candidate { slots: run, jump_rate: (readings[next] - value) / (next - last) as f64 });
                }
                None => (previous, reset_count) = (last, reset_count + 1),
            }
        }
    }
    if rates.len() < MIN_INCREASES_PER_RUN * (reset_count + candidates.len() + 1) {
        return vec![];
    }
    let min_jump_rate = MIN_RELATIVE_JUMP_RATE * select_quantile(&mut rates, 0.95);
    candidates.into_iter().filter(|drop| drop.jump_rate > min_jump_rate).flat_map(|drop| drop.slots).collect()
}
