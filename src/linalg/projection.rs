//! The space in which cases and controls are compared, and how genotypes are placed in it.

use nalgebra::{SMatrix, SVector};

pub const COMPONENTS: usize = 10;

pub type Point = SVector<f64, COMPONENTS>;
pub type Square = SMatrix<f64, COMPONENTS, COMPONENTS>;

/// The columns of the pseudo-inverse of the matrix with these `rows`: a person's coordinates are the sum
/// of each times their centred dosage. `None` if the rows do not span the space.
pub fn pseudo_inverse(rows: &[Point]) -> Option<Vec<Point>> {
    const LARGEST_CONDITION: f64 = 1e6;
    let gram: Square = rows.iter().map(|row| row * row.transpose()).sum();
    let inverse = gram.cholesky()?.inverse();
    (gram.norm() * inverse.norm() < LARGEST_CONDITION).then(|| rows.iter().map(|row| inverse * row).collect())
}

/// The mean and the covariance, with divisor n.
pub fn moments(points: &[Point]) -> (Point, Square) {
    let count = points.len() as f64;
    let mean = points.iter().sum::<Point>() / count;
    let scatter: Square = points.iter().map(|point| (point - mean) * (point - mean).transpose()).sum();
    (mean, scatter / count)
}

/// The variances of a covariance matrix along its axes, with those axes, widest first.
pub fn principal_axes(covariance: &Square) -> Vec<(f64, Point)> {
    let eigen = covariance.symmetric_eigen();
    let mut axes: Vec<_> =
        (0..COMPONENTS).map(|k| (eigen.eigenvalues[k], eigen.eigenvectors.column(k).into_owned())).collect();
    axes.sort_by(|a, b| b.0.total_cmp(&a.0));
    axes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_spanning_rows_give_back_the_coordinates() {
        let rows: Vec<Point> = (0..40)
            .map(|site| Point::from_fn(|k, _| ((site * site + 1) as f64 * (k + 1) as f64).sin()))
            .collect();
        let truth = Point::from_fn(|k, _| k as f64 - 3.0);
        let weights = pseudo_inverse(&rows).unwrap();
        let found: Point = rows.iter().zip(&weights).map(|(row, weight)| weight * row.dot(&truth)).sum();
        assert!((found - truth).norm() < 1e-10);
        assert!(pseudo_inverse(&rows[..9]).is_none());
    }
}
