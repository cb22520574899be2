//! The controls' coordinates on any subset of the sites, each by the fit that never saw them.

use rayon::prelude::*;

use crate::formats::basis::Basis;
use crate::genome::{Dosages, bits};
use crate::linalg::{Point, pseudo_inverse};
use crate::{Error, Result};

/// Words of people per task: one cache line of each plane.
const WORDS: usize = 8;

/// `dosages` and each of `fold_loadings` follow the basis; `sites` are the indices to use.
pub fn place(
    basis: &Basis,
    dosages: &[Dosages],
    fold_loadings: &[Vec<Point>],
    sites: &[usize],
    people: usize,
) -> Result<Vec<Point>> {
    let folds = fold_loadings.len();
    let weights = fold_loadings
        .iter()
        .map(|all| pseudo_inverse(&sites.iter().map(|&site| all[site]).collect::<Vec<_>>()));
    let weights: Vec<Vec<Point>> = (weights.collect::<Option<_>>())
        .ok_or_else(|| Error::analysis("the sites in use do not span the ten components of the basis"))?;
    let mean = |index: usize| basis.sites[sites[index]].mean;
    let origins: Vec<Point> = weights
        .iter()
        .map(|fold| -fold.iter().enumerate().map(|(index, weight)| weight * mean(index)).sum::<Point>())
        .collect();
    let fold_of: Vec<usize> = (0..people).map(|person| person % folds).collect();

    let mut points: Vec<Point> = fold_of.iter().map(|&fold| origins[fold]).collect();
    points.par_chunks_mut(64 * WORDS).zip(fold_of.par_chunks(64 * WORDS)).enumerate().for_each(
        |(task, (points, fold_of))| {
            let mut missing = Vec::new();
            for (index, &site) in sites.iter().enumerate() {
                for word in 0..bits::words_for(points.len()) {
                    let [one, two, uncalled] = dosages[site].classes(task * WORDS + word);
                    for (members, dosage) in [(one, 1.0), (two, 2.0), (uncalled, mean(index))] {
                        for person in bits::ones_in_word(members).map(|bit| 64 * word + bit) {
                            points[person] += weights[fold_of[person]][index] * dosage;
                        }
                    }
                    missing.extend(bits::ones_in_word(uncalled).map(|bit| (64 * word + bit, index)));
                }
            }
            // The pool's mean pulls toward its centre, so a missing call then takes what the person's place predicts.
            let first_pass = points.to_vec();
            for (person, index) in missing {
                let fold = fold_of[person];
                points[person] +=
                    weights[fold][index] * fold_loadings[fold][sites[index]].dot(&first_pass[person]);
            }
        },
    );
    Ok(points)
}
