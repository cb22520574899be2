use std::fs::{self, File};
use std::io::{BufReader, BufWriter};
use std::path::PathBuf;

use anyhow::{Context, Result};
use tessera::cases::{self, Association, Named, Verdict};
use tessera::formats::controls::Controls;
use tessera::formats::local::LocalRecord;
use tessera::formats::text::open_file;
use tessera::stats::inflation::Limits;

use crate::input::open_cases;
use crate::output::{Staging, ensure_not_input, unwritable};
use crate::terminal::Runtime;

const RESULTS: [&str; 4] = ["result.json", "variants.tsv", "genes.tsv", "report.html"];

/// Test the cases against the matched controls
#[derive(clap::Args)]
#[command(after_help = "Example: tessera cases associate --vcf cases.vcf.gz --local local.json \
    --controls controls.zip --out results\n\nExits with code 3 if no set of controls passes λ.")]
pub struct Args {
    /// The files that `cases prepare` read
    #[arg(long, value_name = "FILE", num_args = 1.., required = true)]
    vcf: Vec<PathBuf>,
    /// The record that `cases prepare` wrote
    #[arg(long, value_name = "FILE")]
    local: PathBuf,
    /// The pool holder's controls.zip
    #[arg(long, value_name = "FILE")]
    controls: PathBuf,
    /// The folder for result.json, variants.tsv, genes.tsv and report.html
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Take the largest set of controls whose λ is at most this, or else the one with the least λ
    #[arg(long, value_name = "LAMBDA", default_value_t = Limits::DEFAULT.soft, value_parser = lambda)]
    soft_lambda: f64,
    /// Accept no set whose λ is above this, or within two standard errors (at most 0.05) below it
    #[arg(long, value_name = "LAMBDA", default_value_t = Limits::DEFAULT.hard, value_parser = lambda)]
    hard_lambda: f64,
}

fn lambda(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|lambda| (1.0..f64::INFINITY).contains(lambda))
        .ok_or("expected a number of 1 or more")
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<Association> {
        for name in RESULTS {
            ensure_not_input(
                &self.out.join(name),
                self.vcf.iter().chain([&self.local, &self.controls]).map(PathBuf::as_path),
            )?;
        }
        let staging = Staging::for_folder(&self.out)?;
        let [local_name, controls_name] =
            [&self.local, &self.controls].map(|path| path.display().to_string());
        let local = LocalRecord::read(&local_name, open_file(&self.local)?)?;
        let controls = Controls::read(&controls_name, BufReader::new(open_file(&self.controls)?))?;
        let association = cases::associate(
            open_cases(&self.vcf, &runtime.progress)?,
            Named { file: &local_name, content: &local },
            Named { file: &controls_name, content: &controls },
            Limits { soft: self.soft_lambda, hard: self.hard_lambda },
        )?;

        let [result, variants, genes, report] = RESULTS.map(|name| staging.path().join(name));
        fs::write(result, association.result_json())
            .and_then(|()| association.write_variants(BufWriter::new(File::create(variants)?)))
            .and_then(|()| association.write_genes(BufWriter::new(File::create(genes)?)))
            .and_then(|()| fs::write(report, association.report_html()))
            .with_context(|| unwritable(&self.out))?;
        staging.publish()?;
        association.testing_notes.iter().for_each(|note| tracing::info!("{note}"));
        match &association.genes {
            Ok(genes) if genes.synonymous.is_calibrated != Some(true) => {
                tracing::warn!("{}", association.gene_explanation())
            }
            _ => tracing::info!("{}", association.gene_explanation()),
        }
        for cluster in association.clusters.iter().filter(|cluster| cluster.chosen.is_none()) {
            tracing::warn!("{}", cluster.left_out(association.limits));
        }
        match association.verdict {
            Verdict::Calibrated => tracing::info!("{}", association.explanation()),
            _ => tracing::warn!("{}", association.explanation()),
        }
        tracing::info!("Open {}", self.out.join("report.html").display());
        Ok(association)
    }
}
