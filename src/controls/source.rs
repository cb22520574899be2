//! The genotypes that a pool is built from, as a list of variants that can be read in any order.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;

use positioned_io::Cursor;
use rayon::prelude::*;

use crate::formats::genotypes::Genotypes;
use crate::formats::plink::{Fileset, Reader};
use crate::formats::summary::Tier;
use crate::formats::text::Lines;
use crate::formats::vcf::{Scheme, check_repeats, passes_filter};
use crate::genome::{Annotation, Build, Counts, Dosages, Subset, Variant, bits};
use crate::simd::Simd;
use crate::{Error, Result};

/// One ALT allele of a record.
pub(super) struct Entry {
    pub variant: Variant,
    pub id: Box<str>,
    pub annotation: Annotation,
    /// All its records pass FILTER.
    pub is_sound: bool,
    pub place: Place,
}

/// A record and allele in a fileset, or an offset in a spool.
type Place = (u64, u32);

pub(super) enum Store {
    Plink(Box<Fileset>),
    /// Each entry's genotypes at every tier.
    Spool(File),
}

pub struct Source {
    /// The files that list the people and the variants, for messages.
    pub(super) files: [String; 2],
    pub(super) people: Vec<String>,
    /// Each autosomal allele that is a sequence, in the genome's order.
    pub(super) entries: Vec<Entry>,
    /// The IDs of the other alleles, and of repeats.
    pub(super) unfit: Vec<Box<str>>,
    /// The further records of variants that have several.
    pub(super) repeats: HashMap<Variant, Vec<Place>>,
    pub(super) build: Option<Build>,
    /// Empty for finished calls.
    pub(super) tiers: Vec<Tier>,
    pub(super) is_annotated: bool,
    pub(super) store: Store,
}

impl Source {
    /// Takes FILTER and annotations from a `.pvar` that has them.
    pub fn from_plink(fileset: Fileset) -> Result<Self> {
        let mut lines = Lines::open_compressed(&fileset.paths.variants)?;
        let (mut build, mut scheme, mut columns) = (None, Scheme::default(), [None; 2]);
        while let Some(line) = lines.next_line()?.filter(|line| line.text.starts_with('#')) {
            build = build.or(Build::from_contig_line(line.text));
            scheme.read_header_line(line.text);
            if line.text.starts_with("#CHROM") {
                columns = ["FILTER", "INFO"]
                    .map(|name| line.text.split_ascii_whitespace().position(|label| label == name));
                break;
            }
        }
        let (mut entries, mut unfit) = (Vec::new(), Vec::new());
        for (record, fields) in fileset.variants.iter().enumerate() {
            let text =
                if columns == [None; 2] { None } else { lines.next_line()? }.map_or("", |line| line.text);
            // INFO may hold spaces where tabs divide the columns.
            let is_tabbed = text.contains('\t');
            let field = |column| {
                text.split(if is_tabbed { '\t' } else { ' ' }).filter(|text| !text.is_empty()).nth(column)
            };
            let [filter, info] = columns.map(|column| column.and_then(field).unwrap_or(".").as_bytes());
            for (alternate, allele) in (0..).zip(fields.alternate_alleles()) {
                let Ok(variant) = Variant::new(fields.chromosome, fields.position, fields.reference, allele)
                else {
                    unfit.push(fields.id.into());
                    continue;
                };
                entries.push(Entry {
                    variant: variant.trimmed(),
                    id: fields.id.into(),
                    annotation: scheme.annotation(
                        info,
                        fields.reference.as_bytes(),
                        fields.alternates.as_bytes(),
                        alternate + 1,
                    ),
                    is_sound: passes_filter(filter),
                    place: (record as u64, alternate),
                });
            }
        }
        let source = Self {
            files: [&fileset.paths.people, &fileset.paths.variants].map(|path| path.display().to_string()),
            people: fileset.people.iter().map(|person| person.id.clone()).collect(),
            entries,
            unfit,
            repeats: HashMap::new(),
            build,
            tiers: Vec::new(),
            is_annotated: scheme.is_complete(),
            store: Store::Plink(Box::new(fileset)),
        };
        source.sorted()
    }

    /// A variant that is listed twice stays once, with the carriers of both records.
    pub(super) fn sorted(mut self) -> Result<Self> {
        let records = self.entries.len();
        self.entries.sort_by(|a, b| a.variant.cmp(&b.variant));
        self.entries.dedup_by(|next, kept| {
            let is_repeat = next.variant == kept.variant;
            if is_repeat {
                kept.is_sound &= next.is_sound;
                if kept.annotation.is_unmatched {
                    kept.annotation = std::mem::take(&mut next.annotation);
                }
                self.repeats.entry(next.variant.clone()).or_default().push(next.place);
                self.unfit.push(std::mem::take(&mut next.id));
            }
            is_repeat
        });
        check_repeats(records - self.entries.len(), records)
            .map_err(|cause| Error::in_file(&self.files[1], cause))?;
        Ok(self)
    }

    /// `work` on each of the entries `indices`, in parallel, with their dosages in `members` at each tier.
    pub(super) fn map<T: Send>(
        &self,
        indices: &[usize],
        members: &Members,
        work: impl Fn(&Entry, Vec<Dosages>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let chunks = indices.par_chunks(256).map(|indices| {
            let mut reader = None;
            let each = |&index: &usize| {
                let entry = &self.entries[index];
                let mut tiers = self.read(entry.place, &mut reader, members.simd)?;
                for &place in self.repeats.get(&entry.variant).into_iter().flatten() {
                    for (known, more) in tiers.iter_mut().zip(self.read(place, &mut reader, members.simd)?) {
                        bits::ones(&more.carriers()).for_each(|person| known.set(person, more.get(person)));
                    }
                }
                Ok(work(entry, tiers.into_iter().map(|dosages| members.take(dosages)).collect()))
            };
            indices.iter().map(each).collect::<Result<Vec<T>>>()
        });
        Ok(chunks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The dosages at the first tier.
    pub(super) fn rows(&self, indices: &[usize], members: &Members) -> Result<Vec<Dosages>> {
        self.map(indices, members, |_, mut tiers| tiers.swap_remove(0))
    }

    fn read<'a>(&'a self, place: Place, reader: &mut Option<Reader<'a>>, simd: Simd) -> Result<Vec<Dosages>> {
        match &self.store {
            Store::Plink(fileset) => {
                let reader = reader.get_or_insert_with(|| fileset.reader(simd));
                Ok(vec![Dosages::from_calls(reader.read(place.0 as usize, place.1 as usize)?)])
            }
            Store::Spool(file) => {
                let mut stream = BufReader::with_capacity(1 << 12, Cursor::new_pos(file, place.0));
                let (mut genotypes, people) = (Genotypes::default(), self.people.len());
                let tier = |_| genotypes.read(&mut stream, people).map(|()| genotypes.to_dosages(people));
                let tiers = (0..self.tiers.len().max(1)).map(tier).collect::<std::io::Result<_>>();
                tiers.map_err(|cause| Error::analysis(format!("a temporary file cannot be read: {cause}")))
            }
        }
    }
}

/// Some of a source's people, in its order.
pub(super) struct Members {
    /// None if they are all of them.
    subset: Option<Subset>,
    everyone: Vec<u64>,
    pub people: usize,
    pub simd: Simd,
}

impl Members {
    pub fn new(source: &Source, members: Vec<usize>, simd: Simd) -> Self {
        let (people, all) = (members.len(), source.people.len());
        Self {
            subset: (people < all).then(|| Subset::new(all, members)),
            everyone: bits::full(people),
            people,
            simd,
        }
    }

    fn take(&self, dosages: Dosages) -> Dosages {
        let Some(subset) = &self.subset else { return dosages };
        let [low, high] = [dosages.low, dosages.high].map(|plane| {
            let mut taken = vec![0; self.everyone.len()];
            subset.take(self.simd, &plane, &mut taken);
            taken
        });
        Dosages { low, high }
    }

    pub fn count(&self, dosages: &Dosages) -> Counts {
        self.simd.run(
            #[inline(always)]
            || dosages.count(&self.everyone, self.people as u32),
        )
    }
}
