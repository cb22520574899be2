"""Compare the GWAS engine with the exact oracle, agricola and plink2, on simulated and real genotypes.

Prints tables of docs/validation.md, and fails if a tolerance is missed.
"""

import argparse
import io
import itertools
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from gwas_support import (
    AGRICOLA,
    TESSERA,
    Cohort,
    Floats,
    chi_square,
    judge,
    main,
    print_table,
    read_ancestry,
    read_results,
    read_table,
    run,
    simulate,
    step2,
    with_missing_calls,
    write_table,
)
from pgenlib import PgenReader
from scipy.stats import chi2

TOLERANCE = 1e-3
SEEDS = 3
SMALL = "--samples 3000 --chromosomes 4 --variants 1000 --traits 3 --min-maf 0.03 --causal 60 --seed 11"
ANCESTRIES = ("EUR", "AMR", "AFR")


def real_cohort(args: argparse.Namespace) -> tuple[Cohort, str]:
    """The real genotypes with simulated traits. Returns the variant whose AFR alleles alone raise y1."""
    if args.data is None:
        raise SystemExit("this section needs --data")
    cohort = Cohort(args.data / "lanc_1kg_admixed/admixed", args.work / "real")
    people, rng = read_table(Path(f"{cohort.genotypes}.psam")), np.random.default_rng(5)
    ids = pd.read_csv(f"{cohort.genotypes}.pvar", sep="\t")["ID"]
    ancestry = read_ancestry(cohort)
    alleles = np.empty((len(ids), 2 * len(people)), np.int32)
    PgenReader(f"{cohort.genotypes}.pgen".encode()).read_alleles_range(0, len(ids), alleles)
    dosages = np.stack([(alleles.reshape(ancestry.shape) * (ancestry == k)).sum(2) for k in range(3)])
    minor = np.minimum(
        dosages.sum(2), np.stack([(ancestry == k).sum((1, 2)) for k in range(3)]) - dosages.sum(2)
    )
    planted = rng.choice(np.flatnonzero((minor >= 60).all(0)))

    shares = {name: (ancestry == k).mean((0, 2)) for k, name in enumerate(ANCESTRIES) if k > 0}
    write_table(pd.DataFrame({"sex": people["SEX"], **shares}), cohort.table("covar"))
    values = rng.standard_normal((len(people), 2)) + shares["AFR"][:, None]
    values[:, 0] += 1.2 * dosages[2, planted]
    traits = pd.DataFrame(values, people.index, ["y1", "y2"])
    write_table((traits > traits.quantile(0.65)).astype(float), cohort.table("bt_missing"))
    traits.loc[rng.random(len(people)) < 0.5, "y2"] = np.nan
    write_table(traits, cohort.table("qt_missing"))
    return cohort, str(ids[planted])


def oracle(args: argparse.Namespace, cohort: Cohort, traits: str, *flags: object) -> pd.DataFrame:
    tables = ["--pheno-file", cohort.table(traits), "--covar-file", cohort.table("covar")]
    text = run(sys.executable, args.tools / "textbook_tests.py", cohort.genotypes, *tables, *flags)
    return pd.read_csv(io.StringIO(text), sep="\t").set_index(["ID", "phenotype"])


def paired_statistics(exact: pd.DataFrame, ours: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """The oracle's chi-squares, ours and their degrees of freedom, for all that the oracle tested.

    A row is left out only if we mark it as not converged and an estimate of the oracle's has run off too.
    """
    ours = ours.reindex(exact.index)
    ran_off = (exact.filter(like="BETA_").abs() > 20).any(axis=1) | (
        exact["DF_HET"].gt(0) & exact["CHISQ_HET"].isna()
    )
    compared = ~(ours["CONVERGED"].eq(False) & ran_off)
    exact, ours = exact[compared], ours[compared]
    one = pd.Series(1, exact.index)
    tests = [("HET", exact["CHISQ_HET"], exact["DF_HET"]), ("HOM", exact["CHISQ_HOM"], one)]
    tests += [(k, (exact[f"BETA_{k}"] / exact[f"SE_{k}"]) ** 2, one) for k in "012" if f"SE_{k}" in exact]
    if "CHISQ_HET_VS_HOM" in exact:
        tests.append(("HET_VS_HOM", exact["CHISQ_HET_VS_HOM"], exact["DF_HET"] - 1))
    triples = [
        (truth, chi_square(ours[f"LOG10P_{name}"], degrees), degrees) for name, truth, degrees in tests
    ]
    truth, found, degrees = (np.concatenate(column) for column in zip(*triples, strict=True))
    tested = ~np.isnan(truth)
    return truth[tested], found[tested], degrees[tested]


def oracle_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    simulated = simulate(args, "small", SMALL)
    cases = read_table(simulated.table("bt"))
    write_table(cases.mask(read_table(simulated.table("qt_missing")).isna()), simulated.table("bt_missing"))
    cohorts = [("simulated", with_missing_calls(simulated, 0.02), 10), ("real", real_cohort(args)[0], 12)]
    modes = itertools.product(cohorts, ("qt", "bt"), ("score", "wald"), (True, False))
    for (name, cohort, every), kind, test, adjusts in modes:
        traits, adjustment = f"{kind}_missing", [] if adjusts else ["--no-adjust-lanc"]
        flags = [flag for flag, is_on in (("--binary", kind == "bt"), ("--wald", test == "wald")) if is_on]
        exact = oracle(args, cohort, traits, "--every", every, "--min-ac", 20, *flags, *adjustment)
        ours = step2(
            args.work,
            *cohort.step2(traits),
            "--min-ac",
            20,
            "--test-type",
            test,
            "--correction=none",
            *adjustment,
        )
        truth, found, degrees = paired_statistics(exact, ours)
        is_strict = (chi2.sf(truth, degrees) < 1e-3) | ((kind, test, adjusts) != ("bt", "score", True))
        error = np.max(np.abs(found - truth)[is_strict] / np.maximum(1, truth[is_strict]), initial=0)
        ratio = np.median(found[truth > 0] / truth[truth > 0])
        mode = f"{kind}, {test}, {'adjusted' if adjusts else 'not adjusted'}"
        verdict = judge(f"{name}, {mode}", error < TOLERANCE and abs(ratio - 1) < 0.01)
        yield [name, mode, len(truth), is_strict.sum(), f"{error:.1e}", f"{ratio:.4f}", verdict]


def against_oracle(args: argparse.Namespace) -> None:
    header = ["Genotypes", "Mode", "Tests", "Held to 1e-3", "Worst error", "Median ratio", "Passes"]
    print_table(header, oracle_rows(args))


def on_real_genotypes(args: argparse.Namespace) -> None:
    cohort, planted = real_cohort(args)
    flags = [*cohort.step1("qt_missing"), "--min-ac", 20]
    lanc = ["--lanc", f"{cohort.genotypes}.lanc", "--ancestries", ",".join(ANCESTRIES)]
    run(TESSERA, "all-steps", *flags, *lanc, "--outdir", args.work / "results", "--overwrite")
    results = read_results(args.work / "results").xs("y1", level="phenotype")
    top = results.loc[results["LOG10P_HET"].idxmin()]
    effects = ", ".join(f"{name} {top[f'BETA_{name}']:.2f} ± {top[f'SE_{name}']:.2f}" for name in ANCESTRIES)
    p_values = ", ".join(f"{test} {10 ** top[f'LOG10P_{test}']:.0e}" for test in ("HET", "HOM", "HET_VS_HOM"))
    from_lanc = step2(args.work, *flags, *lanc)
    from_flare = step2(args.work, *flags, "--lanc", f"{cohort.genotypes}.anc.vcf.gz")
    found = judge("planted", top.name == planted and top["LOG10P_HET"] < -8)
    rows = [
        [f"1.2 per AFR allele at {planted} is the top hit", f"{effects}; {p_values}", found],
        [
            "FLARE's file equals the .lanc",
            f"{len(from_flare)} rows",
            judge("FLARE", from_flare.equals(from_lanc)),
        ],
    ]
    print_table(["Check", "Found", "Passes"], rows)


def cauchy_error(frame: pd.DataFrame) -> float:
    """How far a program's LOG10P_CCT is from the combination of its own two tests, where that has digits."""
    tangents = np.tan(np.pi * (0.5 - 10 ** frame[["LOG10P_HET", "LOG10P_HOM"]]))
    with np.errstate(divide="ignore"):
        expected = np.log10(0.5 - np.arctan(tangents.mean(axis=1, skipna=False)) / np.pi)
    return float((frame["LOG10P_CCT"] - expected)[expected > -10].abs().max())


def agricola_p_values(args: argparse.Namespace, cohort: Cohort) -> Iterator[list[object]]:
    for test, adjustment in itertools.product(("score", "wald"), ("--adjust-lanc", "--no-adjust-lanc")):
        flags = [*cohort.step2("qt"), "--test-type", test, adjustment]
        run(AGRICOLA, "step2", *flags, "--double-precision", "--outdir", args.work / "theirs", "--overwrite")
        theirs, ours = read_results(args.work / "theirs"), step2(args.work, *flags)
        same_shape = theirs.index.equals(ours.index) and list(ours)[: theirs.shape[1]] == list(theirs)
        # agricola leaves the 11 covariates out of the degrees of freedom, and its likelihood ratio has none.
        factor = 1 - 11 / ours["N"]
        errors = []
        for name in ("HET", "HOM", "0", "1", "2", "HET_VS_HOM", "LRT"):
            is_difference = name in ("HET_VS_HOM", "LRT")
            degrees = ours["DF_HET"] - is_difference if is_difference or name == "HET" else 1
            found, expected = (chi_square(frame[f"LOG10P_{name}"], degrees) for frame in (ours, theirs))
            if not is_difference or test == "score":
                expected = expected * factor.to_numpy()
            if is_difference and test == "score":
                # Its residual variance is the null model's; the oracle's is the homogeneous model's.
                expected = expected / (1 - chi_square(ours["LOG10P_HOM"], 1) / ours["N"].to_numpy())
            compared = np.isfinite(expected) & ((ours["DF_HET"] == 3) | (not is_difference))
            errors.append(np.max((np.abs(found - expected) / np.maximum(1, expected))[compared]))
        combined = max(cauchy_error(frame) for frame in (ours, theirs))
        verdict = judge(f"agricola {test} {adjustment}", same_shape and max(*errors, combined) < TOLERANCE)
        yield [f"{test}, `{adjustment}`", len(ours), f"{max(errors):.1e}", f"{combined:.1e}", verdict]


def both_predictions(
    args: argparse.Namespace, flags: list[object], traits: pd.DataFrame
) -> list[list[pd.DataFrame]]:
    """Ours and then agricola's: a table like `traits` for each chromosome left out."""
    for program in (AGRICOLA, TESSERA):
        run(program, "step1", *flags, "--output", args.work / "fit")
    theirs = pickle.loads((args.work / "fit.pkl").read_bytes())
    ours = pd.read_parquet(args.work / "fit.loco.parquet").pivot(index="IID", columns="phenotype")
    chromosomes = ours.columns.unique(0)
    return [
        [ours[left_out].reindex_like(traits) for left_out in chromosomes],
        [theirs[left_out][traits.columns].set_axis(traits.index) for left_out in chromosomes],
    ]


def squared_correlations(args: argparse.Namespace, flags: list[object], target: pd.DataFrame) -> list[float]:
    """Ours and agricola's with `target`, each averaged over traits and chromosomes left out."""
    return [
        float(np.mean([table.corrwith(target) ** 2 for table in tables]))
        for tables in both_predictions(args, flags, target)
    ]


def leak_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    """Noise that is added to a trait cannot be predicted, so the predictions' slope on it is the leak."""
    cohort = simulate(
        args, "blocks", "--samples 2000 --chromosomes 10 --variants 10000 --min-maf 0.05 --seed 13"
    )
    traits = read_table(cohort.table("qt"))
    noise = traits * 0 + np.random.default_rng(1).standard_normal(traits.shape)
    for name, heritable in (("Noise alone", 0), ("Heritable, with noise added", 2 * traits)):
        deviation = (heritable + noise).std()
        write_table((heritable + noise) / deviation, cohort.table("noisy"))
        added = noise / deviation
        ours, theirs = (
            np.mean([(table * added).sum() / (added**2).sum() for table in tables])
            for tables in both_predictions(args, cohort.step1("noisy"), traits)
        )
        yield [name, f"{ours:.3f}", f"{theirs:.3f}", judge(f"leak: {name}", abs(ours) < 0.01)]


def prediction_accuracy(args: argparse.Namespace) -> Iterator[list[object]]:
    """The target is the liability less the covariates. The folds alone move either program's R² by 1%."""
    cohort = simulate(
        args, "medium", "--samples 10000 --chromosomes 6 --variants 1000 --min-maf 0.05 --seed 12"
    )
    covariates = read_table(cohort.table("covar")).assign(one=1.0).to_numpy()
    target = read_table(cohort.table("qt"))
    target -= covariates @ np.linalg.lstsq(covariates, target, rcond=None)[0]
    for traits, loocv in (("qt", []), ("bt", []), ("qt_missing", []), ("bt", ["--loocv"])):
        runs = [[*cohort.step1(traits), *loocv, "--seed", 100 + index] for index in range(SEEDS)]
        ours, theirs = np.mean([squared_correlations(args, flags, target) for flags in runs], axis=0)
        name = " ".join([traits, *loocv])
        yield [
            name,
            SEEDS,
            f"{ours:.4f}",
            f"{theirs:.4f}",
            f"{ours / theirs:.3f}",
            judge(name, ours >= 0.98 * theirs),
        ]


def against_agricola(args: argparse.Namespace) -> None:
    header = ["Mode", "Rows", "Worst chi-square error", "Worst error of LOG10P_CCT", "Passes"]
    print_table(header, agricola_p_values(args, simulate(args, "small", SMALL)))


def predictions(args: argparse.Namespace) -> None:
    print_table(["Traits", "Seeds", "Our R²", "agricola's", "Ratio", "Passes"], prediction_accuracy(args))


def leak(args: argparse.Namespace) -> None:
    print_table(["Traits", "Our leak", "agricola's", "Passes"], leak_rows(args))


if __name__ == "__main__":
    main(
        __doc__,
        {
            "oracle": against_oracle,
            "real": on_real_genotypes,
            "agricola": against_agricola,
            "predictions": predictions,
            "leak": leak,
        },
    )
