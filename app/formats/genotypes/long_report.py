"""The long FinalReport: one line for each call, in any order, with its columns in any order."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes, Markers
from app.core.kernels.parallel import kernel, spans
from app.core.names import examples
from app.formats import headers, text
from app.formats.genotypes import maps, marker_rows
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls, grown
from app.formats.genotypes.namings import SecondNaming
from app.formats.genotypes.register import Register
from app.formats.genotypes.scanner import CALL, SKIP, TEXT
from app.formats.genotypes.tokens import Block, LineFormat, blocks
from app.formats.headers import Header
from app.formats.sources import Source

# Illumina's name for a pair of allele columns, and ours. The first that a file has gives its calls.
_NAMINGS = {"ab": "ab", "top": "top", "forward": "forward", "plus": "plus", "design": "observed", "": "observed"}


class _Columns(NamedTuple):
    """Indices into the header. `alleles` has each naming's two columns, and `place` the chromosome and position."""

    marker: int
    sample: int
    alleles: dict[str, tuple[int, int]]
    place: tuple[int, ...]


def is_header(cells: list[str]) -> bool:
    names = {headers.plain(cell) for cell in cells[:100]}
    return "snpname" in names and any(name.startswith(("allele1", "sampleid", "samplename")) for name in names)


def read(file: CallFile, header: Header) -> Genotypes:
    source = file.source
    columns = _columns(file, header)
    roles = np.full(len(header.cells), SKIP, np.uint8)
    roles[[columns.marker, columns.sample, *columns.place]] = TEXT
    roles[np.ravel(list(columns.alleles.values()))] = CALL
    token_of = np.cumsum(roles == CALL) - 1
    text_of = np.cumsum(roles == TEXT) - 1
    markers = Register(text_of[columns.marker], beside=text_of[list(columns.place)].tolist())
    animals = Register(text_of[columns.sample])
    naming, *others = columns.alleles
    coding = Calls(file.allele_call, naming=naming)
    seconds = {other: SecondNaming() for other in others}
    matrix = _Matrix()

    def place_in(block: Block, row: int, _: int = 0) -> str:
        marker = block.text(markers.column)[row].decode("utf-8", "replace")
        animal = block.text(animals.column)[row].decode("utf-8", "replace")
        return f"{source.name}, line {block.lines[row]}, marker {marker}, animal {animal}"

    def sides(block: Block, naming: str) -> tuple[np.ndarray, np.ndarray]:
        left, right = token_of[list(columns.alleles[naming])]
        return block.tokens[:, left : left + 1], block.tokens[:, right : right + 1]

    for block in blocks(source, LineFormat(header.line, header.separator, roles)):
        place = partial(place_in, block)
        marker_numbers = markers.numbers(block)
        animal_numbers = animals.numbers(block)
        _check_size(source, len(animals), len(markers), block.lines[-1])
        for register in (markers, animals):
            starts, ends = block.bounds[:, register.column].T
            if (starts == ends).any():
                raise InputError(
                    f"{place((starts == ends).argmax())}: the marker or the sample has no name. Give it one, or name "
                    "another column in `id_column`."
                )
        codes = coding.read(block.words, *sides(block, naming), marker_numbers, place)
        meanings = [file.allele_call(word) for word in block.words]
        for other, second in seconds.items():
            second.read(meanings, *sides(block, other), marker_numbers, codes, place)
        clash = matrix.put(animal_numbers, marker_numbers, codes[:, 0], len(animals), len(markers))
        if clash >= 0:
            raise InputError(
                f"{place(clash)}: the file has this call twice, and the two differ. Keep one, or correct the ID."
            )
    if not len(animals):
        raise InputError(f"{source.name} has a header but no calls. Send the whole file again.")
    ids = text.names(animals.texts()[0], source.name)
    fields = markers.texts()
    listed = maps.located(source, *fields) if columns.place else Markers(text.names(fields[0], source.name))
    matrix.check_whole(ids, listed.names, place(len(block.lines) - 1), file.warnings)
    calls = matrix.packed(len(ids), len(listed))
    listed = file.finish(coding, calls, listed)
    alleles = dict(listed.alleles)
    for other, second in seconds.items():
        alleles |= second.finish(other, coding.swapped)
    return Genotypes(ids, replace(listed, alleles=alleles), calls)


def _columns(file: CallFile, header: Header) -> _Columns:
    names = [headers.plain(cell) for cell in header.cells]
    samples = [names.index(name) for name in ("sampleid", "samplename") if name in names]
    if file.id_column:
        samples = [headers.named_column(file.source.name, header.cells, file.id_column)]
    alleles: dict[str, tuple[int, int]] = {}
    for strand, naming in _NAMINGS.items():
        pair = f"allele1{strand}", f"allele2{strand}"
        adds_nothing = naming == "observed" and bool(set(alleles) - {"ab"})
        if set(pair) <= set(names) and not adds_nothing:
            alleles[naming] = names.index(pair[0]), names.index(pair[1])
    taken = {names.index("snpname"), *(k for pair in alleles.values() for k in pair)}
    if not samples or not alleles or samples[0] in taken:
        raise InputError(
            f"{file.source.name}, line {header.line}: a long FinalReport needs the columns SNP Name, Sample ID, and "
            "Allele1 and Allele2 in AB, Top, Forward or Plus. Export it again with those."
        )
    if len(samples) > 1:
        file.warnings.append("The IDs are from Sample ID. Set `id_column` to Sample Name to take them from there.")
    place = marker_rows.find_place(header, [samples[0], *taken])
    return _Columns(names.index("snpname"), samples[0], alleles, place or ())


def _check_size(source: Source, n_animals: int, n_markers: int, n_lines: int) -> None:
    source.limits.check_size(source.name, n_animals, n_markers)
    if n_animals * n_markers > 10**9 + 1000 * n_lines:  # Or a small file could take all memory.
        raise InputError(
            f"{source.name} has a call for under one in 1,000 pairs of its samples and markers, which is past the "
            "limit. Check the columns SNP Name and Sample ID."
        )


class _Matrix:
    """Calls that arrive in any order, four to a byte, in an array that grows both ways. It holds call ^ MISSING."""

    def __init__(self) -> None:
        self.cells = np.zeros((0, 0), np.uint8)
        self.by_animal = np.zeros(0, np.int64)  # How many lines each has.
        self.by_marker = np.zeros(0, np.int64)

    def put(self, rows: np.ndarray, columns: np.ndarray, codes: np.ndarray, n_animals: int, n_markers: int) -> int:
        """Store calls, and return the index of one that contradicts an earlier line, or −1."""
        more_rows = _growth(self.cells.shape[0], n_animals)
        more_columns = _growth(self.cells.shape[1], -(-n_markers // 4))
        if more_rows or more_columns:
            self.cells = np.pad(self.cells, [(0, more_rows), (0, more_columns)])
        self.by_animal = grown(self.by_animal, n_animals)
        self.by_marker = grown(self.by_marker, n_markers)
        return _put(self.cells, rows, columns, codes, self.by_animal, self.by_marker)

    def check_whole(self, animals: np.ndarray, markers: np.ndarray, last: str, warnings: list[str]) -> None:
        """Refuse a file cut at the end of a line: only its last sample, or its last marker, lacks its last lines."""
        by_animal = self.by_animal[: len(animals)]
        by_marker = self.by_marker[: len(markers)]
        for lines, across in ((by_animal, by_marker), (by_marker, by_animal)):
            cut = lines[-1] < len(across) and len(lines) > 1 and (lines[:-1] == len(across)).all()
            if cut and (np.diff(across) <= 0).all():
                raise InputError(
                    f"{last}: the file ends here, {len(across) - lines[-1]:,} lines short of a call for each animal "
                    "and marker, so it seems truncated. Send the whole file again."
                )
        repeated = animals[by_animal > len(markers)]
        if len(repeated):
            warnings.append(f"Repeated calls that agree were merged, for: {examples(repeated)}.")

    def packed(self, n_animals: int, n_markers: int) -> np.ndarray:
        calls = packed.empty(n_animals, n_markers)
        for rows in spans(n_animals, 2**22 // n_markers + 1):
            codes = np.stack([self.cells[rows] >> shift & 3 for shift in (0, 2, 4, 6)], axis=2)
            calls[rows] = packed.pack(codes.reshape(len(codes), -1)[:, :n_markers] ^ MISSING)
        return calls


def _growth(size: int, needed: int) -> int:
    return 0 if needed <= size else needed + needed // 4 - size


@kernel
def _put(
    cells: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    codes: np.ndarray,
    by_animal: np.ndarray,
    by_marker: np.ndarray,
) -> int:
    for k in range(len(codes)):
        i, j = rows[k], columns[k]
        by_animal[i] += 1
        by_marker[j] += 1
        shift = 2 * (j & 3)
        new = codes[k] ^ MISSING
        old = cells[i, j >> 2] >> shift & 3
        if old and new and old != new:
            return k
        cells[i, j >> 2] |= new << shift
    return -1
