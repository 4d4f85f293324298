//! The learning-rate schedule of every optimisation: a linear warm-up, then cosine decay.

use std::f32::consts::PI;

/// The length of the warm-up.
#[derive(Clone, Copy)]
pub enum Warmup {
    /// In the unit of [`CosineSchedule::duration`].
    Absolute(f32),
    /// As a fraction of the duration.
    Fraction(f32),
}

#[derive(Clone, Copy)]
pub struct CosineSchedule {
    pub warmup: Warmup,
    /// The length of the whole schedule, in epochs or steps.
    pub duration: f32,
    /// The multiplier at the end.
    pub final_multiplier: f32,
}

impl CosineSchedule {
    /// Returns the multiplier of the peak learning rate at `time`, in `0.0..=duration`.
    pub fn compute_multiplier(&self, time: f32) -> f32 {
        let (time, warmup, end) = match self.warmup {
            Warmup::Absolute(warmup) => (time, warmup, self.duration),
            Warmup::Fraction(warmup) => (time / self.duration, warmup, 1.0),
        };
        if time < warmup {
            return time / warmup;
        }
        let (midpoint, amplitude) = (0.5 * (1.0 + self.final_multiplier), 0.5 * (1.0 - self.final_multiplier));
        midpoint + amplitude * (PI * (time - warmup) / (end - warmup)).cos()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_multiplier_rises_linearly_and_decays_to_its_final_value() {
        for warmup in [Warmup::Absolute(4.0), Warmup::Fraction(0.2)] {
            let schedule = CosineSchedule { warmup, duration: 20.0, final_multiplier: 0.1 };
            for (time, expected) in [(1.0, 0.25), (4.0, 1.0), (12.0, 0.55), (20.0, 0.1)] {
                assert!((schedule.compute_multiplier(time) - expected).abs() < 1e-6, "time {time}");
            }
        }
    }
}
