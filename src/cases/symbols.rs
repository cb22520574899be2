//! Genes that the two sides name differently, as releases of an annotation do. Each name alone would be a
//! gene that one side has no variants in.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::tables::Tables;
use super::variants::such_as;
use crate::genome::Annotation;

/// For names that only the cases use, those that only the pool uses in the same intervals.
pub struct Symbols<'a> {
    others: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// Both sides' names, where they do not pair off.
    ambiguous: BTreeSet<&'a str>,
}

fn names(annotation: &Annotation) -> impl Iterator<Item = &str> {
    annotation.genes.iter().map(|(gene, _)| &**gene)
}

impl<'a> Symbols<'a> {
    pub fn new(tables: &'a Tables) -> Self {
        let (controls, annotations) = (tables.controls, &tables.cases.annotations);
        let in_cases: HashSet<&str> = annotations.iter().flatten().flat_map(names).collect();
        let in_pool: HashSet<&str> = controls
            .annotations
            .iter()
            .flat_map(names)
            .chain(controls.genes.keys().map(String::as_str))
            .collect();
        let mut by_interval = HashMap::<usize, BTreeSet<&str>>::new();
        for (gene, rows) in controls.genes.iter().filter(|(gene, _)| !in_cases.contains(gene.as_str())) {
            for interval in rows.iter().filter_map(|row| row.interval) {
                by_interval.entry(interval).or_default().insert(gene);
            }
        }
        let mut others = BTreeMap::<&str, BTreeSet<&str>>::new();
        for (variant, annotation) in annotations.iter().enumerate() {
            for own in annotation.iter().flat_map(names).filter(|own| !in_pool.contains(own)) {
                if let Some(theirs) =
                    tables.interval_of(variant).and_then(|interval| by_interval.get(&interval))
                {
                    others.entry(own).or_default().extend(theirs);
                }
            }
        }
        let mut claims = HashMap::<&str, usize>::new();
        others.values().flatten().for_each(|theirs| *claims.entry(theirs).or_default() += 1);
        let unpaired =
            others.extract_if(.., |_, theirs| theirs.iter().map(|name| claims[name]).sum::<usize>() > 1);
        let ambiguous = unpaired.flat_map(|(own, theirs)| theirs.into_iter().chain([own])).collect();
        Self { others, ambiguous }
    }

    pub fn in_pool(&self, gene: &'a str) -> &'a str {
        self.others.get(gene).and_then(BTreeSet::first).unwrap_or(&gene)
    }

    pub fn is_ambiguous(&self, gene: &str) -> bool {
        self.ambiguous.contains(gene)
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let renamed = self.others.keys().map(|own| format!("{own} as {}", self.in_pool(own)));
        let ambiguous = self.ambiguous.iter().map(ToString::to_string);
        such_as("Genes tested under the pool's name", renamed)
            .into_iter()
            .chain(such_as("Overlapping genes that the pool names otherwise, skipped", ambiguous))
    }
}
