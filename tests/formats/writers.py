"""The same animals written in every format, from the formats' descriptions and with none of the readers' code."""

import gzip
import io
import tempfile
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes, Markers
from app.formats.genotypes import read_genotypes

COMPLEMENT = str.maketrans("ACGT", "TGCA")
IUPAC = {"AG": "R", "CT": "Y", "CG": "S", "AT": "W", "GT": "K", "AC": "M"}
CLEAR_PAIRS = ["AG", "AC", "GA", "CT", "TG", "TC"]


@dataclass(frozen=True)
class Sample:
    """`calls` count the second letter of each of `pairs`, with 3 for no call. That letter is also Illumina's B."""

    animals: list
    names: list
    pairs: list
    calls: np.ndarray

    @classmethod
    def random(cls, n_animals=12, n_markers=150, *, seed=0, missing=0.03, pairs=CLEAR_PAIRS):
        rng = np.random.default_rng(seed)
        calls = rng.binomial(2, rng.uniform(0.05, 0.95, n_markers), (n_animals, n_markers))
        calls[rng.random(calls.shape) < missing] = 3
        names = [f"rs_{k}" for k in range(n_markers)]
        return cls([f"calf{k}" for k in range(n_animals)], names, rng.choice(pairs, n_markers).tolist(), calls)

    def take(self, rows=None, columns=None):
        rows = range(len(self.animals)) if rows is None else rows
        columns = range(len(self.names)) if columns is None else columns
        names, pairs = ([values[j] for j in columns] for values in (self.names, self.pairs))
        return Sample([self.animals[i] for i in rows], names, pairs, self.calls[np.ix_(rows, columns)])

    def swapped(self, where):
        """The same genotypes, counting the other allele at some markers."""
        pairs = [pair[::-1] if swap else pair for pair, swap in zip(self.pairs, where, strict=True)]
        return replace(self, pairs=pairs, calls=np.where(where & (self.calls < 3), 2 - self.calls, self.calls))

    def flipped(self, where):
        """The same genotypes, read on the other strand at some markers."""
        pairs = [pair.translate(COMPLEMENT) if flip else pair for pair, flip in zip(self.pairs, where, strict=True)]
        return replace(self, pairs=pairs)

    def as_ab(self):
        return replace(self, pairs=["AB"] * len(self.names))

    def letters(self, none="--"):
        spellings = [(a + a, a + b, b + b, none) for a, b in self.pairs]
        return [[words[call] for words, call in zip(spellings, row, strict=True)] for row in self.calls]

    def spelled(self, *words):
        return np.array(words)[self.calls].tolist()

    def genotypes(self, naming="unknown"):
        alleles = {naming: np.array([list(pair) for pair in self.pairs])} if naming else {}
        return Genotypes(np.array(self.animals), Markers(np.array(self.names), alleles), packed.pack(self.calls))


def lines(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def by_animal(s, cells):
    return [["id", *s.names]] + [[animal, *row] for animal, row in zip(s.animals, cells, strict=True)]


def by_marker(s, cells):
    return [[name, *column] for name, column in zip(s.names, zip(*cells, strict=True), strict=True)]


def counts(s):
    return {"g.csv": lines(by_animal(s, s.spelled("0", "1", "2", "NA")), ",")}


def centred(s):
    return {"g.txt": lines(by_animal(s, s.spelled("-1", "0", "1", ".")), " ")}


def letter_table(s):
    return {"g.csv": lines(by_animal(s, s.letters()), ";")}


def plink(s):
    bits = np.pad(np.array([3, 2, 0, 1])[s.calls.T], [(0, 0), (0, -len(s.animals) % 4)])
    bed = (bits.reshape(len(s.names), -1, 4) << [0, 2, 4, 6]).sum(axis=2).astype(np.uint8)
    return {
        "g.bed": b"\x6c\x1b\x01" + bed.tobytes(),
        "g.bim": lines(("chrX", name, 0, k + 1, s.pairs[k][1], s.pairs[k][0]) for k, name in enumerate(s.names)),
        "g.fam": lines((("herd", animal, 0, 0, 1, -9) for animal in s.animals), " "),
    }


def ped(s):
    rows = zip(s.animals, s.letters("00"), strict=True)
    return {
        "g.ped": lines((("herd", animal, 0, 0, 1, -9, *"".join(row)) for animal, row in rows), " "),
        "g.map": lines((1, name, 0, k + 1) for k, name in enumerate(s.names)),
    }


def raw(s):
    header = ["FID IID PAT MAT SEX PHENOTYPE", *(f"{n}_{pair[1]}" for n, pair in zip(s.names, s.pairs, strict=True))]
    rows = zip(s.animals, s.spelled("0", "1", "2", "NA"), strict=True)
    return {"g.raw": lines([header, *(("herd", animal, 0, 0, 1, -9, *row) for animal, row in rows)], " ")}


def vcf(s):
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *s.animals]
    rows = enumerate(by_marker(s, s.spelled("0/0:12", "1|0:7", "1/1:30", "./.")))
    sites = [(1, k + 1, name, *s.pairs[k], ".", "PASS", "NS=3; x", "GT:DP", *row) for k, (name, *row) in rows]
    return {"g.vcf": b"##fileformat=VCFv4.3\n" + lines([header, *sites])}


def hapmap(s, cells=None):
    header = ["rs#", "alleles", "chrom", "pos", "strand", "assembly#", "center", "protLSID", "assayLSID", "panel", "QC"]
    rows = enumerate(by_marker(s, cells or s.letters("NN")))
    sites = [(name, "/".join(s.pairs[k]), 1, k + 1, "+", *["NA"] * 6, *row) for k, (name, *row) in rows]
    return {"g.hmp.txt": lines([header + s.animals, *sites])}


def hapmap_one_letter(s):
    return hapmap(s, [[IUPAC.get("".join(sorted(call)), call[0]) for call in row] for row in s.letters("NN")])


def report_header(s):
    counted = [("Num SNPs", len(s.names)), ("Num Samples", len(s.animals))]
    return [["[Header]"], ["GSGT Version", "2.0.4"], *counted, ["[Data]"]]


def matrix_report(s):
    cells = [[f"{call}|0.8{k % 10}" for k, call in enumerate(row)] for row in s.letters()]
    return {"report.txt": lines([*report_header(s), ["", *s.animals], *by_marker(s, cells)])}


def long_report(s, strand="Forward", with_ab=False):
    header = ["Sample ID", "GC Score", f"Allele1 - {strand}", "SNP Name", f"Allele2 - {strand}"]
    rows = [
        [animal, 0.91, call[0], name, call[1], *(ab if with_ab else "")]
        for animal, calls, abs_ in zip(s.animals, s.letters(), s.as_ab().letters(), strict=True)
        for name, call, ab in zip(s.names, calls, abs_, strict=True)
    ]
    return {"report.txt": lines([*report_header(s), header + ["Allele1 - AB", "Allele2 - AB"] * with_ab, *rows])}


def axiom_codes(s):
    header = ["probeset_id", *(f"{animal}.CEL" for animal in s.animals)]
    return {"calls.txt": b"#%guid=1\n#Calls: -1=NN\n" + lines([header, *by_marker(s, s.spelled("0", "1", "2", "-1"))])}


def axiom_pairs(s):
    both = zip(s.as_ab().letters("NoCall"), s.letters("---"), strict=True)
    header = ["probeset_id", *np.repeat(s.animals, 2)]
    return {"calls.txt": lines([header, *by_marker(s, [row for pair in both for row in pair])])}


def blupf90(s):
    rows = zip(s.animals, s.spelled("0", "1", "2", "5"), strict=True)
    return {
        "snp.txt": lines([f"{animal:>16} {''.join(row)}"] for animal, row in rows),
        "map.txt": lines([("SNP_ID", "CHR", "POS"), *((name, 1, k + 1) for k, name in enumerate(s.names))], " "),
    }


# Those that name the nucleotides, and those that count allele B without naming it.
NAMED = [letter_table, plink, ped, raw, vcf, hapmap, hapmap_one_letter, matrix_report, long_report, axiom_pairs]
UNNAMED = [counts, centred, blupf90, axiom_codes]


def gzipped(files):
    return {f"{name}.gz": gzip.compress(content, 1, mtime=0) for name, content in files.items()}


def zipped(files, folder="lab/"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in (files | {"__MACOSX/._g": b"\0\5"}).items():
            archive.writestr(zipfile.ZipInfo(folder + name), content, zipfile.ZIP_DEFLATED)
    return {"lab.zip": buffer.getvalue()}


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read(files, **options):
    """Read {name: bytes} as an upload; the stored files have no suffix."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [(name, Path(directory, str(k))) for k, name in enumerate(files)]
        for name, path in paths:
            path.write_bytes(files[name])
        return read_genotypes(paths, **options)


def calls_of(genotypes):
    return packed.unpack(genotypes.calls, len(genotypes.markers))


def letters_of(genotypes, naming=None):
    """Each call as its sorted letters, "--" for none and "?" for an allele with no name."""
    pairs = genotypes.markers.alleles[naming or list(genotypes.markers.alleles)[-1]]
    sample = Sample([], [], [(a or "?") + (b or "?") for a, b in pairs.tolist()], calls_of(genotypes))
    return sorted_letters(sample)


def sorted_letters(sample):
    return [["".join(sorted(call)) for call in row] for row in sample.letters()]
