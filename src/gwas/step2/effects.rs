//! All of a variant's tests, from cross-products in which everything but its dosages has been eliminated.

use crate::formats::ancestry::MAX_ANCESTRIES;
use crate::formats::results::Status;
use crate::linalg::CrossProducts;
use crate::stats::tails::ln_chi_square;

pub(super) type ByAncestry<T> = [T; MAX_ANCESTRIES];

/// Which effects have enough minor alleles to be tested.
#[derive(Clone, Copy, Default)]
pub(super) struct Eligible {
    pub ancestries: ByAncestry<bool>,
    pub homogeneous: bool,
}

/// The sums of squares at or under which a dosage counts as explained by what came before it.
#[derive(Clone, Copy, Default)]
pub(super) struct Floors {
    pub ancestries: ByAncestry<f64>,
    pub homogeneous: f64,
}

impl Floors {
    /// For products in double precision.
    pub fn of_rounding(products: &CrossProducts, ancestries: usize) -> Self {
        let mut floors = Self::default();
        for (floor, predictor) in
            floors.ancestries.iter_mut().zip(products.predictors() - ancestries..products.predictors())
        {
            *floor = 1e-10 * products.initial_square(predictor);
            floors.homogeneous += *floor;
        }
        floors
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Effect {
    pub beta: f64,
    pub standard_error: f64,
    pub chi_square: f64,
    pub status: Status,
}

impl Effect {
    pub const fn untested(status: Status) -> Self {
        Self { beta: f64::NAN, standard_error: f64::NAN, chi_square: f64::NAN, status }
    }

    #[inline(always)]
    pub fn new(beta: f64, variance: f64) -> Self {
        Self {
            beta,
            standard_error: variance.sqrt(),
            chi_square: beta * beta / variance,
            status: Status::Tested,
        }
    }

    pub fn is_tested(&self) -> bool {
        self.status == Status::Tested
    }
}

/// One trait's results, with chi-squares that are NaN where there is no test.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tests {
    pub ancestries: ByAncestry<Effect>,
    pub homogeneous: Effect,
    /// That no ancestry has an effect, on `degrees`, which is how many are tested.
    pub heterogeneous: f64,
    pub degrees: usize,
    /// That the tested ancestries share one effect, on one degree less.
    pub difference: f64,
    pub is_converged: bool,
}

impl Tests {
    pub const NONE: Self = Self {
        ancestries: [Effect::untested(Status::Rare); MAX_ANCESTRIES],
        homogeneous: Effect::untested(Status::Rare),
        heterogeneous: f64::NAN,
        degrees: 0,
        difference: f64::NAN,
        is_converged: true,
    };

    /// Whether there are ancestries to compare, and the heterogeneous test has p at most `threshold`.
    #[inline(always)]
    pub fn reports_difference(&self, threshold: f64) -> bool {
        self.degrees > 1
            && (threshold >= 1.0 || ln_chi_square(self.heterogeneous, self.degrees) <= threshold.ln())
    }
}

/// Where the variance of the residuals comes from.
#[derive(Clone, Copy)]
pub(super) enum Dispersion {
    /// It is in the weights, as for a binary trait.
    Known,
    /// From the model without the tested effects, on so many people: score tests.
    FromNull(f64),
    /// From the model with them: Wald tests, and a likelihood ratio for the difference.
    FromFit(f64),
}

/// Eliminates the dosages, the last `ancestries` predictors, and fills `tests` for each response.
///
/// Returns whether every eligible effect could be tested, and left a fair share of each response unexplained.
#[inline(always)]
pub(super) fn test(
    products: &mut CrossProducts,
    ancestries: usize,
    eligible: &Eligible,
    floors: &Floors,
    dispersion: Dispersion,
    tests: &mut [Tests],
) -> bool {
    let (first, responses, null_rank) =
        (products.predictors() - ancestries, products.predictors(), products.rank());
    // The variance of the residuals when so many effects, which explain `explained`, are tested, beside
    // others that are fitted.
    let variance = |squares: f64, fitted: usize, explained: f64, tested: usize| {
        let (squares, degrees) = match dispersion {
            Dispersion::Known => return 1.0,
            Dispersion::FromNull(people) => (squares, people - (null_rank + fitted) as f64),
            Dispersion::FromFit(people) => {
                (squares - explained, people - (null_rank + fitted + tested) as f64)
            }
        };
        if degrees >= 1.0 && squares > 0.0 { squares / degrees } else { f64::NAN }
    };

    let rows = (first..responses).flat_map(|row| (row..responses).map(move |column| (row, column)));
    let information: f64 =
        rows.map(|(row, column)| products.get(row, column) * if row == column { 1.0 } else { 2.0 }).sum();
    let mut is_sound = !eligible.homogeneous || information > floors.homogeneous;
    for (response, tests) in tests.iter_mut().enumerate() {
        let score: f64 = (first..responses).map(|row| products.get(row, responses + response)).sum();
        let beta = score / information;
        tests.homogeneous = match (eligible.homogeneous, is_sound) {
            (false, _) => Effect::untested(Status::Rare),
            (true, false) => Effect::untested(Status::Collinear),
            (true, true) => {
                Effect::new(beta, variance(products.squares()[response], 0, beta * score, 1) / information)
            }
        };
    }

    let (mut is_kept, mut inverse) = ([0.0; MAX_ANCESTRIES], [0.0; MAX_ANCESTRIES]);
    for k in (0..ancestries).filter(|&k| eligible.ancestries[k]) {
        is_kept[k] = f64::from(products.eliminate(first + k, floors.ancestries[k]));
        is_sound &= is_kept[k] == 1.0;
    }
    let (is_kept, degrees, mut scratch) =
        (&is_kept[..ancestries], products.rank() - null_rank, [0.0; MAX_ANCESTRIES]);
    let scratch = &mut scratch[..ancestries];
    for k in (0..ancestries).filter(|&k| is_kept[k] == 1.0) {
        products.inverse_column(first + k, first + k, &mut scratch[k..]);
        inverse[k] = scratch[k];
    }
    let pooled_information = products.inner_product(first, is_kept, is_kept);

    for (response, tests) in tests.iter_mut().enumerate() {
        let betas = &mut *scratch;
        products.solve(first, responses + response, betas);
        let explained = products.inner_product(first, betas, betas);
        let pooled = products.inner_product(first, betas, is_kept).powi(2) / pooled_information;
        let (left, beyond_pooled) = (products.squares()[response], (explained - pooled).max(0.0));
        let scale = variance(left + explained, 0, explained, degrees);
        for k in 0..ancestries {
            tests.ancestries[k] = match (eligible.ancestries[k], is_kept[k] == 1.0) {
                (false, _) => Effect::untested(Status::Rare),
                (true, false) => Effect::untested(Status::Collinear),
                (true, true) => Effect::new(betas[k], inverse[k] * scale),
            };
        }
        tests.heterogeneous = if degrees > 0 { explained / scale } else { f64::NAN };
        tests.difference = match dispersion {
            _ if degrees < 2 => f64::NAN,
            Dispersion::FromFit(people) => people * (beyond_pooled / left).ln_1p(),
            _ => beyond_pooled / variance(left + beyond_pooled, 1, 0.0, 0),
        };
        (tests.degrees, tests.is_converged) = (degrees, true);
        if let Dispersion::FromNull(people) | Dispersion::FromFit(people) = dispersion {
            // The rows scale each residual to a mean square of 1.
            is_sound &= left > 0.01 * people;
        }
    }
    is_sound
}
