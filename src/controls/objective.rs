//! How badly a set of controls fits a cluster's Gaussian.
//!
//! The BHEP statistic is the mean squared gap between two characteristic functions, at frequencies drawn
//! from a Gaussian. Taken at a fixed sample of frequencies, it is the squared length of a sum over people,
//! so time and memory are linear in them. Its kernel is blind to far-off people, hence the penalties on the
//! gap between the means and on distance.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::linalg::{COMPONENTS, Point};

const BANDWIDTH: f64 = 0.8;
const FREQUENCIES: usize = 504;
const MEAN_WEIGHT: f64 = 0.03;
const DISTANCE_WEIGHT: f64 = 0.001;
const LANES: usize = 16;
const TERMS: usize = (2 * FREQUENCIES + COMPONENTS).next_multiple_of(LANES);

pub struct Objective {
    /// Each with the target's characteristic function there.
    frequencies: Vec<(Point, f32)>,
}

/// The sums over a set of people that its cost needs.
#[derive(Clone)]
pub struct Sums {
    pub people: usize,
    terms: Box<[f32; TERMS]>,
    squared_length: f64,
    distance: f64,
}

impl Objective {
    pub fn new() -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let frequency = |_| {
            let frequency = Point::from_fn(|_, _| BANDWIDTH * rng.sample::<f64, _>(StandardNormal));
            (frequency, (-frequency.norm_squared() / 2.0).exp() as f32)
        };
        Self { frequencies: (0..FREQUENCIES).map(frequency).collect() }
    }

    /// Of points that are whitened, so that the target is the standard Gaussian.
    pub fn sums(&self, points: &[Point]) -> Sums {
        let (mut terms, scale) = (Box::new([0.0; TERMS]), (FREQUENCIES as f32).sqrt().recip());
        for (pair, (frequency, target)) in terms.as_chunks_mut::<2>().0.iter_mut().zip(&self.frequencies) {
            for point in points {
                let (sine, cosine) = (frequency.dot(point) as f32).sin_cos();
                *pair = [pair[0] + scale * (cosine - target), pair[1] + scale * sine];
            }
        }
        let position = points.iter().sum::<Point>() * MEAN_WEIGHT.sqrt();
        terms[2 * FREQUENCIES..].iter_mut().zip(&position).for_each(|(term, &x)| *term = x as f32);
        let distance = points.iter().map(Point::norm).sum();
        Sums { people: points.len(), squared_length: dot(&terms, &terms), terms, distance }
    }
}

impl Sums {
    pub fn empty() -> Self {
        Self { people: 0, terms: Box::new([0.0; TERMS]), squared_length: 0.0, distance: 0.0 }
    }

    pub fn cost(&self) -> f64 {
        cost(self.people, self.squared_length, self.distance)
    }

    pub fn cost_with(&self, added: &Self) -> f64 {
        let squared_length =
            self.squared_length + added.squared_length + 2.0 * dot(&self.terms, &added.terms);
        cost(self.people + added.people, squared_length, self.distance + added.distance)
    }

    /// With a cell replaced by another of its size.
    pub fn cost_swapping(&self, removed: &Self, added: &Self) -> f64 {
        let across = dot(&self.terms, &added.terms)
            - dot(&self.terms, &removed.terms)
            - dot(&added.terms, &removed.terms);
        let squared_length =
            self.squared_length + added.squared_length + removed.squared_length + 2.0 * across;
        cost(self.people, squared_length, self.distance + added.distance - removed.distance)
    }

    pub fn add(&mut self, other: &Self) {
        self.people += other.people;
        self.shift(other, 1.0);
    }

    pub fn remove(&mut self, other: &Self) {
        self.people -= other.people;
        self.shift(other, -1.0);
    }

    fn shift(&mut self, other: &Self, sign: f32) {
        self.terms.iter_mut().zip(other.terms.iter()).for_each(|(term, other)| *term += sign * other);
        self.squared_length = dot(&self.terms, &self.terms);
        self.distance += f64::from(sign) * other.distance;
    }
}

fn cost(people: usize, squared_length: f64, distance: f64) -> f64 {
    (squared_length / people as f64 + DISTANCE_WEIGHT * distance) / people as f64
}

fn dot(left: &[f32; TERMS], right: &[f32; TERMS]) -> f64 {
    let mut lanes = [0.0; LANES];
    for (left, right) in left.as_chunks::<LANES>().0.iter().zip(right.as_chunks::<LANES>().0) {
        (0..LANES).for_each(|lane| lanes[lane] += left[lane] * right[lane]);
    }
    lanes.into_iter().map(f64::from).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cost_is_the_closed_form_of_bhep_with_its_penalties() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for spread in [0.6, 1.0, 1.5] {
            let points: Vec<Point> = (0..200)
                .map(|_| Point::from_fn(|_, _| spread * rng.sample::<f64, _>(StandardNormal)))
                .collect();
            let (count, square) = (200.0, BANDWIDTH * BANDWIDTH);
            let kernel = |a: &Point, widening: f64| {
                (-square * a.norm_squared() / (2.0 * widening)).exp() / widening.powi(5)
            };
            let pairs: f64 =
                points.iter().flat_map(|a| points.iter().map(move |b| kernel(&(a - b), 1.0))).sum();
            let to_target: f64 = points.iter().map(|point| kernel(point, 1.0 + square)).sum();
            let bhep = pairs / (count * count) - 2.0 * to_target / count
                + kernel(&Point::zeros(), 1.0 + 2.0 * square);
            let penalties = MEAN_WEIGHT * (points.iter().sum::<Point>() / count).norm_squared()
                + DISTANCE_WEIGHT * points.iter().map(Point::norm).sum::<f64>() / count;
            let objective = Objective::new();
            let found = objective.sums(&points[..150]).cost_with(&objective.sums(&points[150..]));
            assert!(((found - penalties) / bhep - 1.0).abs() < 0.2, "{found} {bhep} {penalties}");
        }
    }
}
