//! Counts a gene's carriers on both sides, over the intervals that they share.

use std::collections::BTreeMap;

use super::shared_ground::SharedTiers;
use super::symbols::Symbols;
use super::tables::{Group, Tables};
use crate::formats::controls::BurdenRow;
use crate::genome::{Burden, Class, Hit, bits};

/// Of the cases, then the controls.
#[derive(Clone, Copy)]
pub struct Tally {
    pub burdens: [Burden; 2],
    /// The alleles in intervals that are not shared.
    pub uncounted: [u32; 2],
}

/// By gene, in the order of people.
pub fn case_hits<'a>(tables: &'a Tables, symbols: &Symbols<'a>) -> BTreeMap<&'a str, Vec<Hit>> {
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

pub fn tally(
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
    // The pool does not tell who is a carrier in two intervals. Haplotypes make such people commoner than
    // chance does, so taking the intervals as independent does not overstate an excess in the cases.
    inside.carriers = whole.carriers.min((people * (1.0 - without)).round() as u32);
    let controls = if outside.alleles == 0 { whole } else { inside };
    Tally { burdens: [cases, controls], uncounted: [copies(&own_outside), outside.alleles] }
}
