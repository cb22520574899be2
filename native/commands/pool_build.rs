use std::fs::{DirBuilder, File};
use std::io::BufWriter;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tessera::controls::{self, BuildOptions};
use tessera::formats::plink::Fileset;
use tessera::formats::pool::{BASIS_FILE, PRIVATE_FILE};
use tessera::formats::text::Lines;
use tessera::genome::Build;

use crate::output::{Staging, create_private, ensure_not_input, unwritable};
use crate::terminal::Runtime;

/// Build a pool of controls, and the basis to publish
#[derive(clap::Args)]
#[command(after_help = "Example: tessera pool build --plink biobank --build GRCh38 --out pool")]
pub struct Args {
    /// The controls' .pgen or .bed fileset, without its extension
    #[arg(long, value_name = "PREFIX")]
    plink: PathBuf,
    /// The matching sites, one variant ID a line [default: chosen by frequency, call rate and LD]
    #[arg(long, value_name = "IDS")]
    sites: Option<PathBuf>,
    /// GRCh37 or GRCh38, so that a VCF of another build is refused by name [default: from the .pvar's header]
    #[arg(long)]
    build: Option<Build>,
    /// Controls are only released in fixed groups of at least this many
    #[arg(long, value_name = "N", default_value = "10")]
    cell_size: NonZeroUsize,
    /// Variants with fewer carriers in the whole pool are never released
    #[arg(long, value_name = "N", default_value = "3")]
    min_count: NonZeroU32,
    /// The pool's folder. Only its basis.tsv is public
    #[arg(long, value_name = "POOL")]
    out: PathBuf,
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let (basis_path, private_path) = (self.out.join(BASIS_FILE), self.out.join(PRIVATE_FILE));
        ensure_not_input(&basis_path, self.sites.as_deref())?;
        let fileset = Fileset::open(&self.plink)?;
        let options = BuildOptions {
            sites: self.sites.as_deref().map(Lines::open).transpose()?,
            build: self.build,
            cell_size: self.cell_size.get(),
            min_count: self.min_count.get(),
        };
        let staging = Staging::for_folder(&self.out)?;
        let private =
            create_private(&staging.path().join(PRIVATE_FILE)).with_context(|| unwritable(&private_path))?;
        let name = private_path.display().to_string();
        let built = controls::build(&fileset, options, (&name, private), runtime.simd, &runtime.progress)?;
        File::create(staging.path().join(BASIS_FILE))
            .and_then(|file| built.basis.write(BufWriter::new(file)))
            .and_then(|()| create_private_folder(&self.out))
            .with_context(|| unwritable(&basis_path))?;
        staging.publish()?;
        built.notes.iter().for_each(|note| tracing::info!("{note}"));
        tracing::info!("Give {} to the clinics. The rest of the folder is private", basis_path.display());
        Ok(())
    }
}

/// A folder that exists keeps its permissions, since it may hold other things.
fn create_private_folder(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
