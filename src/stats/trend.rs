//! Cases against controls at one variant, from genotype counts, stratified by cluster.

use std::f64::consts::LN_2;

use super::tails::ln_chi_square;
use crate::genome::Counts;

/// Below this many expected copies of the rarer allele in the smaller group, the test is exact.
const EXACT_BELOW: f64 = 20.0;
/// Up to this many it is exact too where skew would move the normal tail. Beyond, that takes long, and a
/// p-value of 5e-8 is off by a fifth at most.
const EXACT_IF_SKEWED_BELOW: f64 = 2_000.0;
/// Skew scales a two-sided tail by about cosh(skewness × z³ / 6), which at this value is 1.05.
const MAX_SKEW_TERM: f64 = 0.3;

/// Both groups hold at least one person.
#[derive(Clone, Copy, Debug)]
pub struct Stratum {
    pub cases: Counts,
    pub controls: Counts,
}

#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub chi_square: f64,
    pub ln_p: f64,
    pub is_exact: bool,
}

/// The log odds ratio per copy of the allele.
#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub beta: f64,
    pub standard_error: f64,
    /// The estimate would be infinite, so one person was added at each dosage, shared between the sides by
    /// their sizes (Sweeting et al. 2004). Equal halves would tilt it toward the smaller side.
    pub is_padded: bool,
}

impl Stratum {
    pub fn total(&self) -> Counts {
        self.cases + self.controls
    }

    /// The mean and variance of the cases' copies, given the margins.
    fn null_moments(&self) -> (f64, f64) {
        let total = self.total();
        let [none, one, two] = total.0.map(f64::from);
        let [cases, controls, all] = [self.cases, self.controls, total].map(|side| f64::from(side.people()));
        let spread = (none * one + one * two + 4.0 * none * two) / (all * all);
        (cases * f64::from(total.copies()) / all, cases * controls / (all - 1.0) * spread)
    }

    /// The third central moment of the cases' copies, given the margins.
    fn null_third_moment(&self) -> f64 {
        let total = self.total();
        let [cases, controls, all] = [self.cases, self.controls, total].map(|side| f64::from(side.people()));
        let cube = |dosage: u8| {
            f64::from(total.0[usize::from(dosage)]) * (f64::from(dosage) - 2.0 * total.frequency()).powi(3)
        };
        (0..3).map(cube).sum::<f64>() / all * cases * controls * (controls - cases)
            / ((all - 1.0) * (all - 2.0)).max(1.0)
    }

    /// The logarithms of the chances that the cases hold 0, 1, 2, ... copies, given the margins.
    fn null_distribution(&self) -> Vec<f64> {
        let (total, cases) = (self.total(), self.cases.people() as usize);
        let [none, one, two] = total.0.map(|count| count as usize);
        let (most_ones, most_twos) = (one.min(cases), two.min(cases));
        // By the number of carriers among the cases, and by how many of them have one and two copies.
        let ln_rest: Vec<f64> =
            (0..=cases.min(one + two)).map(|carriers| ln_choose(none, cases - carriers)).collect();
        let [ln_ones, ln_twos] = [(one, most_ones), (two, most_twos)]
            .map(|(all, most)| (0..=most).map(|drawn| ln_choose(all, drawn)).collect::<Vec<f64>>());
        let ln_all = ln_choose(none + one + two, cases);
        let ln_chance = |copies: usize| {
            let least = copies.saturating_sub(most_ones).div_ceil(2).max(copies.saturating_sub(cases));
            let ways = |twos: usize| ln_twos[twos] + ln_ones[copies - 2 * twos] + ln_rest[copies - twos];
            ln_total((least..most_twos.min(copies / 2) + 1).map(ways)) - ln_all
        };
        (0..=(one + 2 * two).min(2 * cases)).map(ln_chance).collect()
    }
}

/// The logarithm of a sum, from those of its terms.
fn ln_total(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    const NEGLIGIBLE: f64 = -40.0;
    let largest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    let shares = terms.map(|term| term - largest).filter(|&share| share > NEGLIGIBLE);
    largest + shares.map(f64::exp).sum::<f64>().ln()
}

fn ln_choose(n: usize, k: usize) -> f64 {
    statrs::function::factorial::ln_binomial(n as u64, k as u64)
}

/// The linear trend statistic, whose mean is exactly 1 under the null. `None` if nobody differs.
pub fn chi_square(strata: &[Stratum]) -> Option<f64> {
    let (mut score, mut variance) = (0.0, 0.0);
    for stratum in strata {
        let (mean, spread) = stratum.null_moments();
        score += f64::from(stratum.cases.copies()) - mean;
        variance += spread;
    }
    (variance > 0.0).then(|| score * score / variance)
}

/// The two-sided trend test.
pub fn test(strata: &[Stratum]) -> Option<Test> {
    let chi_square = chi_square(strata)?;
    let expected = |stratum: &Stratum| {
        2.0 * f64::from(stratum.cases.people().min(stratum.controls.people()))
            * stratum.total().minor_frequency()
    };
    let variance: f64 = strata.iter().map(|stratum| stratum.null_moments().1).sum();
    let skew_term = strata.iter().map(Stratum::null_third_moment).sum::<f64>().abs()
        * (chi_square / variance).powf(1.5)
        / 6.0;
    let limit = if skew_term > MAX_SKEW_TERM { EXACT_IF_SKEWED_BELOW } else { EXACT_BELOW };
    let is_exact = strata.iter().map(expected).sum::<f64>() < limit;
    let ln_p = if is_exact { ln_exact(strata) } else { ln_chi_square(chi_square, 1) };
    Some(Test { chi_square, ln_p, is_exact })
}

/// The cases' copies less those expected.
pub fn score(strata: &[Stratum]) -> f64 {
    strata.iter().map(|stratum| f64::from(stratum.cases.copies()) - stratum.null_moments().0).sum()
}

/// The chance of a score at least as far from its mean, over all ways to deal out the case labels.
fn ln_exact(strata: &[Stratum]) -> f64 {
    // The rarer allele has the shorter distribution.
    let swap = strata.iter().map(Stratum::total).sum::<Counts>().frequency() > 0.5;
    let side = |counts: Counts| if swap { counts.swapped() } else { counts };
    let strata: Vec<_> =
        strata.iter().map(|own| Stratum { cases: side(own.cases), controls: side(own.controls) }).collect();
    let ((ln_chances, observed), score) = (joint_distribution(&strata), score(&strata));
    ln_tail(&ln_chances, |copies| (copies as f64 - observed as f64 + score).abs() >= score.abs() - 1e-9)
}

/// Fisher's two-sided exact test, stratified: the chance of a total no likelier than the cases' copies.
pub fn ln_fisher(strata: &[Stratum]) -> f64 {
    let (ln_chances, observed) = joint_distribution(strata);
    ln_tail(&ln_chances, |copies| ln_chances[copies] <= ln_chances[observed] + 1e-7)
}

fn ln_tail(ln_chances: &[f64], is_in_tail: impl Fn(usize) -> bool) -> f64 {
    let tail = (0..ln_chances.len()).filter(|&copies| is_in_tail(copies));
    ln_total(tail.map(|copies| ln_chances[copies])).min(0.0)
}

/// Of the cases' copies in all strata, and the number that they have.
fn joint_distribution(strata: &[Stratum]) -> (Vec<f64>, usize) {
    let convolve = |before: Vec<f64>, next: Vec<f64>| {
        let ln_chance = |copies: usize| {
            let firsts = (copies + 1).saturating_sub(next.len())..before.len().min(copies + 1);
            ln_total(firsts.map(|first| before[first] + next[copies - first]))
        };
        (0..before.len() + next.len() - 1).map(ln_chance).collect()
    };
    let ln_chances = strata.iter().map(Stratum::null_distribution).reduce(convolve).unwrap_or(vec![0.0]);
    (ln_chances, strata.iter().map(|stratum| stratum.cases.copies() as usize).sum())
}

/// Logistic regression on dosage, with an intercept per stratum. `None` if the fit does not converge.
pub fn effect(strata: &[Stratum]) -> Option<Effect> {
    let range = |counts: Counts| {
        (counts.0.iter().position(|&count| count > 0), counts.0.iter().rposition(|&count| count > 0))
    };
    let all_above = |high: Counts, low: Counts| range(high).0 >= range(low).1;
    let is_padded = strata.iter().all(|stratum| all_above(stratum.cases, stratum.controls))
        || strata.iter().all(|stratum| all_above(stratum.controls, stratum.cases));
    let tables: Vec<[[f64; 2]; 3]> = strata
        .iter()
        .map(|stratum| {
            [0, 1, 2].map(|dosage| {
                let padding = if is_padded && stratum.total().0[dosage] > 0 { 1.0 } else { 0.0 };
                let share = |side: Counts| f64::from(side.people()) / f64::from(stratum.total().people());
                [stratum.cases, stratum.controls]
                    .map(|side| f64::from(side.0[dosage]) + padding * share(side))
            })
        })
        .collect();
    fit(&tables).map(|(beta, standard_error)| Effect { beta, standard_error, is_padded })
}

/// Newton's method on tables of cases and controls by dosage.
fn fit(tables: &[[[f64; 2]; 3]]) -> Option<(f64, f64)> {
    let side = |table: &[[f64; 2]; 3], side: usize| table.iter().map(|row| row[side]).sum::<f64>();
    let mut intercepts: Vec<f64> =
        tables.iter().map(|table| (side(table, 0) / side(table, 1)).ln()).collect();
    let mut beta = 0.0;
    for _ in 0..200 {
        let (mut score, mut information, mut own_steps) = (0.0, 0.0, Vec::with_capacity(tables.len()));
        for (table, intercept) in tables.iter().zip(&intercepts) {
            let (mut residuals, mut weights) = ([0.0; 2], [0.0; 3]);
            for (dosage, [cases, controls]) in [0.0, 1.0, 2.0].into_iter().zip(table) {
                let risk = 1.0 / (1.0 + f64::exp(-intercept - beta * dosage));
                let residual = cases - (cases + controls) * risk;
                let weight = (cases + controls) * risk * (1.0 - risk);
                residuals = [residuals[0] + residual, residuals[1] + residual * dosage];
                weights = [
                    weights[0] + weight,
                    weights[1] + weight * dosage,
                    weights[2] + weight * dosage * dosage,
                ];
            }
            let centre = weights[1] / weights[0];
            score += residuals[1] - centre * residuals[0];
            information += weights[2] - centre * weights[1];
            own_steps.push((residuals[0] / weights[0], centre));
        }
        let step = score / information;
        let longest = own_steps.iter().fold(step.abs(), |longest, (own, _)| longest.max(own.abs()));
        if longest < 1e-9 {
            return step.is_finite().then(|| (beta, information.sqrt().recip()));
        }
        // A full step can overshoot where one group has almost no carriers.
        let damping = (LN_2 / longest).min(1.0);
        beta += damping * step;
        for (intercept, (own, centre)) in intercepts.iter_mut().zip(own_steps) {
            *intercept += damping * (own - centre * step);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Discrete, Hypergeometric};

    use super::*;

    fn stratum(cases: [u32; 3], controls: [u32; 3]) -> Stratum {
        Stratum { cases: Counts(cases), controls: Counts(controls) }
    }

    #[test]
    fn without_homozygotes_the_table_is_two_by_two() {
        let strata = [stratum([90, 10, 0], [392, 8, 0])];
        let found = effect(&strata).unwrap();
        assert!((found.beta - (10.0f64 * 392.0 / (90.0 * 8.0)).ln()).abs() < 1e-8);
        let woolf = [90.0, 10.0, 392.0, 8.0].iter().map(|count: &f64| count.recip()).sum::<f64>().sqrt();
        assert!((found.standard_error - woolf).abs() < 1e-8);
        let null = Hypergeometric::new(500, 18, 100).unwrap();
        let fisher: f64 = (10..=18).map(|carriers| null.pmf(carriers)).sum();
        let found = test(&strata).unwrap();
        assert!(found.is_exact && (found.ln_p - fisher.ln()).abs() < 1e-8);
    }

    /// The expected values are SciPy's, from the likelihood equations and correlation of the people's dosages.
    #[test]
    fn counts_give_what_individual_genotypes_give() {
        let strata = [stratum([2, 20, 95], [8, 65, 227]), stratum([30, 25, 5], [400, 180, 20])];
        for (used, beta, standard_error) in
            [(1, 0.291_700_331_2, 0.239_236_771_8), (2, 0.468_306_939_7, 0.165_518_136_2)]
        {
            let found = effect(&strata[..used]).unwrap();
            assert!((found.beta - beta).abs() < 1e-8 && (found.standard_error - standard_error).abs() < 1e-8);
        }
        let found = test(&strata[..1]).unwrap();
        assert!(
            (found.chi_square - 1.495_100_729_9).abs() < 1e-9
                && (found.ln_p.exp() - 0.221_426_736_2).abs() < 1e-9
        );
    }

    #[test]
    fn the_exact_test_equals_dealing_out_every_labelling() {
        let dosages = [0, 0, 0, 1, 1, 2, 0, 1, 1, 2, 2, 2];
        let deal = |labels: u32| {
            [0..6, 6..12].map(|people| {
                let side = |is_case| {
                    Counts::of(people.clone().filter(|p| labels >> p & 1 == is_case).map(|p| dosages[p]))
                };
                Stratum { cases: side(1), controls: side(0) }
            })
        };
        let observed = deal(0b111000_101000);
        let all: Vec<f64> = (0..1u32 << 12)
            .filter(|labels| (labels & 63).count_ones() == 2 && (labels >> 6).count_ones() == 3)
            .map(|labels| chi_square(&deal(labels)).unwrap())
            .collect();
        let found = test(&observed).unwrap();
        let as_far = all.iter().filter(|&&statistic| statistic >= found.chi_square - 1e-9).count();
        assert!((found.ln_p.exp() - as_far as f64 / all.len() as f64).abs() < 1e-12);
        assert!((all.iter().sum::<f64>() / all.len() as f64 - 1.0).abs() < 1e-12);
    }

    #[test]
    fn few_cases_among_many_controls_keep_their_far_tail() {
        // 21 copies are expected, and the normal tail is a tenth of the true one.
        let found = test(&[stratum([157, 43, 0], [7_183, 817, 0])]).unwrap();
        let null = Hypergeometric::new(8_200, 860, 200).unwrap();
        let expected: f64 = (43..=200).map(|carriers| null.ln_pmf(carriers).exp()).sum();
        assert!((found.ln_p - expected.ln()).abs() < 1e-8);
        assert!(ln_chi_square(found.chi_square, 1) < (expected / 10.0).ln());
        assert!(!test(&[stratum([3_700, 300, 0], [3_850, 150, 0])]).unwrap().is_exact);
    }

    #[test]
    fn the_null_distribution_has_the_closed_forms_moments() {
        let own = stratum([40, 35, 25], [900, 500, 30]);
        let moment = |order: i32| -> f64 {
            let term = |(ln_chance, copies): (f64, u32)| {
                ln_chance.exp() * (f64::from(copies) - own.null_moments().0).powi(order)
            };
            own.null_distribution().into_iter().zip(0..).map(term).sum()
        };
        for (order, expected) in (0..).zip([1.0, 0.0, own.null_moments().1, own.null_third_moment()]) {
            assert!((moment(order) - expected).abs() < 1e-7, "{order}");
        }
    }

    #[test]
    fn an_allele_of_one_group_alone_has_a_finite_marked_effect() {
        let found = effect(&[stratum([95, 5, 0], [4000, 0, 0])]).unwrap();
        let (case, control) = (1.0f64 / 41.0, 40.0 / 41.0);
        let ratio = (5.0 + case) * (4000.0 + control) / ((95.0 + case) * control);
        assert!(found.is_padded && (found.beta - ratio.ln()).abs() < 1e-8);
        assert!(effect(&[stratum([20, 0, 0], [599, 1, 0])]).unwrap().beta < 0.0);
        assert!(test(&[stratum([0, 0, 9], [0, 0, 50])]).is_none());
    }
}
