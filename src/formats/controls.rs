//! `controls.zip`: genotype counts of nested sets of controls. It names no control and no cell.

use std::fmt::Display;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::stamp::{Fingerprint, Format};
use super::text::{Line, Lines, quoted};
use crate::genome::{Counts, Variant};
use crate::{Error, Result};

const FORMAT: Format =
    Format { name: "tessera-controls", version: 1, description: "a controls file from `tessera match`" };
const MANIFEST: &str = "manifest.json";
const COUNTS: &str = "counts.tsv";
/// Real tables shrink about five times.
const MAX_EXPANSION: u64 = 100;
const MAX_SET_SIZE: u32 = 10_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub basis: Fingerprint,
    pub summary: Fingerprint,
    /// Variants with fewer carriers in the whole pool are left out.
    pub min_count: u32,
    pub clusters: Vec<Cluster>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub id: u32,
    /// The sizes of its nested sets, smallest first. Empty if too few controls were near.
    pub sets: Vec<u32>,
}

impl Manifest {
    /// The sizes of all sets, cluster by cluster.
    pub fn set_sizes(&self) -> impl Iterator<Item = u32> + '_ {
        self.clusters.iter().flat_map(|cluster| cluster.sets.iter().copied())
    }

    fn header(&self) -> String {
        let sets =
            self.clusters.iter().flat_map(|cluster| cluster.sets.iter().map(|size| (cluster.id, size)));
        let columns = sets.flat_map(|(id, size)| {
            ["hom_ref", "het", "hom_alt"].map(|kind| format!("\tc{id}.n{size}.{kind}"))
        });
        "chrom\tpos\tref\talt".to_owned() + &columns.collect::<String>()
    }
}

pub struct Controls {
    pub manifest: Manifest,
    pub variants: Vec<Variant>,
    /// Variant by variant, in the order of [`Manifest::set_sizes`].
    counts: Vec<Counts>,
}

impl Controls {
    /// Of one variant, in the order of [`Manifest::set_sizes`].
    pub fn counts(&self, variant: usize) -> &[Counts] {
        let sets = self.counts.len() / self.variants.len();
        &self.counts[variant * sets..][..sets]
    }

    pub fn read(file: &str, mut stream: impl Read + Seek) -> Result<Self> {
        let fault = |cause: &dyn Display| {
            Error::in_file(file, format!("this is not {}, or it is truncated: {cause}", FORMAT.description))
        };
        let length = stream.seek(SeekFrom::End(0)).map_err(|cause| fault(&cause))?;
        let mut archive = ZipArchive::new(stream).map_err(|cause| fault(&cause))?;
        let manifest: Manifest =
            FORMAT.read_json(file, archive.by_name(MANIFEST).map_err(|cause| fault(&cause))?)?;
        let sizes: Vec<u32> = manifest.set_sizes().collect();
        if sizes.iter().any(|size| !(1..=MAX_SET_SIZE).contains(size)) {
            return Err(Error::in_file(file, format!("a set has 1 to {MAX_SET_SIZE} controls")));
        }

        let table = archive.by_name(COUNTS).map_err(|cause| fault(&cause))?;
        let stated_length = table.size();
        if stated_length > length.saturating_mul(MAX_EXPANSION) {
            return Err(Error::in_file(file, format!("expands more than {MAX_EXPANSION} times, the limit")));
        }
        // One byte more lets the reader reach the end, where it checks the checksum.
        let mut lines = Lines::new(format!("{file}, {COUNTS}"), table.take(stated_length + 1));
        if lines.next_line()?.is_none_or(|line| line.text != manifest.header()) {
            return Err(lines.error(format!("its columns are not the sets of {MANIFEST}")));
        }
        let mut controls = Self { manifest, variants: Vec::new(), counts: Vec::new() };
        while let Some(line) = lines.next_line()? {
            controls.push(line, &sizes)?;
        }
        Ok(controls)
    }

    fn push(&mut self, line: Line, sizes: &[u32]) -> Result<()> {
        let fields: Vec<&str> = line.text.split('\t').collect();
        let Some((&variant, numbers)) =
            fields.split_first_chunk().filter(|(_, rest)| rest.len() == 3 * sizes.len())
        else {
            return Err(line.error(format!(
                "expected {} columns, found {}",
                4 + 3 * sizes.len(),
                fields.len()
            )));
        };
        self.variants.push(Variant::from_fields(variant).map_err(|cause| line.error(cause))?);
        for (texts, &size) in numbers.chunks(3).zip(sizes) {
            let (mut counts, mut left) = (Counts::default(), size);
            for (count, text) in counts.0.iter_mut().zip(texts) {
                let parsed = text.parse().ok().filter(|&count| count <= left);
                *count = parsed.ok_or_else(|| {
                    line.error(format!("{} is not a count in a set of {size}", quoted(text)))
                })?;
                left -= *count;
            }
            self.counts.push(counts);
        }
        Ok(())
    }
}

/// Streams the table, so that a pool of any length is released in constant memory.
pub struct Writer<W: Write + Seek>(BufWriter<ZipWriter<W>>);

impl<W: Write + Seek> Writer<W> {
    pub fn new(out: W, manifest: &Manifest) -> io::Result<Self> {
        let options = SimpleFileOptions::default().compression_level(Some(3));
        let mut zip = ZipWriter::new(out);
        zip.start_file(MANIFEST, options)?;
        zip.write_all(FORMAT.to_json(manifest).as_bytes())?;
        zip.start_file(COUNTS, options.large_file(true))?;
        writeln!(zip, "{}", manifest.header())?;
        Ok(Self(BufWriter::with_capacity(1 << 16, zip)))
    }

    pub fn push(&mut self, variant: &Variant, counts: impl IntoIterator<Item = Counts>) -> io::Result<()> {
        self.0.write_all(variant.fields().as_bytes())?;
        for Counts([none, one, two]) in counts {
            write!(self.0, "\t{none}\t{one}\t{two}")?;
        }
        writeln!(self.0)
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.flush()
    }
}
