//! Tests of a gene's rare variants, stratified by cluster.

use super::tails::ln_chi_square;
use super::trend::Stratum;

/// With fewer alleles in a margin, the likelihood ratio is far from its chi-square.
const MIN_ALLELES: f64 = 5.0;

/// Mantel and Haenszel's odds ratio of carrying, from strata in which a carrier has one copy.
pub fn odds_ratio(strata: &[Stratum]) -> f64 {
    let cross = |carrying: usize| -> f64 {
        let term = |own: &Stratum| {
            f64::from(own.cases.0[carrying]) * f64::from(own.controls.0[1 - carrying])
                / f64::from(own.total().people())
        };
        strata.iter().map(term).sum()
    };
    cross(1) / cross(0)
}

/// The logarithm of ProxECAT's p-value (Hendricks et al. 2018): the likelihood-ratio test that functional and
/// synonymous alleles stand in one ratio in cases and controls. Each stratum has the cases' functional and
/// synonymous alleles, then the controls'. `None` if they are too few.
pub fn ln_proxecat(strata: &[[f64; 4]]) -> Option<f64> {
    let total = |cells: [usize; 2]| strata.iter().map(|table| table[cells[0]] + table[cells[1]]).sum::<f64>();
    if [[0, 1], [2, 3], [0, 2], [1, 3]].into_iter().any(|margin| total(margin) < MIN_ALLELES) {
        return None;
    }
    // The table with the same margins and a given odds ratio.
    let fitted = |&[a, b, c, d]: &[f64; 4], ratio: f64| {
        let (cases, functional, rest) = (a + b, a + c, d - a);
        let (linear, constant) = (ratio * (cases + functional) + rest, ratio * cases * functional);
        let root = (linear * linear - 4.0 * (ratio - 1.0) * constant).max(0.0).sqrt();
        let first = match () {
            _ if constant == 0.0 => 0.0,
            _ if linear >= 0.0 => 2.0 * constant / (linear + root),
            _ => (linear - root) / (2.0 * (ratio - 1.0)),
        };
        [first, cases - first, functional - first, rest + first]
    };
    let (mut low, mut high) = (-16.0, 16.0);
    for _ in 0..30 {
        let middle: f64 = (low + high) / 2.0;
        let excess: f64 = strata.iter().map(|table| fitted(table, middle.exp())[0] - table[0]).sum();
        *(if excess > 0.0 { &mut high } else { &mut low }) = middle;
    }
    let gain = |table: &[f64; 4]| -> f64 {
        let (best, null) = (fitted(table, low.exp()), fitted(table, 1.0));
        (0..4)
            .filter(|&cell| table[cell] > 0.0)
            .map(|cell| table[cell] * (best[cell] / null[cell]).ln())
            .sum()
    };
    Some(ln_chi_square((2.0 * strata.iter().map(gain).sum::<f64>()).max(0.0), 1))
}

#[cfg(test)]
mod tests {
    use super::super::trend::ln_fisher;
    use super::*;
    use crate::genome::Counts;

    #[test]
    fn one_stratum_gives_the_textbook_tests() {
        // Fisher's lady with her eight cups, and a table whose two tails differ.
        let stratum =
            |[a, b, c, d]: [u32; 4]| [Stratum { cases: Counts([b, a, 0]), controls: Counts([d, c, 0]) }];
        assert!((ln_fisher(&stratum([3, 1, 1, 3])).exp() - 34.0 / 70.0).abs() < 1e-12);
        assert!((ln_fisher(&stratum([8, 2, 1, 5])).exp() - 400.0 / 11_440.0).abs() < 1e-12);
        assert!((odds_ratio(&stratum([8, 2, 1, 5])) - 20.0).abs() < 1e-12);

        for (table, expected) in [
            ([20.0, 10.0, 30.0, 60.0], [12.5, 17.5, 37.5, 52.5]),
            ([10.0, 0.0, 10.0, 20.0], [5.0, 5.0, 15.0, 15.0]),
        ] {
            let cells = table.iter().zip(expected).filter(|cell| *cell.0 > 0.0);
            let g: f64 = cells.map(|(found, expected)| 2.0 * found * f64::ln(found / expected)).sum();
            assert!((ln_proxecat(&[table]).unwrap() - ln_chi_square(g, 1)).abs() < 1e-4);
        }
        assert_eq!(ln_proxecat(&[[3.0, 1.0, 30.0, 60.0]]), None);
    }

    #[test]
    fn strata_that_differ_do_not_make_a_signal() {
        assert!(ln_proxecat(&[[90.0, 10.0, 9.0, 1.0], [1.0, 9.0, 10.0, 90.0], [0.0; 4]]).unwrap() > -1e-3);
    }
}
