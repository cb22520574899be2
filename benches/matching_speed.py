"""Time each matching command beside its nearest peer, on the same files and threads.

The workload is PREFIX.pool.{bed,bim,fam}, PREFIX.sites.txt and PREFIX.cases.vcf.gz. Prints the table
of docs/performance.md, and exits with 1 if a target is missed. Needs plink2 and bgzip.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Each command's peer, and the share of the peer's time that it may take.
TARGETS = {
    "tessera pool build": ("plink2 --pca approx", 0.5),
    "tessera cases prepare": ("plink2 --vcf", 0.5),
    "tessera match": ("plink2 --vcf", 0.5),
    "tessera cases associate": ("plink2 --vcf", 1.0),
}
MIN_CONTROLS = 3_500


def measure(command: list[str], folder: str) -> tuple[float, float]:
    """Return the whole process's seconds and its peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--tessera", type=Path, default=ROOT / "target/release/tessera")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    prefix = args.prefix.resolve()
    pool, sites, vcf = (f"{prefix}.{name}" for name in ("pool", "sites.txt", "cases.vcf.gz"))
    tessera, plink2 = (
        [str(args.tessera.resolve()), "--threads", args.threads],
        ["plink2", "--threads", args.threads],
    )
    cases = ["--vcf", vcf, "--local", "local.json"]
    commands = {
        "tessera pool build": [*tessera, "pool", "build", "--plink", pool, "--sites", sites, "--out", "pool"],
        "plink2 --pca approx": [*plink2, "--bfile", pool, "--pca", "approx"],
        "tessera cases prepare": [
            *tessera,
            "cases",
            "prepare",
            *cases,
            "--basis=pool/basis.tsv",
            "--out=c.yaml",
        ],
        "plink2 --vcf": [*plink2, "--vcf", vcf],
        "bgzip -t": ["bgzip", "-t", "-@", args.threads, vcf],
        "tessera match": [*tessera, "match", "--pool=pool", "--summary=c.yaml", "--out=c.zip"],
        "tessera cases associate": [
            *tessera,
            "cases",
            "associate",
            *cases,
            "--controls=c.zip",
            "--out=results",
        ],
    }
    print("| Command | Median seconds | Peak MB |\n|---|---|---|")
    medians = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, command in commands.items():
            seconds, megabytes = zip(*(measure(command, folder) for _ in range(args.runs)), strict=True)
            medians[name] = statistics.median(seconds)
            print(f"| `{name}` | {medians[name]:.2f} | {max(megabytes):.0f} |", flush=True)
        controls = json.loads((Path(folder) / "results/result.json").read_text())["controls"]
    print(f"\nControls: {controls}")
    missed = [name for name, (peer, share) in TARGETS.items() if medians[name] > share * medians[peer]]
    if missed or controls < MIN_CONTROLS:
        raise SystemExit(f"missed: {missed or 'the number of controls'}")


if __name__ == "__main__":
    main()
