"""What the GWAS benchmarks share: cohorts on disk, the commands for them, and their results."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pgenlib import PgenReader, PgenWriter
from scipy.special import gammainccinv
from timing import peer_environment

TESSERA = str(Path(__file__).resolve().parent.parent / "target/release/tessera")
AGRICOLA = str(Path(sys.executable).parent / "agricola")
STEP1_WORKLOAD = "--samples 20000 --chromosomes 10 --variants 2000 --traits 10 --min-maf 0.05 --seed 2"
STEP2_WORKLOAD = "--samples 20000 --chromosomes 2 --variants 10000 --cm 10 --traits 10 --seed 3"

Floats = NDArray[np.float64]
failures: list[str] = []


def judge(name: str, passes: bool | np.bool_) -> str:
    if not passes:
        failures.append(name)
    return "yes" if passes else "NO"


def main(description: str | None, sections: dict[str, Callable[[argparse.Namespace], None]]) -> None:
    """Run the chosen sections, and fail if `judge` was told of a miss."""
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--tools", type=Path, required=True, help="has the simulator and the oracle")
    flags.add_argument("--data", type=Path, help="has lanc_1kg_admixed/, for the sections on real genotypes")
    flags.add_argument("--work", type=Path, required=True, help="for simulated cohorts, kept between runs")
    flags.add_argument("--only", nargs="+", choices=list(sections), default=list(sections))
    args = flags.parse_args()
    args.work = args.work.resolve()
    args.work.mkdir(parents=True, exist_ok=True)
    for section in args.only:
        sections[section](args)
    if failures:
        raise SystemExit("missed: " + "; ".join(failures))


def run(*words: object) -> str:
    """Run a command and return its output."""
    command = [str(word) for word in words]
    done = subprocess.run(command, check=False, capture_output=True, text=True, env=peer_environment())
    if done.returncode != 0:
        raise SystemExit(f"failed: {' '.join(map(str, words))}\n{done.stdout}{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Cohort:
    """`genotypes` is the prefix of the .pgen and .lanc, and `tables` that of the traits and covariates."""

    genotypes: Path
    tables: Path
    ancestries: int = 3

    def table(self, name: str) -> Path:
        return Path(f"{self.tables}.{name}.tsv")

    def step1(self, traits: str) -> list[object]:
        kind = ["--trait-type", "bt"] if traits.startswith("bt") else []
        tables = ["--pheno-file", self.table(traits), "--covar-file", self.table("covar")]
        return ["--plink", self.genotypes, *tables, *kind]

    def step2(self, traits: str) -> list[object]:
        names = ",".join(map(str, range(self.ancestries)))
        return [*self.step1(traits), "--lanc", f"{self.genotypes}.lanc", "--ancestries", names]


def simulate(args: argparse.Namespace, name: str, flags: str, ancestries: int = 3) -> Cohort:
    cohort = Cohort(args.work / name, args.work / name, ancestries)
    if not cohort.table("bt").exists():
        simulator = args.tools / "simulate_admixed.py"
        run(sys.executable, simulator, cohort.genotypes, *flags.split(), "--ancestries", ancestries)
    return cohort


def with_missing_calls(cohort: Cohort, rate: float) -> Cohort:
    """A copy in which that share of the calls is missing."""
    prefix = Path(f"{cohort.genotypes}_gaps")
    if not Path(f"{prefix}.lanc").exists():
        rng, reader = np.random.default_rng(1), PgenReader(f"{cohort.genotypes}.pgen".encode())
        people, variants = reader.get_raw_sample_ct(), reader.get_variant_ct()
        alleles = np.empty(2 * people, np.int32)
        options = {"variant_ct": variants, "nonref_flags": False, "hardcall_phase_present": True}
        with PgenWriter(f"{prefix}.pgen".encode(), people, **options) as writer:
            for variant in range(variants):
                reader.read_alleles(variant, alleles)
                alleles[np.repeat(rng.random(people) < rate, 2)] = -9
                writer.append_alleles(alleles, all_phased=True)
        for extension in ("pvar", "psam", "lanc"):
            Path(f"{prefix}.{extension}").write_bytes(Path(f"{cohort.genotypes}.{extension}").read_bytes())
    return Cohort(prefix, cohort.tables, cohort.ancestries)


def read_ancestry(cohort: Cohort) -> NDArray[np.int8]:
    """The codes by variant, person and haplotype."""
    header, *lines = Path(f"{cohort.genotypes}.lanc").read_text().splitlines()
    ancestry = np.empty((int(header.split()[0]), len(lines), 2), np.int8)
    for person, line in enumerate(lines):
        stops, codes = zip(*(tract.split(":") for tract in line.split()), strict=True)
        pairs = [[int(code[0]), int(code[1])] for code in codes]
        ancestry[:, person] = np.repeat(pairs, np.diff([0, *map(int, stops)]), axis=0)
    return ancestry


def read_table(path: Path) -> pd.DataFrame:
    frame = pd.read_csv(path, sep="\t", dtype={"IID": str, "#IID": str}).rename(columns={"#IID": "IID"})
    return frame.drop(columns="#FID", errors="ignore").set_index("IID")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    ids = pd.DataFrame({"#FID": frame.index, "IID": frame.index}, frame.index)
    ids.join(frame).to_csv(path, sep="\t", na_rep="NA", index=False)


def read_results(folder: Path) -> pd.DataFrame:
    """The whole output folder as one data set, which is how users of agricola read theirs."""
    frame = pd.read_parquet(folder, partitioning=["phenotype"])
    return frame.astype({"phenotype": str}).set_index(["ID", "phenotype"]).sort_index()


def step2(work: Path, *flags: object) -> pd.DataFrame:
    run(TESSERA, "step2", *flags, "--outdir", work / "results", "--overwrite")
    return read_results(work / "results")


def chi_square(log10_p: pd.Series, degrees: pd.Series | int) -> Floats:
    return np.asarray(2 * gammainccinv(degrees / 2, 10.0**log10_p), np.float64)


def print_table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
