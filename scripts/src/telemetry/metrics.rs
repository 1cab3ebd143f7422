//! Counts and times of what the host has done since it started.

use std::collections::BTreeMap;
use std::time::Duration;

use sluicegate_protocol::{CallDecision, Decision, RunState};

/// Backends name their own tools, so only this many are counted apart.
const MOST_TOOLS: usize = 200;
const OTHER_TOOLS: &str = "(other)";

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    pub calls: u64,
    pub questions: u64,
    /// From the request to the result, by how the run ended.
    pub runs: BTreeMap<RunState, Histogram>,
    pub run_work: Histogram,
    pub question_waits: BTreeMap<Decision, Histogram>,
    pub tools: BTreeMap<String, ToolMetrics>,
}

#[derive(Clone, Debug, Default)]
pub struct ToolMetrics {
    /// By verdict and outcome.
    pub calls: BTreeMap<(CallDecision, &'static str), u64>,
    pub time: Histogram,
}

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// Each time is in the first bucket that it fits, or in none.
    buckets: [u64; Self::BOUNDS.len()],
    pub count: u64,
    pub seconds: f64,
}

impl Metrics {
    pub(super) fn tool(&mut self, name: &str) -> &mut ToolMetrics {
        let name = if self.tools.len() < MOST_TOOLS || self.tools.contains_key(name) { name } else { OTHER_TOOLS };
        if !self.tools.contains_key(name) {
            self.tools.insert(name.to_owned(), ToolMetrics::default());
        }
        self.tools.get_mut(name).expect("it is there by now")
    }
}

impl Histogram {
    /// In seconds: from a tool in the same process to a question that waits for a day.
    const BOUNDS: [f64; 18] = [
        0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 3600.0,
        86400.0,
    ];

    pub(super) fn add(&mut self, time: Duration) {
        let seconds = time.as_secs_f64();
        if let Some(bucket) = Self::BOUNDS.iter().position(|bound| seconds <= *bound) {
            self.buckets[bucket] += 1;
        }
        self.count += 1;
        self.seconds += seconds;
    }

    /// Each bound, and how many times were at most that.
    pub fn cumulative(&self) -> impl Iterator<Item = (f64, u64)> {
        Self::BOUNDS.into_iter().zip(self.buckets).scan(0, |total, (bound, count)| {
            *total += count;
            Some((bound, *total))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_in_every_bucket_from_its_own_bound_up() {
        let mut histogram = Histogram::default();
        [1, 2, 100_000_000].into_iter().for_each(|ms| histogram.add(Duration::from_millis(ms)));
        let buckets: Vec<_> = histogram.cumulative().collect();
        assert_eq!(buckets[..2], [(0.001, 1), (0.0025, 2)]);
        assert_eq!((buckets.last(), histogram.count), (Some(&(86400.0, 2)), 3));
    }
}
