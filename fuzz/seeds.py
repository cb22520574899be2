"""Write a small sound input of each format into FOLDER/GROUP/, for the fuzzer to start from.

Usage: seeds.py TESSERA FOLDER. Needs plink2 and bcftools.
"""

import hashlib
import json
import random
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

NEXT_FILE = b"\n=====\n"
COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
HEADER = """##fileformat=VCFv4.3
##contig=<ID=1,length=248956422>
##contig=<ID=2>
##INFO=<ID=END,Number=1,Type=Integer,Description="End">
##INFO=<ID=gnomAD_AF,Number=A,Type=Float,Description="Frequency">
##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Consequence|SYMBOL|ALLELE_NUM">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Depths">
""" + "".join(f'##FORMAT=<ID={key},Number=1,Type=Integer,Description="">\n' for key in ("DP", "GQ", "MIN_DP"))
RECORDS = """1 5 a AT A,ATT . PASS gnomAD_AF=0.1,.;CSQ=-|stop_gained|G|1 GT:AD:GQ 0/1:3,400,0:99 1|2:.:7
1 9 . A <NON_REF> . . END=20 GT:DP:MIN_DP 0/0:30:12 ./.:0:0
"""
TEXTS = {
    "ancestry": [
        "4 2\n2:01 4:11\n4:00\n",
        "#codes: A=0\tB=1\n#chm\ts\te\tg\tg\tn\tp0.0\tp0.1\tp1.0\tp1.1\n1\t5\t15\t0\t0\t1\t0\t1\t1\t1\n",
        (
            f"##fileformat=VCFv4.2\n##ANCESTRY=<B=0,A=1>\n{COLUMNS}\tp0\tp1\n"
            "1\t15\t.\tA\tC\t.\t.\t.\tGT:AN1:AN2\t0|1:0:1\t0|0:1:1\n"
        ),
    ],
    "table": ['Title;;\nFID;IID;y\n0;"p0";1,5\n0;p1;NA\n', "0 p0 1 2\n0 p1 -9 3e2\n", "#IID\ty\np0\t1\n"],
    "lists": [
        "#FID IID\n0 p0\n",
        "#CHROM POS ID REF ALT\n1 5 a A C,G\n",
        "1 a 0 5 A C\n",
        "track\n1 5 9\n",
        "FID_IID 0_p0 0_p1\n" + "".join(f"{number} 0.5 NA\n" for number in range(1, 24)),
    ],
}


def cohort(people: int, sites: int, alternates: str = "G") -> str:
    """Return a VCF with rare, common and repeated variants, missing calls and some phase."""
    rng, lines = random.Random(people), [COLUMNS + "".join(f"\tp{person}" for person in range(people))]
    calls: list[str] = []
    for site in range(sites):
        frequency, choices = rng.choice([0.01, 0.3, 0.4, 0.5, 0.6]), range(1, alternates.count(",") + 2)
        if site % 7 != 1:
            alleles = [rng.choice(choices) * (rng.random() < frequency) for _ in range(2 * people)]
            calls = [f"{alleles.pop()}{rng.choice('/|')}{alleles.pop()}" for _ in range(people)]
        calls[site % people] = "./."
        fixed = f"{1 + 2 * site // sites} {site + 1} . A {alternates} . . gnomAD_AF=0;CSQ=G|stop_gained|G|1"
        lines.append("\t".join([*fixed.split(), "GT", *calls]))
    return HEADER + "\n".join(lines) + "\n"


def seeds(tessera: Path, folder: Path) -> Iterator[tuple[str, bytes]]:
    def run(program: Path | str, words: str) -> bytes:
        return subprocess.run([program, *words.split()], cwd=folder, check=True, capture_output=True).stdout

    def read(name: str) -> bytes:
        return (folder / name).read_bytes()

    yield from ((group, text.encode()) for group, texts in TEXTS.items() for text in texts)
    (folder / "small.vcf").write_text(f"{HEADER}{COLUMNS}\tp0\tp1\n" + RECORDS.replace(" ", "\t"))
    for group, kind in (("vcf", "v"), ("vcf", "z"), ("bcf", "u"), ("bcf", "b")):
        yield group, run("bcftools", f"view --no-version -O{kind} small.vcf")

    for people, alternates, kind in ((30, "G", "bed"), (300, "G", "pgen"), (70, "G,C,T", "pgen")):
        (folder / "x.vcf").write_text(cohort(people, 9, alternates))
        run("plink2", f"--vcf x.vcf --make-{kind} --out x")
        yield "pgen", struct.pack("<HBB", people, 9, alternates.count(",") + 1) + read(f"x.{kind}")

    for name, people in (("pool", 150), ("cases", 40)):
        (folder / f"{name}.vcf").write_text(cohort(people, 220))
    (folder / "x.bed").write_text("1 0 50\n1 50 300\n2 0 300\n")
    run(tessera, "pool build --vcf pool.vcf --regions x.bed --out .")
    yield "lists", b"".join(line for line in read("basis.tsv").splitlines(True)[:8] if b"sha" not in line)
    for flag in ("--with-counts", ""):
        words = "--vcf cases.vcf --regions x.bed --basis basis.tsv --out cases.yaml --local local.json"
        run(tessera, f"cases prepare {words} {flag}")
        yield from (("summary", read(name)) for name in ("cases.yaml", "local.json"))
    run(tessera, "match --pool . --summary cases.yaml --out controls.zip")
    with zipfile.ZipFile(folder / "controls.zip") as archive:
        tables = [archive.read(f"{name}.tsv").splitlines(True) for name in ("counts", "intervals", "burden")]
        parts = [archive.read("manifest.json"), *(b"".join(lines[:4]) for lines in tables)]
        yield "archives", NEXT_FILE.join(parts)
    with zipfile.ZipFile(folder / "pool.private") as archive:
        manifest = json.dumps(json.loads(archive.read("manifest.json")) | {"folds": 1}).encode()
        parts = [archive.read(f"{name}.bin")[:8000] for name in ("variants", "sites", "folds")]
        yield "archives", NEXT_FILE.join([read("basis.tsv"), manifest, *parts])


def main() -> None:
    tessera, out = (Path(word).resolve() for word in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        for group, content in seeds(tessera, Path(folder)):
            (out / group).mkdir(parents=True, exist_ok=True)
            (out / group / hashlib.sha256(content).hexdigest()).write_bytes(content)


if __name__ == "__main__":
    main()
