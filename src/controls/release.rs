//! The counts of the selected sets: all that leaves the pool.

use std::collections::BTreeMap;
use std::io::{Seek, Write};

use super::Selection;
use super::callable::IntervalCalls;
use crate::formats::controls::Writer;
use crate::formats::genotypes::Genotypes;
use crate::formats::pool::{Pool, Stored};
use crate::genome::{Burdens, Counts, Dosages, Hit, add_hits, bits};
use crate::simd::Simd;
use crate::{Error, Result};

/// Writes `controls.zip` to `out`, which `file` names. Returns the number of variants released.
pub fn release(
    pool: &Pool,
    selection: &Selection,
    file: &str,
    out: impl Write + Seek,
    simd: Simd,
) -> Result<u64> {
    let (manifest, sets) = (&pool.manifest, Sets::new(selection, pool.manifest.people));
    let unwritable = |cause| Error::in_file(file, format!("cannot be written: {cause}"));
    let mut writer = Writer::new(out, &selection.manifest).map_err(unwritable)?;
    let (columns, mut released) = (sets.sizes.len(), 0);
    let mut calls = IntervalCalls::new(manifest.intervals.intervals().len(), &sets.sizes);
    let (mut genes, mut chromosome) = (BTreeMap::<Box<str>, Vec<Hit>>::new(), None);
    let (mut counts, withheld) = (Vec::new(), vec![Counts::default(); columns]);

    pool.for_each_variant(selection.tier, |Stored { variant, annotation, is_sound, genotypes }| {
        if chromosome.replace(variant.chromosome) != Some(variant.chromosome) {
            sets.write_genes(std::mem::take(&mut genes), &mut writer);
        }
        let whole_pool = sets.count(genotypes, &mut counts, simd);
        // The clinic takes a variant that is not named for a rare one, so the others are named without counts.
        let is_named = whole_pool.0[1] + whole_pool.0[2] >= manifest.min_count;
        let is_shown = is_sound && whole_pool.minor_carriers() >= manifest.min_count;
        if let Some(interval) = manifest.intervals.find(variant.chromosome, variant.position) {
            calls.add(interval, &counts, is_sound, is_named);
            let is_counted = manifest.is_annotated && is_sound && is_shown == is_named;
            if let Some(rarity) = annotation.rarity().filter(|_| is_counted) {
                for (gene, class) in annotation.genes.iter().cloned() {
                    let hits = genes.entry(gene).or_default();
                    genotypes.for_each(|person, copies| {
                        let hit = Hit {
                            interval: interval as u32,
                            person: person as u32,
                            class,
                            rarity: rarity as u8,
                            copies,
                        };
                        hits.extend(
                            (copies != Dosages::MISSING && sets.band(hit.person) < columns).then_some(hit),
                        );
                    });
                }
            }
        }
        if !is_named {
            return Ok(());
        }
        released += u64::from(is_shown);
        writer.push(variant, annotation, if is_shown { &counts } else { &withheld }).map_err(unwritable)
    })?;
    sets.write_genes(genes, &mut writer);

    writer.finish(&manifest.intervals, |interval| calls.rates(interval)).map_err(unwritable)?;
    Ok(released)
}

/// The sets as bands: those people whom a set adds to the one before it. The last band is everyone else.
struct Sets {
    sizes: Vec<u32>,
    /// Whether a set holds the one before it.
    is_nested: Vec<bool>,
    band_of: Vec<u16>,
    /// Each band's people, and how many they are.
    bands: Vec<(Vec<u64>, u32)>,
}

impl Sets {
    fn new(selection: &Selection, people: usize) -> Self {
        let sizes: Vec<u32> = selection.manifest.set_sizes().collect();
        let (mut is_nested, mut band_of) = (Vec::new(), vec![sizes.len() as u16; people]);
        for (cluster, order) in selection.manifest.clusters.iter().zip(&selection.people) {
            for (&start, &end) in [0].iter().chain(&cluster.sets).zip(&cluster.sets) {
                order[start as usize..end as usize]
                    .iter()
                    .for_each(|&person| band_of[person] = is_nested.len() as u16);
                is_nested.push(start > 0);
            }
        }
        let band = |band: u16| {
            let members = bits::from_members(people, (0..people).filter(|&person| band_of[person] == band));
            let size = bits::count(&members) as u32;
            (members, size)
        };
        Self { bands: (0..=sizes.len() as u16).map(band).collect(), sizes, is_nested, band_of }
    }

    fn band(&self, person: u32) -> usize {
        self.band_of[person as usize].into()
    }

    /// Refills `counts` with each set's, and returns the whole pool's.
    fn count(&self, genotypes: &Genotypes, counts: &mut Vec<Counts>, simd: Simd) -> Counts {
        counts.clear();
        if let Some(dosages) = genotypes.as_dense() {
            for (members, size) in &self.bands {
                counts.push(simd.run(
                    #[inline(always)]
                    || dosages.count(members, *size),
                ));
            }
        } else {
            counts.extend(self.bands.iter().map(|&(_, size)| Counts([size, 0, 0])));
            genotypes.for_each(|person, code| {
                let Counts(own) = &mut counts[self.band(person as u32)];
                own[0] -= 1;
                own.get_mut(usize::from(code)).into_iter().for_each(|count| *count += 1);
            });
        }
        let whole_pool = counts.iter().copied().sum();
        self.accumulate(counts, |set, before| *set = *set + before);
        whole_pool
    }

    /// Turns values by band into values by set.
    fn accumulate<T: Copy>(&self, values: &mut Vec<T>, add: impl Fn(&mut T, T)) {
        values.truncate(self.sizes.len());
        for set in (0..values.len()).filter(|&set| self.is_nested[set]) {
            let before = values[set - 1];
            add(&mut values[set], before);
        }
    }

    fn write_genes(&self, genes: BTreeMap<Box<str>, Vec<Hit>>, writer: &mut Writer<impl Write + Seek>) {
        let burdens = |hits: &[Hit]| {
            let mut burdens = vec![Burdens::default(); self.sizes.len()];
            add_hits(&mut burdens, hits, |person| self.band(person));
            self.accumulate(&mut burdens, |set, before| {
                set.as_flattened_mut()
                    .iter_mut()
                    .zip(before.as_flattened())
                    .for_each(|(own, &before)| *own += before);
            });
            burdens
        };
        for (gene, mut hits) in genes {
            hits.sort_unstable_by_key(|hit| (hit.interval, hit.person));
            for own in hits.chunk_by(|a, b| a.interval == b.interval) {
                writer.push_burden(&gene, Some(own[0].interval), &burdens(own));
            }
            hits.sort_by_key(|hit| hit.person);
            writer.push_burden(&gene, None, &burdens(&hits));
        }
    }
}
