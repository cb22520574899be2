//! The tests against the controls, as the page shows and saves them.

use js_sys::Function;
use serde_json::json;
use wasm_bindgen::prelude::*;
use web_sys::File;

use super::file::{open, open_cases};
use super::table::{self, Column};
use crate::cases::{self, Association, GeneRow, Named, Row};
use crate::formats::controls::Controls;
use crate::formats::local::LocalRecord;
use crate::genome::RARITIES;
use crate::report::p_value;
use crate::stats::inflation::Limits;

#[wasm_bindgen]
pub struct Results(Association);

#[wasm_bindgen]
impl Results {
    /// `progress` is called with the number of bytes of each read from `cases`.
    #[wasm_bindgen(constructor)]
    pub fn new(cases: Vec<File>, local: &File, controls: &File, progress: Function) -> Result<Self, JsError> {
        let (local_name, controls_name) = (local.name(), controls.name());
        let local = LocalRecord::read(&local_name, open(local)?)?;
        let controls = Controls::read(&controls_name, open(controls)?)?;
        Ok(Self(cases::associate(
            open_cases(cases, progress)?,
            Named { file: &local_name, content: &local },
            Named { file: &controls_name, content: &controls },
            Limits::DEFAULT,
        )?))
    }

    pub fn overview(&self) -> String {
        let Self(association) = self;
        let clusters = association.clusters.iter().map(|choice| match choice.set() {
            Some(set) => format!(
                "{}: {} cases, {} controls, λ = {:.3} ± {:.3}",
                choice.name, choice.cases, set.controls, set.inflation.lambda, set.inflation.standard_error
            ),
            None => choice.left_out(association.limits),
        });
        json!({
            "verdict": association.verdict,
            "explanation": association.explanation(),
            "clusters": Vec::from_iter(clusters),
            "notes": association.testing_notes,
            "genes": {
                "are_tested": association.genes.is_ok(),
                "are_calibrated": association.genes.as_ref().is_ok_and(|genes| genes.synonymous.is_calibrated == Some(true)),
                "explanation": association.gene_explanation(),
            },
            "power": association.power(),
            "qq": association.qq_plot().svg(),
            "manhattan": association.manhattan_plot().svg(),
        })
        .to_string()
    }

    pub fn variants(&self, query: &str) -> Result<String, JsError> {
        // A search for 3:100 must not find 13:100.
        let matches = |row: &Row, search: &str| {
            let (name, search) =
                (row.variant.to_string().to_lowercase(), search.trim_start_matches("chr").replace(',', ""));
            name.find(&search).is_some_and(|start| start == 0 || !search.contains(':'))
        };
        Ok(table::page(&self.0.rows, &VARIANT_COLUMNS, &serde_json::from_str(query)?, matches))
    }

    pub fn genes(&self, query: &str) -> Result<String, JsError> {
        let rows = self.0.genes.as_ref().map_or(&[][..], |genes| &genes.rows);
        let matches = |row: &GeneRow, search: &str| {
            format!("{} {}", row.gene, row.class.name()).to_lowercase().contains(search)
        };
        Ok(table::page(rows, &GENE_COLUMNS, &serde_json::from_str(query)?, matches))
    }

    /// One of the files that `cases associate` writes.
    pub fn file(&self, name: &str) -> Result<Vec<u8>, JsError> {
        let mut bytes = Vec::new();
        match name {
            "result.json" => bytes = self.0.result_json().into(),
            "report.html" => bytes = self.0.report_html().into(),
            "variants.tsv" => self.0.write_variants(&mut bytes)?,
            "genes.tsv" => self.0.write_genes(&mut bytes)?,
            _ => return Err(JsError::new(&format!("there is no result named {name}"))),
        }
        Ok(bytes)
    }
}

const VARIANT_COLUMNS: [Column<Row>; 6] = [
    Column { title: "Variant", text: |row| row.variant.to_string(), key: None },
    Column { title: "p-value", text: |row| p_value(row.test.ln_p, 1), key: Some(|row| row.test.ln_p) },
    Column {
        title: "Odds ratio (95% interval)",
        text: Row::describe_odds_ratio,
        key: Some(|row| row.effect.map_or(f64::NAN, |effect| effect.beta)),
    },
    Column {
        title: "Frequency in cases",
        text: |row| format!("{:.4}", row.cases.frequency()),
        key: Some(|row| row.cases.frequency()),
    },
    Column {
        title: "Frequency in controls",
        text: |row| format!("{:.4}", row.control_frequency),
        key: Some(|row| row.control_frequency),
    },
    Column { title: "Test", text: Row::describe_test, key: Some(|row| row.test.is_exact.into()) },
];

const GENE_COLUMNS: [Column<GeneRow>; 8] = [
    Column { title: "Gene", text: |row| row.label(), key: None },
    Column { title: "p-value", text: |row| p_value(row.ln_p, 1), key: Some(|row| row.ln_p) },
    Column {
        title: "Class",
        text: |row| row.class.name().to_owned(),
        key: Some(|row| (row.class as u8).into()),
    },
    Column {
        title: "Frequency up to",
        text: |row| RARITIES[row.rarity].to_string(),
        key: Some(|row| row.rarity as f64),
    },
    Column {
        title: "Carriers in cases",
        text: |row| carriers(row, 0),
        key: Some(|row| row.burdens[0].carriers.into()),
    },
    Column {
        title: "Carriers in controls",
        text: |row| carriers(row, 1),
        key: Some(|row| row.burdens[1].carriers.into()),
    },
    Column {
        title: "Odds ratio",
        text: |row| format!("{:.2}", row.odds_ratio),
        key: Some(|row| row.odds_ratio),
    },
    Column {
        title: "p by ProxECAT",
        text: |row| p_value(row.ln_p_proxecat.unwrap_or(f64::NAN), 1),
        key: Some(|row| row.ln_p_proxecat.unwrap_or(f64::NAN)),
    },
];

fn carriers(row: &GeneRow, side: usize) -> String {
    format!("{} of {}", row.burdens[side].carriers, row.people[side])
}
