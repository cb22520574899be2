//! The cases from reading to the summary. The files are read once, however often the user changes the review.

use js_sys::Function;
use serde::Deserialize;
use serde_json::json;
use wasm_bindgen::prelude::*;
use web_sys::File;

use super::file::{open, open_cases};
use super::table::{self, Column};
use crate::cases::{Cluster, Cohort, Coverage, Person, Review, Sharing, Thresholds};
use crate::formats::basis::Basis;
use crate::formats::text::Lines;
use crate::formats::{bed, bgzf, summary};
use crate::simd::Simd;
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Edit {
    Merge { id: u32, other: u32 },
    Split { id: u32 },
    Rename { id: u32, name: String },
    Exclude { id: u32, is_excluded: bool },
}

#[wasm_bindgen]
pub struct Preparation {
    cohort: Cohort,
    sharing: Sharing,
    /// `None` while no limits that were tried leave enough people and sites.
    review: Option<Review>,
}

#[wasm_bindgen]
impl Preparation {
    /// `progress` is called with the number of bytes of each read from `cases`.
    #[wasm_bindgen(constructor)]
    pub fn new(
        cases: Vec<File>,
        basis: &File,
        regions: Option<File>,
        missing_as_reference: bool,
        platform: bool,
        progress: Function,
    ) -> Result<Self, JsError> {
        let basis = Basis::read(lines(basis)?)?;
        let regions = regions.map(|file| bed::read(lines(&file)?)).transpose()?;
        let cohort =
            Cohort::read(open_cases(cases, progress)?, basis, Coverage { regions, missing_as_reference })?;
        Ok(Self { cohort, sharing: Sharing { counts: false, platform }, review: None })
    }

    /// The defaults, at a tier that the pool has.
    pub fn first_thresholds(&self) -> Result<String, JsError> {
        let (basis, mut thresholds) = (self.cohort.basis(), Thresholds::DEFAULT);
        if let Some(tier) = basis.tiers.first().filter(|_| basis.tier(thresholds.filters).is_err()) {
            (thresholds.filters.min_dp, thresholds.filters.min_gq) = (tier.min_dp, tier.min_gq);
        }
        Ok(serde_json::to_string(&thresholds)?)
    }

    /// Finds the clusters afresh. Limits that fail change nothing.
    pub fn review(&mut self, thresholds: &str) -> Result<(), JsError> {
        self.review = Some(self.cohort.review(serde_json::from_str(thresholds)?, Simd::best())?);
        Ok(())
    }

    /// An edit that fails changes nothing.
    pub fn edit(&mut self, edit: &str) -> Result<(), JsError> {
        let clusters = &mut self.review.as_mut().ok_or_else(unreviewed)?.clusters;
        match serde_json::from_str(edit)? {
            Edit::Merge { id, other } => clusters.merge(id, other)?,
            Edit::Split { id } => clusters.split(id).map(drop)?,
            Edit::Rename { id, name } => clusters.rename(id, &name)?,
            Edit::Exclude { id, is_excluded } => clusters.exclude(id, is_excluded)?,
        }
        Ok(())
    }

    /// The review, with its summary or the reason why it allows none.
    pub fn state(&self) -> Result<String, JsError> {
        let review = self.review.as_ref().ok_or_else(unreviewed)?;
        let summary = match self.cohort.prepare(review, self.sharing) {
            Ok(prepared) => json!({
                "fields": fields(&prepared.yaml),
                "local": prepared.local.to_json(),
                "report": review.report_html(&prepared.local),
                "notes": prepared.local.notes,
                "sites": prepared.summary.variants.len(),
            }),
            Err(error) => json!({ "refusal": error.to_string() }),
        };
        let reasons = review.people.iter().map(|person| person.dropped.as_ref().map(ToString::to_string));
        Ok(json!({
            "review": review,
            "reasons": Vec::from_iter(reasons),
            "min_cluster_size": summary::Cluster::MIN_SIZE,
            "summary": summary,
        })
        .to_string())
    }

    pub fn people(&self, query: &str) -> Result<String, JsError> {
        let review = self.review.as_ref().ok_or_else(unreviewed)?;
        let mut rows = Vec::from_iter(review.people.iter().map(|person| Row { person, cluster: None }));
        for cluster in review.clusters.list() {
            cluster.members.iter().for_each(|&person| rows[person].cluster = Some(cluster));
        }
        let columns: [Column<Row>; 3] = [
            Column { title: "Person", text: |row| row.person.name.clone(), key: None },
            Column { title: "Outcome", text: |row| row.outcome(), key: Some(|row| row.rank()) },
            Column {
                title: "Call rate",
                text: |row| format!("{:.3}", row.person.call_rate),
                key: Some(|row| row.person.call_rate),
            },
        ];
        let matches = |row: &Row, search: &str| {
            [&row.person.name, &row.outcome()].iter().any(|text| text.to_lowercase().contains(search))
        };
        Ok(table::page(&rows, &columns, &serde_json::from_str(query)?, matches))
    }
}

fn unreviewed() -> JsError {
    JsError::new("the cases have not passed quality control yet")
}

struct Row<'a> {
    person: &'a Person,
    cluster: Option<&'a Cluster>,
}

impl Row<'_> {
    fn outcome(&self) -> String {
        match (&self.person.dropped, self.cluster) {
            (Some(reason), _) => format!("Left out: {reason}"),
            (None, Some(cluster)) if !cluster.is_excluded => format!("Used, in {}", cluster.name),
            (None, _) => "Left out: you excluded their cluster".to_owned(),
        }
    }

    /// Those left out come first.
    fn rank(&self) -> f64 {
        self.cluster.map_or(-1.0, |cluster| if cluster.is_excluded { 0.0 } else { cluster.id.into() })
    }
}

fn lines(file: &File) -> Result<Lines<'static>> {
    let text = bgzf::open(open(file)?).map_err(|cause| Error::in_file(file.name(), cause))?;
    Ok(Lines::new(file.name(), text))
}

/// Each top-level key with its lines. Together they are the whole text, so the page can hide nothing of it.
fn fields(yaml: &str) -> Vec<(&str, String)> {
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in yaml.split_inclusive('\n') {
        match fields.last_mut() {
            Some((_, text)) if !line.starts_with(char::is_alphabetic) => text.push_str(line),
            _ => fields.push((line.split_once(':').map_or("", |(key, _)| key), line.to_owned())),
        }
    }
    fields
}
