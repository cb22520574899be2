//! `controls.zip`: counts in nested sets of controls. It names no control and no cell.

use std::collections::BTreeMap;
use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::stamp::{Fingerprint, Format};
use super::summary::Tier;
use super::text::{Lines, quoted};
use crate::genome::{Annotation, Burden, Burdens, Class, Counts, Interval, RARITIES, Regions, Variant};
use crate::{Error, Result};

const FORMAT: Format =
    Format { name: "tessera-controls", version: 1, description: "a controls file from `tessera match`" };
const MANIFEST: &str = "manifest.json";
const COUNTS: Table = Table {
    name: "counts.tsv",
    keys: &["chrom", "pos", "ref", "alt", "genes", "gnomad_af"],
    each: &["hom_ref", "het", "hom_alt"],
};
const INTERVALS: Table = Table { name: "intervals.tsv", keys: &["interval"], each: &["called_per_mille"] };
const BURDEN: Table = Table {
    name: "burden.tsv",
    keys: &["gene", "interval", "class", "max_af"],
    each: &["carriers", "alleles"],
};
/// In place of an interval's number.
const WHOLE_GENE: &str = "all";
/// Real tables shrink about five times.
const MAX_EXPANSION: u64 = 100;
const MAX_SET_SIZE: u32 = 10_000_000;
const MAX_SETS: usize = 512;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// SCoRe's summaries name none.
    pub basis: Option<Fingerprint>,
    pub summary: Fingerprint,
    /// Variants with fewer carriers in the whole pool are left out.
    pub min_count: u32,
    /// The limits on the controls' calls. None if the pool holds finished calls.
    pub tier: Option<Tier>,
    /// Whether the pool has consequences and gnomAD's frequencies.
    pub is_annotated: bool,
    /// Whether the pool has SNPs only.
    pub lacks_indels: bool,
    pub clusters: Vec<Cluster>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub id: u32,
    /// The sizes of its nested sets, smallest first. Empty if too few controls were near.
    pub sets: Vec<u32>,
}

impl Manifest {
    /// The sizes of all sets, cluster by cluster. This is the order of the columns everywhere.
    pub fn set_sizes(&self) -> impl Iterator<Item = u32> + '_ {
        self.clusters.iter().flat_map(|cluster| cluster.sets.iter().copied())
    }
}

/// Its `keys` are followed by `each` for every set.
struct Table {
    name: &'static str,
    keys: &'static [&'static str],
    each: &'static [&'static str],
}

impl Table {
    fn header(&self, manifest: &Manifest) -> String {
        let sets =
            manifest.clusters.iter().flat_map(|cluster| cluster.sets.iter().map(|size| (cluster.id, size)));
        let columns =
            sets.flat_map(|(id, size)| self.each.iter().map(move |kind| format!("\tc{id}.n{size}.{kind}")));
        self.keys.join("\t") + &columns.collect::<String>()
    }

    /// Calls `visit` with each row's keys and numbers.
    fn read(
        &self,
        (file, length): (&str, u64),
        archive: &mut ZipArchive<impl Read + Seek>,
        manifest: &Manifest,
        mut visit: impl FnMut(&[&str], &[u32]) -> Result<(), String>,
    ) -> Result<()> {
        let table = archive.by_name(self.name).map_err(|_| other_kind(file))?;
        let stated_length = table.size();
        if stated_length > length.saturating_mul(MAX_EXPANSION) {
            return Err(Error::in_file(file, format!("expands more than {MAX_EXPANSION} times, the limit")));
        }
        // One byte more lets the reader reach the end, where it checks the checksum.
        let mut lines = Lines::new(format!("{file}, {}", self.name), table.take(stated_length + 1));
        if lines.next_line()?.is_none_or(|line| line.text != self.header(manifest)) {
            return Err(lines.error(format!("its columns are not the sets of {MANIFEST}")));
        }
        let (mut numbers, expected) = (Vec::new(), self.each.len() * manifest.set_sizes().count());
        while let Some(line) = lines.next_line()? {
            let mut fields = line.text.split('\t');
            let keys: Vec<&str> = fields.by_ref().take(self.keys.len()).collect();
            numbers.clear();
            for text in fields {
                numbers
                    .push(text.parse().map_err(|_| line.error(format!("{} is not a count", quoted(text))))?);
            }
            if (keys.len(), numbers.len()) != (self.keys.len(), expected) {
                return Err(line.error(format!("expected {} columns", self.keys.len() + expected)));
            }
            visit(&keys, &numbers).map_err(|cause| line.error(cause))?;
        }
        Ok(())
    }
}

fn other_kind(file: &str) -> Error {
    Error::in_file(
        file,
        format!("this is not {} (controls.zip, still zipped), or it is truncated", FORMAT.description),
    )
}

pub struct Controls {
    pub manifest: Manifest,
    /// One that the pool withholds, such as for its FILTER, is named with no one counted.
    pub variants: Vec<Variant>,
    pub annotations: Vec<Annotation>,
    /// Where the pool was sequenced, in its fixed intervals. Empty if that is not known.
    pub intervals: Regions,
    pub genes: BTreeMap<String, Vec<BurdenRow>>,
    counts: Vec<Counts>,
    called_per_mille: Vec<u32>,
    sets: usize,
}

pub struct BurdenRow {
    /// None for the whole gene.
    pub interval: Option<usize>,
    pub class: Class,
    pub rarity: usize,
    pub sets: Box<[Burden]>,
}

impl Controls {
    /// Of one variant, in the order of [`Manifest::set_sizes`].
    pub fn counts(&self, variant: usize) -> &[Counts] {
        &self.counts[variant * self.sets..][..self.sets]
    }

    /// The mean over the pool's variants in an interval.
    pub fn call_rate(&self, interval: usize, set: usize) -> f64 {
        f64::from(self.called_per_mille[interval * self.sets + set]) / 1000.0
    }

    pub fn read(file: &str, mut stream: impl Read + Seek) -> Result<Self> {
        let source = (file, stream.seek(SeekFrom::End(0)).map_err(|_| other_kind(file))?);
        let mut archive = ZipArchive::new(stream).map_err(|_| other_kind(file))?;
        let manifest: Manifest =
            FORMAT.read_json(file, archive.by_name(MANIFEST).map_err(|_| other_kind(file))?)?;
        let sizes: Vec<u32> = manifest.set_sizes().collect();
        if sizes.len() > MAX_SETS || sizes.iter().any(|size| !(1..=MAX_SET_SIZE).contains(size)) {
            return Err(Error::in_file(
                file,
                format!("it has up to {MAX_SETS} sets, of 1 to {MAX_SET_SIZE} controls"),
            ));
        }

        let (mut variants, mut annotations, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        COUNTS.read(source, &mut archive, &manifest, |keys, numbers| {
            variants.push(
                Variant::from_fields([keys[0], keys[1], keys[2], keys[3]])
                    .map_err(|cause| cause.to_string())?,
            );
            annotations.push(Annotation::from_fields([keys[4], keys[5]])?);
            for (&own, &size) in numbers.as_chunks::<3>().0.iter().zip(&sizes) {
                if own.iter().copied().map(u64::from).sum::<u64>() > size.into() {
                    return Err(format!("{own:?} are not the counts of a set of {size}"));
                }
                counts.push(Counts(own));
            }
            Ok(())
        })?;

        let (mut listed, mut called_per_mille) = (Vec::<Interval>::new(), Vec::new());
        INTERVALS.read(source, &mut archive, &manifest, |keys, numbers| {
            listed.push(keys[0].to_owned().try_into()?);
            called_per_mille.extend(numbers);
            Ok(())
        })?;
        let intervals = Regions::from(listed.clone());
        if intervals.intervals() != listed {
            return Err(Error::in_file(file, "its intervals overlap or are out of order"));
        }

        let mut genes = BTreeMap::<String, Vec<BurdenRow>>::new();
        BURDEN.read(source, &mut archive, &manifest, |keys, numbers| {
            let row = || {
                let interval = keys[1].parse().ok().filter(|&interval| interval < listed.len());
                let sets = numbers.chunks(2).map(|pair| Burden { carriers: pair[0], alleles: pair[1] });
                Some(BurdenRow {
                    interval: if keys[1] == WHOLE_GENE { None } else { Some(interval?) },
                    class: Class::from_name(keys[2])?,
                    rarity: RARITIES.iter().position(|&limit| keys[3].parse() == Ok(limit))?,
                    sets: sets.collect(),
                })
            };
            genes
                .entry(keys[0].to_owned())
                .or_default()
                .push(row().ok_or("expected an interval, a class and a tier")?);
            Ok(())
        })?;
        Ok(Self {
            manifest,
            variants,
            annotations,
            intervals,
            genes,
            counts,
            called_per_mille,
            sets: sizes.len(),
        })
    }
}

/// Streams the variants, so that a pool of any length is released in little memory.
pub struct Writer<'a, W: Write + Seek> {
    zip: BufWriter<ZipWriter<W>>,
    manifest: &'a Manifest,
    line: String,
    burden: String,
}

impl<'a, W: Write + Seek> Writer<'a, W> {
    pub fn new(out: W, manifest: &'a Manifest) -> io::Result<Self> {
        let mut zip = ZipWriter::new(out);
        zip.start_file(MANIFEST, SimpleFileOptions::default())?;
        zip.write_all(FORMAT.to_json(manifest).as_bytes())?;
        let zip = BufWriter::with_capacity(1 << 16, zip);
        let mut writer = Self { zip, manifest, line: String::new(), burden: String::new() };
        writer.start(&COUNTS).map(|()| writer)
    }

    fn start(&mut self, table: &Table) -> io::Result<()> {
        self.zip.flush()?;
        let options = SimpleFileOptions::default().compression_level(Some(2)).large_file(true);
        self.zip.get_mut().start_file(table.name, options)?;
        writeln!(self.zip, "{}", table.header(self.manifest))
    }

    pub fn push(&mut self, variant: &Variant, annotation: &Annotation, counts: &[Counts]) -> io::Result<()> {
        self.line.clear();
        push_row(
            &mut self.line,
            format_args!("{}\t{annotation}", variant.fields()),
            counts.iter().flat_map(|set| set.0),
        );
        self.zip.write_all(self.line.as_bytes())
    }

    /// For one interval or the whole gene, with an entry for each set. Rows without a carrier are left out.
    pub fn push_burden(&mut self, gene: &str, interval: Option<u32>, sets: &[Burdens]) {
        let interval = interval.map_or(WHOLE_GENE.to_owned(), |number| number.to_string());
        for class in Class::ALL {
            for (rarity, limit) in RARITIES.iter().enumerate() {
                let burdens = sets.iter().map(|set| set[class as usize][rarity]);
                let numbers = burdens.flat_map(|burden| [burden.carriers, burden.alleles]);
                if numbers.clone().any(|number| number > 0) {
                    push_row(
                        &mut self.burden,
                        format_args!("{gene}\t{interval}\t{}\t{limit}", class.name()),
                        numbers,
                    );
                }
            }
        }
    }

    /// `call_rates` gives those of an interval's sets.
    pub fn finish(mut self, intervals: &Regions, call_rates: impl Fn(usize) -> Vec<f64>) -> io::Result<()> {
        self.start(&INTERVALS)?;
        self.line.clear();
        for (index, interval) in intervals.intervals().iter().enumerate() {
            push_row(&mut self.line, interval, call_rates(index).iter().map(|rate| (1000.0 * rate) as u32));
        }
        self.zip.write_all(self.line.as_bytes())?;
        self.start(&BURDEN)?;
        self.zip.write_all(self.burden.as_bytes())?;
        self.zip.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.flush()
    }
}

fn push_row(text: &mut String, keys: impl Display, numbers: impl Iterator<Item = u32>) {
    let _ = write!(text, "{keys}");
    numbers.for_each(|number| text.extend(["\t", itoa::Buffer::new().format(number)]));
    text.push('\n');
}
