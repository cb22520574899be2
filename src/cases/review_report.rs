//! A [`Review`] as HTML.

use super::review::{Reason, Review};
use crate::formats::local::LocalRecord;
use crate::report::{Document, Tone, scatter};

impl Review {
    /// The review as a page of its own. It names people.
    pub fn report_html(&self, local: &LocalRecord) -> String {
        let mut document = Document::new("Quality control of the cases");
        document.notice(Tone::Caution, "This report names the cases. Keep it at the clinic.");
        let mut groups: Vec<(String, Vec<usize>)> = self
            .clusters
            .list()
            .iter()
            .map(|cluster| (cluster.name.clone(), cluster.members.clone()))
            .collect();
        let outliers =
            (0..self.people.len()).filter(|&person| self.people[person].dropped == Some(Reason::Outlier));
        groups.push(("outliers".to_owned(), outliers.collect()));
        groups.retain(|(_, members)| !members.is_empty());
        document.heading("Ancestry");
        for axes in [[0, 1], [2, 3]] {
            let place = |&person: &usize| axes.map(|axis| self.people[person].coordinates[axis]);
            let series: Vec<_> =
                groups.iter().map(|(name, members)| (&**name, members.iter().map(place).collect())).collect();
            let labels = axes.map(|axis| format!("component {}", axis + 1));
            document.figure(&scatter(&series, labels), "Each point is a person.");
        }
        document.heading("What was used, skipped or filled in").list(&local.notes);
        if !local.dropped.is_empty() {
            let rows = local.dropped.iter().map(|dropped| [&dropped.person, &dropped.reason]);
            document.heading("Who was left out").table(["Person", "Reason"], rows);
        }
        document.finish()
    }
}
