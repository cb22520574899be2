//! A pool's folder: the public `basis.tsv`, and `pool.private` with people's genotypes.
//!
//! The private file is an uncompressed zip, so that it is replaced as a whole and has checksums.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::basis::Basis;
use super::genotypes::Genotypes;
use super::stamp::{Fingerprint, Format};
use super::summary::Tier;
use super::text::{Lines, open_file};
use crate::genome::{Annotation, Dosages, Regions, Variant};
use crate::linalg::Point;
use crate::{Error, Result};

pub const BASIS_FILE: &str = "basis.tsv";
pub const PRIVATE_FILE: &str = "pool.private";

const FORMAT: Format =
    Format { name: "tessera-pool", version: 1, description: "a pool from `tessera pool build`" };
const MANIFEST: &str = "manifest.json";
/// Every variant: in the genome's order: a line of text, then its genotypes at each tier.
const VARIANTS: &str = "variants.bin";
/// The dosages at the basis's sites and then at its probes, at the first tier.
const SITES: &str = "sites.bin";
/// By fold and site, ten little-endian `f32`.
const FOLDS: &str = "folds.bin";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub basis: Fingerprint,
    /// The published basis that the pool's own is a part of.
    pub adopted: Option<Fingerprint>,
    pub people: usize,
    pub variants: usize,
    pub tiers: Vec<Tier>,
    pub probes: Vec<Variant>,
    /// The people on each platform.
    pub platforms: Vec<usize>,
    pub is_annotated: bool,
    pub lacks_indels: bool,
    pub intervals: Regions,
    pub folds: usize,
    pub cell_size: usize,
    pub min_count: u32,
    /// The people of each cell, by number. The pool keeps no names.
    pub cells: Vec<Vec<usize>>,
}

impl Manifest {
    /// What the pool holds, a fact a line.
    pub fn describe(&self, basis: &Basis) -> Vec<String> {
        let intervals = self.intervals.intervals().len();
        let tiers = if self.tiers.is_empty() {
            "none, since the calls are finished".to_owned()
        } else {
            basis.tier_names()
        };
        let genes = match (self.is_annotated, intervals) {
            (false, _) => "no, since the input lacks consequences or gnomAD frequencies".to_owned(),
            (true, 0) => "no, since the pool was built without --regions".to_owned(),
            (true, _) => format!("yes, over {intervals} intervals"),
        };
        vec![
            format!("People: {}, in {} cells of {} or more", self.people, self.cells.len(), self.cell_size),
            format!("Variants: {}, of which {} are matching sites", self.variants, basis.sites.len()),
            format!("Variants are released from {} carriers on", self.min_count),
            format!("Genome build: {}", basis.build.map_or("unknown".to_owned(), |build| build.to_string())),
            format!("Basis: {}{}", self.basis, if self.adopted.is_some() { ", adopted" } else { "" }),
            format!("Tiers of DP:GQ: {tiers}"),
            format!("People by platform: {:?}, told apart at {} probes", self.platforms, self.probes.len()),
            format!("Gene tests: {genes}"),
        ]
    }
}

/// One variant of a pool.
pub struct Stored<'a> {
    pub variant: &'a Variant,
    pub annotation: &'a Annotation,
    /// It passed FILTER and was listed once.
    pub is_sound: bool,
    pub genotypes: &'a Genotypes,
}

pub struct Pool {
    pub manifest: Manifest,
    pub basis: Basis,
    /// Of each site of the basis.
    pub dosages: Vec<Dosages>,
    pub probes: Vec<Dosages>,
    /// For each fold, the loadings fitted without its people. A person's fold is their number's remainder.
    pub fold_loadings: Vec<Vec<Point>>,
    /// Differs between any two pools, even on one basis.
    pub edition: Fingerprint,
    path: PathBuf,
}

impl Pool {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(PRIVATE_FILE);
        if !path.try_exists().map_err(|cause| Error::in_file(folder.display(), cause))? {
            return Err(FORMAT.other_kind(folder.display()));
        }
        let (mut archive, manifest, edition) = open_private(&path)?;
        let basis_path = folder.join(BASIS_FILE);
        let basis = Basis::read(Lines::open(&basis_path)?)?;
        if basis.fingerprint() != manifest.basis
            || basis.tiers != manifest.tiers
            || basis.probes != manifest.probes
        {
            return Err(Error::in_file(
                basis_path.display(),
                format!("belongs to another pool than {}", path.display()),
            ));
        }
        let (mut dosages, fold_loadings) = read_matching(&mut archive, &manifest, basis.sites.len())
            .map_err(|cause| damaged(&path, cause))?;
        let probes = dosages.split_off(basis.sites.len());
        Ok(Self { manifest, basis, dosages, probes, fold_loadings, edition, path })
    }

    /// Streams every variant of the pool, with its genotypes at one tier.
    pub fn for_each_variant(&self, tier: usize, mut visit: impl FnMut(Stored) -> Result<()>) -> Result<()> {
        let (mut archive, manifest, edition) = open_private(&self.path)?;
        if edition != self.edition {
            return Err(Error::in_file(self.path.display(), "was replaced while in use"));
        }
        let fault = |cause: io::Error| damaged(&self.path, cause);
        let mut stream = BufReader::with_capacity(
            1 << 20,
            archive.by_name(VARIANTS).map_err(|cause| fault(cause.into()))?,
        );
        let mut line = String::new();
        let mut tiers: Vec<Genotypes> =
            (0..manifest.tiers.len().max(1)).map(|_| Genotypes::default()).collect();
        while stream.read_line(&mut line).map_err(fault)? > 0 {
            tiers
                .iter_mut()
                .try_for_each(|genotypes| genotypes.read(&mut stream, manifest.people))
                .map_err(fault)?;
            let mut fields = line.trim_end().split('\t');
            let [variant @ .., genes, frequency, is_sound] =
                [(); 7].map(|()| fields.next().unwrap_or_default());
            visit(Stored {
                variant: &Variant::from_fields(variant).map_err(|cause| damaged(&self.path, cause))?,
                annotation: &Annotation::from_fields([genes, frequency])
                    .map_err(|cause| damaged(&self.path, cause))?,
                is_sound: is_sound == "1",
                genotypes: &tiers[tier],
            })?;
            line.clear();
        }
        Ok(())
    }
}

fn damaged(path: &Path, cause: impl Display) -> Error {
    Error::in_file(path.display(), format!("is damaged ({cause}); build the pool again"))
}

fn open_private(path: &Path) -> Result<(ZipArchive<File>, Manifest, Fingerprint)> {
    let mut archive = ZipArchive::new(open_file(path)?).map_err(|cause| damaged(path, cause))?;
    let entry = archive.by_name(MANIFEST).map_err(|cause| damaged(path, cause))?;
    let manifest: Manifest = FORMAT.read_json(&path.display().to_string(), entry)?;
    let mut people = manifest.cells.concat();
    people.sort_unstable();
    if manifest.folds == 0
        || !people.into_iter().eq(0..manifest.people)
        || manifest.cells.iter().any(Vec::is_empty)
    {
        return Err(damaged(path, "its cells do not hold each person once"));
    }
    let checksums =
        (0..archive.len()).map(|entry| archive.by_index_raw(entry).map(|entry| entry.crc32().to_le_bytes()));
    let checksums = checksums.collect::<Result<Vec<_>, _>>().map_err(|cause| damaged(path, cause))?;
    Ok((archive, manifest, Fingerprint::of(checksums)))
}

fn read_matching(
    archive: &mut ZipArchive<File>,
    manifest: &Manifest,
    sites: usize,
) -> io::Result<(Vec<Dosages>, Vec<Vec<Point>>)> {
    // Reading to the end is what checks an entry's checksum.
    let mut entry = |name| {
        let mut bytes = Vec::new();
        archive.by_name(name)?.read_to_end(&mut bytes).map(|_| io::Cursor::new(bytes))
    };
    let (mut stream, mut genotypes) = (entry(SITES)?, Genotypes::default());
    let site =
        |_| genotypes.read(&mut stream, manifest.people).map(|()| genotypes.to_dosages(manifest.people));
    let dosages = (0..sites + manifest.probes.len()).map(site).collect::<io::Result<_>>()?;
    let mut stream = entry(FOLDS)?;
    let mut read_point = || {
        let mut point = Point::zeros();
        for number in &mut point {
            *number = f32::from_bits(read_u32(&mut stream)?).into();
        }
        Ok(point)
    };
    let folds = (0..manifest.folds).map(|_| (0..sites).map(|_| read_point()).collect::<io::Result<_>>());
    Ok((dosages, folds.collect::<io::Result<_>>()?))
}

fn read_u32(stream: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    stream.read_exact(&mut bytes).map(|()| u32::from_le_bytes(bytes))
}

/// A record for [`Writer::push`].
pub fn encode_variant(
    variant: &Variant,
    annotation: &Annotation,
    is_sound: bool,
    tiers: &[Dosages],
) -> Vec<u8> {
    let mut record = format!("{}\t{annotation}\t{}\n", variant.fields(), u8::from(is_sound)).into_bytes();
    tiers.iter().for_each(|dosages| Genotypes::write(&mut record, dosages));
    record
}

/// Writes the private file: first every variant, then what matching needs.
pub struct Writer(BufWriter<ZipWriter<File>>);

impl Writer {
    pub fn new(file: File) -> io::Result<Self> {
        let mut writer = Self(BufWriter::with_capacity(1 << 20, ZipWriter::new(file)));
        writer.start(VARIANTS).map(|()| writer)
    }

    pub fn push(&mut self, record: &[u8]) -> io::Result<()> {
        self.0.write_all(record)
    }

    pub fn finish<'a>(
        mut self,
        manifest: &Manifest,
        sites: impl Iterator<Item = &'a Dosages>,
        fold_loadings: &[Vec<Point>],
    ) -> io::Result<()> {
        self.start(SITES)?;
        for dosages in sites {
            let mut record = Vec::new();
            Genotypes::write(&mut record, dosages);
            self.push(&record)?;
        }
        self.start(FOLDS)?;
        let mut numbers = fold_loadings.iter().flatten().flatten();
        numbers.try_for_each(|&number| self.0.write_all(&(number as f32).to_le_bytes()))?;
        self.start(MANIFEST)?;
        self.0.write_all(FORMAT.to_json(manifest).as_bytes())?;
        self.0.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.flush()
    }

    fn start(&mut self, entry: &str) -> io::Result<()> {
        self.0.flush()?;
        let options =
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        Ok(self.0.get_mut().start_file(entry, options)?)
    }
}
