//! An [`Association`] as `result.json`, `variants.tsv` and `report.html`.

use std::f64::consts::LN_10;
use std::io::{self, Write};

use super::associate::{Association, Row};
use super::calibration::{MIN_HELD_OUT, Verdict};
use crate::formats::stamp::Format;
use crate::report::{self, Document, Locus, Tone, p_value};
use crate::stats::trend::Effect;

const FORMAT: Format = Format { name: "tessera-result", version: 1, description: "a result" };
const SHOWN_HITS: usize = 20;
const Z_95: f64 = 1.959_963_984_540_054;

impl Association {
    /// The verdict in plain words.
    pub fn explanation(&self) -> String {
        let (lambda, soft) = (self.inflation.lambda, self.limits.soft);
        let judgement = match self.verdict {
            Verdict::Calibrated => {
                format!("Calibrated: λ = {lambda:.3} on common variants not used for matching")
            }
            Verdict::Unverified => format!(
                "Unverified: λ = {lambda:.3}, but fewer than {MIN_HELD_OUT} common variants lie outside the matching \
                 sites, so λ includes those sites and may be too low"
            ),
            Verdict::Inflated => format!(
                "Inflated: λ = {lambda:.3} is above {soft}, so p-values tend to be too small. Cases and controls \
                 differ in ancestry or in how they were genotyped"
            ),
        };
        format!("{judgement}. {} cases were compared with {} controls.", self.cases, self.controls)
    }

    /// The `count` rows with the least p-values, least first.
    pub fn strongest(&self, count: usize) -> Vec<&Row> {
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        rows.sort_by(|a, b| a.test.ln_p.total_cmp(&b.test.ln_p));
        rows.truncate(count);
        rows
    }

    pub fn result_json(&self) -> String {
        FORMAT.to_json(&serde_json::json!({
            "cases": self.cases,
            "controls": self.controls,
            "lambda": self.inflation.lambda,
            "lambda_standard_error": self.inflation.standard_error,
            "lambda_variants": self.inflation.variants,
            "lambda_limits": self.limits,
            "verdict": self.verdict,
            "variants_tested": self.rows.len(),
            "clusters": self.clusters,
            "notes": { "matching": self.matching_notes, "testing": self.testing_notes },
        }))
    }

    pub fn write_variants(&self, mut out: impl Write) -> io::Result<()> {
        writeln!(
            out,
            "CHR\tBP\tREF\tALT\tAF_CASES\tAF_CONTROLS\tBETA\tSE\tP\tCHISQ\tN_CASES\tN_CONTROLS\tTEST\tMATCHING_SITE\tNOTE"
        )?;
        for Row { variant, cases, controls, test, effect, is_matching_site, .. } in &self.rows {
            write!(out, "{}\t{:.6}\t{:.6}\t", variant.fields(), cases.frequency(), controls.frequency())?;
            match effect {
                Some(Effect { beta, standard_error, .. }) => write!(out, "{beta:.6}\t{standard_error:.6}")?,
                None => write!(out, "NA\tNA")?,
            }
            write!(
                out,
                "\t{}\t{:.6}\t{}\t{}",
                p_value(test.ln_p, 5),
                test.chi_square,
                cases.people(),
                controls.people()
            )?;
            let note =
                effect.map_or("no_convergence", |effect| if effect.is_padded { "padded" } else { "." });
            writeln!(out, "\t{}\t{}\t{note}", test_name(test.is_exact), u8::from(*is_matching_site))?;
        }
        out.flush()
    }

    pub fn report_html(&self) -> String {
        let mut document = Document::new("Cases against matched controls");
        self.add_calibration(&mut document);
        self.add_hits(&mut document);
        document.heading("What was skipped or filled in");
        document.subheading("Matching").list(&self.matching_notes);
        document.subheading("Testing").list(&self.testing_notes).paragraph(
            "Only autosomal variants that both the VCF and the controls file name are tested: a variant absent from \
             one side may not have been covered there. Depth and quality filters apply to the cases only, since the \
             pool holds finished calls. Genes are not tested.",
        );
        document.finish()
    }

    fn add_calibration(&self, document: &mut Document) {
        let tone = if self.verdict == Verdict::Calibrated { Tone::Good } else { Tone::Caution };
        let gauges = self.rows.iter().filter(|row| row.counts_toward_lambda);
        let caption =
            format!("The {} common variants behind λ. Most should follow the line.", self.inflation.variants);
        document.heading("Calibration").notice(tone, self.explanation());
        document.figure(&report::qq(gauges.map(minus_log10_p)), caption);
        document.figure(
            &report::qq(self.rows.iter().map(minus_log10_p)),
            "All variants. Rare ones lie below the line.",
        );
        let sets = self.clusters.iter().flat_map(|cluster| {
            cluster.sets.iter().enumerate().map(|(index, set)| {
                let lambda = format!("{:.3} ± {:.3}", set.inflation.lambda, set.inflation.standard_error);
                let used = if cluster.chosen == Some(index) { "used" } else { "" };
                [
                    cluster.name.clone(),
                    cluster.cases.to_string(),
                    set.controls.to_string(),
                    lambda,
                    used.to_owned(),
                ]
            })
        });
        document.table(["Cluster", "Cases", "Controls", "λ ± standard error", "Choice"], sets);
        for cluster in self.clusters.iter().filter(|cluster| cluster.chosen.is_none()) {
            document.notice(Tone::Caution, format!("Left out: {}.", cluster.failure(self.limits)));
        }
    }

    fn add_hits(&self, document: &mut Document) {
        let loci = self.rows.iter().map(|row| Locus {
            chromosome: row.variant.chromosome,
            position: row.variant.position,
            minus_log10_p: minus_log10_p(row),
        });
        let caption = format!("{} variants tested. The line is at p = 5e-8.", self.rows.len());
        document.heading("Variants").figure(&report::manhattan(loci), caption);
        let hits = self.strongest(SHOWN_HITS).into_iter().map(|row| {
            let odds_ratio =
                row.effect.map_or("NA".to_owned(), |Effect { beta, standard_error, is_padded }| {
                    let [ratio, low, high] = [0.0, -Z_95, Z_95].map(|z| (beta + z * standard_error).exp());
                    format!("{ratio:.2} ({low:.2} to {high:.2}){}", if is_padded { ", padded" } else { "" })
                });
            let [cases, controls] = [row.cases, row.controls].map(|side| format!("{:.4}", side.frequency()));
            let test = test_name(row.test.is_exact).to_owned();
            [row.variant.to_string(), cases, controls, odds_ratio, p_value(row.test.ln_p, 1), test]
        });
        document.table(
            ["Variant", "ALT in cases", "ALT in controls", "Odds ratio (95% interval)", "p", "Test"],
            hits,
        );
    }
}

fn minus_log10_p(row: &Row) -> f64 {
    -row.test.ln_p / LN_10
}

fn test_name(is_exact: bool) -> &'static str {
    if is_exact { "exact" } else { "trend" }
}
