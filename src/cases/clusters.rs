//! The tree of the cases' clusters: found by Gaussian mixtures, then edited by the user.

use serde::Serialize;

use crate::formats::local::Tree;
use crate::formats::summary;
use crate::linalg::{COMPONENTS, Point, Square};
use crate::stats::mixture::{CLEAR_SEPARATION, Split, cut_widest, sides, splits};
use crate::{Error, Result};

const MIN_SIZE: usize = summary::Cluster::MIN_SIZE;
/// Groups closer than this are matched better together, since each needs a hundred controls of its own.
/// Finns and Italians are at about 0.01, and continents at 0.03 or more.
const MIN_FST: f64 = 0.02;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cluster {
    pub id: u32,
    /// It stays at the clinic.
    pub name: String,
    /// Indices of the review's people, in order.
    pub members: Vec<usize>,
    pub is_excluded: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Clusters {
    /// In the order of their ids.
    list: Vec<Cluster>,
    tree: Tree,
    #[serde(skip)]
    points: Vec<Point>,
}

impl Clusters {
    /// Also returns the outliers: people in groups too small for a cluster that lie `outlier_sd` standard
    /// deviations from the rest, and as far as another continent would.
    pub(super) fn find(
        points: Vec<Point>,
        people: Vec<usize>,
        metric: &Square,
        outlier_sd: f64,
    ) -> (Self, Vec<usize>) {
        let (mut clusters, mut outliers) =
            (Self { list: Vec::new(), tree: Tree::Cluster(1), points }, Vec::new());
        clusters.tree = clusters.grow(people, metric, outlier_sd, &mut outliers);
        (clusters, outliers)
    }

    fn grow(
        &mut self,
        mut members: Vec<usize>,
        metric: &Square,
        outlier_sd: f64,
        outliers: &mut Vec<usize>,
    ) -> Tree {
        let is_distinct = |split: &Split<COMPONENTS>| {
            let is_apart = match split.sizes().map(|size| size >= MIN_SIZE) {
                [true, true] => split.separation() >= CLEAR_SEPARATION,
                [false, false] => false,
                _ => split.remoteness() >= outlier_sd && split.separation() >= CLEAR_SEPARATION,
            };
            is_apart && split.evidence > 0.0 && split.gap.dot(&(metric * split.gap)) / 4.0 >= MIN_FST
        };
        while let Some(split) = splits(&self.points_of(&members)).into_iter().find(is_distinct) {
            let mut sides = split.sides(&members);
            sides.sort_by_key(|side| (usize::MAX - side.len(), side[0]));
            if sides[1].len() >= MIN_SIZE {
                return Tree::Split(Box::new(
                    sides.map(|side| self.grow(side, metric, outlier_sd, outliers)),
                ));
            }
            let [most, few] = sides;
            outliers.extend(few);
            members = most;
        }
        Tree::Cluster(self.push(members))
    }

    fn push(&mut self, members: Vec<usize>) -> u32 {
        let id = self.list.last().map_or(1, |last| last.id + 1);
        self.list.push(Cluster { id, name: format!("cluster {id}"), members, is_excluded: false });
        id
    }

    pub(super) fn points_of(&self, members: &[usize]) -> Vec<Point> {
        members.iter().map(|&person| self.points[person]).collect()
    }

    fn index(&self, id: u32) -> Result<usize> {
        self.list.iter().position(|cluster| cluster.id == id).ok_or_else(|| {
            Error::analysis(format!("there is no cluster {id}; the clusters are {:?}", self.tree.leaves()))
        })
    }

    pub fn list(&self) -> &[Cluster] {
        &self.list
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Moves the people of `other` into `id`.
    pub fn merge(&mut self, id: u32, other: u32) -> Result<()> {
        let (kept, gone) = (self.index(id)?, self.index(other)?);
        let tree =
            self.tree.rebuilt(&|leaf| (leaf != other).then_some(Tree::Cluster(leaf))).filter(|_| id != other);
        self.tree =
            tree.ok_or_else(|| Error::analysis(format!("cluster {id} cannot be merged with itself")))?;
        let moved = std::mem::take(&mut self.list[gone].members);
        self.list[kept].members.extend(moved);
        self.list[kept].members.sort_unstable();
        self.list.remove(gone);
        Ok(())
    }

    /// Divides a cluster by its best mixture, or else along its widest direction. Returns the new one's id.
    pub fn split(&mut self, id: u32) -> Result<u32> {
        let index = self.index(id)?;
        let members = &self.list[index].members;
        if members.len() < 2 * MIN_SIZE {
            return Err(Error::analysis(format!(
                "cluster {id} has {} people, and each of two clusters needs {MIN_SIZE}",
                members.len()
            )));
        }
        let points = self.points_of(members);
        let is_sound = |split: &Split<COMPONENTS>| {
            split.evidence > 0.0 && split.sizes().iter().all(|&size| size >= MIN_SIZE)
        };
        let best = splits(&points).into_iter().find(is_sound);
        let mut halves =
            sides(members, &best.map_or_else(|| cut_widest(&points, MIN_SIZE), |split| split.is_second));
        halves.sort_by_key(|half| (usize::MAX - half.len(), half[0]));
        let [kept, moved] = halves;
        self.list[index].members = kept;
        let new = self.push(moved);
        self.exclude(new, self.list[index].is_excluded)?;
        let pair = Tree::Split(Box::new([id, new].map(Tree::Cluster)));
        let replace = |leaf| Some(if leaf == id { pair.clone() } else { Tree::Cluster(leaf) });
        self.tree = self.tree.rebuilt(&replace).expect("no cluster was removed");
        Ok(new)
    }

    pub fn rename(&mut self, id: u32, name: &str) -> Result<()> {
        self.index(id).map(|index| self.list[index].name = name.to_owned())
    }

    /// An excluded cluster is in neither the summary nor the tests.
    pub fn exclude(&mut self, id: u32, is_excluded: bool) -> Result<()> {
        self.index(id).map(|index| self.list[index].is_excluded = is_excluded)
    }
}
