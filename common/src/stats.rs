//! Statistics that assume no distribution. Every function needs at least one sample.

/// Batch means are merged no further than this, so that an interval still exists and is not just the range.
const LEAST_BATCHES: usize = 8;

pub fn mean(samples: &[f64]) -> f64 {
    samples.iter().sum::<f64>() / samples.len() as f64
}

pub fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

/// The sample at 1-based position `max(1, ceil(n * percent / 100))`.
pub fn percentile(sorted: &[f64], percent: u8) -> f64 {
    sorted[(sorted.len() * usize::from(percent)).div_ceil(100).max(1) - 1]
}

/// Interpolates linearly at index `fraction * (n - 1)`.
pub fn quantile(sorted: &[f64], fraction: f64) -> f64 {
    let index = fraction * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[index.floor() as usize], sorted[index.ceil() as usize]);
    below + (above - below) * index.fract()
}

pub fn median(samples: &[f64]) -> f64 {
    quantile(&sorted(samples), 0.5)
}

/// The quartiles' mean, in which the median counts twice.
pub fn trimean(samples: &[f64]) -> f64 {
    let sorted = sorted(samples);
    mean(&[0.25, 0.5, 0.5, 0.75].map(|fraction| quantile(&sorted, fraction)))
}

/// The standard deviation of two or more samples, with the divisor `n - 1`.
pub fn deviation(samples: &[f64]) -> f64 {
    let mean = mean(samples);
    (samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (samples.len() - 1) as f64).sqrt()
}

/// The 1-based ranks that enclose the median of `n` independent samples with at least this confidence.
pub fn median_interval_ranks(n: usize, confidence: f64) -> Option<(usize, usize)> {
    // The binomial terms are kept as logarithms, since 2^-n underflows.
    let mut log_term = -(n as f64) * std::f64::consts::LN_2;
    let mut tail = 0.0;
    let mut low = 0;
    while low < n / 2 {
        tail += log_term.exp();
        if 2.0 * tail > 1.0 - confidence {
            break;
        }
        log_term += ((n - low) as f64 / (low + 1) as f64).ln();
        low += 1;
    }
    (low > 0).then_some((low, n + 1 - low))
}

/// The confidence interval of the median of independent samples.
pub fn median_interval(sorted: &[f64], confidence: f64) -> Option<[f64; 2]> {
    median_interval_ranks(sorted.len(), confidence).map(|(low, high)| [sorted[low - 1], sorted[high - 1]])
}

/// The 95% interval of the median of successive timings, which are seldom independent.
///
/// The share of samples below the median varies more when neighbours are alike. Its variance is estimated
/// from contiguous batches, and the interval is that of as many independent samples as would vary so much.
pub fn series_median_interval(series: &[f64]) -> Option<[f64; 2]> {
    let sorted = sorted(series);
    let effective = effective_count(series, quantile(&sorted, 0.5));
    let (low, _) = median_interval_ranks(effective, 0.95)?;
    let low = low * (series.len() + 1) / (effective + 1);
    Some([sorted[low - 1], sorted[series.len() - low]])
}

fn effective_count(series: &[f64], median: f64) -> usize {
    let n = series.len();
    let mut inflation: f64 = 1.0;
    let mut length = 2;
    while n / length >= LEAST_BATCHES {
        let share_below =
            |batch: &[f64]| batch.iter().filter(|&&x| x < median).count() as f64 / length as f64;
        let shares: Vec<f64> = series.chunks_exact(length).map(share_below).collect();
        let centre = mean(&shares);
        let variance = shares.iter().map(|s| (s - centre).powi(2)).sum::<f64>() / (shares.len() - 1) as f64;
        // Independent samples would give a variance of 1 / (4 length).
        // The last factor is close to (t / z)^2: few batches give an uncertain variance.
        let freedom = (shares.len() - 1) as f64;
        inflation = inflation.max(4.0 * variance * length as f64 * (1.0 + 2.8 / freedom));
        length *= 2;
    }
    ((n as f64 / inflation) as usize).clamp(n.min(6), n)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    #[test]
    fn interval_ranks_follow_the_binomial() {
        let ranks = |n| median_interval_ranks(n, 0.95);
        assert_eq!(ranks(5), None);
        let expected = [(6, (1, 6)), (10, (2, 9)), (20, (6, 15)), (30, (10, 21)), (100, (40, 61))];
        for (n, pair) in expected {
            assert_eq!(ranks(n), Some(pair));
        }
        assert_eq!(ranks(10_000), Some((4902, 5099)));
    }

    #[test]
    fn percentiles_round_their_position_up() {
        let samples: Vec<f64> = (1..=10).map(f64::from).collect();
        assert_eq!(
            [0, 1, 50, 90, 99, 100].map(|p| percentile(&samples, p)),
            [1.0, 1.0, 5.0, 9.0, 10.0, 10.0]
        );
    }

    /// The share of 1000 series whose interval holds the true median. `shape` must be increasing.
    fn coverage(length: usize, correlation: f64, shape: fn(f64) -> f64) -> f64 {
        let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
        let mut normal = || (0..12).map(|_| f64::from(rng.next_u32()) / 2f64.powi(32)).sum::<f64>() - 6.0;
        let covered = (0..1000).filter(|_| {
            let mut state = normal();
            let mut next = || {
                state = correlation * state + (1.0 - correlation * correlation).sqrt() * normal();
                shape(state)
            };
            let series: Vec<f64> = (0..length).map(|_| next()).collect();
            let [low, high] = series_median_interval(&series).unwrap();
            (low..=high).contains(&shape(0.0))
        });
        covered.count() as f64 / 1000.0
    }

    #[test]
    fn intervals_cover_as_often_as_they_claim() {
        let skewed: fn(f64) -> f64 = f64::exp;
        let two_modes: fn(f64) -> f64 = |x| if x > 0.3 { 3.3 + 0.01 * x } else { 1.0 + 0.01 * x };
        for shape in [skewed, two_modes] {
            for (length, correlation) in [(20, 0.0), (100, 0.0), (100, 0.5), (200, 0.8)] {
                let covered = coverage(length, correlation, shape);
                assert!((0.93..0.998).contains(&covered), "{length} at {correlation}: {covered}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::config())]

        #[test]
        fn the_interval_holds_the_median(series in prop::collection::vec(0.0..1e6, 6..300)) {
            let [low, high] = series_median_interval(&series).unwrap();
            prop_assert!((low..=high).contains(&median(&series)));
        }

        #[test]
        fn a_shift_moves_the_trimean_and_not_the_deviation(series in prop::collection::vec(0.0..1e6, 2..50)) {
            let shifted: Vec<f64> = series.iter().map(|sample| sample + 7.0).collect();
            prop_assert!((trimean(&shifted) - trimean(&series) - 7.0).abs() < 1e-6);
            prop_assert!((deviation(&shifted) - deviation(&series)).abs() < 1e-6);
        }

        #[test]
        fn percentiles_are_ordered_samples(series in prop::collection::vec(0.0..1e6, 1..50), p in 0u8..100) {
            let sorted = sorted(&series);
            prop_assert!(series.contains(&percentile(&sorted, p)));
            prop_assert!(percentile(&sorted, p) <= percentile(&sorted, p + 1));
        }
    }
}
