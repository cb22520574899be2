//! How clusters of cases relate: siblings are more alike than others.

use serde::{Deserialize, Serialize};

/// In JSON, a cluster's id or a list of two trees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Tree {
    Cluster(u32),
    Split(Box<[Tree; 2]>),
}

impl Tree {
    pub fn leaves(&self) -> Vec<u32> {
        match self {
            Self::Cluster(id) => vec![*id],
            Self::Split(sides) => sides.iter().flat_map(Self::leaves).collect(),
        }
    }

    /// With each cluster replaced by a tree or by nothing. A split that loses one side becomes the other.
    pub fn rebuilt(&self, replace: &impl Fn(u32) -> Option<Self>) -> Option<Self> {
        match self {
            Self::Cluster(id) => replace(*id),
            Self::Split(sides) => match sides.each_ref().map(|side| side.rebuilt(replace)) {
                [Some(left), Some(right)] => Some(Self::Split(Box::new([left, right]))),
                [left, right] => left.or(right),
            },
        }
    }
}
