use std::fmt::Write;
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};
use tessera::cases::Association;
use tessera::report::p_value;
use tessera::simulate::study::{Cohort, Study};

use super::flags;
use crate::commands::{cases_associate, cases_prepare, match_controls, page, pool_build};
use crate::output::{Staging, unwritable};
use crate::terminal::Runtime;

const VARIANTS: usize = 8_000;
const CONTROLS: usize = 3_000;
const CASES: Cohort = Cohort { people: 300, population: 0, seed: 1 };
const GENOME_WIDE: f64 = 5e-8;

/// Returns what to tell the user.
pub fn run(folder: &Path, runtime: &Runtime) -> Result<String> {
    let [plink, vcf, pool, summary, local, controls, results, site] =
        ["biobank", "cases.vcf", "pool", "cases.yaml", "local.json", "controls.zip", "results", "page"]
            .map(|name| folder.join(name));
    let basis = pool.join("basis.tsv");

    tracing::info!(
        "Simulating {CONTROLS} controls from three populations, and {} cases from one",
        CASES.people
    );
    let (study, staging) = (Study::new(VARIANTS, 1), Staging::for_folder(folder)?);
    (study.write_pool(&staging.path().join("biobank"), CONTROLS))
        .and_then(|()| {
            study.write_cases(BufWriter::new(File::create(staging.path().join("cases.vcf"))?), CASES)
        })
        .with_context(|| unwritable(folder))?;
    staging.publish()?;

    flags::<pool_build::Args>(&[("--plink", &plink), ("--out", &pool)])?.run(runtime)?;
    flags::<cases_prepare::Args>(&[
        ("--vcf", &vcf),
        ("--basis", &basis),
        ("--out", &summary),
        ("--local", &local),
    ])?
    .run(runtime)?;
    flags::<match_controls::Args>(&[("--pool", &pool), ("--summary", &summary), ("--out", &controls)])?
        .run(runtime)?;
    let association = flags::<cases_associate::Args>(&[
        ("--vcf", &vcf),
        ("--local", &local),
        ("--controls", &controls),
        ("--out", &results),
    ])?
    .run(runtime)?;
    flags::<page::Args>(&[("--out", &site)])?.run(runtime)?;

    let mut text = describe(&study, &association)?;
    writeln!(text, "  Report: {}", results.join("report.html").display())?;
    writeln!(text, "  Page:   {}", site.join("index.html").display())?;
    writeln!(text, "  Sample inputs for the page:")?;
    [vcf, basis, local, controls].iter().try_for_each(|path| writeln!(text, "    {}", path.display()))?;
    Ok(text)
}

fn describe(study: &Study, association: &Association) -> Result<String> {
    let mut text = format!("\nControls without sharing genotypes\n  {}\n", association.explanation());
    let mut hits = association.strongest(usize::MAX);
    hits.retain(|row| row.test.ln_p < GENOME_WIDE.ln());
    let mut found = 0;
    for row in hits {
        let is_planted = study.planted().any(|variant| *variant == row.variant);
        found += usize::from(is_planted);
        let odds_ratio = row.effect.map_or(f64::NAN, |effect| effect.beta.exp());
        let (p, truth) = (p_value(row.test.ln_p, 1), if is_planted { "planted" } else { "not planted" });
        writeln!(text, "    {}  odds ratio {odds_ratio:.2}  p = {p}  ({truth})", row.variant)?;
    }
    writeln!(
        text,
        "  Found {found} of {} planted variants at p < {GENOME_WIDE:e}.",
        study.planted().count()
    )?;
    Ok(text)
}
