"""Time whole GWAS processes beside plink2 and agricola, on the same files and cores.

Prints the tables of docs/performance.md. Each time is the median of three runs, or one run if it is long.
"""

import argparse
import re
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from gwas_support import (
    AGRICOLA,
    STEP1_WORKLOAD,
    STEP2_WORKLOAD,
    TESSERA,
    Cohort,
    main,
    print_table,
    read_ancestry,
    read_table,
    run,
    simulate,
    with_missing_calls,
    write_table,
)
from timing import measure

THREADS = 2
LONG_SECONDS = 4
SHORT = "--samples 20000 --chromosomes 2 --variants 2000 --traits 10 --seed 5"
SHORT_VARIANTS = 4000


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def cost(args: argparse.Namespace, *words: object) -> Cost:
    command = [str(word) for word in words]
    runs = [measure(command, str(args.work))]
    if runs[0][0] < LONG_SECONDS:
        runs += [measure(command, str(args.work)) for _ in range(2)]
    return Cost(statistics.median(seconds for seconds, _ in runs), max(megabytes for _, megabytes in runs))


def ours1(args: argparse.Namespace, cohort: Cohort, traits: str, *flags: object) -> Cost:
    return cost(args, TESSERA, "step1", *cohort.step1(traits), "--threads", THREADS, "--output=fit", *flags)


def ours2(args: argparse.Namespace, cohort: Cohort, traits: str, *flags: object) -> Cost:
    inputs = cohort.step1(traits) if "--lanc" in flags else cohort.step2(traits)
    return cost(
        args, TESSERA, "step2", *inputs, "--threads", THREADS, "--outdir=timed", "--overwrite", *flags
    )


def plink2(args: argparse.Namespace, cohort: Cohort, traits: str) -> Cost:
    tables = [
        "--pheno",
        cohort.table(traits),
        "--covar",
        cohort.table("covar"),
        "--covar-variance-standardize",
        *(["--1"] if traits == "bt" else []),
    ]
    return cost(
        args, "plink2", "--pfile", cohort.genotypes, *tables, "--glm", "hide-covar", "--threads", THREADS
    )


def beside(work: str, ours: Cost, peer: str, theirs: Cost) -> list[object]:
    times = [
        f"{ours.seconds:.2f}",
        f"{ours.megabytes:.0f}",
        peer,
        f"{theirs.seconds:.2f}",
        f"{theirs.megabytes:.0f}",
    ]
    return [work, *times, f"{ours.seconds / theirs.seconds:.3g}"]


BESIDE = ["Work", "Seconds", "MB", "Compared with", "Seconds", "MB", "Our share of its time"]


def against_plink2(args: argparse.Namespace) -> None:
    cohort = simulate(args, "s2", STEP2_WORKLOAD)
    plain, score = plink2(args, cohort, "qt"), ours2(args, cohort, "qt")
    rows = [
        beside("Step 2, quantitative", score, "plink2", plain),
        beside(
            "Step 2, missing traits",
            ours2(args, cohort, "qt_missing"),
            "plink2",
            plink2(args, cohort, "qt_missing"),
        ),
        beside("Step 2, binary, saddlepoint", ours2(args, cohort, "bt"), "plink2, quantitative", plain),
        beside(
            "Step 2, quantitative Wald",
            ours2(args, cohort, "qt", "--test-type=wald"),
            "our score test",
            score,
        ),
    ]
    print_table(BESIDE, rows)


def agricola_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    cohort = simulate(args, "s1", STEP1_WORKLOAD)
    for name, traits in (("quantitative", "qt"), ("binary", "bt")):
        theirs = cost(args, AGRICOLA, "step1", *cohort.step1(traits), "--output", "fit")
        yield beside(f"Step 1, {name}", ours1(args, cohort, traits), "agricola", theirs)
    cohort = simulate(args, "s2", STEP2_WORKLOAD)
    theirs = cost(args, AGRICOLA, "step2", *cohort.step2("qt"), "--outdir", "theirs", "--overwrite")
    yield beside("Step 2, quantitative", ours2(args, cohort, "qt"), "agricola", theirs)


def against_agricola(args: argparse.Namespace) -> None:
    print_table(BESIDE, agricola_rows(args))


def with_more_columns(cohort: Cohort) -> Cohort:
    """A cohort with 40 covariates; the first also gains a table of 100 traits."""
    wide, rng = Cohort(cohort.genotypes, Path(f"{cohort.tables}_wide")), np.random.default_rng(1)
    for source, target, count in (("covar", wide.table("covar"), 40), ("qt", cohort.table("qt100"), 100)):
        table = read_table(cohort.table(source))
        noise = rng.standard_normal((len(table), count - table.shape[1])).round(5)
        write_table(table.join(pd.DataFrame(noise, table.index).add_prefix("x")), target)
    shutil.copy(cohort.table("qt"), wide.table("qt"))
    return wide


def write_by_position(cohort: Cohort) -> tuple[Path, Path]:
    """The .lanc as an .msp with a window per 50 variants, and as FLARE's output with a marker per 10."""
    msp, flare = Path(f"{cohort.genotypes}.msp"), Path(f"{cohort.genotypes}.anc.vcf.gz")
    if not flare.exists():
        ids = read_table(Path(f"{cohort.genotypes}.psam")).index
        loci, ancestry = pd.read_csv(f"{cohort.genotypes}.pvar", sep="\t").to_numpy(), read_ancestry(cohort)
        with msp.open("w") as out:
            print("#Subpopulation order/codes: 0=0\t1=1\t2=2", file=out)
            print(
                "#chm\tspos\tepos\tsgpos\tegpos\tn snps",
                *(f"{id}.0\t{id}.1" for id in ids),
                sep="\t",
                file=out,
            )
            for row in range(0, len(loci), 50):
                print(*loci[row, :2], loci[row + 49, 1], 0, 0, 50, *ancestry[row].flat, sep="\t", file=out)
        with flare.with_suffix("").open("w") as out:
            print("##fileformat=VCFv4.2\n##ANCESTRY=<0=0,1=1,2=2>", file=out)
            print("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *ids, sep="\t", file=out)
            texts = np.array([[f"0|0:{first}:{second}" for second in range(3)] for first in range(3)], object)
            for row in range(0, len(loci), 10):
                calls = "\t".join(texts[ancestry[row, :, 0], ancestry[row, :, 1]])
                print(*loci[row], ".\t.\t.\tGT:AN1:AN2", calls, sep="\t", file=out)
        subprocess.run(["bgzip", flare.with_suffix("")], check=True)
    return msp, flare


def width_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    cohort = simulate(args, "short", f"{SHORT} --cm 2")
    wide, (msp, flare) = with_more_columns(cohort), write_by_position(cohort)
    cases: list[tuple[str, Cohort, str, list[object], bool]] = [
        ("As in the main workload", cohort, "qt", [], True),
        ("1 trait", cohort, "qt", ["--pheno=y1"], False),
        ("100 traits", cohort, "qt100", [], True),
        ("40 covariates", wide, "qt", [], True),
        ("2 ancestries", simulate(args, "two", f"{SHORT} --cm 2", 2), "qt", [], False),
        ("5 ancestries", simulate(args, "five", f"{SHORT} --cm 2", 5), "qt", [], False),
        ("Rare variants", simulate(args, "rare", f"{SHORT} --cm 2 --min-maf 0.0005"), "qt", [], True),
        ("1% missing calls", with_missing_calls(cohort, 0.01), "qt", [], True),
        ("Sparse markers, 0.1 cM apart", simulate(args, "sparse", f"{SHORT} --cm 200"), "qt", [], True),
        ("500 people", simulate(args, "few", f"{SHORT} --cm 2 --samples 500"), "qt", [], True),
        ("Ancestry from .msp", cohort, "qt", ["--lanc", msp], False),
        ("Ancestry from FLARE", cohort, "qt", ["--lanc", flare], False),
        ("TSV", cohort, "qt", ["--format=tsv"], False),
        ("GWAS-SSF", cohort, "qt", ["--format=ssf"], False),
        ("Binary", cohort, "bt", [], False),
        ("Binary, 1% missing calls", with_missing_calls(cohort, 0.01), "bt", [], False),
        ("Binary, `--no-adjust-lanc`", cohort, "bt", ["--no-adjust-lanc"], False),
        ("Binary, Wald", cohort, "bt", ["--test-type=wald"], True),
        ("Binary, Firth", cohort, "bt", ["--correction=firth"], False),
    ]
    for name, each, traits, flags, has_peer in cases:
        ours, peer = (
            ours2(args, each, traits, *flags),
            f"{plink2(args, each, traits).seconds:.2f}" if has_peer else "",
        )
        yield [name, f"{ours.seconds:.2f}", f"{ours.megabytes:.0f}", peer]


def step1_width_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    cohort = simulate(args, "short", f"{SHORT} --cm 2")
    wide = with_more_columns(cohort)
    cases: list[tuple[str, Cohort, str, list[object]]] = [
        ("Quantitative", cohort, "qt", []),
        ("Quantitative, `--loocv`", cohort, "qt", ["--loocv"]),
        ("Binary, `--loocv`", cohort, "bt", ["--loocv"]),
        ("1 trait", cohort, "qt", ["--pheno=y1"]),
        ("100 traits", cohort, "qt100", []),
        ("40 covariates", wide, "qt", []),
        ("1% missing calls", with_missing_calls(cohort, 0.01), "qt", []),
    ]
    for name, each, traits, flags in cases:
        ours = ours1(args, each, traits, *flags)
        yield [name, f"{ours.seconds:.2f}", f"{ours.megabytes:.0f}"]


def report_seconds(args: argparse.Namespace) -> str:
    log = args.work / "verbose.log"
    log.unlink(missing_ok=True)
    ours2(args, simulate(args, "s2", STEP2_WORKLOAD), "qt", "--verbose", "--log", log)
    return str(re.findall(r"The report took (\S+) s", log.read_text())[-1])


def width(args: argparse.Namespace) -> None:
    print(f"\nThe main workload's report takes {report_seconds(args)} s.")
    print_table(["Step 2", "Seconds", "MB", "plink2's seconds"], width_rows(args))
    print_table(["Step 1", "Seconds", "MB"], step1_width_rows(args))


def vector_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    first, second = simulate(args, "s1", STEP1_WORKLOAD), simulate(args, "s2", STEP2_WORKLOAD)
    flags = Path("/proc/cpuinfo").read_text()
    for level, flag in (("avx512", "avx512_vpopcntdq"), ("avx2", "avx2"), ("portable", "")):
        if flag in flags:
            costs = [ours1(args, first, "qt", "--simd", level)]
            costs += [ours2(args, second, traits, "--simd", level) for traits in ("qt", "qt_missing", "bt")]
            yield [f"`{level}`", *(f"{each.seconds:.2f}" for each in costs)]


def vectors(args: argparse.Namespace) -> None:
    print_table(
        ["`--simd`", "Step 1", "Step 2", "Step 2, missing traits", "Step 2, binary"], vector_rows(args)
    )


def scale_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    small, large = (
        simulate(args, "short", f"{SHORT} --cm 2"),
        simulate(args, "large", f"{SHORT} --cm 2 --samples 200000"),
    )
    for cohort in (small, large):
        cases = read_table(cohort.table("bt"))
        write_table(cases.sample(frac=1, random_state=1).set_axis(cases.index), cohort.table("bt_shuffled"))
    for name, step, traits in (
        ("Step 1", ours1, "qt"),
        ("Step 2, quantitative", ours2, "qt"),
        ("Step 2, missing traits", ours2, "qt_missing"),
        ("Step 2, binary, traits shuffled", ours2, "bt_shuffled"),
        ("Step 2, binary, 200 causal variants", ours2, "bt"),
    ):
        few, many = (step(args, cohort, traits) for cohort in (small, large))
        microseconds = [f"{1e6 * each.seconds / SHORT_VARIANTS:.0f}" for each in (few, many)]
        yield [name, *microseconds, f"{many.seconds / few.seconds:.1f}", f"{many.megabytes:.0f}"]


def memory_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    """plink2's random genotypes have no phase, which one ancestry does not need."""
    few = simulate(args, "few", f"{SHORT} --cm 2 --samples 500")
    for variants in (100_000, 1_000_000):
        cohort = Cohort(args.work / f"long{variants}", few.tables, 1)
        run("plink2", "--dummy", 500, variants, "acgt", "--out", cohort.genotypes)
        shutil.copy(f"{few.genotypes}.psam", f"{cohort.genotypes}.psam")
        Path(f"{cohort.genotypes}.lanc").write_text(f"{variants} 500\n" + f"{variants}:00\n" * 500)
        ours = ours2(args, cohort, "qt")
        yield [
            f"Step 2, 500 people and {variants:,} variants",
            f"{ours.seconds:.2f}",
            f"{ours.megabytes:.0f}",
        ]
    ours = ours1(args, simulate(args, "s1", STEP1_WORKLOAD), "qt", "--memory=140MB")
    yield ["Step 1, main workload, `--memory 140MB`", f"{ours.seconds:.2f}", f"{ours.megabytes:.0f}"]


def scale(args: argparse.Namespace) -> None:
    print_table(["Work", "Seconds", "MB"], memory_rows(args))
    print_table(["Work", "µs per variant, 20,000", "At 200,000", "Growth", "MB at 200,000"], scale_rows(args))


if __name__ == "__main__":
    main(
        __doc__,
        {
            "plink2": against_plink2,
            "agricola": against_agricola,
            "width": width,
            "vectors": vectors,
            "scale": scale,
        },
    )
