//! The flags and files that `step1`, `step2` and `all-steps` share. The flags are agricola's.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use tessera::formats::plink::Fileset;
use tessera::formats::table::{Table, read_list};
use tessera::formats::text::Lines;
use tessera::gwas::{CaseCoding, Cohort, CohortSources, Genotypes, MinusNine, Notes, TraitKind};
use tessera::simd::Simd;

use crate::terminal::one_of;

#[derive(clap::Args)]
#[command(next_help_heading = "Inputs", args_override_self = true)]
pub struct Inputs {
    /// A .pgen (or, for step 1, a .bed) without its extension. Repeat for a file per chromosome
    #[arg(long, value_name = "PREFIX", required_unless_present = "plink_list")]
    plink: Vec<PathBuf>,
    /// A file of such prefixes, one per line
    #[arg(long, value_name = "FILE", conflicts_with = "plink")]
    plink_list: Option<PathBuf>,
    /// A table of traits, with a column IID
    #[arg(long, value_name = "FILE")]
    pheno_file: PathBuf,
    /// A trait to analyse. Repeat for more [default: all]
    #[arg(long, value_name = "NAME")]
    pheno: Vec<String>,
    /// A file of traits to analyse, one per line
    #[arg(long, value_name = "FILE", conflicts_with = "pheno")]
    pheno_list: Option<PathBuf>,
    /// Quantitative or binary traits
    #[arg(long, default_value = "qt", value_parser = one_of([("qt", TraitKind::Quantitative), ("bt", TraitKind::Binary)]))]
    trait_type: TraitKind,
    /// Controls and cases are 0 and 1, or 1 and 2 with 0 missing [default: as each trait's values show]
    #[arg(long, value_parser = one_of([("01", CaseCoding::ZeroOne), ("12", CaseCoding::OneTwo)]))]
    case_coding: Option<CaseCoding>,
    /// What -9 and -999 mean in a quantitative trait or a covariate [default: they are an error]
    #[arg(long, value_parser = one_of([("missing", MinusNine::Missing), ("value", MinusNine::Value)]))]
    minus_nine: Option<MinusNine>,
    /// A table of covariates, with a column IID
    #[arg(long, value_name = "FILE")]
    covar_file: Option<PathBuf>,
    /// A covariate to adjust for. Repeat for more [default: all]
    #[arg(long, value_name = "NAME", requires = "covar_file")]
    covar: Vec<String>,
    /// A file of covariates to adjust for, one per line
    #[arg(long, value_name = "FILE", conflicts_with = "covar", requires = "covar_file")]
    covar_list: Option<PathBuf>,
    /// A covariate whose numbers are categories; one of words always is. Repeat for more
    #[arg(long, value_name = "NAME", requires = "covar_file")]
    catcovar: Vec<String>,
    /// A file of categorical covariates, one per line
    #[arg(long, value_name = "FILE", conflicts_with = "catcovar", requires = "covar_file")]
    catcovar_list: Option<PathBuf>,
    /// The people to analyse, an IID (or FID and IID) per line [default: all]
    #[arg(long, value_name = "FILE")]
    samples_file: Option<PathBuf>,
    /// Memory to stay within, such as 8GB; a bare number is MB [default: 80% of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory, help_heading = "Running")]
    memory: Option<u64>,
    #[command(flatten)]
    ignored: JaxFlags,
}

/// agricola's tuning flags, which mean nothing here.
#[derive(clap::Args)]
struct JaxFlags {
    #[arg(long, hide = true)]
    backend: Option<String>,
    #[arg(long, hide = true)]
    memory_mode: Option<String>,
    #[arg(long, hide = true, alias = "no-double-precision")]
    double_precision: bool,
    #[arg(long, hide = true, alias = "no-prune-blocks")]
    prune_blocks: bool,
}

impl JaxFlags {
    fn mention(&self) {
        let flags = [
            ("--backend", self.backend.is_some()),
            ("--memory-mode", self.memory_mode.is_some()),
            ("--double-precision", self.double_precision),
            ("--prune-blocks", self.prune_blocks),
        ];
        let given: Vec<&str> =
            flags.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag).collect();
        if !given.is_empty() {
            tracing::info!("Ignored, since tessera needs no such tuning: {}", given.join(", "));
        }
    }
}

fn parse_memory(text: &str) -> Result<u64, String> {
    text.parse()
        .map(|megabytes: u32| ByteSize::mb(megabytes.into()))
        .or_else(|_| text.parse())
        .map(|size| size.as_u64())
}

pub fn read_optional_list(path: Option<&Path>) -> Result<Option<Vec<String>>> {
    Ok(path.map(|path| read_list(Lines::open(path)?)).transpose()?)
}

/// The values of a repeated flag, or the lines of the file that stands for it.
pub fn given_or_listed<T: Clone + From<String>>(given: &[T], list: Option<&Path>) -> Result<Vec<T>> {
    Ok(read_optional_list(list)?
        .map_or_else(|| given.to_vec(), |lines| lines.into_iter().map(T::from).collect()))
}

impl Inputs {
    pub fn load(&self, keeps_unmeasured: bool, simd: Simd, notes: &mut Notes) -> Result<(Cohort, Genotypes)> {
        self.ignored.mention();
        let prefixes = given_or_listed(&self.plink, self.plink_list.as_deref())?;
        let read_table = |path: &PathBuf| Table::read(Lines::open(path)?);
        let (first, (traits, covariates)) = rayon::join(
            || Fileset::open(&prefixes[0]),
            || {
                rayon::join(
                    || read_table(&self.pheno_file),
                    || self.covar_file.as_ref().map(read_table).transpose(),
                )
            },
        );
        let (first, traits, covariates) = (first?, traits?, covariates?);
        let keep = read_optional_list(self.samples_file.as_deref())?;
        let sources = CohortSources {
            genotyped: &first.people,
            keep: keep.as_deref(),
            traits: &traits,
            trait_names: &given_or_listed(&self.pheno, self.pheno_list.as_deref())?,
            kind: self.trait_type,
            case_coding: self.case_coding,
            minus_nine: self.minus_nine,
            keeps_unmeasured,
            covariates: covariates.as_ref(),
            covariate_names: &given_or_listed(&self.covar, self.covar_list.as_deref())?,
            categorical_names: &given_or_listed(&self.catcovar, self.catcovar_list.as_deref())?,
        };
        let cohort = Cohort::assemble(&sources, simd, notes)?;
        let others = prefixes[1..].iter().map(|prefix| Fileset::open(prefix));
        let genotypes = Genotypes::new([Ok(first)].into_iter().chain(others), &cohort)?;
        Ok((cohort, genotypes))
    }

    pub fn memory_bytes(&self) -> u64 {
        self.memory.unwrap_or_else(|| {
            let system = System::new_with_specifics(
                RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
            );
            system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) / 5 * 4
        })
    }

    /// The files that a result might be about to replace.
    pub fn tables(&self) -> impl Iterator<Item = &Path> {
        [Some(&self.pheno_file), self.covar_file.as_ref()].into_iter().flatten().map(PathBuf::as_path)
    }
}
