//! What the records of a file show only together. The cases and the pool are held to the same rules.

use statrs::distribution::{Binomial, DiscreteCDF};

/// Splitting MNPs or alleles writes a few variants twice, and their carriers are merged. So many repeats are
/// something else, such as other people under the same names.
pub fn check_repeats(repeats: usize, records: usize) -> Result<(), String> {
    match repeats >= 10 && 4 * repeats > records {
        true => Err(format!("{repeats} of its records repeat a variant: was a file given twice?")),
        false => Ok(()),
    }
}

/// Variants by their FILTER.
#[derive(Clone, Copy, Default)]
pub struct Filtered {
    pub passed: u64,
    pub failed: u64,
}

impl Filtered {
    /// Whether FILTER has taken so much of an interval, and so much more than of `all`, that its burden is too
    /// low. A loss that is even over the genome is for the synonymous check to find.
    pub fn is_thinned(self, all: Self) -> bool {
        let rate = all.failed as f64 / (all.passed + all.failed) as f64;
        let is_unlikely = |failures: Binomial| failures.sf(self.failed - 1) < 1e-3;
        self.failed >= 3
            && 2 * self.failed > self.passed
            && Binomial::new(rate, self.passed + self.failed).is_ok_and(is_unlikely)
    }

    pub fn add(&mut self, passes: bool) {
        *if passes { &mut self.passed } else { &mut self.failed } += 1;
    }
}
