//! What the records of a file show only together. The cases and the pool are held to the same rules.

/// Splitting MNPs or alleles writes a few variants twice, and their carriers are merged. So many repeats are
/// something else, such as other people under the same names.
pub fn check_repeats(repeats: usize, records: usize) -> Result<(), String> {
    match repeats >= 10 && 4 * repeats > records {
        true => Err(format!("{repeats} of its records repeat a variant: was a file given twice?")),
        false => Ok(()),
    }
}

/// Whether FILTER has taken so many of an interval's variants that the rest understate its burden.
pub fn is_thinned(failed: u64, passed: u64) -> bool {
    failed >= 3 && 2 * failed > passed
}
