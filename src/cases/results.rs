//! An [`Association`] in words, and as `result.json`, `variants.tsv` and `genes.tsv`.

use std::io::{self, Write};

use serde::Serialize;

use super::associate::Association;
use super::calibration::{MIN_HELD_OUT, Verdict};
use super::genes::{GeneRow, MAIN_RARITY};
use super::variants::Row;
use crate::formats::stamp::Format;
use crate::formats::tsv::text_cell;
use crate::genome::{Class, RARITIES};
use crate::report::p_value;
use crate::stats::power::power;
use crate::stats::tails::Z_95;
use crate::stats::trend::Effect;

const FORMAT: Format = Format { name: "tessera-result", version: 1, description: "a result" };

/// The chance of finding a risk allele at p < `level`, by its frequency in controls and its odds ratio.
#[derive(Serialize)]
pub struct Power {
    pub level: f64,
    pub frequencies: [f64; 5],
    pub odds_ratios: [f64; 6],
    /// A row for each frequency.
    pub chances: [Vec<f64>; 5],
}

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
            Verdict::Inflated => {
                format!(
                    "Inflated: λ = {lambda:.3} is above {soft}, so p-values tend to be too small. {}",
                    self.likely_cause()
                )
            }
        };
        let untested = match self.untested {
            0 => String::new(),
            count => format!(
                " Rare variants that many cases have but that could not be tested: {count}; see what was skipped."
            ),
        };
        format!("{judgement}. {} cases were compared with {} controls.{untested}", self.cases, self.controls)
    }

    /// Ancestry moves frequencies both ways, while calling that misses or invents alleles moves them one way.
    fn likely_cause(&self) -> &'static str {
        let gauges = self.rows.iter().filter(|row| row.counts_toward_lambda);
        let signed = |row: &Row| {
            row.test.chi_square.sqrt().min(3.0).copysign(row.cases.frequency() - row.control_frequency)
        };
        let lean = gauges.map(signed).sum::<f64>() / self.inflation.variants as f64;
        match () {
            _ if self.inflation.lambda - 2.0 * self.inflation.standard_error <= 1.0 => {
                "With so few common variants, this may be chance"
            }
            _ if lean * lean >= (self.inflation.lambda - 1.0) / 4.0 => {
                "The likely cause is sequencing or calling, since one side has more ALT alleles throughout: try \
                 --platform, or stricter limits on DP and GQ if the pool allows them"
            }
            _ => {
                "The likely cause is ancestry that the pool matches only roughly: try splitting or excluding mixed clusters"
            }
        }
    }

    /// Whether gene tests can be trusted, in plain words.
    pub fn gene_explanation(&self) -> String {
        let synonymous = match &self.genes {
            Ok(genes) => genes.synonymous,
            Err(cause) => return format!("There are no gene tests: {cause}."),
        };
        let lambda = synonymous
            .inflation
            .map(|found| format!(", and λ = {:.2} ± {:.2} over genes", found.lambda, found.standard_error));
        let figures = format!(
            "the cases have {:.2} times the controls' rare synonymous alleles{}",
            synonymous.ratio,
            lambda.unwrap_or_default()
        );
        match synonymous.is_calibrated {
            Some(true) => format!("Gene tests are calibrated: {figures}."),
            Some(false) => format!(
                "Gene tests cannot be trusted: {figures}, though such alleles should be harmless. The likely cause is \
                 that the two sides were sequenced, called or filtered differently. Try --platform, or stricter limits \
                 on DP and GQ if the pool allows them; meanwhile, rely on ProxECAT."
            ),
            None => "Gene tests are unverified: there are too few rare synonymous alleles to check them."
                .to_owned(),
        }
    }

    /// The `count` rows with the least p-values, least first.
    pub fn strongest(&self, count: usize) -> Vec<&Row> {
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        rows.sort_by(|a, b| a.test.ln_p.total_cmp(&b.test.ln_p));
        rows.truncate(count);
        rows
    }

    /// One class's tests of variants at a gnomAD frequency of 0.1% or less, least p-value first.
    pub fn genes_by_p(&self, class: Class) -> Vec<&GeneRow> {
        let rows = self.genes.iter().flat_map(|genes| &genes.rows);
        let mut rows: Vec<&GeneRow> =
            rows.filter(|row| row.class == class && row.rarity == MAIN_RARITY).collect();
        rows.sort_by(|a, b| a.ln_p.total_cmp(&b.ln_p));
        rows
    }

    /// For one variant at 5e-8, as if the clusters were one.
    pub fn power(&self) -> Power {
        let (level, frequencies, odds_ratios) =
            (5e-8, [0.001, 0.01, 0.05, 0.2, 0.5], [1.5, 2.0, 3.0, 5.0, 10.0, 20.0]);
        let chances =
            frequencies.map(|frequency| power(self.cases, self.controls, frequency, &odds_ratios, level));
        Power { level, frequencies, odds_ratios, chances }
    }

    pub fn result_json(&self) -> String {
        let genes = self.genes.as_ref().ok();
        FORMAT.to_json(&serde_json::json!({
            "cases": self.cases,
            "controls": self.controls,
            "lambda": self.inflation.lambda,
            "lambda_standard_error": self.inflation.standard_error,
            "lambda_variants": self.inflation.variants,
            "lambda_limits": self.limits,
            "verdict": self.verdict,
            "explanation": self.explanation(),
            "variants_tested": self.rows.len(),
            "genes": {
                "tested": genes.map_or(0, |genes| genes.rows.chunk_by(|a, b| a.gene == b.gene).count()),
                "synonymous": genes.map(|genes| genes.synonymous),
                "explanation": self.gene_explanation(),
            },
            "power": self.power(),
            "clusters": self.clusters,
            "notes": { "matching": self.matching_notes, "testing": self.testing_notes },
        }))
    }

    pub fn write_variants(&self, mut out: impl Write) -> io::Result<()> {
        writeln!(
            out,
            "CHR\tBP\tREF\tALT\tAF_CASES\tAF_CONTROLS\tBETA\tSE\tP\tCHISQ\tN_CASES\tN_CONTROLS\tTEST\tMATCHING_SITE\tNOTE"
        )?;
        for row @ Row { variant, cases, controls, test, effect, is_matching_site, is_bound, .. } in &self.rows
        {
            write!(out, "{}\t{:.6}\t{:.6}\t", variant.fields(), cases.frequency(), row.control_frequency)?;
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
            let note = match effect {
                _ if *is_bound => "bound",
                None => "no_convergence",
                Some(effect) if effect.is_padded => "padded",
                Some(_) => ".",
            };
            writeln!(out, "\t{}\t{}\t{note}", row.test_name(), u8::from(*is_matching_site))?;
        }
        out.flush()
    }

    /// Only the header if there are no gene tests.
    pub fn write_genes(&self, mut out: impl Write) -> io::Result<()> {
        writeln!(
            out,
            "GENE\tCLASS\tMAX_AF\tN_CASES\tN_CONTROLS\tCARRIERS_CASES\tCARRIERS_CONTROLS\tALLELES_CASES\tALLELES_CONTROLS\t\
             OR\tP\tP_PROXECAT\tNOTE"
        )?;
        for row in self.genes.iter().flat_map(|genes| &genes.rows) {
            let GeneRow { gene, class, rarity, people: [cases, controls], burdens: [own, theirs], .. } = row;
            write!(out, "{}\t{}\t{}\t{cases}\t{controls}", text_cell(gene), class.name(), RARITIES[*rarity])?;
            write!(out, "\t{}\t{}\t{}\t{}", own.carriers, theirs.carriers, own.alleles, theirs.alleles)?;
            let [fisher, proxecat] =
                [row.ln_p, row.ln_p_proxecat.unwrap_or(f64::NAN)].map(|ln_p| p_value(ln_p, 5));
            writeln!(
                out,
                "\t{:.4}\t{fisher}\t{proxecat}\t{}",
                row.odds_ratio,
                if row.is_partial { "partial" } else { "." }
            )?;
        }
        out.flush()
    }
}

impl Row {
    fn test_name(&self) -> &'static str {
        if self.test.is_exact { "exact" } else { "trend" }
    }

    pub fn describe_test(&self) -> String {
        self.test_name().to_owned() + if self.is_bound { ", upper bound" } else { "" }
    }

    /// With its 95% interval.
    pub fn describe_odds_ratio(&self) -> String {
        self.effect.map_or("NA".to_owned(), |Effect { beta, standard_error, is_padded }| {
            let [ratio, low, high] = [0.0, -Z_95, Z_95].map(|z| (beta + z * standard_error).exp());
            format!("{ratio:.2} ({low:.2} to {high:.2}){}", if is_padded { ", padded" } else { "" })
        })
    }
}
