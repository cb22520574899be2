//! Step 2's results: a row per variant and trait, as Parquet, TSV or GWAS-SSF.
//!
//! `columns` is the one list of what a row holds. A run writes its results in parts, which
//! `assemble` turns into the files that users see.

mod columns;
mod part;
mod ssf;
mod text;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use self::columns::Columns;
pub use self::part::PartWriter;
pub use self::ssf::Study;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    Tsv,
    Ssf,
}

/// One ALT allele of one record of a genotype file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Site {
    pub record: u32,
    pub alternate: u32,
}

/// Whether an effect was tested and, if not, why.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Tested,
    Rare,
    Collinear,
    Diverged,
}

impl Status {
    pub const UNTESTED: [Self; 3] = [Self::Rare, Self::Collinear, Self::Diverged];

    pub fn reason(self) -> &'static str {
        match self {
            Self::Tested => "",
            Self::Rare => "too few minor alleles",
            Self::Collinear => "explained by covariates or ancestry",
            Self::Diverged => "no convergence",
        }
    }
}

/// What is known of the ALT allele on the haplotypes of one ancestry, or of all. NaN stands for NA.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub frequency: f64,
    pub case_frequency: f64,
    pub control_frequency: f64,
    /// The share of haplotypes that have this ancestry.
    pub share: f64,
    pub beta: f64,
    pub standard_error: f64,
    pub log10_p: f64,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Row {
    pub site: Site,
    pub people: u32,
    pub degrees: u32,
    pub homogeneous: Estimate,
    pub log10_p_heterogeneous: f64,
    pub log10_p_combined: f64,
    pub log10_p_difference: f64,
    pub is_converged: bool,
}

/// One trait's rows for some consecutive variants.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub rows: Vec<Row>,
    /// Those of the first row's ancestries, then of the second's, and so on.
    pub estimates: Vec<Estimate>,
}

impl Rows {
    pub fn iter(&self) -> impl Iterator<Item = (&Row, &[Estimate])> + Clone {
        let ancestries = self.estimates.len().checked_div(self.rows.len()).unwrap_or(1);
        self.rows.iter().zip(self.estimates.chunks_exact(ancestries))
    }
}

/// How a run's rows are laid out in files.
pub struct Layout {
    pub format: Format,
    pub columns: Columns,
    pub traits: Vec<String>,
    /// A folder per trait; otherwise all traits share files, which then have a column `phenotype`.
    pub is_partitioned: bool,
}

impl Layout {
    /// How many files a part has.
    fn streams(&self) -> usize {
        if self.is_partitioned { self.traits.len() } else { 1 }
    }

    /// The folders that hold results, relative to the output folder.
    pub fn folders(&self) -> Vec<PathBuf> {
        // A path would take these as more than a letter, and readers of Parquet pass over folders that start
        // with the last two. Arrow decodes the escapes when it reads folder names as a column.
        let escape = |(index, letter): (usize, char)| {
            let is_special = letter.is_ascii_control()
                || "/\\%:*?\"<>|".contains(letter)
                || (index == 0 && "._".contains(letter));
            if is_special { format!("%{:02X}", u32::from(letter)) } else { letter.into() }
        };
        let folder = |name: &String| PathBuf::from(name.char_indices().map(escape).collect::<String>());
        if self.is_partitioned { self.traits.iter().map(folder).collect() } else { vec![PathBuf::new()] }
    }
}

fn stream_path(part: &Path, stream: usize) -> PathBuf {
    part.join(stream.to_string())
}

/// Builds the final files in `folder` from the folders of all `parts`. `studies` has an entry per trait.
pub fn assemble(layout: &Layout, parts: &[PathBuf], studies: &[Study], folder: &Path) -> io::Result<()> {
    for (stream, name) in layout.folders().iter().enumerate() {
        let folder = folder.join(name);
        fs::create_dir_all(&folder)?;
        let pieces = parts.iter().map(|part| stream_path(part, stream));
        if layout.format == Format::Parquet {
            for (index, piece) in pieces.enumerate() {
                let target = folder.join(format!("part-{index:06}.parquet"));
                // The part stays whole until everything is in place. Not every file system has links.
                fs::hard_link(&piece, &target).or_else(|_| fs::copy(&piece, &target).map(drop))?;
            }
            continue;
        }
        let path = folder.join(if layout.format == Format::Ssf { "ssf.tsv" } else { "results.tsv" });
        let mut file = File::create(&path)?;
        file.write_all(text::header(layout).as_bytes())?;
        for piece in pieces {
            io::copy(&mut File::open(piece)?, &mut file)?;
        }
        if layout.format == Format::Ssf {
            studies[stream].write_beside(&path)?;
        }
    }
    Ok(())
}
