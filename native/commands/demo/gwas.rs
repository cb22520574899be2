//! A GWAS of an admixed cohort, with one effect that all ancestries share and one that only one has.

use std::f64::consts::LN_10;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use tessera::gwas::step2::{Hit, REPORT_PATH};
use tessera::report::p_value;
use tessera::simulate::admixed::{Cohort, Design, Effect, table};

use super::flags;
use crate::commands::all_steps;
use crate::output::unwritable;
use crate::terminal::Runtime;

const DESIGN: Design =
    Design { people: 5000, chromosomes: 6, variants_per_chromosome: 1000, ancestries: 3, seed: 1 };
const ANCESTRIES: [&str; 3] = ["EUR", "AMR", "AFR"];
const PLANTED: [Effect; 2] = [
    Effect { variant: 1402, ancestry: None, size: 0.3 },
    Effect { variant: 4607, ancestry: Some(2), size: 0.55 },
];

/// Returns what to tell the user.
pub fn run(folder: &Path, runtime: &Runtime) -> Result<String> {
    let (prefix, traits, results) =
        (folder.join("cohort"), folder.join("traits.tsv"), folder.join("results"));
    let mut cohort = Cohort::new(DESIGN);
    let background = cohort.draw_background(2, 0.3);
    let values = cohort.draw_trait(&[&PLANTED[..], &background].concat());
    fs::create_dir_all(folder)
        .and_then(|()| cohort.write(&prefix))
        .and_then(|()| fs::write(&traits, table(DESIGN.people, &[("height", &values)])))
        .with_context(|| unwritable(folder))?;

    let args: all_steps::Args = flags(&[
        ("--plink", &prefix),
        ("--lanc", &prefix.with_added_extension("lanc")),
        ("--ancestries", &ANCESTRIES.join(",")),
        ("--pheno-file", &traits),
        ("--covar-file", &prefix.with_added_extension("covariates.tsv")),
        ("--outdir", &results),
        ("--overwrite", &""),
    ])?;
    let hits = args.run(runtime)?.concat();
    let hits: Vec<&Hit> = hits.iter().filter(|hit| hit.least_log10_p() < 5e-8f64.log10()).collect();
    let planted = |hit: &Hit| PLANTED.iter().find(|effect| Cohort::variant_id(effect.variant) == hit.id);

    let mut text =
        format!("\nGWAS in admixed people: {} people, {} variants\n", DESIGN.people, cohort.calls.len());
    writeln!(
        text,
        "  Found {} of {} planted effects at p < 5e-8:",
        hits.iter().filter_map(|hit| planted(hit)).count(),
        PLANTED.len()
    )?;
    for hit in hits {
        let truth = planted(hit).map_or("not planted".into(), |effect| {
            format!(
                "planted: {} in {}",
                effect.size,
                effect.ancestry.map_or("all", |code| ANCESTRIES[usize::from(code)])
            )
        });
        let effect = |(name, effect): (&&str, &Option<[f64; 2]>)| {
            format!("{name} {:.2}", effect.map_or(f64::NAN, |[beta, _]| beta))
        };
        let effects: Vec<String> = ANCESTRIES.iter().zip(&hit.effects).map(effect).collect();
        writeln!(
            text,
            "    {}  p = {}  {}  ({truth})",
            hit.id,
            p_value(hit.least_log10_p() * LN_10, 1),
            effects.join(", ")
        )?;
    }
    writeln!(text, "  Report:  {}", results.join(REPORT_PATH).display())?;
    writeln!(text, "  Results: {}", results.join("height").display())?;
    Ok(text)
}
