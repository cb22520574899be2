//! A simulated exome study whose sides differ in depth and capture: `cargo bench --bench matching_exome`.
//!
//! Fails unless synonymous burden is calibrated, the planted gene comes first, and platform matching returns
//! at least 95% controls of the cases' kit.

mod matching_support;

use std::fs::{self, File};
use std::io::BufWriter;

use anyhow::{Context, Result, ensure};
use matching_support::tessera;
use tessera::formats::controls::Controls;
use tessera::simulate::exome::{Exome, People};

const GENES: usize = 600;
const CONTROLS: usize = 2_400;
const CASES: usize = 400;

fn main() -> Result<()> {
    let (scratch, exome) = (tempfile::tempdir()?, Exome::new(GENES, 11));
    let (folder, mut is_sound) = (scratch.path(), true);
    exome.write(BufWriter::new(File::create(folder.join("pool.vcf"))?), People::Controls(CONTROLS))?;
    fs::write(folder.join("pool.bed"), exome.regions(&[0, 1]))?;
    tessera(folder, "pool build --vcf pool.vcf --regions pool.bed --out pool")?;

    println!("| Cases | Controls | Of the cases' kit | Synonymous ratio | Synonymous λ | First gene | p |");
    println!("|---|---|---|---|---|---|---|");
    for (kit, flags) in [
        (2, "--regions cases.bed"),
        (2, ""),
        (0, "--regions cases.bed --platform"),
        (1, "--regions cases.bed --platform"),
    ] {
        exome.write(
            BufWriter::new(File::create(folder.join("cases.vcf"))?),
            People::Cases { people: CASES, kit },
        )?;
        fs::write(folder.join("cases.bed"), exome.regions(&[kit]))?;
        let cases = "--vcf cases.vcf --local local.json";
        tessera(folder, &format!("cases prepare {cases} --basis pool/basis.tsv --out cases.yaml {flags}"))?;
        tessera(folder, "match --pool pool --summary cases.yaml --out controls.zip")?;
        tessera(folder, &format!("cases associate {cases} --controls controls.zip --out results"))?;

        let result: serde_json::Value =
            serde_json::from_reader(File::open(folder.join("results/result.json"))?)?;
        let controls = Controls::read("controls.zip", File::open(folder.join("controls.zip"))?)?;
        let tracer = controls.variants.iter().position(|variant| variant.position == Exome::TRACER_POSITION);
        let chosen = result["clusters"][0]["chosen"].as_u64().context("no set was chosen")? as usize;
        let of_kit_1 = 2.0 * controls.counts(tracer.context("no tracer")?)[chosen].frequency();
        let same_kit = [1.0 - of_kit_1, of_kit_1, 0.0][kit];

        let genes = fs::read_to_string(folder.join("results/genes.tsv"))?;
        let rows = genes.lines().map(|line| line.split('\t').collect::<Vec<_>>());
        let tests = rows.filter_map(|row| Some((row[10].parse::<f64>().ok()?, row[0], row[1])));
        let (p, gene, class) = tests.min_by(|a, b| a.0.total_cmp(&b.0)).context("no gene was tested")?;
        let synonymous = &result["genes"]["synonymous"];
        let [ratio, lambda, error] = ["/ratio", "/inflation/lambda", "/inflation/standard_error"]
            .map(|path| synonymous.pointer(path).and_then(|number| number.as_f64()).unwrap_or(f64::NAN));
        println!(
            "| kit {kit} {flags} | {} | {:.1}% | {ratio:.3} | {lambda:.2} ± {error:.2} | {gene}, {class} | {p:.0e} |",
            result["controls"],
            100.0 * same_kit
        );
        is_sound &= (ratio - 1.0).abs() < 0.1 && (lambda - 1.0).abs() < 3.0 * error;
        is_sound &= (gene, class) == (Exome::PLANTED_GENE, "truncating") && (kit == 2 || same_kit >= 0.95);
    }
    ensure!(is_sound, "a check failed");
    Ok(())
}
