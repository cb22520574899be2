//! The page's built-in example: simulated cases, and what a simulated pool answers them.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use tessera::simulate::study::Study;
use tracing::subscriber::{NoSubscriber, with_default};

use crate::commands::demo::flags;
use crate::commands::{cases_prepare, match_controls, pool_build};
use crate::terminal::Runtime;

const VARIANTS: usize = 2_400;
/// The other variants are left for λ to be verified on.
const MATCHING_SITES: usize = 900;
const CONTROLS: usize = 1_600;
/// Cases by population: two clusters, and two outliers.
const CASES: [usize; 3] = [130, 50, 2];
const FILES: [&str; 4] = ["cases.vcf", "basis.tsv", "local.json", "controls.zip"];

pub fn files(runtime: &Runtime) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let folder = tempfile::tempdir()?;
    with_default(NoSubscriber::new(), || write(folder.path(), runtime))?;
    FILES.into_iter().map(|name| Ok((name, std::fs::read(folder.path().join(name))?))).collect()
}

fn write(folder: &Path, runtime: &Runtime) -> Result<()> {
    let [vcf, basis, local, controls] = FILES.map(|name| folder.join(name));
    let [plink, sites, summary] = ["biobank", "sites.txt", "cases.yaml"].map(|name| folder.join(name));
    let study = Study::new(VARIANTS, 1);
    study.write_pool(&plink, CONTROLS)?;
    let populations = CASES.iter().enumerate().flat_map(|(population, &people)| vec![population; people]);
    study.write_mixed_cases(BufWriter::new(File::create(&vcf)?), &Vec::from_iter(populations), 1)?;
    let ids = (0..MATCHING_SITES).map(|site| format!("snp{}\n", site * VARIANTS / MATCHING_SITES));
    std::fs::write(&sites, String::from_iter(ids))?;

    flags::<pool_build::Args>(&[("--plink", &plink), ("--sites", &sites), ("--out", &folder)])?
        .run(runtime)?;
    flags::<cases_prepare::Args>(&[
        ("--vcf", &vcf),
        ("--basis", &basis),
        ("--out", &summary),
        ("--local", &local),
    ])?
    .run(runtime)?;
    flags::<match_controls::Args>(&[("--pool", &folder), ("--summary", &summary), ("--out", &controls)])?
        .run(runtime)
}
