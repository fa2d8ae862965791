"""Writing genotypes as PLINK 1 binary files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.kernels.parallel import spans
from app.formats.genotypes.bed import MAGIC

CODES = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)  # For 0, 1 and 2 copies of the .bim's column 5, and for no call.


def write_plink(genotypes: Genotypes, stem: Path) -> list[Path]:
    """Write and return STEM.bed, STEM.bim and STEM.fam. IDs and names must hold no white space."""
    bed, bim, fam = (stem.with_name(stem.name + suffix) for suffix in (".bed", ".bim", ".fam"))
    markers = genotypes.markers
    n_animals = len(genotypes.animals)
    n_markers = len(markers)
    with bed.open("wb") as file:
        file.write(MAGIC)
        for span in spans(n_markers, 512):
            block = packed.take(genotypes.calls, np.arange(n_animals), np.arange(n_markers)[span])
            calls = packed.unpack(packed.transpose(block, span.stop - span.start), n_animals)
            codes = np.pad(CODES[calls], [(0, 0), (0, -n_animals % 4)])
            file.write((codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6).tobytes())
    other, counted = next(iter(markers.alleles.values()), np.full((n_markers, 2), "")).T
    _write_columns(bim, n_markers, [markers.chromosomes, markers.names, None, markers.positions, counted, other])
    sires, dams = genotypes.parents_or_blanks().T
    no_trait = np.full(n_animals, -9)
    _write_columns(fam, n_animals, [np.full(n_animals, "herd"), genotypes.animals, sires, dams, None, no_trait])
    return [bed, bim, fam]


def _write_columns(path: Path, n_rows: int, columns: Iterable[np.ndarray | None]) -> None:
    """PLINK writes 0 for whatever is unknown."""
    cells = [["0"] * n_rows if column is None else [str(cell or 0) for cell in column.tolist()] for column in columns]
    path.write_bytes("".join(" ".join(row) + "\n" for row in zip(*cells, strict=True)).encode())
