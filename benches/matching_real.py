"""Check matching on real people, and the page against the command line.

Cuts cases from 1000 Genomes exome genotypes, makes a pool of the rest, and runs the four commands at
their defaults. Calibration is computed here from the frequencies in variants.tsv, not taken from
result.json. Prints the table of docs/validation.md, and exits with 1 if a check fails.
Needs plink2, and for the page Chromium and the packages that tests/run installs.
"""

import argparse
import csv
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NO_CONTROLS = 3
MEAN_CHI_SQUARE = 1.06
MAX_CHI_SQUARE = 1.3
MIN_KEPT = 0.97
COMMON = 0.05


@dataclass(frozen=True)
class Cohort:
    # How many are drawn from each union of populations; None takes all.
    parts: tuple[tuple[int | None, str], ...]
    # The mean number of controls to reach.
    target: int | None = None
    left_out: str | None = None
    sites: int | None = None

    def __str__(self) -> str:
        name = ", ".join(f"{size or 'all'} {groups}" for size, groups in self.parts)
        name += f", no {self.left_out} in the pool" if self.left_out else ""
        return name + (f", {self.sites} sites" if self.sites else "")


@dataclass(frozen=True)
class Outcome:
    controls: int
    chi_square: float
    # The share of unrelated cases that were tested.
    kept: float


TABLE = (
    Cohort(((120, "EUR"),), 380),
    Cohort(((150, "AFR"),), 490),
    Cohort(((120, "EAS"),), 375),
    Cohort(((80, "ASW+ACB"),), 500),
    Cohort(((120, "AMR"),), 220),
    Cohort(((100, "EUR"), (100, "EAS"), (100, "AFR")), 1300),
    Cohort(((150, "SAS"),), left_out="SAS"),
    Cohort(((130, "ASW+ACB"),), sites=700),
    Cohort(((20, "EUR"),)),
)


def run(folder: Path, program: Path | str, words: str, *more: Path | str) -> None:
    subprocess.run([program, *words.split(), *more], cwd=folder, check=True, capture_output=True, text=True)


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader((line for line in file if not line.startswith("# ")), delimiter="\t"))


def split(genotypes: Path, cohort: Cohort, seed: int, folder: Path) -> None:
    """Write cases.vcf.gz, without invariant sites as a joint caller would, and the fileset `rest`."""
    people = read_table(genotypes.with_suffix(".psam"))

    def members(groups: str | None) -> list[str]:
        wanted = set((groups or "").split("+"))
        return [row["#IID"] for row in people if {row["SuperPop"], row["Population"]} & wanted]

    cases, rng = [], random.Random(seed)
    for size, groups in cohort.parts:
        cases += rng.sample(members(groups), size) if size else members(groups)
    (folder / "cases.txt").write_text("\n".join(cases) + "\n")
    (folder / "not-pool.txt").write_text("\n".join(cases + members(cohort.left_out)) + "\n")
    run(folder, "plink2", "--keep cases.txt --mac 1:nref --export vcf bgz --out cases --pfile", genotypes)
    run(folder, "plink2", "--remove not-pool.txt --make-pgen --out rest --pfile", genotypes)
    if cohort.sites:
        run(folder, "plink2", f"--pfile rest --maf {COMMON} --write-snplist --out common")
        ids = rng.sample((folder / "common.snplist").read_text().split(), cohort.sites)
        (folder / "sites.txt").write_text("\n".join(ids) + "\n")


def held_out_chi_square(folder: Path, clusters: int) -> float:
    """Return the untrimmed mean of the allelic chi-square at common variants outside the basis.

    Frequencies alone cannot give the stratified statistic of several clusters, so that one is tessera's.
    """
    basis = {(row["chrom"], row["pos"]) for row in read_table(folder / "pool/basis.tsv")}
    chi_squares = []
    for row in read_table(folder / "results/variants.tsv"):
        cases, controls = float(row["AF_CASES"]), float(row["AF_CONTROLS"])
        n_cases, n_controls = 2 * int(row["N_CASES"]), 2 * int(row["N_CONTROLS"])
        pooled = (cases * n_cases + controls * n_controls) / (n_cases + n_controls)
        if COMMON <= pooled <= 1 - COMMON and (row["CHR"], row["BP"]) not in basis:
            variance = pooled * (1 - pooled) * (1 / n_cases + 1 / n_controls)
            chi_squares.append((cases - controls) ** 2 / variance if clusters == 1 else float(row["CHISQ"]))
    return statistics.fmean(chi_squares)


def match(tessera: Path, folder: Path, build: str = "GRCh37") -> Outcome | str:
    """Return the outcome, or the reason for a refusal."""
    cases = "--vcf cases.vcf.gz --local local.json"
    sites = "--sites sites.txt" if (folder / "sites.txt").exists() else ""
    run(folder, tessera, f"pool build --plink rest --build {build} --out pool {sites}")
    run(folder, tessera, f"cases prepare {cases} --basis pool/basis.tsv --out cases.yaml")
    try:
        run(folder, tessera, "match --pool pool --summary cases.yaml --out controls.zip")
        run(folder, tessera, f"cases associate {cases} --controls controls.zip --out results")
    except subprocess.CalledProcessError as error:
        if error.returncode != NO_CONTROLS:
            raise
        return str(error.stderr.splitlines()[-1])
    result = json.loads((folder / "results/result.json").read_text())
    dropped = json.loads((folder / "local.json").read_text())["dropped"]
    relatives = sum("kinship" in person["reason"] for person in dropped)
    unrelated = len((folder / "cases.txt").read_text().split()) - relatives
    return Outcome(
        result["controls"], held_out_chi_square(folder, len(result["clusters"])), result["cases"] / unrelated
    )


def check_page(tessera: Path, folder: Path) -> str:
    """Raise unless Chromium gives the command line's summary without a request."""
    run(folder, tessera, "page --out site")
    files = ["site/index.html", "cases.vcf.gz", "pool/basis.tsv", "cases.yaml"]
    command = ["node", str(ROOT / "tests/browser/compare.mjs"), *files]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def spread(values: list[float], digits: int) -> str:
    if len(values) < 2:
        return "".join(f"{value:.{digits}f}" for value in values)
    return f"{statistics.fmean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def passes(cohort: Cohort, accepted: list[Outcome], splits: int) -> bool:
    if any(outcome.chi_square > MAX_CHI_SQUARE for outcome in accepted):
        return False
    if cohort.target is None:
        return not (accepted and cohort in TABLE and cohort.left_out)
    return (
        len(accepted) == splits
        and statistics.fmean(outcome.controls for outcome in accepted) >= cohort.target
        and statistics.fmean(outcome.chi_square for outcome in accepted) <= MEAN_CHI_SQUARE
        and statistics.fmean(outcome.kept for outcome in accepted) >= MIN_KEPT
    )


def populations(genotypes: Path) -> list[Cohort]:
    """Return each population as the cases, with its continental group in the pool and without."""
    pairs = {(row["SuperPop"], row["Population"]) for row in read_table(genotypes.with_suffix(".psam"))}
    return [
        Cohort(((None, population),), left_out=left_out)
        for group, population in sorted(pairs)
        for left_out in (None, group)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds 1kg_exome/1kg_exome.pgen")
    parser.add_argument("--tessera", type=Path, default=ROOT / "target/release/tessera")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--populations", action="store_true", help="each of the 26, in place of the table")
    parser.add_argument("--only", default="", help="the rows whose name matches this pattern")
    parser.add_argument("--page", action="store_true", help="also compare the page's summary")
    args = parser.parse_args()
    genotypes, tessera = args.data.resolve() / "1kg_exome/1kg_exome", args.tessera.resolve()
    cohorts, splits = (populations(genotypes), 1) if args.populations else (list(TABLE), args.splits)

    failures = 0
    print("| Cases | Refused | Controls | Held-out mean chi-square | Cases kept | Target |")
    print("|---|---|---|---|---|---|")
    for cohort in (cohort for cohort in cohorts if re.search(args.only, str(cohort))):
        accepted = []
        for seed in range(args.first_seed, args.first_seed + splits):
            with tempfile.TemporaryDirectory() as name:
                split(genotypes, cohort, seed, Path(name))
                outcome = match(tessera, Path(name))
                if args.page and cohort == cohorts[0] and seed == args.first_seed:
                    print(f"Page: {check_page(tessera, Path(name)).strip()}", file=sys.stderr)
            if not isinstance(outcome, str):
                accepted.append(outcome)
        is_met = passes(cohort, accepted, splits)
        failures += not is_met
        columns = (
            f"{splits - len(accepted)} of {splits}",
            spread([outcome.controls for outcome in accepted], 0),
            spread([outcome.chi_square for outcome in accepted], 3),
            spread([outcome.kept for outcome in accepted], 3),
            f"{cohort.target or ''} {'met' if is_met else 'MISSED'}".strip(),
        )
        print(f"| {cohort} | {' | '.join(columns)} |", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
