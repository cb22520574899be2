use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;
use tessera::controls::{self, BuildOptions, Sites, Source};
use tessera::formats::basis::Basis;
use tessera::formats::bed;
use tessera::formats::plink::Fileset;
use tessera::formats::pool::{BASIS_FILE, PRIVATE_FILE};
use tessera::formats::summary::Tier;
use tessera::formats::text::Lines;
use tessera::genome::Build;

use crate::input::open_vcf;
use crate::output::{Staging, create_private, create_private_folder, ensure_not_input, unwritable};
use crate::terminal::Runtime;

/// Build a pool of controls, and the basis to publish
#[derive(clap::Args)]
#[command(after_help = "Example: tessera pool build --plink biobank --build GRCh38 --out pool")]
pub struct Args {
    /// The controls' .pgen or .bed fileset, without its extension
    #[arg(long, value_name = "PREFIX", required_unless_present = "vcf", conflicts_with_all = ["vcf", "tiers"])]
    plink: Option<PathBuf>,
    /// Or their joint-called VCF or BCF: one file, or one per chromosome
    #[arg(long, value_name = "FILE", num_args = 1..)]
    vcf: Vec<PathBuf>,
    /// The limits on a VCF's calls that clinics can choose from. The basis is fitted at the first. Counts
    /// at two tiers differ by single people's calls, so give each clinic only one
    #[arg(long, value_name = "DP:GQ", value_delimiter = ',', default_value = "10:20")]
    tiers: Vec<Tier>,
    /// Where the controls were sequenced, an exon a line. Gene tests need it
    #[arg(long, value_name = "BED")]
    regions: Option<PathBuf>,
    /// Use only the people with these IDs, one a line, and skip the search for relatives
    #[arg(long, value_name = "IDS")]
    unrelated: Option<PathBuf>,
    /// Adopt this published basis in place of fitting one
    #[arg(long, value_name = "FILE", conflicts_with = "sites")]
    basis: Option<PathBuf>,
    /// The matching sites, one variant ID a line [default: chosen by frequency, call rate and LD]
    #[arg(long, value_name = "IDS")]
    sites: Option<PathBuf>,
    /// GRCh37 or GRCh38, so that a VCF of another build is refused by name [default: from the .pvar's header]
    #[arg(long)]
    build: Option<Build>,
    /// Controls are only released in fixed groups of at least this many
    #[arg(long, value_name = "N", default_value_t = BuildOptions::default().cell_size)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    cell_size: usize,
    /// Variants with fewer carriers in the whole pool are never released
    #[arg(long, value_name = "N", default_value_t = BuildOptions::default().min_count)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    min_count: u32,
    /// The pool's folder. Only its basis.tsv is public
    #[arg(long, value_name = "POOL")]
    out: PathBuf,
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let (basis_path, private_path) = (self.out.join(BASIS_FILE), self.out.join(PRIVATE_FILE));
        let inputs =
            [&self.sites, &self.basis, &self.regions, &self.unrelated].into_iter().flatten().chain(&self.vcf);
        for output in [&basis_path, &private_path] {
            ensure_not_input(output, inputs.clone().map(PathBuf::as_path))?;
        }
        let options = BuildOptions {
            sites: match (&self.sites, &self.basis) {
                (Some(ids), _) => Sites::Listed(Lines::open(ids)?),
                (_, Some(basis)) => Sites::Adopted(Basis::read(Lines::open(basis)?)?),
                _ => Sites::Chosen,
            },
            unrelated: self.unrelated.as_deref().map(Lines::open).transpose()?,
            regions: self
                .regions
                .as_deref()
                .map(|path| bed::read(Lines::open_compressed(path)?))
                .transpose()?,
            build: self.build,
            cell_size: self.cell_size,
            min_count: self.min_count,
        };
        let staging = Staging::for_folder(&self.out)?;
        let source = match &self.plink {
            Some(prefix) => Source::from_plink(Fileset::open(prefix)?)?,
            None => {
                let spool = tempfile::tempfile_in(staging.path()).with_context(|| unwritable(&self.out))?;
                Source::from_vcfs(
                    self.vcf.iter().map(|path| open_vcf(path, &runtime.progress)),
                    self.tiers,
                    spool,
                )?
            }
        };
        let private =
            create_private(&staging.path().join(PRIVATE_FILE)).with_context(|| unwritable(&private_path))?;
        let name = private_path.display().to_string();
        let built = controls::build(&source, options, (&name, private), runtime.simd, &runtime.progress)?;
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
