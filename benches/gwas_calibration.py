"""Measure how often null tests reach small p-values, and what step 1 does for a cohort with siblings.

Prints tables of docs/validation.md, and fails if a rate or λ is out of bounds.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from gwas_support import (
    TESSERA,
    Cohort,
    Floats,
    chi_square,
    judge,
    main,
    print_table,
    read_table,
    run,
    simulate,
    step2,
    write_table,
)
from scipy.special import expit
from scipy.stats import chi2

NULL_COHORT = "--samples 10000 --chromosomes 4 --variants 5000 --siblings 0 --traits 1 --seed 21"
GENOME = "--samples 10000 --chromosomes 20 --variants 1500 --min-maf 0.05 --seed 22"
FAMILIES = {
    "20% siblings, 200 causal variants": ("some_siblings", "--siblings 0.2 --causal 200"),
    "All siblings, 200 causal variants": ("all_siblings", "--siblings 1 --causal 200"),
    "All siblings, 2,000 causal variants": ("families", "--siblings 1 --causal 2000"),
}
TRAITS_PER_RUN = 100
RUNS = 6
TESTS = ("HOM", "HET", "CCT", "0", "2", "HET_VS_HOM")
JUDGED = ("HOM", "HET")


def null_traits(cohort: Cohort, kind: str, seed: int) -> pd.DataFrame:
    """Traits that depend on age, sex and global ancestry, and on no genotype."""
    covariates, rng = read_table(cohort.table("covar")), np.random.default_rng(seed)
    linear = (0.04 * (covariates["age"] - 55) + 0.3 * covariates["sex"] + 0.8 * covariates["PC1"]).to_numpy()
    shape = (len(linear), TRAITS_PER_RUN)
    if kind == "qt":
        values = linear[:, None] + rng.standard_normal(shape)
    else:
        risks = expit(linear + np.log(0.01 / np.exp(linear).mean()))
        values = (rng.random(shape) < risks[:, None]).astype(float)
    return pd.DataFrame(values, covariates.index, [f"y{index}" for index in range(TRAITS_PER_RUN)])


def tail_rates(args: argparse.Namespace) -> Iterator[list[object]]:
    cohort = simulate(args, "null", NULL_COHORT)
    modes = [("qt", "none", RUNS, (0.7, 1.3)), ("bt", "spa", RUNS, (0.0, 1.3)), ("bt", "none", 1, None)]
    for kind, correction, runs, bounds in modes:
        counts = np.zeros((len(TESTS), 4))
        for seed in range(runs):
            write_table(null_traits(cohort, kind, seed), cohort.table(f"{kind}_null"))
            results = step2(args.work, *cohort.step2(f"{kind}_null"), "--correction", correction)
            columns = [results[f"LOG10P_{test}"] for test in TESTS]
            counts += [[(column < log10_p).sum() for log10_p in (1, -2, -4, -5)] for column in columns]
        for test, (total, *small) in zip(TESTS, counts, strict=True):
            ratios = np.array(small) / total / [1e-2, 1e-4, 1e-5]
            name = "quantitative" if kind == "qt" else f"1% cases, `--correction {correction}`"
            verdict = ""
            if bounds and test in JUDGED:
                verdict = judge(f"{name} {test}", total >= 1e7 and bounds[0] <= ratios[1] <= bounds[1])
            if bounds or test in JUDGED:
                label = f"ancestry {test}" if test.isdigit() else test
                yield [name, label, f"{total:,.0f}", *(f"{ratio:.2f}" for ratio in ratios), verdict]


def null_tails(args: argparse.Namespace) -> None:
    print_table(["Traits", "Test", "Tests", "p < 1e-2", "p < 1e-4", "p < 1e-5", "Passes"], tail_rates(args))


def inflation(statistics: Floats) -> float:
    return float(np.nanmedian(statistics) / chi2.ppf(0.5, 1))


def null_and_causal(args: argparse.Namespace, cohort: Cohort, *flags: object) -> tuple[float, float, float]:
    """λ of both tests on the even chromosomes, where no variant is causal, and the mean at those that are."""
    causal = pd.read_csv(cohort.table("causal"), sep="\t", header=None)[0]
    results = step2(args.work, *cohort.step2("qt"), *flags)
    is_null = (results["CHR"].astype(int) % 2 == 0).to_numpy()
    homogeneous, heterogeneous = (chi_square(results[f"LOG10P_{test}"], 1) for test in JUDGED)
    power = float(np.nanmean(homogeneous[results.index.isin(causal, level="ID")]))
    return inflation(homogeneous[is_null]), inflation(heterogeneous[is_null]), power


def sibling_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    for label, (name, flags) in FAMILIES.items():
        cohort = simulate(args, name, f"{GENOME} {flags}")
        run(TESSERA, "step1", *cohort.step1("qt"), "--output", args.work / "fit")
        before = null_and_causal(args, cohort)
        after = null_and_causal(args, cohort, "--step1-prefix", args.work / "fit")
        # Without step 1, part of each chi-square is inflation and not power.
        gain = (after[2] / after[0]) / (before[2] / before[0])
        verdict = judge(label, all(abs(each - 1) <= 0.05 for each in after[:2]) and gain > 1)
        changes = (f"{old:.3f} to {new:.3f}" for old, new in zip(before, after, strict=True))
        yield [label, *changes, f"{gain:.3f}", verdict]


def siblings(args: argparse.Namespace) -> None:
    header = ["Cohort", "λ HOM", "λ HET", "Mean chi-square, causal", "Gain in that over λ", "Passes"]
    print_table(header, sibling_rows(args))


if __name__ == "__main__":
    main(__doc__, {"tails": null_tails, "siblings": siblings})
