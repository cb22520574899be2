//! A test of each variant.

use super::doubts::Doubt;
use super::findings::counted;
use super::tables::{Group, Tables};
use crate::genome::{Counts, RARITIES, Variant};
use crate::stats::inflation::common_chi_square;
use crate::stats::trend::{self, Effect, Stratum, Test};

/// What was skipped is named if the cases have this many copies of it, up to so many names.
pub const NOTABLE_COPIES: u32 = 5;
pub const MAX_NAMED: usize = 20;

/// A note that counts `names` and gives the first of them, if there are any.
pub fn such_as(what: &str, names: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let count = names.len();
    (count > 0)
        .then(|| format!("{what}: {count}, such as {}", Vec::from_iter(names.take(MAX_NAMED)).join(", ")))
}

pub struct Row {
    pub variant: Variant,
    /// Summed over the clusters that were tested.
    pub cases: Counts,
    pub controls: Counts,
    /// Each cluster's controls weigh as much as its cases, so that a gap to the cases' is not one of ancestry.
    pub control_frequency: f64,
    pub test: Test,
    pub effect: Option<Effect>,
    pub is_matching_site: bool,
    pub counts_toward_lambda: bool,
    /// The pool covers the variant without naming it. The controls were given the most carriers that they
    /// could have, so the true p-value is at most this one.
    pub is_bound: bool,
}

/// The rows in the order of the genome, and notes on what was skipped.
pub fn test(tables: &Tables, groups: &[Group], is_verified: bool) -> (Vec<Row>, Vec<String>) {
    let (mut rows, mut poorly_called, mut invariant) = (Vec::new(), 0, 0);
    for variant in tables.compared().filter(|&variant| tables.has_calls(variant)) {
        let is_bound = tables.unnamed.contains(&variant);
        let strata = strata(tables, variant, groups);
        let [cases, controls]: [Counts; 2] = [
            strata.iter().map(|stratum| stratum.cases).sum(),
            strata.iter().map(|stratum| stratum.controls).sum(),
        ];
        match trend::test(&strata).filter(|_| !is_bound || cases.copies() > 0) {
            None if strata.is_empty() => poorly_called += 1,
            None => invariant += 1,
            Some(mut test) => {
                // With fewer carriers, the controls could have been just like the cases.
                if is_bound && trend::score(&strata) <= 0.0 {
                    (test.ln_p, test.chi_square) = (0.0, 0.0);
                }
                let is_matching_site = tables.is_matching_site(variant);
                let is_gauge = !(is_bound || is_verified && is_matching_site);
                rows.push(Row {
                    variant: tables.scan.variants[variant].clone(),
                    cases,
                    controls,
                    control_frequency: strata
                        .iter()
                        .map(|own| f64::from(own.cases.people()) * own.controls.frequency())
                        .sum::<f64>()
                        / f64::from(cases.people()),
                    test,
                    effect: (!is_bound).then(|| trend::effect(&strata)).flatten(),
                    is_matching_site,
                    counts_toward_lambda: is_gauge && common_chi_square(&strata).is_some(),
                    is_bound,
                });
            }
        }
    }
    rows.sort_by(|a, b| a.variant.cmp(&b.variant));
    let rate = tables.local.filters.min_call_rate;
    let notes = counted([
        (
            poorly_called,
            &*format!(
                "Variants that the pool withholds, or with a call rate below {rate} on either side, skipped"
            ),
        ),
        (invariant, "Variants at which nobody differs, skipped"),
        (
            rows.iter().filter(|row| row.is_bound).count() as u64,
            "Variants too rare for the pool to name, tested as a bound",
        ),
    ]);
    (rows, notes)
}

fn strata(tables: &Tables, variant: usize, groups: &[Group]) -> Vec<Stratum> {
    if tables.unnamed.contains(&variant) {
        bounding_strata(tables, variant, groups)
    } else {
        tables.strata(variant, groups)
    }
}

/// Counts and names the variants that many cases have in groups where they were not tested, and that no one is
/// known to have often.
pub fn possible_findings(tables: &Tables, groups: &[Group]) -> (usize, Vec<String>) {
    let rare = f64::from(RARITIES[RARITIES.len() - 1]);
    let candidate = |variant: usize| {
        let (mut cases, mut controls) = (Counts::default(), Counts::default());
        for group in groups {
            if tables.doubts[variant].is_some()
                || strata(tables, variant, std::slice::from_ref(group)).is_empty()
            {
                cases = cases + tables.case_counts(variant, group);
                controls = controls + tables.control_counts(variant, group);
            }
        }
        let in_gnomad = tables.annotation(variant).map_or(0.0, |own| own.frequency.into());
        let known = controls.frequency().max(in_gnomad);
        let copies = cases.copies();
        let stands_out = copies >= NOTABLE_COPIES && known <= rare && cases.frequency() >= 10.0 * known;
        (stands_out && tables.scan.presence[variant].has_calls()).then_some((copies, variant))
    };
    let mut found: Vec<(u32, usize)> = tables.compared().filter_map(candidate).collect();
    found.sort_by_key(|&(copies, _)| std::cmp::Reverse(copies));
    let note = |&(copies, variant): &(u32, usize)| {
        let reason = tables.doubts[variant]
            .map_or("withheld by the pool, or poorly called on one side", Doubt::reason);
        format!("Not tested in cases who have {copies} copies: {}, {reason}", tables.scan.variants[variant])
    };
    (found.len(), found.iter().take(MAX_NAMED).map(note).collect())
}

fn bounding_strata(tables: &Tables, variant: usize, groups: &[Group]) -> Vec<Stratum> {
    let stratum = |group: &Group| {
        let cases = tables.case_counts(variant, group);
        (tables.is_called(cases, group.cases) && tables.controls_cover(tables.interval_of(variant)?, group))
            .then_some(Stratum { cases, controls: Counts([group.controls, 0, 0]) })
    };
    let mut strata: Vec<Stratum> = groups.iter().filter_map(stratum).collect();
    // The carriers weaken the test most where the cases are the largest share.
    let share = |stratum: &Stratum| f64::from(stratum.cases.people()) / f64::from(stratum.total().people());
    if let Some(Stratum { controls, .. }) = strata.iter_mut().max_by(|a, b| share(a).total_cmp(&share(b))) {
        let carriers = tables.controls.manifest.min_count.saturating_sub(1).min(controls.people());
        *controls = Counts([controls.people() - carriers, carriers, 0]);
    }
    strata
}
