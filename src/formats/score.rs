//! SCoRe's own summary, as SVDFunctions 1.22 writes and reads it. It holds the cases' genotype counts.

use std::fmt::Write;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::stamp::Fingerprint;
use super::summary::{Cluster, Filters, Summary};
use super::tree::Tree;
use crate::genome::{Counts, Variant};
use crate::linalg::{COMPONENTS, Point, moments, principal_axes};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "title")]
    _title: IgnoredAny,
    #[serde(rename = "version")]
    _version: IgnoredAny,
    #[serde(rename = "salt")]
    _salt: IgnoredAny,
    hierarchy: Node,
    variants: Vec<Variant>,
    population: Vec<Population>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Node {
    cluster: Option<Leaf>,
    split: Option<Box<Split>>,
}

#[derive(Deserialize)]
struct Leaf {
    id: u32,
}

#[derive(Deserialize)]
struct Split {
    left: Node,
    right: Node,
}

#[derive(Deserialize)]
struct Population {
    cluster: u32,
    mean: [f64; COMPONENTS],
    #[serde(rename = "US")]
    factor: [[f64; COMPONENTS]; COMPONENTS],
    counts: Vec<[u32; 3]>,
}

impl Node {
    fn leaves(&self) -> Result<Vec<u32>, String> {
        match (&self.cluster, &self.split) {
            (Some(leaf), None) => Ok(vec![leaf.id]),
            (None, Some(split)) => Ok([split.left.leaves()?, split.right.leaves()?].concat()),
            _ => Err("each node of its hierarchy is either a cluster or a split".to_owned()),
        }
    }
}

/// Takes the leaves of the hierarchy. The format names no basis and no filters.
pub(super) fn read(text: &str) -> Result<Summary, String> {
    const MAX_CASES: u32 = 10_000_000;
    let file: File = serde_yaml::from_str(text).map_err(|cause| cause.to_string())?;
    let (mut leaves, mut clusters) = (file.hierarchy.leaves()?, Vec::new());
    leaves.sort_unstable();
    if file.population.len() != 2 * leaves.len() - 1 {
        return Err("its population does not have one entry for each node of its hierarchy".to_owned());
    }
    for population in &file.population {
        let id = population.cluster;
        if population.counts.len() != file.variants.len() {
            return Err(format!("cluster {id} does not have a row of counts for each variant"));
        }
        if population.counts.as_flattened().iter().any(|&count| count > MAX_CASES) {
            return Err(format!("cluster {id} has a count above {MAX_CASES}"));
        }
    }
    for id in leaves {
        let found = file.population.iter().find(|population| population.cluster == id);
        let &Population { mean, factor, ref counts, .. } =
            found.ok_or(format!("its population lacks cluster {id}"))?;
        let counts: Vec<Counts> = counts.iter().copied().map(Counts).collect();
        let size = counts.iter().map(|counts| counts.people()).max().unwrap_or(0);
        clusters.push(Cluster { id, size, mean, factor, counts });
    }
    Ok(Summary { basis: None, filters: Filters::DEFAULT, clusters, platform: None, variants: file.variants })
}

/// The leaves of `tree` are numbered from 1. `describe` gives the people of some leaves and their counts.
pub fn write(
    tree: &Tree,
    variants: &[Variant],
    describe: impl Fn(&[u32]) -> (Vec<Point>, Vec<Counts>),
) -> String {
    let mut nodes: Vec<Vec<u32>> = (1..=tree.leaves().len() as u32).map(|id| vec![id]).collect();
    let mut text = format!("hierarchy:\n{}variants:\n", hierarchy(tree, 1, &mut nodes));
    text.extend(variants.iter().map(|variant| format!("  - {}\n", String::from(variant.clone()))));
    text += "population:\n";
    let list = |numbers: &mut dyn Iterator<Item = f64>| {
        numbers.map(|x| format!("{x:.7}")).collect::<Vec<_>>().join(", ")
    };
    for (id, leaves) in (1..).zip(&nodes) {
        let (points, counts) = describe(leaves);
        let (mean, covariance) = moments(&points);
        let axes = principal_axes(&covariance);
        let _ = writeln!(text, "  - cluster: {id}\n    mean: [{}]\n    US:", list(&mut mean.iter().copied()));
        for row in 0..COMPONENTS {
            let mut numbers = axes.iter().map(|(variance, axis)| variance.max(0.0).sqrt() * axis[row]);
            let _ = writeln!(text, "      - [{}]", list(&mut numbers));
        }
        text += "    counts:\n";
        text.extend(counts.iter().map(|counts| format!("      - {:?}\n", counts.0)));
    }
    let salt = Fingerprint::of([&text]).to_string();
    format!("title: tessera\nversion: \"1.22\"\nsalt: \"{}\"\n{text}", &salt[salt.len() - 16..])
}

/// Adds the leaves of each inner node to `nodes`, whose length then is that node's id.
fn hierarchy(tree: &Tree, depth: usize, nodes: &mut Vec<Vec<u32>>) -> String {
    let indent = "  ".repeat(depth);
    match tree {
        Tree::Cluster(id) => format!("{indent}cluster:\n{indent}  id: {id}\n{indent}  name: cluster {id}\n"),
        Tree::Split(sides) => {
            let [left, right] = sides.each_ref().map(|side| hierarchy(side, depth + 2, nodes));
            nodes.push(tree.leaves());
            format!(
                "{indent}split:\n{indent}  id: {}\n{indent}  left:\n{left}{indent}  right:\n{right}",
                nodes.len()
            )
        }
    }
}
