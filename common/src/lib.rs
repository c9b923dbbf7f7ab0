//! The part of osu-rs that needs no MPI.

pub mod results;
pub mod sets;
pub mod stats;

#[cfg(test)]
mod seeded;
