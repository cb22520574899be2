"""Check matching on real people, and the page against the command line.

Cuts cases from 1000 Genomes exome genotypes, makes a pool of the rest, and runs the four commands at
their defaults. Calibration is computed here from the frequencies in variants.tsv, not taken from
result.json. Prints the table of docs/validation-matching.md, and exits with 1 if a check fails.
Needs plink2, and for the page Chromium and the packages that tests/run installs.
"""

import argparse
import csv
import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NO_CONTROLS = 3
MIN_CONTROLS = 250
MAX_CHI_SQUARE = 1.06
COMMON = 0.05


@dataclass(frozen=True)
class Cohort:
    size: int
    groups: tuple[str, ...]
    is_in_pool: bool = True

    def __str__(self) -> str:
        return f"{self.size} {' and '.join(self.groups)}" + ("" if self.is_in_pool else ", none in the pool")


@dataclass(frozen=True)
class Outcome:
    controls: int
    chi_square: float
    reported_lambda: float


EUROPEANS = Cohort(120, ("EUR",))
STRANGERS = Cohort(150, ("SAS",), is_in_pool=False)
OTHERS = (
    Cohort(150, ("AFR",)),
    Cohort(120, ("EAS",)),
    Cohort(80, ("ASW", "ACB")),
    Cohort(120, ("AMR",)),
    Cohort(20, ("EUR",)),
)


def run(folder: Path, program: Path | str, words: str, *more: Path | str) -> None:
    subprocess.run([program, *words.split(), *more], cwd=folder, check=True, capture_output=True, text=True)


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader((line for line in file if not line.startswith("# ")), delimiter="\t"))


def split(genotypes: Path, cohort: Cohort, seed: int, folder: Path) -> None:
    """Write cases.vcf.gz, without invariant sites as a joint caller would, and the fileset `rest`."""
    people = read_table(genotypes.with_suffix(".psam"))
    group = [row["#IID"] for row in people if {row["SuperPop"], row["Population"]} & set(cohort.groups)]
    cases = random.Random(seed).sample(group, cohort.size)
    (folder / "cases.txt").write_text("\n".join(cases) + "\n")
    (folder / "not-pool.txt").write_text("\n".join(cases if cohort.is_in_pool else group) + "\n")
    run(folder, "plink2", "--keep cases.txt --mac 1:nref --export vcf bgz --out cases --pfile", genotypes)
    run(folder, "plink2", "--remove not-pool.txt --make-pgen --out rest --pfile", genotypes)


def held_out_chi_square(folder: Path) -> float:
    """Return the untrimmed mean of the allelic chi-square at common variants outside the basis."""
    basis = {(row["chrom"], row["pos"]) for row in read_table(folder / "pool/basis.tsv")}
    chi_squares = []
    for row in read_table(folder / "results/variants.tsv"):
        cases, controls = float(row["AF_CASES"]), float(row["AF_CONTROLS"])
        n_cases, n_controls = 2 * int(row["N_CASES"]), 2 * int(row["N_CONTROLS"])
        pooled = (cases * n_cases + controls * n_controls) / (n_cases + n_controls)
        if COMMON <= pooled <= 1 - COMMON and (row["CHR"], row["BP"]) not in basis:
            variance = pooled * (1 - pooled) * (1 / n_cases + 1 / n_controls)
            chi_squares.append((cases - controls) ** 2 / variance)
    return statistics.fmean(chi_squares)


def match(tessera: Path, folder: Path) -> Outcome | str:
    """Return the outcome, or the reason for a refusal."""
    cases = "--vcf cases.vcf.gz --local local.json"
    run(folder, tessera, "pool build --plink rest --build GRCh37 --out pool")
    run(folder, tessera, f"cases prepare {cases} --basis pool/basis.tsv --out cases.yaml")
    try:
        run(folder, tessera, "match --pool pool --summary cases.yaml --out controls.zip")
        run(folder, tessera, f"cases associate {cases} --controls controls.zip --out results")
    except subprocess.CalledProcessError as error:
        if error.returncode != NO_CONTROLS:
            raise
        return str(error.stderr.splitlines()[-1])
    result = json.loads((folder / "results/result.json").read_text())
    return Outcome(result["controls"], held_out_chi_square(folder), result["lambda"])


def check_page(tessera: Path, folder: Path) -> str:
    """Raise unless Chromium gives the command line's summary without a request."""
    run(folder, tessera, "page --out site")
    files = ["site/index.html", "cases.vcf.gz", "pool/basis.tsv", "cases.yaml"]
    command = ["node", str(ROOT / "tests/browser/compare.mjs"), *files]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def spread(values: list[float], digits: int) -> str:
    if not values:
        return ""
    return f"{statistics.fmean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def passes(cohort: Cohort, outcome: Outcome | str) -> bool:
    if isinstance(outcome, str):
        return cohort != EUROPEANS
    if cohort == EUROPEANS:
        return outcome.controls >= MIN_CONTROLS and outcome.chi_square <= MAX_CHI_SQUARE
    return cohort != STRANGERS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds 1kg_exome/1kg_exome.pgen")
    parser.add_argument("--tessera", type=Path, default=ROOT / "target/release/tessera")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--more-cohorts", action="store_true", help="also measure other ancestries and sizes")
    parser.add_argument("--no-page", action="store_true")
    args = parser.parse_args()
    genotypes, tessera = args.data.resolve() / "1kg_exome/1kg_exome", args.tessera.resolve()

    failures, remarks = 0, set()
    print("| Cases | Refused | Controls | Held-out mean chi-square | Reported λ |\n|---|---|---|---|---|")
    for cohort in (EUROPEANS, STRANGERS, *(OTHERS if args.more_cohorts else ())):
        accepted = []
        for seed in range(args.first_seed, args.first_seed + args.splits):
            with tempfile.TemporaryDirectory() as name:
                split(genotypes, cohort, seed, Path(name))
                outcome = match(tessera, Path(name))
                if cohort == EUROPEANS and seed == args.first_seed and not args.no_page:
                    remarks.add(f"Page: {check_page(tessera, Path(name)).strip()}")
            if not passes(cohort, outcome):
                failures += 1
                remarks.add(f"FAILED: {cohort}, split {seed}: {outcome}")
            if isinstance(outcome, str):
                remarks.add(f"{cohort}: {outcome}")
            else:
                accepted.append(outcome)
        columns = (
            spread([outcome.controls for outcome in accepted], 0),
            spread([outcome.chi_square for outcome in accepted], 3),
            spread([outcome.reported_lambda for outcome in accepted], 3),
        )
        print(
            f"| {cohort} | {args.splits - len(accepted)} of {args.splits} | {' | '.join(columns)} |",
            flush=True,
        )
    print("", *sorted(remarks), sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
