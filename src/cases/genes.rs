//! The burden of rare variants in each gene, over the intervals that both sides cover.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::tables::{Group, Tables};
use crate::formats::controls::BurdenRow;
use crate::genome::{Burden, Burdens, Class, Counts, Hit, RARITIES, add_hits, bits};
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
    /// Some of the gene's variants lie where one side lacks coverage, so carriers are sums over intervals.
    pub is_partial: bool,
    chi_square: Option<f64>,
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
}

/// Fails with the reason why there are no gene tests.
pub fn test(tables: &Tables, groups: &[Group], limits: Limits) -> Result<Genes, String> {
    tables.check_annotations()?;
    let shared: Vec<Vec<bool>> = groups.iter().map(|group| tables.shared_intervals(group)).collect();
    let all_intervals = tables.controls.intervals.intervals().len();
    let used = (0..all_intervals).filter(|&interval| shared.iter().any(|own| own[interval])).count();
    if used == 0 {
        return Err(
            "no interval is known to be well covered on both sides. Run `cases prepare` with --regions"
                .to_owned(),
        );
    }
    let hits = case_hits(tables);
    let names: BTreeSet<&str> =
        hits.keys().copied().chain(tables.controls.genes.keys().map(String::as_str)).collect();
    let (mut rows, mut synonymous) = (Vec::new(), Vec::new());
    for gene in names {
        let own = hits.get(gene).map_or(&[][..], Vec::as_slice);
        let theirs = tables.controls.genes.get(gene).map_or(&[][..], Vec::as_slice);
        let (sides, partial): (Vec<Sides>, Vec<bool>) =
            groups.iter().zip(&shared).map(|(group, shared)| sum_sides(own, theirs, group, shared)).unzip();
        for class in Class::ALL {
            rows.extend(
                (0..RARITIES.len())
                    .filter_map(|rarity| row(gene, class, rarity, &sides, partial.contains(&true))),
            );
        }
        let alleles = |side: &Sides| {
            (side.people, side.burdens.map(|all| all[Class::Synonymous as usize][MAIN_RARITY].alleles))
        };
        synonymous.extend(sides.iter().map(alleles));
    }
    Ok(Genes { synonymous: check(&rows, &synonymous, limits), rows, intervals: [used, all_intervals] })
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

/// Also tells whether the controls have variants outside the shared intervals.
fn sum_sides(own: &[Hit], theirs: &[BurdenRow], group: &Group, shared: &[bool]) -> (Sides, bool) {
    let has_carriers = |row: &&BurdenRow| group.columns.iter().any(|&set| row.sets[set].carriers > 0);
    let is_partial =
        theirs.iter().filter(has_carriers).any(|row| row.interval.is_some_and(|interval| !shared[interval]));
    let mut controls = Burdens::default();
    for row in theirs
        .iter()
        .filter(|row| row.interval.map_or(!is_partial, |interval| is_partial && shared[interval]))
    {
        group.columns.iter().for_each(|&set| controls[row.class as usize][row.rarity] += row.sets[set]);
    }
    let is_counted =
        |hit: &&Hit| shared[hit.interval as usize] && bits::get(&group.members, hit.person as usize);
    let (mut own, mut cases) =
        (own.iter().filter(is_counted).copied().collect::<Vec<_>>(), [Burdens::default()]);
    // Like the controls, a case then counts once in each interval.
    let part = |hit: &Hit| if is_partial { hit.interval } else { 0 };
    own.sort_by_key(part);
    own.chunk_by(|a, b| part(a) == part(b)).for_each(|hits| add_hits(&mut cases, hits, |_| 0));
    (Sides { people: [group.cases, group.controls], burdens: [cases[0], controls] }, is_partial)
}

/// `None` if nobody carries such a variant.
fn row(gene: &str, class: Class, rarity: usize, sides: &[Sides], is_partial: bool) -> Option<GeneRow> {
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
        is_partial,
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
