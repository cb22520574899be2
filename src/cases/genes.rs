//! The burden of rare variants in each gene, over the intervals that both sides cover.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::shared_ground::SharedTiers;
use super::symbols::Symbols;
use super::tables::{Group, Tables};
use super::variants::{MAX_NAMED, NOTABLE_COPIES};
use crate::formats::controls::BurdenRow;
use crate::genome::{Annotation, Burden, ByClass, Class, Counts, Hit, RARITIES, bits};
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

/// Of the cases, then the controls.
#[derive(Clone, Copy)]
struct Tally {
    burdens: [Burden; 2],
    /// The alleles in intervals that are not shared.
    uncounted: [u32; 2],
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
        groups.iter().map(|group| tables.cases.count(variant, &group.members, group.cases).copies()).sum()
    };
    let unmatched =
        tables.unnamed.clone().filter(|&own| tables.annotation(own).is_some_and(|own| own.is_unmatched));
    let mut unmatched =
        Vec::from_iter(unmatched.map(|own| (Reverse(copies(own)), &tables.scan.variants[own])));
    unmatched.sort_unstable();
    let named = unmatched
        .iter()
        .take(MAX_NAMED)
        .map(|(Reverse(copies), variant)| format!("{variant} ({copies} copies)"));
    let named = named.reduce(|all, next| format!("{all}, {next}"))?;
    Some(format!("Warning: {}: {}, such as {named}", Annotation::UNMATCHED, unmatched.len()))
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

/// By gene, in the order of people.
fn case_hits<'a>(tables: &'a Tables, symbols: &Symbols<'a>) -> BTreeMap<&'a str, Vec<Hit>> {
    let mut genes = BTreeMap::<&str, Vec<Hit>>::new();
    for variant in tables.compared() {
        if let Some((annotation, rarity)) = tables.in_burden(variant)
            && tables.scan.presence[variant].has_calls()
            && let Some(interval) = tables.interval_of(variant)
        {
            let row = &tables.cases.rows[variant];
            let carriers = row.carriers();
            for &(ref gene, class) in &annotation.genes {
                let (interval, rarity) = (interval as u32, rarity as u8);
                let hit =
                    |person| Hit { interval, person: person as u32, class, rarity, copies: row.get(person) };
                genes.entry(symbols.in_pool(gene)).or_default().extend(bits::ones(&carriers).map(hit));
            }
        }
    }
    genes.values_mut().for_each(|hits| hits.sort_unstable_by_key(|hit| hit.person));
    genes
}

fn tally(
    own: &[Hit],
    theirs: &[BurdenRow],
    group: &Group,
    shared: &[SharedTiers],
    class: Class,
    rarity: usize,
) -> Tally {
    let is_shared = |interval: usize| rarity < shared[interval][class as usize];
    let is_wanted = |hit: &&Hit| {
        hit.class == class
            && usize::from(hit.rarity) <= rarity
            && bits::get(&group.members, hit.person as usize)
    };
    let (own, own_outside): (Vec<Hit>, Vec<Hit>) =
        own.iter().filter(is_wanted).partition(|hit| is_shared(hit.interval as usize));
    let copies = |hits: &[Hit]| hits.iter().map(|hit| u32::from(hit.copies)).sum();

    let cases =
        Burden { carriers: own.chunk_by(|a, b| a.person == b.person).count() as u32, alleles: copies(&own) };

    let ([mut whole, mut inside, mut outside], people) = ([Burden::default(); 3], f64::from(group.controls));
    let mut without = 1.0;
    for row in theirs.iter().filter(|row| (row.class, row.rarity) == (class, rarity)) {
        let mut burden = Burden::default();
        group.columns.iter().for_each(|&set| burden += row.sets[set]);
        match row.interval {
            None => whole += burden,
            Some(interval) if is_shared(interval) => {
                inside += burden;
                without *= 1.0 - f64::from(burden.carriers) / people;
            }
            Some(_) => outside += burden,
        }
    }
    // The pool does not tell who is a carrier in two intervals. As if by chance, they are the fewest that is
    // likely, so that an excess in the cases is not overstated.
    inside.carriers = whole.carriers.min((people * (1.0 - without)).round() as u32);
    let controls = if outside.alleles == 0 { whole } else { inside };
    Tally { burdens: [cases, controls], uncounted: [copies(&own_outside), outside.alleles] }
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
