use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Chromosome;

/// Positions counted from 1, with both ends included. Stored files spell it `1:100-200`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Interval {
    pub chromosome: Chromosome,
    pub first: u32,
    pub last: u32,
}

impl Interval {
    pub fn bases(self) -> u32 {
        self.last - self.first + 1
    }
}

/// Intervals in the genome's order, none of which overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Vec<Interval>", from = "Vec<Interval>")]
pub struct Regions(Vec<Interval>);

impl From<Vec<Interval>> for Regions {
    /// Joins intervals that overlap. Those that only touch stay apart.
    fn from(mut intervals: Vec<Interval>) -> Self {
        intervals.sort_unstable();
        intervals.dedup_by(|next, kept| {
            let overlaps = next.chromosome == kept.chromosome && next.first <= kept.last;
            if overlaps {
                kept.last = kept.last.max(next.last);
            }
            overlaps
        });
        Self(intervals)
    }
}

impl From<Regions> for Vec<Interval> {
    fn from(regions: Regions) -> Self {
        regions.0
    }
}

impl Regions {
    pub fn intervals(&self) -> &[Interval] {
        &self.0
    }

    /// The index of the interval that holds a position.
    pub fn find(&self, chromosome: Chromosome, position: u32) -> Option<usize> {
        self.overlapping(Interval { chromosome, first: position, last: position }).next()
    }

    /// The share of `other`'s bases that these regions hold.
    pub fn share_of(&self, other: Interval) -> f64 {
        let shared = |own: &Interval| own.last.min(other.last) - own.first.max(other.first) + 1;
        f64::from(self.0[self.overlapping(other)].iter().map(shared).sum::<u32>()) / f64::from(other.bases())
    }

    /// The same positions, with each longer interval cut into even pieces of at most `bases`.
    pub fn in_pieces(&self, bases: u32) -> Self {
        let pieces = self.0.iter().flat_map(|&whole| {
            let step = whole.bases().div_ceil(whole.bases().div_ceil(bases));
            let piece = move |first: u32| Interval {
                first,
                last: whole.last.min(first.saturating_add(step - 1)),
                ..whole
            };
            (whole.first..=whole.last).step_by(step as usize).map(piece)
        });
        Self(pieces.collect())
    }

    fn overlapping(&self, other: Interval) -> Range<usize> {
        let start =
            self.0.partition_point(|own| (own.chromosome, own.last) < (other.chromosome, other.first));
        let reaches = |own: &&Interval| (own.chromosome, own.first) <= (other.chromosome, other.last);
        start..start + self.0[start..].iter().take_while(reaches).count()
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}-{}", self.chromosome, self.first, self.last)
    }
}

impl From<Interval> for String {
    fn from(interval: Interval) -> Self {
        interval.to_string()
    }
}

impl TryFrom<String> for Interval {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = || {
            let (name, span) = text.split_once(':')?;
            let (first, last) = span.split_once('-')?;
            let (first, last) = (first.parse().ok()?, last.parse().ok()?);
            (1..=last).contains(&first).then(|| Self { chromosome: Chromosome::from_name(name), first, last })
        };
        parse().ok_or("an interval is written as 1:100-200")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interval(text: &str) -> Interval {
        text.to_owned().try_into().unwrap()
    }

    #[test]
    fn overlaps_are_joined_and_both_ends_count() {
        let regions = Regions::from(["2:1-5", "1:15-30", "1:10-20", "1:12-13"].map(interval).to_vec());
        assert_eq!(regions.intervals(), ["1:10-30", "2:1-5"].map(interval));
        let found = [9, 10, 30, 31].map(|position| regions.find(Chromosome::Autosome(1), position));
        assert_eq!(found, [None, Some(0), Some(0), None]);
        assert_eq!(regions.share_of(interval("1:26-35")), 0.5);
        assert_eq!(regions.in_pieces(20).intervals(), ["1:10-20", "1:21-30", "2:1-5"].map(interval));
    }
}
