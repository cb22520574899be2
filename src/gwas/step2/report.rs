//! A run's `report.html`.

use std::f64::consts::LN_10;

use rayon::prelude::*;

use super::tally::{DIFFERENCE_TEST, Distribution, Hit, JOINT_TESTS, Tally, TraitTally};
use super::{Correction, Step2, TestKind};
use crate::formats::results::Status;
use crate::gwas::{Notes, Trait, TraitKind};
use crate::report::{Document, Plot, forest, manhattan, p_value, qq_ranked};

/// How many of a trait's hits get a forest plot.
const FORESTS: usize = 3;

impl Step2<'_> {
    pub(super) fn report(&self, tally: &Tally, notes: &Notes) -> String {
        let (started, tests) = (std::time::Instant::now(), self.test_names());
        let mut document = Document::new("Association with local ancestry");
        document.paragraph(self.describe_model());

        document.heading("Calibration").paragraph(
            "λ is the median chi-square over its expected value. It is near 1 when the tests are calibrated, and rises with \
             confounding, relatedness or many true effects. HOM gives all ancestries one effect, HET gives each its own, CCT \
             combines those two, and HET_VS_HOM asks whether the effects differ.",
        );
        // A test that is made only where another's p is small has no null distribution.
        let is_selected = |name: &str| name == DIFFERENCE_TEST && self.options.het_threshold < 1.0;
        let lambda = |(name, test): (&&str, &Distribution)| {
            test.lambda().filter(|_| !is_selected(name)).map_or("NA".into(), |lambda| format!("{lambda:.3}"))
        };
        let row = |(each, tally): (&Trait, &TraitTally)| {
            let cases = if self.cohort.kind == TraitKind::Binary {
                format!(" ({} cases)", each.cases())
            } else {
                String::new()
            };
            let start = [each.name.clone(), format!("{}{cases}", each.people()), tally.rows.to_string()];
            start.into_iter().chain(tests.iter().zip(&tally.tests).map(lambda)).collect::<Vec<_>>()
        };
        let header = ["Trait", "People", "Variants"]
            .map(String::from)
            .into_iter()
            .chain(tests.iter().map(|test| format!("λ {test}")));
        document.table(header, self.cohort.traits.iter().zip(&tally.traits).map(row));

        document.heading("What was skipped, and why").list(notes.all());
        let reasons = Status::UNTESTED.map(|status| format!("Effects NA: {}", status.reason()));
        let header = ["Trait", "Variants with too few minor alleles for any test"]
            .map(String::from)
            .into_iter()
            .chain(reasons);
        let row = |(each, of_trait): (&Trait, &TraitTally)| {
            let counts = [self.sites() as u64 - tally.calls.monomorphic - of_trait.rows]
                .into_iter()
                .chain(of_trait.untested);
            [each.name.clone()].into_iter().chain(counts.map(|count| count.to_string()))
        };
        document.table(header, self.cohort.traits.iter().zip(&tally.traits).map(row));

        let plot = |test: &Distribution| {
            [manhattan(test.loci(&self.map).into_iter()), qq_ranked(test.total(), test.ranked())]
        };
        let plots: Vec<Vec<[Plot; 2]>> =
            tally.traits.par_iter().map(|tally| tally.tests.iter().map(plot).collect()).collect();
        for ((each, tally), plots) in self.cohort.traits.iter().zip(&tally.traits).zip(plots) {
            document.heading(&each.name);
            self.add_hits(&mut document, &tally.hits);
            for ((name, test), [along_genome, qq]) in
                tests.iter().zip(&tally.tests).zip(plots).filter(|((_, test), _)| test.total() > 0)
            {
                document.subheading(format!("{}: {name}", each.name));
                document.figure(&along_genome, format!("{} tests. The line is at p = 5e-8.", test.total()));
                if !is_selected(name) {
                    document.figure(&qq, format!("λ = {}", lambda((name, test))));
                }
            }
        }
        tracing::debug!("The report took {:.3} s", started.elapsed().as_secs_f64());
        document.finish()
    }

    fn test_names(&self) -> Vec<&str> {
        JOINT_TESTS
            .into_iter()
            .chain(self.ancestry.names.iter().map(String::as_str))
            .chain([DIFFERENCE_TEST])
            .collect()
    }

    fn describe_model(&self) -> String {
        let test = if self.options.test == TestKind::Wald { "Wald" } else { "Score" };
        let (kind, correction) = match (self.cohort.kind, self.options.correction) {
            (TraitKind::Quantitative, _) => ("quantitative", "Effects are in each trait's units"),
            (_, Correction::None) => {
                ("binary", "P-values are not corrected for rare cases. Effects are log odds ratios")
            }
            (_, Correction::Saddlepoint) => {
                ("binary", "Small p-values are saddlepoint ones. Effects are log odds ratios")
            }
            (_, Correction::Firth) => (
                "binary",
                "Small p-values are saddlepoint ones, and their effects Firth's. Effects are log odds ratios",
            ),
        };
        let with = |is_used: bool| if is_used { "with" } else { "without" };
        let covariates = if self.cohort.covariate_names.is_empty() {
            "none".into()
        } else {
            self.cohort.covariate_names.join(", ")
        };
        format!(
            "{test} tests of {} variants against {kind} traits, {} adjustment for local ancestry ({}) and {} whole-genome \
             predictions. Covariates: {covariates}. {correction}, per ALT allele.",
            self.sites(),
            with(self.options.adjusts_for_ancestry),
            self.ancestry.names.join(", "),
            with(!self.predictions.is_empty()),
        )
    }

    fn add_hits(&self, document: &mut Document, hits: &[Hit]) {
        if hits.is_empty() {
            document.paragraph("No variant has p below 1e-3.");
            return;
        }
        let row = |hit: &Hit| {
            let p_values =
                hit.log10_p.map(|log10_p| p_value(log10_p.map_or(f64::NAN, |log10_p| log10_p * LN_10), 1));
            [hit.id.clone(), format!("{}:{}", hit.chromosome, hit.position), hit.alleles.join(">")]
                .into_iter()
                .chain(p_values)
        };
        document.paragraph("The strongest variants, at least 500 kb apart:");
        document.table(["ID", "Position", "REF>ALT", "p HOM", "p HET", "p HET_VS_HOM"], hits.iter().map(row));
        for hit in hits.iter().take(FORESTS) {
            let names = self.ancestry.names.iter().map(String::as_str).chain(["HOM"]);
            let effects: Vec<(&str, Option<[f64; 2]>)> = names.zip(hit.effects.iter().copied()).collect();
            document.figure(
                &forest(&effects),
                format!("{} at {}:{}, with 95% intervals", hit.id, hit.chromosome, hit.position),
            );
        }
    }
}
