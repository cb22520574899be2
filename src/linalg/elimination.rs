//! Regression by elimination on cross-products, for many small problems with no allocation between them.
//!
//! Eliminating a predictor leaves the later rows holding the cross-products of what it does not explain.
//! That is an LDL' factorisation which can pass over redundant predictors and be read half-way.

const LANES: usize = 8;

/// The upper triangle of `X'X`, with `X'Y` beside it and the diagonal of `Y'Y`.
///
/// Columns number the predictors first, then the responses.
#[derive(Clone, Debug, Default)]
pub struct CrossProducts {
    predictors: usize,
    /// Rows are padded to whole vectors, and what lies left of the diagonal is never read.
    stride: usize,
    values: Vec<f64>,
    squares: Vec<f64>,
    /// Zero for a predictor that has not been eliminated.
    inverse_pivots: Vec<f64>,
}

impl CrossProducts {
    /// Starts a new problem, with every product zero.
    #[inline(always)]
    pub fn reset(&mut self, predictors: usize, responses: usize) {
        self.predictors = predictors;
        self.stride = (predictors + responses).next_multiple_of(LANES);
        for (values, length) in [
            (&mut self.values, predictors * self.stride),
            (&mut self.squares, responses),
            (&mut self.inverse_pivots, predictors),
        ] {
            values.clear();
            values.resize(length, 0.0);
        }
    }

    pub fn predictors(&self) -> usize {
        self.predictors
    }

    /// The product of predictor `row` with a column at or after it.
    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.stride + column]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.stride..][..self.stride]
    }

    /// Each response's sum of squares that the eliminated predictors leave.
    #[inline(always)]
    pub fn squares(&self) -> &[f64] {
        &self.squares
    }

    #[inline(always)]
    pub fn squares_mut(&mut self) -> &mut [f64] {
        &mut self.squares
    }

    #[inline(always)]
    pub fn is_eliminated(&self, predictor: usize) -> bool {
        self.inverse_pivots[predictor] != 0.0
    }

    /// How many predictors are eliminated.
    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.inverse_pivots.iter().filter(|&&inverse| inverse != 0.0).count()
    }

    /// Eliminates `predictor` if more than `floor` of its sum of squares is left. Go from first to last.
    #[inline(always)]
    pub fn eliminate(&mut self, predictor: usize, floor: f64) -> bool {
        let (done, later) = self.values.split_at_mut((predictor + 1) * self.stride);
        let pivot_row = &done[predictor * self.stride..];
        if pivot_row[predictor] <= floor || pivot_row[predictor].is_nan() {
            return false;
        }
        let inverse = 1.0 / pivot_row[predictor];
        self.inverse_pivots[predictor] = inverse;
        for (index, row) in (predictor + 1..).zip(later.chunks_exact_mut(self.stride)) {
            let (multiple, start) = (pivot_row[index] * inverse, index - index % LANES);
            if multiple != 0.0 {
                let sources = pivot_row[start..].as_chunks::<LANES>().0;
                for (target, source) in row[start..].as_chunks_mut::<LANES>().0.iter_mut().zip(sources) {
                    *target = std::array::from_fn(|lane| target[lane] - multiple * source[lane]);
                }
            }
        }
        for (square, product) in self.squares.iter_mut().zip(&pivot_row[self.predictors..]) {
            *square -= product * product * inverse;
        }
        true
    }

    /// Eliminates each of the first `count` predictors that those before it do not explain to rounding error.
    pub fn eliminate_independent(&mut self, count: usize) {
        const ROUNDING: f64 = 1e-10;
        let floors: Vec<f64> =
            (0..count).map(|predictor| ROUNDING * self.get(predictor, predictor)).collect();
        for (predictor, floor) in floors.into_iter().enumerate() {
            self.eliminate(predictor, floor);
        }
    }

    /// The coefficients of `column` on the predictors from `first` on, as many as `coefficients` holds, in a
    /// model that also has those before `first`. A predictor that is not eliminated gets zero.
    #[inline(always)]
    pub fn solve(&self, first: usize, column: usize, coefficients: &mut [f64]) {
        for (predictor, coefficient) in (first..).zip(coefficients.iter_mut()) {
            *coefficient = self.get(predictor, column);
        }
        self.substitute_backwards(first, coefficients);
    }

    /// Column `predictor` of `(X'X)⁻¹`, from row `first` on.
    #[inline(always)]
    pub fn inverse_column(&self, first: usize, predictor: usize, column: &mut [f64]) {
        column.fill(0.0);
        column[predictor - first] = 1.0;
        for row in predictor..self.predictors {
            let multiple = column[row - first] * self.inverse_pivots[row];
            for later in row + 1..self.predictors {
                column[later - first] -= multiple * self.get(row, later);
            }
        }
        self.substitute_backwards(first, column);
    }

    #[inline(always)]
    fn substitute_backwards(&self, first: usize, values: &mut [f64]) {
        for index in (0..values.len()).rev() {
            let row = &self.values[(first + index) * self.stride..][..self.stride];
            let later = values[index + 1..].iter().zip(&row[first + index + 1..]);
            let explained: f64 = later.map(|(value, product)| value * product).sum();
            values[index] = (values[index] - explained) * self.inverse_pivots[first + index];
        }
    }

    /// The product of two combinations of the eliminated predictors from `first` on, given those before.
    #[inline(always)]
    pub fn inner_product(&self, first: usize, left: &[f64], right: &[f64]) -> f64 {
        let mut total = 0.0;
        for index in 0..left.len() {
            let row = &self.values[(first + index) * self.stride + first..][..left.len()];
            let along =
                |combination: &[f64]| (index..row.len()).map(|at| row[at] * combination[at]).sum::<f64>();
            total += along(left) * along(right) * self.inverse_pivots[first + index];
        }
        total
    }

    /// Replaces each of some people's columns by what the eliminated predictors before it do not explain.
    #[inline(always)]
    pub fn orthogonalize(&self, columns: &mut [Vec<f64>]) {
        for predictor in (0..self.predictors).filter(|&predictor| self.is_eliminated(predictor)) {
            let (done, later) = columns.split_at_mut(predictor + 1);
            for (index, column) in (predictor + 1..).zip(later) {
                let multiple = self.get(predictor, index) * self.inverse_pivots[predictor];
                column
                    .iter_mut()
                    .zip(&done[predictor])
                    .for_each(|(value, source)| *value -= multiple * source);
            }
        }
    }

    /// One over what was left of an eliminated predictor's sum of squares; zero for any other.
    #[inline(always)]
    pub fn inverse_pivot(&self, predictor: usize) -> f64 {
        self.inverse_pivots[predictor]
    }

    /// A predictor's sum of squares before any elimination.
    pub fn initial_square(&self, predictor: usize) -> f64 {
        let removed = (0..predictor).map(|row| self.get(row, predictor).powi(2) * self.inverse_pivots[row]);
        self.get(predictor, predictor) + removed.sum::<f64>()
    }

    /// Whether each predictor that is not zero has at least `share` of its sum of squares left after those
    /// before it, and all the products are finite.
    pub fn is_well_conditioned(&self, share: f64) -> bool {
        let mut rest = self.clone();
        let is_distinct = |predictor: usize| {
            let square = self.get(predictor, predictor);
            square == 0.0 || rest.eliminate(predictor, share * square)
        };
        (0..self.predictors).all(is_distinct) && rest.squares.iter().all(|square| square.is_finite())
    }

    /// Turns coefficients of the eliminated predictors as [`Self::orthogonalize`] leaves them, each scaled to the
    /// sum of squares of the first, into coefficients of all the predictors as they were.
    pub fn restore_coefficients(&self, orthogonal: &[f64], coefficients: &mut [f64]) {
        let mut orthogonal = orthogonal.iter();
        for (predictor, coefficient) in coefficients.iter_mut().enumerate() {
            let given = if self.is_eliminated(predictor) { orthogonal.next() } else { None };
            *coefficient =
                given.map_or(0.0, |given| given * (self.get(predictor, predictor) * self.get(0, 0)).sqrt());
        }
        self.substitute_backwards(0, coefficients);
    }

    /// ln det `X'X` over the eliminated predictors.
    pub fn ln_determinant(&self) -> f64 {
        self.inverse_pivots.iter().filter(|&&inverse| inverse != 0.0).map(|inverse| -inverse.ln()).sum()
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;

    fn design() -> DMatrix<f64> {
        DMatrix::from_fn(30, 12, |person, column| {
            ((person * person + 7 * column * person + column) % 31) as f64
        })
    }

    fn products(columns: &DMatrix<f64>) -> CrossProducts {
        let (gram, predictors) = (columns.transpose() * columns, columns.ncols() - 1);
        let mut products = CrossProducts::default();
        products.reset(predictors, 1);
        for row in 0..predictors {
            (row..=predictors).for_each(|column| products.row_mut(row)[column] = gram[(row, column)]);
        }
        products.squares_mut()[0] = gram[(predictors, predictors)];
        products.eliminate_independent(predictors);
        products
    }

    #[test]
    fn equals_least_squares_by_matrix_inverse() {
        let columns = design();
        let (x, y) = (columns.columns(0, 11), columns.column(11));
        let inverse = (x.transpose() * x).try_inverse().unwrap();
        let expected = &inverse * x.transpose() * y;
        let products = products(&columns);

        let mut coefficients = [0.0; 11];
        products.solve(0, 11, &mut coefficients);
        for predictor in 0..11 {
            assert!((coefficients[predictor] - expected[predictor]).abs() < 1e-9);
            let mut column = [0.0; 11];
            products.inverse_column(0, predictor, &mut column);
            assert!((0..11).all(|row| (column[row] - inverse[(row, predictor)]).abs() < 1e-12));
        }
        let explained = products.inner_product(0, &coefficients, &coefficients);
        assert!((explained - (x * &expected).norm_squared()).abs() < 1e-7);
        let residual = y - x * expected;
        assert!((products.squares()[0] - residual.norm_squared()).abs() < 1e-7);
        assert!((products.ln_determinant() + inverse.determinant().ln()).abs() < 1e-9);

        let mut rows: Vec<Vec<f64>> =
            columns.column_iter().map(|column| column.iter().copied().collect()).collect();
        products.orthogonalize(&mut rows);
        assert!(rows[11].iter().zip(&residual).all(|(found, expected)| (found - expected).abs() < 1e-8));
    }

    #[test]
    fn a_redundant_predictor_changes_nothing() {
        let columns = design();
        let mut padded = columns.clone().insert_column(3, 0.0);
        padded.set_column(3, &(columns.column(0) - 2.0 * columns.column(2)));
        let (plain, padded) = (products(&columns), products(&padded));
        assert!(!padded.is_eliminated(3));
        assert_eq!(padded.rank(), 11);
        assert!((padded.squares()[0] - plain.squares()[0]).abs() < 1e-7);
    }
}
