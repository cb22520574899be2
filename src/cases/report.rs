//! An [`Association`] as `report.html`: first whether it can be trusted, and only then the hits.

use std::f64::consts::LN_10;

use super::associate::Association;
use super::calibration::Verdict;
use super::genes::MAIN_RARITY;
use super::variants::Row;
use crate::genome::{Class, RARITIES};
use crate::report::{self, Document, Locus, Plot, Tone, p_value};

const SHOWN_HITS: usize = 20;
const SHOWN_GENES: usize = 10;

impl Association {
    pub fn report_html(&self) -> String {
        let mut document = Document::new("Cases against matched controls");
        self.add_calibration(&mut document);
        self.add_gene_calibration(&mut document);
        self.add_hits(&mut document);
        self.add_genes(&mut document);
        self.add_power(&mut document);
        document.heading("What was skipped or filled in");
        document.subheading("Matching").list(&self.matching_notes);
        document.subheading("Testing").list(&self.testing_notes).paragraph(
            "Only the chromosomes 1 to 22 are tested. A variant that one side lacks is tested only where that side \
             is known to have been sequenced.",
        );
        document.finish()
    }

    fn add_gene_calibration(&self, document: &mut Document) {
        let is_calibrated =
            self.genes.as_ref().is_ok_and(|genes| genes.synonymous.is_calibrated == Some(true));
        document.subheading("Rare variants");
        document.notice(if is_calibrated { Tone::Good } else { Tone::Caution }, self.gene_explanation());
        if self.genes.is_ok() {
            let plot = report::qq(self.genes_by_p(Class::Synonymous).iter().map(|row| -row.ln_p / LN_10));
            document.figure(&plot, "Synonymous burden by gene. Points should lie on or below the line.");
        }
    }

    fn add_genes(&self, document: &mut Document) {
        let Ok(genes) = &self.genes else { return };
        let [shared, all] = genes.intervals;
        document.heading("Genes").paragraph(format!(
            "Carriers of variants with a gnomAD frequency of at most {}%, in the {shared} of the pool's {all} intervals \
             that both sides cover well. genes.tsv has the other frequencies.",
            100.0 * RARITIES[MAIN_RARITY]
        ));
        for (class, title) in [(Class::Truncating, "Protein-truncating"), (Class::Missense, "Missense")] {
            let rows = self.genes_by_p(class);
            let level = p_value((0.05 / rows.len().max(1) as f64).ln(), 1);
            let caption = format!("Among {} genes, p below {level} is significant.", rows.len());
            document.subheading(title).figure(&report::qq(rows.iter().map(|row| -row.ln_p / LN_10)), caption);
            let cells = rows.iter().take(SHOWN_GENES).map(|row| {
                let [cases, controls] =
                    [0, 1].map(|side| format!("{} of {}", row.burdens[side].carriers, row.people[side]));
                let [fisher, proxecat] =
                    [row.ln_p, row.ln_p_proxecat.unwrap_or(f64::NAN)].map(|ln_p| p_value(ln_p, 1));
                [row.label(), cases, controls, format!("{:.2}", row.odds_ratio), fisher, proxecat]
            });
            document.table(["Gene", "Cases", "Controls", "Odds ratio", "p", "p by ProxECAT"], cells);
        }
    }

    fn add_power(&self, document: &mut Document) {
        let power = self.power();
        document.heading("What this study could find").paragraph(
            "The chance that a risk variant reaches p < 5e-8. Where it is low, finding nothing rules nothing out.",
        );
        let header = power.odds_ratios.map(|ratio| format!("Odds ratio {ratio}"));
        let rows = power.frequencies.iter().zip(&power.chances).map(|(frequency, chances)| {
            let cells = chances.iter().map(|chance| format!("{:.0}%", 100.0 * chance));
            [format!("{}%", 100.0 * frequency)].into_iter().chain(cells)
        });
        document.table(["Frequency in controls".to_owned()].into_iter().chain(header), rows);
    }

    fn add_calibration(&self, document: &mut Document) {
        let tone = if self.verdict == Verdict::Calibrated { Tone::Good } else { Tone::Caution };
        let caption =
            format!("The {} common variants behind λ. Most should follow the line.", self.inflation.variants);
        document.heading("Calibration").notice(tone, self.explanation());
        document.paragraph(
            "Nearly all variants have nothing to do with the disease, so they should not differ between cases and \
             controls. λ measures how much they do: 1 is ideal, and more means false findings.",
        );
        document.figure(&self.qq_plot(), caption);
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
            document.notice(Tone::Caution, cluster.left_out(self.limits));
        }
    }

    /// Of the variants behind λ.
    pub fn qq_plot(&self) -> Plot {
        report::qq(self.rows.iter().filter(|row| row.counts_toward_lambda).map(minus_log10_p))
    }

    pub fn manhattan_plot(&self) -> Plot {
        report::manhattan(self.rows.iter().map(|row| Locus {
            chromosome: row.variant.chromosome,
            position: row.variant.position,
            minus_log10_p: minus_log10_p(row),
        }))
    }

    fn add_hits(&self, document: &mut Document) {
        let caption = format!("{} variants tested. The line is at p = 5e-8.", self.rows.len());
        document.heading("Variants").figure(&self.manhattan_plot(), caption);
        let hits = self.strongest(SHOWN_HITS).into_iter().map(|row| {
            let [cases, controls] =
                [row.cases.frequency(), row.control_frequency].map(|side| format!("{side:.4}"));
            [
                row.variant.to_string(),
                cases,
                controls,
                row.describe_odds_ratio(),
                p_value(row.test.ln_p, 1),
                row.describe_test(),
            ]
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
