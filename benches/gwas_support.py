"""What the GWAS benchmarks share: cohorts on disk, the commands for them, and their results."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pgenlib import PgenReader, PgenWriter
from scipy.special import gammainccinv

TESSERA = str(Path(__file__).resolve().parent.parent / "target/release/tessera")
AGRICOLA = str(Path(sys.executable).parent / "agricola")
STEP1_WORKLOAD = "--samples 20000 --chromosomes 10 --variants 2000 --traits 10 --min-maf 0.05 --seed 2"
STEP2_WORKLOAD = "--samples 20000 --chromosomes 2 --variants 10000 --cm 10 --traits 10 --seed 3"

Floats = NDArray[np.float64]


def parser(description: str | None, sections: Iterable[str]) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--tools", type=Path, required=True, help="has the simulator and the oracle")
    flags.add_argument("--work", type=Path, required=True, help="for simulated cohorts, kept between runs")
    flags.add_argument("--only", nargs="+", choices=list(sections), default=list(sections))
    return flags


def run(*words: object) -> str:
    """Run a command and return its output. Peers get the BLAS kernels that they would choose themselves."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, env=environment)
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
    args.work.mkdir(parents=True, exist_ok=True)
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


def read_table(path: Path) -> pd.DataFrame:
    frame = pd.read_csv(path, sep="\t", dtype={"IID": str, "#IID": str}).rename(columns={"#IID": "IID"})
    return frame.drop(columns="#FID", errors="ignore").set_index("IID")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    frame.to_csv(path, sep="\t", na_rep="NA", index_label="#IID")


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
