//! How sure a score is, and a difference between two.

use serde::Serialize;

/// For 95%.
const Z: f64 = 1.96;
const SHUFFLES: u32 = 10_000;

pub(super) fn mean(scores: &[f64]) -> f64 {
    scores.iter().sum::<f64>() / scores.len().max(1) as f64 + 0.0
}

/// Wilson's interval. For scores between 0 and 1 it is on the wide side, as they vary less than passes and failures do.
pub(super) fn interval(scores: &[f64]) -> (f64, f64) {
    let (count, mean) = (scores.len() as f64, mean(scores));
    let (centre, scale) = (mean + Z * Z / (2.0 * count), 1.0 + Z * Z / count);
    let reach = Z * (mean * (1.0 - mean) / count + Z * Z / (4.0 * count * count)).sqrt();
    (((centre - reach) / scale).clamp(0.0, mean), ((centre + reach) / scale).clamp(mean, 1.0))
}

/// Two teams on the same rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The difference in mean score.
    pub gain: f64,
    /// The rows that score higher.
    pub better: usize,
    /// The rows that score lower.
    pub worse: usize,
    /// How often a difference this large comes of swapping the two teams' scores at random within rows.
    pub p_value: f64,
    /// Whether that is 5% of the time or more.
    pub within_noise: bool,
}

impl Comparison {
    pub(super) fn of(before: &[f64], after: &[f64]) -> Self {
        let changes: Vec<f64> =
            before.iter().zip(after).map(|(before, after)| after - before).filter(|change| *change != 0.0).collect();
        let (seen, mut random) = (changes.iter().sum::<f64>().abs() - 1e-9, fastrand::Rng::with_seed(0));
        let mut shuffled =
            || changes.iter().map(|change| if random.bool() { *change } else { -change }).sum::<f64>().abs();
        let p_value = (0..SHUFFLES).filter(|_| shuffled() >= seen).count() as f64 / f64::from(SHUFFLES);
        let better = changes.iter().filter(|change| **change > 0.0).count();
        Self {
            gain: mean(after) - mean(before),
            better,
            worse: changes.len() - better,
            p_value,
            within_noise: p_value >= 0.05,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_wilsons_and_the_p_value_is_the_sign_tests() {
        let (low, high) = interval(&[1.0, 1.0, 1.0, 0.0]);
        assert!((low - 0.3006).abs() < 1e-3 && (high - 0.9544).abs() < 1e-3, "{low} {high}");
        for (wins, exact) in [(0, 1.0), (5, 0.0625), (6, 0.03125)] {
            let found = Comparison::of(&[0.0; 20], &[vec![1.0; wins], vec![0.0; 20 - wins]].concat());
            assert!((found.p_value - exact).abs() < 0.01 && found.within_noise == (wins < 6), "{found:?}");
        }
    }
}
