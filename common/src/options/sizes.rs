//! The message sizes of a sweep.

use std::fmt;

use super::defaults::MOST_SIZES;
use super::numbers::{bytes, list, within};
use crate::{Result, bail};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// What an end that `-m` leaves out stands for.
    default_range: [usize; 2],
    sizes: Vec<usize>,
}

impl Sizes {
    pub fn doubling(min: usize, max: usize) -> Self {
        Self { default_range: [min, max], sizes: multiplying(min, max, 2) }
    }

    /// Reads `[MIN:]MAX`, `MIN:` or `[MIN]:[MAX]:FACTOR`.
    pub fn set_range(&mut self, text: &str) -> Result<()> {
        let (min, max, factor) = match text.split(':').collect::<Vec<_>>()[..] {
            [max] if !max.is_empty() => ("", max, 2),
            [min, max] => (min, max, 2),
            [min, max, factor] => (min, max, within(factor, 2..=1 << 30)?),
            _ => bail!("Expected [MIN:]MAX or [MIN]:MAX:FACTOR"),
        };
        let [default_min, default_max] = self.default_range;
        let min =
            Some(if min.is_empty() { 0 } else { bytes(min)? }).filter(|&min| min > 0).unwrap_or(default_min);
        let max = if max.is_empty() { default_max } else { bytes(max)? };
        if min > max {
            bail!("The smallest size, {min}, is above the largest, {max}");
        }
        self.sizes = multiplying(min, max, factor);
        Ok(())
    }

    /// Reads a list of exact sizes, which keep their order.
    pub fn set_list(&mut self, text: &str) -> Result<()> {
        let sizes = list(text, bytes)?;
        if sizes.len() > MOST_SIZES {
            bail!("At most {MOST_SIZES} sizes can be listed");
        }
        if let Some(index) = (1..sizes.len()).find(|&index| sizes[..index].contains(&sizes[index])) {
            bail!("The size {} is listed twice", sizes[index]);
        }
        self.sizes = sizes;
        Ok(())
    }

    pub fn all(&self) -> &[usize] {
        &self.sizes
    }

    pub fn largest(&self) -> usize {
        self.sizes.iter().copied().max().unwrap_or(0)
    }
}

fn multiplying(min: usize, max: usize, factor: usize) -> Vec<usize> {
    std::iter::successors(Some(min.max(1)), |size| size.checked_mul(factor))
        .take_while(|&size| size <= max)
        .collect()
}

impl fmt::Display for Sizes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.default_range[0], self.default_range[1])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn range(text: &str) -> Result<Vec<usize>> {
        let mut sizes = Sizes::doubling(1, 64);
        sizes.set_range(text).map(|()| sizes.all().to_vec())
    }

    #[test]
    fn reads_each_form() {
        let cases: [(&str, &[usize]); 7] = [
            ("4", &[1, 2, 4]),
            (":2^2", &[1, 2, 4]),
            ("0:2", &[1, 2]),
            ("32:", &[32, 64]),
            ("3:13", &[3, 6, 12]),
            ("1:16:4", &[1, 4, 16]),
            ("2^3:2^5", &[8, 16, 32]),
        ];
        for (text, sizes) in cases {
            assert_eq!(range(text).unwrap(), sizes, "{text}");
        }
        for text in ["", "0", "8:4", "1:8:1", "1:8:0", "1:2:3:4", "128:"] {
            assert!(range(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::config())]

        #[test]
        fn any_text_gives_an_error_or_rising_sizes(text in "[0-9:^KMG-]{0,14}") {
            if let Ok(sizes) = range(&text) {
                prop_assert!(!sizes.is_empty() && sizes.is_sorted_by(|a, b| a < b));
            }
        }
    }
}
