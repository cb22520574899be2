"""Take published files through the whole matching path: SCoRe's bases, and cases and pools of other builds.

Prints a table of docs/validation.md, and exits with 1 if a check fails. Needs plink2.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from matching_real import ROOT, TABLE, Outcome, match, read_table, run, split

CASES = "--vcf cases.vcf.gz --local local.json"
PREPARE = "cases prepare --out cases.yaml --local local.json"


def refusal(folder: Path, tessera: Path, words: str, *more: Path | str) -> str:
    try:
        run(folder, tessera, words, *more)
    except subprocess.CalledProcessError as error:
        if error.returncode == 1 and "genome build" in error.stderr:
            return str(error.stderr.splitlines()[-1].split(": ", 2)[2])
    raise SystemExit(f"not refused as another build: {words}")


def lifted(data: Path, folder: Path) -> Path:
    """Return the prefix of the genotypes on GRCh38, at the sites whose alleles stay the same."""
    sites = read_table(data / "1kg_exome/sites_b37_b38.tsv")
    moves = [
        f"{row['id']} {row['pos38']}\n"
        for row in sites
        if row["alleles"] == "same" and row["chrom37"] == row["chrom38"].removeprefix("chr")
    ]
    (folder / "moves.txt").write_text("".join(moves))
    words = "--extract moves.txt --update-map moves.txt --sort-vars --output-chr chrM --make-pgen --out b38"
    run(folder, "plink2", f"{words} --pfile", data / "1kg_exome/1kg_exome")
    return folder / "b38"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds 1kg_exome/ and score/")
    parser.add_argument("--tessera", type=Path, default=ROOT / "target/release/tessera")
    args = parser.parse_args()
    data, tessera = args.data.resolve(), args.tessera.resolve()
    print("| Files | Outcome |\n|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        split(data / "1kg_exome/1kg_exome", TABLE[0], 100, folder)
        for basis in sorted(data.glob("score/*.tsv")):
            run(folder, tessera, "pool build --plink rest --out pool --basis", basis)
            for flag in ("", "--with-counts"):
                run(folder, tessera, f"{PREPARE} {flag} --vcf cases.vcf.gz --basis", basis)
                run(folder, tessera, "match --pool pool --summary cases.yaml --out controls.zip")
                run(folder, tessera, f"cases associate {CASES} --controls controls.zip --out results")
                result = json.loads((folder / "results/result.json").read_text())
                print(f"| {basis.name} {flag} | {result['controls']} controls, λ {result['lambda']:.3f} |")
            (old,) = data.glob("score/*.vcf.gz")
            print(f"| NCBI36 cases | {refusal(folder, tessera, PREPARE, '--vcf', old, '--basis', basis)} |")

        split(lifted(data, folder), TABLE[0], 100, folder)
        words = f"{PREPARE} --vcf cases.vcf.gz --basis pool/basis.tsv"
        print(f"| GRCh38 cases, GRCh37 pool | {refusal(folder, tessera, words)} |")
        outcome = match(tessera, folder, "GRCh38")
        if not isinstance(outcome, Outcome):
            raise SystemExit(outcome)
        print(f"| Both on GRCh38 | {outcome.controls} controls, mean chi-square {outcome.chi_square:.3f} |")


if __name__ == "__main__":
    main()
