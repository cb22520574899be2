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
use super::stamp::{Fingerprint, Format};
use super::text::{Lines, open_file};
use crate::genome::{Dosages, Variant, bits};
use crate::linalg::Point;
use crate::{Error, Result};

pub const BASIS_FILE: &str = "basis.tsv";
pub const PRIVATE_FILE: &str = "pool.private";

const FORMAT: Format =
    Format { name: "tessera-pool", version: 1, description: "a pool from `tessera pool build`" };
const MANIFEST: &str = "manifest.json";
/// Every variant: its spelling, a line feed and its dosages.
const VARIANTS: &str = "variants.bin";
/// The dosages at the basis's sites, in its order.
const SITES: &str = "sites.bin";
/// By fold and site, ten little-endian `f32`.
const FOLDS: &str = "folds.bin";
/// In place of the number of listed people: both planes follow in full.
const DENSE: u32 = u32::MAX;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub basis: Fingerprint,
    pub people: usize,
    pub folds: usize,
    pub cell_size: usize,
    pub min_count: u32,
    /// The people of each cell, by number. The pool keeps no names.
    pub cells: Vec<Vec<usize>>,
}

pub struct Pool {
    pub manifest: Manifest,
    pub basis: Basis,
    /// Of each site of the basis.
    pub dosages: Vec<Dosages>,
    /// For each fold, the loadings fitted without its people. A person's fold is their number's remainder.
    pub fold_loadings: Vec<Vec<Point>>,
    path: PathBuf,
}

impl Pool {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(PRIVATE_FILE);
        if !path.try_exists().map_err(|cause| Error::in_file(folder.display(), cause))? {
            return Err(FORMAT.other_kind(folder.display()));
        }
        let (mut archive, manifest) = open_private(&path)?;
        let basis_path = folder.join(BASIS_FILE);
        let basis = Basis::read(Lines::open(&basis_path)?)?;
        if basis.fingerprint() != manifest.basis {
            return Err(Error::in_file(
                basis_path.display(),
                format!("belongs to another pool than {}", path.display()),
            ));
        }
        let (dosages, fold_loadings) = read_matching(&mut archive, &manifest, basis.sites.len())
            .map_err(|cause| damaged(&path, cause))?;
        Ok(Self { manifest, basis, dosages, fold_loadings, path })
    }

    /// Streams every variant of the pool.
    pub fn for_each_variant(&self, mut visit: impl FnMut(&Variant, &Dosages) -> Result<()>) -> Result<()> {
        let (mut archive, manifest) = open_private(&self.path)?;
        if manifest.basis != self.manifest.basis || manifest.cells != self.manifest.cells {
            return Err(Error::in_file(self.path.display(), "was replaced while in use"));
        }
        let fault = |cause: io::Error| damaged(&self.path, cause);
        let mut stream = BufReader::with_capacity(
            1 << 20,
            archive.by_name(VARIANTS).map_err(|cause| fault(cause.into()))?,
        );
        let (mut spelling, mut dosages) = (String::new(), Dosages::default());
        while stream.read_line(&mut spelling).map_err(fault)? > 0 {
            read_dosages(&mut stream, manifest.people, &mut dosages).map_err(fault)?;
            visit(&spelling.trim_end().parse().map_err(|cause| damaged(&self.path, cause))?, &dosages)?;
            spelling.clear();
        }
        Ok(())
    }
}

fn damaged(path: &Path, cause: impl Display) -> Error {
    Error::in_file(path.display(), format!("is damaged ({cause}); build the pool again"))
}

fn open_private(path: &Path) -> Result<(ZipArchive<File>, Manifest)> {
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
    Ok((archive, manifest))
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
    let (mut stream, mut dosages) = (entry(SITES)?, vec![Dosages::default(); sites]);
    dosages.iter_mut().try_for_each(|dosages| read_dosages(&mut stream, manifest.people, dosages))?;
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

fn read_dosages(stream: &mut impl Read, people: usize, dosages: &mut Dosages) -> io::Result<()> {
    let listed = read_u32(stream)?;
    for plane in [&mut dosages.low, &mut dosages.high] {
        plane.clear();
        plane.resize(bits::words_for(people), 0);
        if listed == DENSE {
            stream.read_exact(bytemuck::cast_slice_mut(plane))?;
            plane.iter_mut().for_each(|word| *word = u64::from_le(*word));
        }
    }
    for _ in 0..if listed == DENSE { 0 } else { listed } {
        let entry = read_u32(stream)? as usize;
        if entry >> 2 >= people {
            return Err(io::ErrorKind::InvalidData.into());
        }
        bits::set(&mut dosages.low, entry >> 2, entry & 1 != 0);
        bits::set(&mut dosages.high, entry >> 2, entry & 2 != 0);
    }
    Ok(())
}

/// Most variants are rare, and a list of the people who are not `0/0` is shorter than the planes.
fn write_dosages(out: &mut impl Write, Dosages { low, high }: &Dosages) -> io::Result<()> {
    let either: Vec<u64> = low.iter().zip(high).map(|(low, high)| low | high).collect();
    let listed = bits::count(&either);
    if listed >= 4 * either.len() {
        out.write_all(&DENSE.to_le_bytes())?;
        return low.iter().chain(high).try_for_each(|word| out.write_all(&word.to_le_bytes()));
    }
    out.write_all(&(listed as u32).to_le_bytes())?;
    bits::ones(&either).try_for_each(|person| {
        let code = u32::from(bits::get(low, person)) | u32::from(bits::get(high, person)) << 1;
        out.write_all(&((person as u32) << 2 | code).to_le_bytes())
    })
}

/// Writes the private file: first every variant, then what matching needs.
pub struct Writer(BufWriter<ZipWriter<File>>);

impl Writer {
    pub fn new(file: File) -> io::Result<Self> {
        let mut writer = Self(BufWriter::with_capacity(1 << 20, ZipWriter::new(file)));
        writer.start(VARIANTS).map(|()| writer)
    }

    pub fn push(&mut self, variant: Variant, dosages: &Dosages) -> io::Result<()> {
        writeln!(self.0, "{}", String::from(variant))?;
        write_dosages(&mut self.0, dosages)
    }

    pub fn finish(
        mut self,
        manifest: &Manifest,
        sites: &[Dosages],
        fold_loadings: &[Vec<Point>],
    ) -> io::Result<()> {
        self.start(SITES)?;
        sites.iter().try_for_each(|dosages| write_dosages(&mut self.0, dosages))?;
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
