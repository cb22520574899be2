use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tessera::cases::{Clusters, Cohort, Coverage, Prepared, Sharing, Thresholds};
use tessera::formats::basis::Basis;
use tessera::formats::bed;
use tessera::formats::summary::Filters;
use tessera::formats::text::Lines;

use crate::input::open_cases;
use crate::output::{Staging, create_private, ensure_not_input, unwritable};
use crate::terminal::{Runtime, parse_probability};

/// Summarise the cases' ancestry for a pool holder, without their genotypes
#[derive(clap::Args)]
#[command(after_help = "Example: tessera cases prepare --vcf cases.vcf.gz --basis basis.tsv \
    --out cases.yaml --local local.json")]
pub struct Args {
    /// The cases' VCF, BCF or gVCF files: one, or one per chromosome or per person
    #[arg(long, value_name = "FILE", num_args = 1.., required = true)]
    vcf: Vec<PathBuf>,
    /// The pool's basis.tsv
    #[arg(long, value_name = "FILE")]
    basis: PathBuf,
    /// The summary to send to the pool holder
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The record that stays with you. It names the cases, and `cases associate` needs it
    #[arg(long, value_name = "FILE")]
    local: PathBuf,
    /// Where every case was sequenced. Inside, a site without a record is 0/0; outside, none is used
    #[arg(long, value_name = "BED")]
    regions: Option<PathBuf>,
    /// Also write a report of quality control, with plots of the clusters. It names the cases
    #[arg(long, value_name = "HTML")]
    report: Option<PathBuf>,
    /// Ask for controls from the cases' sequencing platform. The summary then tells roughly where they have calls
    #[arg(long)]
    platform: bool,
    /// Write SCoRe's own format, for its portal. Its genotype counts show whether a known person is a case
    #[arg(long, conflicts_with = "platform")]
    with_counts: bool,
    /// Calls with less depth are missing
    #[arg(long, value_name = "N", default_value_t = Filters::DEFAULT.min_dp, value_parser = clap::value_parser!(u32).range(..=255))]
    min_dp: u32,
    /// Calls with a lower genotype quality are missing
    #[arg(long, value_name = "N", default_value_t = Filters::DEFAULT.min_gq, value_parser = clap::value_parser!(u32).range(..=255))]
    min_gq: u32,
    /// Sites and people with a lower call rate are dropped
    #[arg(long, value_name = "RATE", default_value_t = Filters::DEFAULT.min_call_rate, value_parser = parse_probability)]
    min_call_rate: f64,
    /// Read ./. as 0/0. Only for merged single-sample VCFs in which every site was covered in everyone
    #[arg(long)]
    missing_as_reference: bool,
    /// Of two people with a higher kinship, one is dropped. The default is the second degree; 0.5 keeps all
    #[arg(long, value_name = "KINSHIP", default_value_t = Thresholds::DEFAULT.max_kinship, value_parser = parse_probability)]
    max_kinship: f64,
    /// People this many standard deviations from their cluster are dropped; inf keeps all
    #[arg(long, value_name = "SD", default_value_t = Thresholds::DEFAULT.outlier_sd, value_parser = positive)]
    outlier_sd: f64,
    #[command(flatten)]
    edits: Edits,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Clusters, changed in this order")]
struct Edits {
    /// Divide this cluster in two
    #[arg(long, value_name = "ID")]
    split: Vec<u32>,
    /// Move the second cluster into the first
    #[arg(long, value_name = "ID", num_args = 2)]
    merge: Vec<u32>,
    /// Call a cluster by this name in your reports
    #[arg(long, value_name = "ID=NAME", value_parser = naming)]
    name: Vec<(u32, String)>,
    /// Leave this cluster out
    #[arg(long, value_name = "ID")]
    exclude: Vec<u32>,
}

impl Edits {
    fn apply(&self, clusters: &mut Clusters) -> tessera::Result<()> {
        self.split.iter().try_for_each(|&id| clusters.split(id).map(drop))?;
        self.merge.chunks(2).try_for_each(|pair| clusters.merge(pair[0], pair[1]))?;
        self.name.iter().try_for_each(|(id, name)| clusters.rename(*id, name))?;
        self.exclude.iter().try_for_each(|&id| clusters.exclude(id, true))
    }
}

fn naming(text: &str) -> Result<(u32, String), &'static str> {
    let parsed = text.split_once('=').and_then(|(id, name)| Some((id.parse().ok()?, name.to_owned())));
    parsed.ok_or("expected a cluster's number and its name, such as 1=Finnish")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&number| number > 0.0).ok_or("expected a number above 0")
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let outputs: Vec<&PathBuf> = [&self.out, &self.local].into_iter().chain(&self.report).collect();
        for (index, output) in outputs.iter().enumerate() {
            let inputs = self.vcf.iter().chain([&self.basis]).chain(&self.regions);
            ensure_not_input(output, inputs.map(PathBuf::as_path))?;
            for earlier in &outputs[..index] {
                ensure!(
                    final_place(earlier)? != final_place(output)?,
                    "{}: two results must be two files, since only --out may be shared",
                    output.display()
                );
            }
        }
        let staged = outputs.iter().map(|output| Staging::for_file(output)).collect::<Result<Vec<_>>>()?;

        let basis = Basis::read(Lines::open(&self.basis)?)?;
        let regions =
            self.regions.as_deref().map(|path| bed::read(Lines::open_compressed(path)?)).transpose()?;
        let coverage = Coverage { regions, missing_as_reference: self.missing_as_reference };
        let cohort = Cohort::read(open_cases(&self.vcf, &runtime.progress)?, basis, coverage)?;
        let filters = Filters { min_dp: self.min_dp, min_gq: self.min_gq, min_call_rate: self.min_call_rate };
        let thresholds = Thresholds { filters, max_kinship: self.max_kinship, outlier_sd: self.outlier_sd };
        let mut review = cohort.review(thresholds, runtime.simd)?;
        self.edits.apply(&mut review.clusters)?;
        let Prepared { yaml, local, .. } =
            cohort.prepare(&review, Sharing { counts: self.with_counts, platform: self.platform })?;

        std::fs::write(&staged[0].1, yaml).with_context(|| unwritable(&self.out))?;
        let private =
            [local.to_json()].into_iter().chain(self.report.iter().map(|_| review.report_html(&local)));
        for (text, ((_, path), output)) in private.zip(staged.iter().zip(&outputs).skip(1)) {
            let written = create_private(path).and_then(|mut file| file.write_all(text.as_bytes()));
            written.with_context(|| unwritable(output))?;
        }
        Staging::publish_all(staged.into_iter().rev().map(|(staging, _)| staging), || Ok(()))?;
        local.notes.iter().for_each(|note| tracing::info!("{note}"));
        if self.with_counts {
            tracing::warn!(
                "With counts, anyone who has a person's genotypes can tell whether they are a case"
            );
        }
        tracing::info!("Send {} to the pool holder. Keep {} here", self.out.display(), self.local.display());
        Ok(())
    }
}

/// Where a file that need not exist yet will be, whichever way its folder is spelled.
fn final_place(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    Ok(folder.zip(path.file_name()).map_or(path.clone(), |(folder, name)| folder.join(name)))
}
