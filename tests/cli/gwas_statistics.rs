//! Step 2's numbers, against textbook fits and exact distributions.

use statrs::distribution::{ChiSquared, ContinuousCDF, Discrete, DiscreteCDF, Hypergeometric};
use tessera::genome::{Calls, bits};
use tessera::simulate::admixed::{Cohort, Design, Effect, cases_among, table};

use crate::admixed::{BINARY, SMALL, Study, assert_close, assert_same, number};
use crate::support::Row;
use crate::textbook::{Column, firth, fit, test};

#[derive(Clone, Copy, Debug)]
struct Mode {
    is_binary: bool,
    is_wald: bool,
    adjusts: bool,
}

fn log10_p(chi_square: f64, degrees: usize) -> f64 {
    ChiSquared::new(degrees as f64).unwrap().sf(chi_square).log10()
}

/// Checks one row, and returns how many of its p-values were held to the tolerance.
fn check_row(cohort: &Cohort, values: &[f64], row: &Row, mode: Mode) -> usize {
    let (variant, ancestries): (usize, _) = (row["ID"][1..].parse().unwrap(), cohort.design.ancestries as u8);
    let (calls, pairs) = (&cohort.calls[variant], &cohort.ancestry[variant]);
    let is_called = |i: usize| {
        !bits::get(&calls.missing, i) && (!bits::get(&calls.unphased, i) || pairs[i][0] == pairs[i][1])
    };
    let people: Vec<usize> = (0..values.len()).filter(|&i| is_called(i) && !values[i].is_nan()).collect();
    let column =
        |value: &dyn Fn(usize) -> f64| Column::from_iterator(people.len(), people.iter().map(|&i| value(i)));
    let copies: Vec<Column> = (0..ancestries)
        .map(|k| column(&|i| pairs[i].iter().filter(|&&code| code == k).count() as f64))
        .collect();
    let dosages: Vec<Column> =
        (0..ancestries).map(|k| column(&|i| cohort.dosage(variant, i, Some(k)))).collect();
    let (outcome, total) = (column(&|i| values[i]), dosages.iter().sum::<Column>());
    let mut null =
        vec![column(&|_| 1.0), column(&|i| cohort.covariates[i][0]), column(&|i| cohort.covariates[i][1])];
    null.extend((ancestries > 1).then(|| column(&|i| cohort.covariates[i][2])));
    null.extend(copies.iter().skip(1).filter(|_| mode.adjusts).cloned());

    let close =
        |name: &str, expected: f64| assert_close(number(row, name), expected, 2e-4, (mode, variant, name));
    close("N", people.len() as f64);
    for (k, (dosage, copies)) in dosages.iter().zip(&copies).enumerate() {
        close(&format!("AF_{k}"), dosage.sum() / copies.sum());
        close(&format!("LA_PROP_{k}"), copies.mean() / 2.0);
    }
    if mode.is_binary {
        close("AF_CASES", total.dot(&outcome) / outcome.sum() / 2.0);
        close(
            "AF_CONTROLS_0",
            (dosages[0].sum() - dosages[0].dot(&outcome)) / (copies[0].sum() - copies[0].dot(&outcome)),
        );
    }

    // Adjusted binary score tests take one Newton step unless p is small.
    let (is_one_step, mut held) = (mode.is_binary && !mode.is_wald && mode.adjusts, 0);
    let mut close_p = |name: &str, chi_square: f64, degrees: usize| {
        let (name, expected) = (format!("LOG10P_{name}"), log10_p(chi_square, degrees));
        let is_exact = !is_one_step || expected < -3.0;
        held += usize::from(is_exact);
        assert_close(number(row, &name), expected, if is_exact { 2e-4 } else { 0.3 }, (mode, variant, &name));
        is_exact
    };
    let mut check = |names: &[String], tested: &[Column], joint: &str| {
        let expected = test(&null, tested, &outcome, mode.is_binary, mode.is_wald);
        close_p(joint, expected.chi_square, tested.len());
        for ((name, &effect), &error) in names.iter().zip(&expected.effects).zip(&expected.errors) {
            if close_p(name, (effect / error).powi(2), 1) {
                close(&format!("BETA_{name}"), effect);
                close(&format!("SE_{name}"), error);
            }
        }
    };
    check(&["HOM".into()], std::slice::from_ref(&total), "HOM");
    let has_enough = |&k: &usize| dosages[k].sum().min(copies[k].sum() - dosages[k].sum()) >= 15.0;
    let (names, kept): (Vec<String>, Vec<Column>) =
        (0..dosages.len()).filter(has_enough).map(|k| (k.to_string(), dosages[k].clone())).unzip();
    close("DF_HET", kept.len() as f64);
    assert_eq!(row["NOTE"].matches("too few minor alleles").count(), dosages.len() - kept.len());
    if !kept.is_empty() {
        check(&names, &kept, "HET");
    }
    if kept.len() > 1 {
        let pooled = [&null[..], &[kept.iter().sum()]].concat();
        let deviance = |columns: &[Column]| fit(columns, &outcome, mode.is_binary).deviance;
        let chi_square = match mode.is_wald {
            true => deviance(&pooled) - deviance(&[null, kept.clone()].concat()),
            false => test(&pooled, &kept[1..], &outcome, mode.is_binary, false).chi_square,
        };
        close_p("HET_VS_HOM", chi_square, kept.len() - 1);
    }
    held
}

fn check_mode(study: &Study, mode: Mode) {
    let flags = [
        (mode.is_binary, BINARY),
        (mode.is_wald, "--test-type wald"),
        (!mode.adjusts, "--no-adjust-lanc"),
        (true, "--correction none"),
    ];
    study.step2(&flags.map(|(is_on, flag)| if is_on { flag } else { "" }).join(" ")).succeeds();
    let mut held = 0;
    for (name, values) in
        ["whole", "half"].iter().zip(if mode.is_binary { &study.binary } else { &study.quantitative })
    {
        let rows = study.folder.table(&format!("out/{name}/results.tsv"));
        assert!(rows.len() > 30);
        held += rows.iter().map(|row| check_row(&study.cohort, values, row, mode)).sum::<usize>();
    }
    assert!(held > 0, "{mode:?}");
}

#[test]
fn all_eight_modes_equal_textbook_fits_with_missing_traits_calls_and_phase() {
    let study = Study::new(Design { people: 900, ..SMALL });
    for mode in 0..8 {
        check_mode(&study, Mode { is_binary: mode & 1 != 0, is_wald: mode & 2 != 0, adjusts: mode & 4 != 0 });
    }
}

#[test]
fn one_to_ten_ancestries_equal_textbook_fits() {
    for (ancestries, people) in [(1, 900), (2, 900), (10, 2200)] {
        let study = Study::new(Design { ancestries, people, ..SMALL });
        check_mode(&study, Mode { is_binary: false, is_wald: true, adjusts: true });
        check_mode(&study, Mode { is_binary: true, is_wald: false, adjusts: true });
    }
}

#[test]
fn a_variant_that_a_covariate_nearly_or_wholly_explains_is_exact_or_marked() {
    let mut study = Study::new(SMALL);
    for (noise, is_testable) in [(1e-3, true), (0.0, false)] {
        for person in 0..SMALL.people {
            study.cohort.covariates[person][1] =
                study.cohort.dosage(6, person, None) + noise * (person as f64).sin();
        }
        study.save();
        let rows = study.results("");
        let row = rows.iter().find(|row| row["ID"] == "v6").unwrap();
        assert_eq!(row["NOTE"].contains("HOM: explained by covariates"), !is_testable);
        if is_testable {
            check_row(
                &study.cohort,
                &study.quantitative[0],
                row,
                Mode { is_binary: false, is_wald: false, adjusts: true },
            );
        }
    }
}

#[test]
fn a_p_value_far_below_the_smallest_number_is_still_right() {
    let mut study = Study::new(SMALL);
    study.quantitative[0] = study.cohort.draw_trait(&[Effect { variant: 2, ancestry: None, size: 12.0 }]);
    study.save();
    let rows = study.results("--test-type wald");
    let row = rows.iter().find(|row| row["ID"] == "v2").unwrap();
    let z = number(row, "BETA_HOM") / number(row, "SE_HOM");
    let expected = (-z * z / 2.0 - (z * std::f64::consts::FRAC_PI_2.sqrt()).ln()) / std::f64::consts::LN_10;
    assert!(expected < -1000.0, "{expected}");
    assert_close(number(row, "LOG10P_HOM"), expected, 1e-5, "HOM");
    let least = expected.min(number(row, "LOG10P_HET"));
    assert_close(number(row, "LOG10P_CCT"), least + 2f64.log10(), 1e-4, "CCT");
}

#[test]
fn firth_effects_maximise_the_penalised_likelihood() {
    let mut study = Study::new(Design { ancestries: 1, ..SMALL });
    study.binary = [(); 2].map(|()| cases_among(&study.quantitative[0], 0.05));
    study.save();
    let rows = study.results(&format!("{BINARY} --correction firth"));
    let small: Vec<&Row> = rows.iter().filter(|row| number(row, "LOG10P_HOM") < -1.5).collect();
    assert!(small.len() >= 4);
    for row in small {
        let (variant, cohort): (usize, _) = (row["ID"][1..].parse().unwrap(), &study.cohort);
        let people: Vec<usize> =
            (0..SMALL.people).filter(|&i| cohort.calls[variant].dosage(i).is_some()).collect();
        let column = |value: &dyn Fn(usize) -> f64| {
            Column::from_iterator(people.len(), people.iter().map(|&i| value(i)))
        };
        let [age, sex] = [0, 1].map(|index| column(&|i| cohort.covariates[i][index]));
        let columns = [column(&|i| cohort.dosage(variant, i, None)), column(&|_| 1.0), age, sex];
        let (effect, error) = firth(&columns, &column(&|i| study.binary[0][i]));
        for (name, expected) in [("BETA_HOM", effect), ("BETA_0", effect), ("SE_HOM", error)] {
            assert_close(number(row, name), expected, 1e-4, (variant, name));
        }
    }
}

#[test]
fn saddlepoints_follow_the_exact_tail_and_a_separated_wald_fit_is_marked() {
    let mut study = Study::new(Design { people: 4000, ancestries: 1, variants_per_chromosome: 5, ..SMALL });
    // Variant 0 has 40 carriers, of whom 5 are cases. None of variant 2's is, and all of variant 4's are.
    for (variant, carriers) in [(0, 35..75), (2, 100..140), (4, 0..20)] {
        study.cohort.calls[variant] = Calls { first: bits::from_members(4000, carriers), ..Calls::new(4000) };
    }
    study.save();
    let statuses: Vec<f64> = (0..4000).map(|person| f64::from(person < 40)).collect();
    study.folder.write("bt.tsv", table(4000, &[("rare", &statuses)]));
    let run = |flags: &str| {
        study.folder.tessera(&format!("step2 --plink c --lanc c.lanc {BINARY} --min-ac 15 --format tsv --outdir out --overwrite {flags}")).succeeds();
        study.folder.table("out/rare/results.tsv")
    };

    let exact = Hypergeometric::new(4000, 40, 40).unwrap();
    let pmf = exact.ln_pmf(5).exp();
    let mid_p = (exact.sf(5) + pmf / 2.0).log10();
    assert!(number(&run("--correction none")[0], "LOG10P_HOM") < mid_p - 5.0);
    for column in ["LOG10P_HOM", "LOG10P_HET", "LOG10P_0"] {
        assert_close(number(&run("")[0], column), mid_p, 0.06, column);
    }

    let wald = run("--test-type wald");
    assert_eq!([&wald[0]["CONVERGED"], &wald[2]["CONVERGED"]], ["TRUE", "FALSE"]);
    assert_eq!(
        [&wald[2]["BETA_HOM"], &wald[2]["LOG10P_HOM"], &wald[2]["NOTE"]],
        ["NA", "NA", "0: no convergence; HOM: no convergence"]
    );
    assert_eq!([&wald[4]["LOG10P_HOM"], &wald[4]["LOG10P_HET"]], ["NA", "NA"]);
    let firth = run("--test-type wald --correction firth");
    assert_close(number(&firth[2], "BETA_HOM"), (0.5f64 * 3920.5 / (40.5 * 40.5)).ln(), 1e-3, "Firth");
    assert_close(number(&firth[4], "BETA_HOM"), (20.5f64 * 3960.5 / (0.5 * 20.5)).ln(), 1e-3, "Firth");
}

#[test]
fn imputing_tests_as_filling_in_the_mean_does_but_keeps_the_effects_size() {
    let mut study = Study::new(SMALL);
    let imputed = study.results("--impute");
    let known: Vec<f64> = study.quantitative[1].iter().copied().filter(|value| !value.is_nan()).collect();
    let mean = known.iter().sum::<f64>() / known.len() as f64;
    study.quantitative[1].iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = mean);
    study.save();
    let filled = study.results("");
    assert_same(&imputed, &filled, "LOG10P", 1e-5);
    let [imputed, filled] = [&imputed, &filled].map(|rows| &rows[rows.len() - 2]);
    assert_eq!(number(imputed, "N"), known.len() as f64);
    for column in ["BETA_HOM", "SE_HOM"] {
        let share = known.len() as f64 / SMALL.people as f64;
        assert_close(number(imputed, column) * share, number(filled, column), 1e-5, column);
    }
    study.step2(&format!("{BINARY} --impute")).fails(1, "quantitative traits only");
}

#[test]
fn the_difference_is_reported_only_under_its_threshold() {
    let study = Study::new(SMALL);
    let rows = study.results("--p-het-threshold 0.01");
    assert!(study.folder.read("out/_report/report.html").contains("NA</td></tr>"));
    let (small, large): (Vec<&Row>, Vec<&Row>) = rows
        .iter()
        .filter(|row| number(row, "DF_HET") > 1.0)
        .partition(|row| number(row, "LOG10P_HET") <= -2.0);
    assert!(
        !small.is_empty()
            && small
                .iter()
                .all(|row| row["LOG10P_HET_VS_HOM"] != "NA" && row["LOG10P_LRT"] == row["LOG10P_HET_VS_HOM"])
    );
    assert!(!large.is_empty() && large.iter().all(|row| row["LOG10P_HET_VS_HOM"] == "NA"));
}

#[test]
fn effects_that_run_off_together_are_all_marked() {
    let mut study = Study::new(Design { people: 2000, variants_per_chromosome: 10, ..SMALL });
    // No case has REF, so the sum of the ancestries' dosages separates the people, and none alone does.
    for (variant, calls) in study.cohort.calls.iter_mut().enumerate() {
        let has_alternate = |person: &usize| *person < 40 || !(person + variant).is_multiple_of(12);
        *calls = Calls {
            first: bits::from_members(2000, (0..2000).filter(has_alternate)),
            second: bits::full(2000),
            ..Calls::new(2000)
        };
    }
    study.binary = [(); 2].map(|()| (0..2000).map(|person| f64::from(person < 40)).collect());
    study.save();
    let rows = study.results(&format!("{BINARY} --test-type wald --no-adjust-lanc --min-ac 1"));
    assert_eq!(rows.len(), 40);
    assert!(rows.iter().all(|row| ["BETA_0", "BETA_1", "BETA_2"].iter().all(|&name| row[name] == "NA")));
}

#[test]
fn proxies_of_a_variant_that_is_a_covariate_are_no_hits() {
    let mut study = Study::new(Design { people: 2000, chromosomes: 1, variants_per_chromosome: 60, ..SMALL });
    study.binary = [(); 2].map(|()| cases_among(&study.quantitative[0], 0.1));
    let (lead, cohort) = (study.cohort.calls[4].clone(), &mut study.cohort);
    let cases = (0..2000).filter(|&person| study.binary[0][person] == 1.0);
    for (variant, case) in (0..60).zip(cases) {
        (cohort.calls[variant], cohort.ancestry[variant]) = (lead.clone(), cohort.ancestry[4].clone());
        bits::set(&mut cohort.calls[variant].first, case, !bits::get(&lead.first, case));
    }
    (0..2000).for_each(|person| cohort.covariates[person][1] = lead.dosage(person).unwrap().into());
    study.save();
    let least = |flags: &str| {
        let rows = study.results(&format!("{BINARY} {flags}"));
        rows.iter().map(|row| number(row, "LOG10P_HET")).fold(0.0, f64::min)
    };
    let (corrected, plain) = (least(""), least("--correction none"));
    assert!(plain - 0.5 < corrected && corrected < 0.0, "{corrected} {plain}");
}

#[test]
fn firth_effects_are_finite_when_the_commonest_ancestry_has_no_case() {
    let mut study = Study::new(Design { people: 2000, chromosomes: 1, ..SMALL });
    let pairs = study.cohort.ancestry[4].clone();
    study.cohort.ancestry.fill(pairs.clone());
    let count = |code: u8| pairs.as_flattened().iter().filter(|&&other| other == code).count();
    let commonest = (0..3).max_by_key(|&code| count(code)).unwrap();
    let is_case = |person: usize| study.binary[0][person] == 1.0 && !pairs[person].contains(&commonest);
    study.binary = [(); 2].map(|()| (0..2000).map(|person| f64::from(is_case(person))).collect());
    study.save();
    let rows = study.results(&format!("{BINARY} --test-type wald --correction firth"));
    assert!(rows.len() > 20 && rows.iter().all(|row| row["CONVERGED"] == "TRUE"));
}
