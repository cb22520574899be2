//! One person's call at one variant, small enough to keep so that limits can change without the file.

use super::Call;
use crate::formats::summary::Filters;
use crate::genome::{Alignment, Dosages};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observation {
    dosage: u8,
    /// The largest value also stands for more, and for unknown: it passes every limit.
    depth: u8,
    quality: u8,
}

impl Observation {
    pub const MISSING: Self = Self { dosage: Dosages::MISSING, ..Self::REFERENCE };
    pub const REFERENCE: Self = Self { dosage: 0, depth: u8::MAX, quality: u8::MAX };

    /// A call that holds the `unspecified` allele of a gVCF is missing.
    #[inline]
    pub fn of(
        call: Call,
        alignment: Alignment,
        unspecified: Option<u32>,
        uncalled_is_reference: bool,
    ) -> Self {
        let counted = match alignment {
            Alignment::Same(allele) => allele,
            Alignment::Swapped => 0,
            Alignment::Invariant => u32::MAX,
        };
        let alleles = call.alleles.or((uncalled_is_reference && !call.is_partial).then_some([0, 0]));
        let dosage = match alleles {
            Some([first, second]) if Some(first) != unspecified && Some(second) != unspecified => {
                u8::from(first == counted) + u8::from(second == counted)
            }
            _ => Dosages::MISSING,
        };
        let [depth, quality] =
            [call.depth, call.quality].map(|value| value.map_or(255, |n| n.min(255)) as u8);
        Self { dosage, depth, quality }
    }

    pub fn is_carrier(self) -> bool {
        matches!(self.dosage, 1 | 2)
    }

    /// The same call of the variant's other allele.
    #[inline]
    pub fn flipped(self) -> Self {
        Self { dosage: 2u8.checked_sub(self.dosage).unwrap_or(self.dosage), ..self }
    }

    #[inline]
    pub fn is_below(self, filters: Filters) -> bool {
        let is_below = |value: u8, limit: u32| value < u8::MAX && u32::from(value) < limit;
        self.dosage != Dosages::MISSING
            && (is_below(self.depth, filters.min_dp) || is_below(self.quality, filters.min_gq))
    }

    #[inline]
    pub fn filtered(self, filters: Filters) -> u8 {
        if self.is_below(filters) { Dosages::MISSING } else { self.dosage }
    }
}

pub fn below_limits(Filters { min_dp, min_gq, .. }: Filters) -> String {
    format!("Calls below DP {min_dp} or GQ {min_gq}, missing")
}

#[derive(Default)]
pub struct CallTally {
    all: u64,
    reference: u64,
    uncalled: u64,
    partial: u64,
    without_depth: u64,
    without_quality: u64,
}

impl CallTally {
    #[inline]
    pub fn add(&mut self, call: Call) {
        let is_uncalled = call.alleles.is_none() && !call.is_partial;
        self.all += 1;
        self.uncalled += u64::from(is_uncalled);
        self.partial += u64::from(call.is_partial);
        self.reference += u64::from(call.alleles == Some([0, 0]));
        self.without_depth += u64::from(call.alleles.is_some() && call.depth.is_none());
        self.without_quality += u64::from(call.alleles.is_some() && call.quality.is_none());
    }

    pub fn has_depth_or_quality(&self) -> bool {
        self.without_depth.min(self.without_quality) < self.all - self.uncalled - self.partial
    }

    pub fn check_genotyped(&self) -> Result<(), String> {
        if self.partial > 0 && self.partial == self.all {
            return Err(
                "holds no diploid genotypes in a field GT; dosages and likelihoods are not read".to_owned()
            );
        }
        if self.uncalled > 0 && self.uncalled == self.all {
            return Err("every call is ./., as in gVCFs that were combined; genotype them first".to_owned());
        }
        Ok(())
    }

    pub fn check_joint(&self) -> Result<(), String> {
        let Self { all, reference, uncalled, .. } = *self;
        // One person's file has no 0/0 either, but then few of its calls are missing.
        if 20 * reference < uncalled && all < 10 * uncalled {
            return Err(format!(
                "{uncalled} calls are ./. and only {reference} are 0/0, as when single-sample VCFs are merged. \
                 Matching needs joint calls or gVCFs. If every ./. is known to be covered, \
                 --missing-as-reference reads it as 0/0"
            ));
        }
        Ok(())
    }

    pub fn counts(&self, missing_as_reference: bool) -> [(u64, &'static str); 5] {
        let uncalled = match missing_as_reference {
            true => "Calls without a genotype, read as 0/0 on request",
            false => "Calls without a genotype, missing",
        };
        [
            (self.all, "Calls read"),
            (self.uncalled, uncalled),
            (self.partial, "Half-calls, and calls that are not diploid or lack GT, missing"),
            (self.without_depth, "Calls without DP or AD, where the depth filter could not apply"),
            (self.without_quality, "Calls without GQ, where the quality filter could not apply"),
        ]
    }
}
