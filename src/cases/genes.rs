//! The burden of rare variants in each gene, over the intervals that both sides cover.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use super::carriers::{Tally, case_hits, tally};
use super::shared_ground::SharedTiers;
use super::symbols::Symbols;
use super::tables::{Group, Tables};
use super::variants::{MAX_NAMED, NOTABLE_COPIES, such_as};
use crate::genome::{Annotation, Burden, ByClass, Class, Counts, RARITIES};
use crate::stats::burden::{ln_proxecat, odds_ratio};
use crate::stats::inflation::{Inflation, Limits};
use crate::stats::trend::{self, Stratum};

/// The tier of [`RARITIES`] that the report shows and checks.
pub const MAIN_RARITY: usize = 1;
/// Genes in which fewer carriers are expected on a side say little about λ.
const MIN_EXPECTED_CARRIERS: f64 = 1.0;
/// Ancestry and calling leave the two sides' synonymous alleles a little apart even in a sound study.
const TOLERATED_RATIO: f64 = 1.1;

pub struct Genes {
    /// By gene, class and rarity.
    pub rows: Vec<GeneRow>,
    pub synonymous: Synonymous,
    /// Of the pool's intervals: those that some cluster shares with its controls, and all.
    pub intervals: [usize; 2],
    /// On renamed genes, and those whose uncounted intervals might have held a finding.
    pub notes: Vec<String>,
}

pub struct GeneRow {
    pub gene: String,
    pub class: Class,
    /// An index of [`RARITIES`].
    pub rarity: usize,
    /// For the cases, then the controls.
    pub people: [u32; 2],
    pub burdens: [Burden; 2],
    pub odds_ratio: f64,
    /// Of Fisher's exact test on carriers.
    pub ln_p: f64,
    pub ln_p_proxecat: Option<f64>,
    /// Some of these variants lie where only one side can count them, so the controls' carriers are an estimate.
    pub is_partial: bool,
    chi_square: Option<f64>,
}

impl GeneRow {
    /// The gene's name, for tables that people read.
    pub fn label(&self) -> String {
        self.gene.clone() + if self.is_partial { " (in part)" } else { "" }
    }
}

/// The check on gene tests: synonymous variants should not differ.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Synonymous {
    /// None if too few genes have enough carriers.
    pub inflation: Option<Inflation>,
    /// The cases' alleles over those expected from the controls'.
    pub ratio: f64,
    /// None if there are too few alleles to tell.
    pub is_calibrated: Option<bool>,
}

/// One gene in one group.
struct Sides {
    /// The cases, then the controls.
    people: [u32; 2],
    /// By class and tier of rarity.
    tallies: ByClass<[Tally; RARITIES.len()]>,
}

/// Fails with the reason why there are no gene tests.
pub fn test(tables: &Tables, groups: &[Group], limits: Limits) -> Result<Genes, String> {
    tables.check_annotations()?;
    let shared: Vec<Vec<SharedTiers>> = groups.iter().map(|group| tables.shared_intervals(group)).collect();
    let all_intervals = tables.controls.intervals.intervals().len();
    let used = (0..all_intervals)
        .filter(|&interval| shared.iter().any(|own| own[interval] != SharedTiers::default()))
        .count();
    if used == 0 {
        let advice = match tables.coverage.regions {
            Some(_) => {
                "The cases' regions must hold nearly all of an interval; the pool's may be padded further"
            }
            None => "Run `cases prepare` with --regions",
        };
        return Err(format!("no interval is known to be well covered on both sides. {advice}"));
    }
    let symbols = Symbols::new(tables);
    let hits = case_hits(tables, &symbols);
    let mut names: BTreeSet<&str> =
        hits.keys().copied().chain(tables.controls.genes.keys().map(String::as_str)).collect();
    names.retain(|gene| !symbols.is_ambiguous(gene));
    let (mut rows, mut synonymous, mut uncounted) = (Vec::new(), Vec::new(), Vec::new());
    for gene in names {
        let own = hits.get(gene).map_or(&[][..], Vec::as_slice);
        let theirs = tables.controls.genes.get(gene).map_or(&[][..], Vec::as_slice);
        let sides = |(group, shared): (&Group, &Vec<SharedTiers>)| Sides {
            people: [group.cases, group.controls],
            tallies: Class::ALL
                .map(|class| std::array::from_fn(|rarity| tally(own, theirs, group, shared, class, rarity))),
        };
        let sides = Vec::from_iter(groups.iter().zip(&shared).map(sides));
        for class in Class::ALL {
            rows.extend((0..RARITIES.len()).filter_map(|rarity| row(gene, class, rarity, &sides)));
            uncounted.extend(notable_uncounted(class, &sides).map(|copies| (class, Reverse(copies), gene)));
        }
        let alleles = |own: &Sides| {
            (
                own.people,
                own.tallies[Class::Synonymous as usize][MAIN_RARITY].burdens.map(|side| side.alleles),
            )
        };
        synonymous.extend(sides.iter().map(alleles));
    }
    uncounted.sort_unstable();
    let note = |&(class, Reverse(copies), gene): &(Class, Reverse<u32>, &str)| {
        let class = class.name();
        format!(
            "Not counted: {copies} rare {class} alleles of the cases in {gene}, in intervals that the two sides do not share"
        )
    };
    let notes = uncounted
        .iter()
        .take(MAX_NAMED)
        .map(note)
        .chain(symbols.notes())
        .chain(unmatched_note(tables, groups))
        .collect();
    Ok(Genes { synonymous: check(&rows, &synonymous, limits), rows, intervals: [used, all_intervals], notes })
}

fn unmatched_note(tables: &Tables, groups: &[Group]) -> Option<String> {
    let copies = |variant: usize| -> u32 {
        groups.iter().map(|group| tables.case_counts(variant, group).copies()).sum()
    };
    let unmatched =
        tables.unnamed.clone().filter(|&own| tables.annotation(own).is_some_and(|own| own.is_unmatched));
    let mut unmatched =
        Vec::from_iter(unmatched.map(|own| (Reverse(copies(own)), &tables.scan.variants[own])));
    unmatched.sort_unstable();
    let names = unmatched.iter().map(|(Reverse(copies), variant)| format!("{variant} ({copies} copies)"));
    such_as(&format!("Warning: {}", Annotation::UNMATCHED), names)
}

/// The cases' uncounted alleles, if they are many and far more than the controls'.
fn notable_uncounted(class: Class, sides: &[Sides]) -> Option<u32> {
    let (mut copies, mut expected) = (0, 0.0);
    for Sides { people, tallies } in sides {
        let [own, theirs] = tallies[class as usize][MAIN_RARITY].uncounted;
        copies += own;
        expected += f64::from(theirs) * f64::from(people[0]) / f64::from(people[1]);
    }
    (class != Class::Synonymous && copies >= NOTABLE_COPIES && f64::from(copies) >= 2.0 * expected)
        .then_some(copies)
}

/// `None` if nobody carries such a variant.
fn row(gene: &str, class: Class, rarity: usize, sides: &[Sides]) -> Option<GeneRow> {
    let (mut people, mut burdens, mut strata, mut proxies) =
        ([0; 2], [Burden::default(); 2], Vec::new(), Vec::new());
    for own in sides {
        let [tested, proxy] =
            [class, Class::Synonymous].map(|class| own.tallies[class as usize][rarity].burdens);
        let [cases, controls] = [0, 1].map(|side| {
            let carriers = tested[side].carriers.min(own.people[side]);
            people[side] += own.people[side];
            burdens[side] += Burden { carriers, ..tested[side] };
            Counts([own.people[side] - carriers, carriers, 0])
        });
        strata.push(Stratum { cases, controls });
        proxies.push([tested[0], proxy[0], tested[1], proxy[1]].map(|burden| f64::from(burden.alleles)));
    }
    let expected = |own: &Stratum| {
        2.0 * own.total().frequency() * f64::from(own.cases.people().min(own.controls.people()))
    };
    (burdens != [Burden::default(); 2]).then(|| GeneRow {
        gene: gene.to_owned(),
        class,
        rarity,
        people,
        burdens,
        odds_ratio: odds_ratio(&strata),
        ln_p: trend::ln_fisher(&strata),
        ln_p_proxecat: (class != Class::Synonymous).then(|| ln_proxecat(&proxies)).flatten(),
        is_partial: sides.iter().any(|own| own.tallies[class as usize][rarity].uncounted != [0; 2]),
        chi_square: trend::chi_square(&strata)
            .filter(|_| strata.iter().map(expected).sum::<f64>() >= MIN_EXPECTED_CARRIERS),
    })
}

/// `alleles` has, for each gene and group, both sides' people and synonymous alleles.
fn check(rows: &[GeneRow], alleles: &[([u32; 2], [u32; 2])], limits: Limits) -> Synonymous {
    const MIN_EXPECTED_ALLELES: f64 = 50.0;
    let gauges = rows.iter().filter(|row| row.class == Class::Synonymous && row.rarity == MAIN_RARITY);
    let inflation = Inflation::of(gauges.filter_map(|row| row.chi_square).collect());
    let (mut observed, mut expected, mut variance) = (0.0, 0.0, 0.0);
    for &(people, [own, theirs]) in alleles {
        let scale = f64::from(people[0]) / f64::from(people[1]);
        observed += f64::from(own);
        expected += scale * f64::from(theirs);
        variance += f64::from(own) + scale * scale * f64::from(theirs);
    }
    let ratio = observed / expected;
    let is_lopsided =
        ratio.max(1.0 / ratio) > TOLERATED_RATIO && (observed - expected).powi(2) > 9.0 * variance;
    let is_inflated = inflation.is_some_and(|found| found.lambda - 2.0 * found.standard_error > limits.soft);
    let is_calibrated = !is_lopsided && !is_inflated;
    Synonymous {
        inflation,
        ratio,
        is_calibrated: (!is_calibrated || expected >= MIN_EXPECTED_ALLELES).then_some(is_calibrated),
    }
}
