//! The burden of rare variants in each gene, over the intervals that both sides cover.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::tables::{Group, Tables};
use super::variants::{MAX_NAMED, NOTABLE_COPIES};
use crate::formats::controls::BurdenRow;
use crate::genome::{Burden, Burdens, ByClass, Class, Counts, Hit, RARITIES, add_hits, bits};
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
    /// On genes whose uncounted intervals might have held a finding.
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
    /// Some of these variants lie where only one side can count them, so carriers are sums over intervals.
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

/// One gene in one group: the cases, then the controls.
struct Sides {
    people: [u32; 2],
    burdens: [Burdens; 2],
    is_partial: ByClass<bool>,
}

/// Fails with the reason why there are no gene tests.
pub fn test(tables: &Tables, groups: &[Group], limits: Limits) -> Result<Genes, String> {
    tables.check_annotations()?;
    let shared: Vec<Vec<ByClass<bool>>> = groups.iter().map(|group| tables.shared_intervals(group)).collect();
    let all_intervals = tables.controls.intervals.intervals().len();
    let used =
        (0..all_intervals).filter(|&interval| shared.iter().any(|own| own[interval].contains(&true))).count();
    if used == 0 {
        let advice = match tables.coverage.regions {
            Some(_) => {
                "The cases' regions must hold nearly all of an interval; the pool's may be padded further"
            }
            None => "Run `cases prepare` with --regions",
        };
        return Err(format!("no interval is known to be well covered on both sides. {advice}"));
    }
    let hits = case_hits(tables);
    let names: BTreeSet<&str> =
        hits.keys().copied().chain(tables.controls.genes.keys().map(String::as_str)).collect();
    let (mut rows, mut synonymous, mut uncounted) = (Vec::new(), Vec::new(), Vec::new());
    for gene in names {
        let own = hits.get(gene).map_or(&[][..], Vec::as_slice);
        let theirs = tables.controls.genes.get(gene).map_or(&[][..], Vec::as_slice);
        let by_group = || groups.iter().zip(&shared);
        let sides: Vec<Sides> =
            by_group().map(|(group, shared)| sum_sides(own, theirs, group, shared)).collect();
        for class in Class::ALL {
            rows.extend((0..RARITIES.len()).filter_map(|rarity| row(gene, class, rarity, &sides)));
        }
        let is_uncounted = |hit: &&Hit| {
            (hit.class, usize::from(hit.rarity) <= MAIN_RARITY) == (Class::Truncating, true)
                && by_group().any(|(group, shared)| is_member(hit, group) && !is_shared(hit, shared))
        };
        uncounted.push((own.iter().filter(is_uncounted).map(|hit| u32::from(hit.copies)).sum::<u32>(), gene));
        let alleles = |side: &Sides| {
            (side.people, side.burdens.map(|all| all[Class::Synonymous as usize][MAIN_RARITY].alleles))
        };
        synonymous.extend(sides.iter().map(alleles));
    }
    uncounted.retain(|&(copies, _)| copies >= NOTABLE_COPIES);
    uncounted.sort_by_key(|&(copies, _)| std::cmp::Reverse(copies));
    let note = |(copies, gene): &(u32, &str)| {
        format!(
            "Not counted: {copies} rare truncating alleles of the cases in {gene}, in intervals that the two sides do not share"
        )
    };
    let notes = uncounted.iter().take(MAX_NAMED).map(note).collect();
    Ok(Genes { synonymous: check(&rows, &synonymous, limits), rows, intervals: [used, all_intervals], notes })
}

fn is_member(hit: &Hit, group: &Group) -> bool {
    bits::get(&group.members, hit.person as usize)
}

fn is_shared(hit: &Hit, shared: &[ByClass<bool>]) -> bool {
    shared[hit.interval as usize][hit.class as usize]
}

/// By gene, in the order of people.
fn case_hits<'a>(tables: &'a Tables) -> BTreeMap<&'a str, Vec<Hit>> {
    let mut genes = BTreeMap::<&str, Vec<Hit>>::new();
    for variant in (0..tables.controls.variants.len()).chain(tables.unnamed.clone()) {
        if let Some((annotation, rarity)) = tables.in_burden(variant)
            && tables.scan.presence[variant].has_calls()
            && let Some(interval) = tables.interval_of(variant)
        {
            let row = &tables.cases.rows[variant];
            let carriers: Vec<u64> = row.low.iter().zip(&row.high).map(|(low, high)| low ^ high).collect();
            for &(ref gene, class) in &annotation.genes {
                let (interval, rarity) = (interval as u32, rarity as u8);
                let hit =
                    |person| Hit { interval, person: person as u32, class, rarity, copies: row.get(person) };
                genes.entry(gene).or_default().extend(bits::ones(&carriers).map(hit));
            }
        }
    }
    genes.values_mut().for_each(|hits| hits.sort_unstable_by_key(|hit| hit.person));
    genes
}

fn sum_sides(own: &[Hit], theirs: &[BurdenRow], group: &Group, shared: &[ByClass<bool>]) -> Sides {
    let (mut own, uncounted): (Vec<Hit>, Vec<Hit>) =
        own.iter().filter(|hit| is_member(hit, group)).partition(|hit| is_shared(hit, shared));
    let is_outside = |row: &&BurdenRow| {
        row.interval.is_some_and(|interval| !shared[interval][row.class as usize])
            && group.columns.iter().any(|&set| row.sets[set].carriers > 0)
    };
    let lost =
        || uncounted.iter().map(|hit| hit.class).chain(theirs.iter().filter(is_outside).map(|row| row.class));
    let is_partial = Class::ALL.map(|class| lost().any(|other| other == class));

    let (mut cases, mut controls) = ([Burdens::default()], Burdens::default());
    for row in theirs {
        let class = row.class as usize;
        if row.interval.map_or(!is_partial[class], |interval| is_partial[class] && shared[interval][class]) {
            group.columns.iter().for_each(|&set| controls[class][row.rarity] += row.sets[set]);
        }
    }
    // Like the controls, a case then counts once in each interval.
    let part = |hit: &Hit| is_partial[hit.class as usize].then_some(hit.interval);
    own.sort_by_key(part);
    own.chunk_by(|a, b| part(a) == part(b)).for_each(|hits| add_hits(&mut cases, hits, |_| 0));
    Sides { people: [group.cases, group.controls], burdens: [cases[0], controls], is_partial }
}

/// `None` if nobody carries such a variant.
fn row(gene: &str, class: Class, rarity: usize, sides: &[Sides]) -> Option<GeneRow> {
    let (mut people, mut burdens, mut strata, mut proxies) =
        ([0; 2], [Burden::default(); 2], Vec::new(), Vec::new());
    for own in sides {
        let [tested, proxy] =
            [class, Class::Synonymous].map(|class| own.burdens.map(|all| all[class as usize][rarity]));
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
        is_partial: sides.iter().any(|own| own.is_partial[class as usize]),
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
