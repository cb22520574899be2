"""Time `pool build` and `match` on large simulated pools, whose variants are mostly rare and annotated.

Each pool has four populations, 2,000 common variants and rare ones with 1 to 60 carriers. Relatives are
searched for only with --relatives, since that step alone takes time in the square of the people.
Prints the table of docs/performance.md. Needs numpy.
"""

import argparse
import itertools
import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from matching_speed import ROOT, measure
from numpy.typing import NDArray

COMMON = 2_000
CASES = 300
POPULATIONS = 4
VARIANTS_PER_EXON = 10
EXONS_PER_GENE = 10
VARIANTS_PER_BLOCK = 1 << 16
# Record types of the .pgen specification.
TWO_BITS, LIST_OF_NON_REFERENCE = 0, 4
CSQ = '##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Consequence|SYMBOL|gnomAD_AF">'
TERMS = ("stop_gained", *["missense_variant"] * 4, *["synonymous_variant"] * 2)


def genotypes(rng: np.random.Generator, frequencies: NDArray[np.float32]) -> NDArray[np.uint8]:
    draws = rng.random((2, len(frequencies)), np.float32) < frequencies
    return np.asarray(draws.sum(0, dtype=np.uint8))


def rare_record(carriers: list[int], id_bytes: int) -> bytes:
    """Return a difference list of at most 64 heterozygotes."""
    record = bytearray([len(carriers), *carriers[0].to_bytes(id_bytes, "little")])
    whole, rest = divmod(len(carriers), 4)
    record += b"\x55" * whole + (bytes([0x55 >> 2 * (4 - rest)]) if rest else b"")
    for before, after in itertools.pairwise(carriers):
        gap = after - before
        while gap > 127:
            record.append(gap & 127 | 128)
            gap >>= 7
        record.append(gap)
    return bytes(record)


def write_pgen(path: Path, records: list[bytes], types: list[int], people: int) -> None:
    lengths = np.array([len(record) for record in records], "<u4")
    blocks = range(0, len(records), VARIANTS_PER_BLOCK)
    start = 12 + 8 * len(blocks) + 5 * len(records)
    with path.open("wb") as file:
        file.write(b"\x6c\x1b\x10" + np.array([len(records), people], "<u4").tobytes() + b"\x47")
        file.write(np.array([start + int(lengths[:first].sum()) for first in blocks], "<u8").tobytes())
        for first in blocks:
            block = slice(first, first + VARIANTS_PER_BLOCK)
            file.write(bytes(types[block]) + lengths[block].tobytes())
        file.writelines(records)


def simulate(folder: Path, people: int, variants: int) -> None:
    rng = np.random.default_rng(1)
    carriers = np.minimum(rng.zipf(1.6, variants), 60).tolist()
    draws = iter(rng.integers(people, size=sum(carriers)).tolist())
    columns = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"
    names = "\t".join(f"case{person}" for person in range(CASES))
    pvar, vcf = [CSQ, columns], ["##fileformat=VCFv4.3", f"{columns}\tFORMAT\t{names}"]
    records, types, bed = [], [], []
    for index in range(variants):
        exon, slot = divmod(index, VARIANTS_PER_EXON)
        gene = exon // EXONS_PER_GENE
        chromosome = 1 + gene * EXONS_PER_GENE * VARIANTS_PER_EXON * 22 // variants
        fixed = f"{chromosome}\t{1000 * exon + 10 * slot + 1}\t.\tA\tG\t.\t."
        if slot == 0:
            bed.append(f"{chromosome}\t{1000 * exon}\t{1000 * exon + 150}")
        if index % (variants // COMMON) == 0:
            odds = np.exp(rng.uniform(-1.5, 1.5) + rng.normal(0, 0.5, POPULATIONS)).astype(np.float32)
            frequencies = odds / (1 + odds)
            codes = genotypes(rng, np.tile(frequencies, people // POPULATIONS)).reshape(-1, 4)
            records.append((codes[:, 0] | codes[:, 1] << 2 | codes[:, 2] << 4 | codes[:, 3] << 6).tobytes())
            types.append(TWO_BITS)
            calls = (("0/0", "0/1", "1/1")[code] for code in genotypes(rng, frequencies[:1].repeat(CASES)))
            vcf.append("\t".join([fixed, ".\tGT", *calls]))
            gnomad = 0.3
        else:
            own = sorted({next(draws) for _ in range(carriers[index])})
            records.append(rare_record(own, (people.bit_length() + 7) // 8))
            types.append(LIST_OF_NON_REFERENCE)
            gnomad = len(own) / 80_000
        pvar.append(f"{fixed}\tCSQ=G|{TERMS[index % len(TERMS)]}|GENE{gene}|{gnomad:.2e}")
    write_pgen(folder / "big.pgen", records, types, people)
    psam = ["#IID", *(f"control{person}" for person in range(people))]
    for name, lines in (("big.pvar", pvar), ("big.psam", psam), ("big.bed3", bed), ("cases.vcf", vcf)):
        (folder / name).write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sizes", nargs="*", default=["40000x1000000", "400000x1000000"], help="PEOPLExVARIANTS"
    )
    parser.add_argument("--tessera", type=Path, default=ROOT / "target/release/tessera")
    parser.add_argument("--relatives", action="store_true")
    parser.add_argument("--work", type=Path, help="keep the simulated files here, and reuse them")
    parser.add_argument("--only-simulate", action="store_true")
    args = parser.parse_args()
    tessera = str(args.tessera.resolve())
    build = "pool build --plink big --regions big.bed3 --out pool"
    build += "" if args.relatives else " --unrelated big.psam"
    prepare = "cases prepare --vcf cases.vcf --basis pool/basis.tsv --out cases.yaml --local local.json"
    match = "match --pool pool --summary cases.yaml --out controls.zip"

    print("| People | Variants | `pool build` | `match` | Largest set |\n|---|---|---|---|---|")
    for size in args.sizes:
        people, variants = map(int, size.split("x"))
        with tempfile.TemporaryDirectory() as scratch:
            folder = args.work / size if args.work else Path(scratch)
            folder.mkdir(parents=True, exist_ok=True)
            if not (folder / "cases.vcf").exists():
                simulate(folder, people, variants)
            if args.only_simulate:
                continue
            figures = [measure([tessera, *words.split()], str(folder)) for words in (build, prepare, match)]
            with zipfile.ZipFile(folder / "controls.zip") as archive:
                largest = json.loads(archive.read("manifest.json"))["clusters"][0]["sets"][-1]
        cells = (f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in figures[::2])
        print(f"| {people:,} | {variants:,} | {' | '.join(cells)} | {largest:,} |", flush=True)


if __name__ == "__main__":
    main()
