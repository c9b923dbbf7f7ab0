//! The settings that make property tests repeatable.

use proptest::test_runner::{Config, RngSeed};

pub fn config() -> Config {
    Config { rng_seed: RngSeed::Fixed(75), failure_persistence: None, ..Config::default() }
}
