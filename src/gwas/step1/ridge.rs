//! The dense algebra of both levels: single precision, on one thread, so that results do not depend on how
//! many there are.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, Mat, MatMut, MatRef, Par};

/// Sums in single precision are off by about 1e-7 of the diagonal. A ridge of at least this share keeps a
/// matrix positive definite even when its predictors are copies of each other.
const LEAST_RIDGE: f32 = 2e-5;

pub(super) fn multiply(
    product: MatMut<f32>,
    accumulate: Accum,
    left: MatRef<f32>,
    right: MatRef<f32>,
    factor: f32,
) {
    faer::linalg::matmul::matmul(product, accumulate, left, right, factor, Par::Seq);
}

/// Adds `factor`·`left`·`right` to the lower triangle of `product`.
pub(super) fn add_to_triangle(product: MatMut<f32>, left: MatRef<f32>, right: MatRef<f32>, factor: f32) {
    use BlockStructure::{Rectangular, TriangularLower};
    triangular::matmul(
        product,
        TriangularLower,
        Accum::Add,
        left,
        Rectangular,
        right,
        Rectangular,
        factor,
        Par::Seq,
    );
}

/// Sets the lower triangle of `result` to that of `total` less `part`.
pub(super) fn subtract_triangles(result: &mut Mat<f32>, total: &Mat<f32>, part: &Mat<f32>) {
    reshape(result, total.nrows(), total.ncols());
    for column in 0..total.ncols() {
        let sources = total.col_as_slice(column)[column..].iter().zip(&part.col_as_slice(column)[column..]);
        for (result, (total, part)) in result.col_as_slice_mut(column)[column..].iter_mut().zip(sources) {
            *result = total - part;
        }
    }
}

/// Sets the lower triangle of `total` to the sum of those of `parts`.
pub(super) fn sum_triangles(total: &mut Mat<f32>, parts: &[Mat<f32>]) {
    reshape(total, parts[0].nrows(), parts[0].ncols());
    for column in 0..total.ncols() {
        let total = &mut total.col_as_slice_mut(column)[column..];
        total.fill(0.0);
        for part in parts {
            total
                .iter_mut()
                .zip(&part.col_as_slice(column)[column..])
                .for_each(|(total, part)| *total += part);
        }
    }
}

/// Keeps the allocation, and whatever values it holds.
pub(super) fn reshape(matrix: &mut Mat<f32>, rows: usize, columns: usize) {
    matrix.resize_with(rows, columns, |_, _| 0.0);
}

/// The Cholesky factor of a Gram matrix with a ridge on its diagonal.
pub(super) struct Ridge(Mat<f32>);

impl Default for Ridge {
    fn default() -> Self {
        Self(Mat::new())
    }
}

impl Ridge {
    /// Reads the lower triangle of `gram`. Returns false if the sum is not positive definite.
    #[must_use]
    pub fn factor(&mut self, gram: &Mat<f32>, ridge: impl Fn(usize) -> f32) -> bool {
        let size = gram.nrows();
        reshape(&mut self.0, size, size);
        for column in 0..size {
            let target = &mut self.0.col_as_slice_mut(column)[column..];
            target.copy_from_slice(&gram.col_as_slice(column)[column..]);
            target[0] += ridge(column).max(LEAST_RIDGE * target[0]);
        }
        let mut buffer =
            MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f32>(size, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut buffer);
        llt::factor::cholesky_in_place(
            self.0.as_mut(),
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
        .is_ok()
    }

    pub fn inverse_diagonal(&self) -> Vec<f32> {
        let mut inverse = Mat::zeros(self.0.nrows(), self.0.ncols());
        invert_lower_triangular(inverse.as_mut(), self.0.as_ref(), Par::Seq);
        inverse.col_iter().map(|column| column.squared_norm_l2()).collect()
    }

    pub fn solve(&self, right_sides: MatMut<f32>) {
        llt::solve::solve_in_place(self.0.as_ref(), right_sides, Par::Seq, MemStack::new(&mut []));
    }
}
