"""The long FinalReport: one line for each call, in any order, with its columns in any order."""

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes, Markers
from app.core.kernels.parallel import kernel, spans
from app.core.names import examples
from app.formats import headers, text
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls, grown
from app.formats.genotypes.namings import SecondNaming
from app.formats.genotypes.register import Register
from app.formats.genotypes.scanner import CALL, SKIP, TEXT
from app.formats.genotypes.tokens import Block, LineFormat, blocks, roles

# Illumina's name for a pair of allele columns, and ours. The first that a file has gives its calls.
_NAMINGS = {"ab": "ab", "top": "top", "forward": "forward", "plus": "observed", "design": "observed", "": "observed"}


def is_header(cells: list[str]) -> bool:
    names = {headers.plain(cell) for cell in cells[:100]}
    return "snpname" in names and any(name.startswith(("allele1", "sampleid", "samplename")) for name in names)


def read(upload: CallFile, skip: int, separator: str, header: list[str]) -> Genotypes:
    source, names = upload.source, [headers.plain(cell) for cell in header]
    sample = next((name for name in ("sampleid", "samplename") if name in names), None)
    strands = [one for one in _NAMINGS if f"allele1{one}" in names and f"allele2{one}" in names]
    if sample is None or not strands:
        raise InputError(
            f"{source.name}, line {skip}: a long FinalReport needs the columns SNP Name, Sample ID, and Allele1 and "
            "Allele2 in AB, Top or Forward. Export it again with those."
        )
    strands = strands[:1] + [one for one in strands[1:] if one in ("top", "forward")]
    wanted = sorted(names.index(f"allele{k}{one}") for one in strands for k in "12")
    sides = [[slice(at := wanted.index(names.index(f"allele{k}{one}")), at + 1) for k in "12"] for one in strands]
    fields = roles(*[CALL if k in wanted else SKIP for k in range(len(names))])
    fields[[names.index("snpname"), names.index(sample)]] = TEXT
    marker_first = names.index("snpname") < names.index(sample)
    markers, animals = Register(int(not marker_first)), Register(int(marker_first))
    coding, seconds = Calls(upload.allele_call, naming=_NAMINGS[strands[0]]), [SecondNaming() for _ in strands[1:]]
    matrix = _Matrix()
    for block in blocks(source, LineFormat(skip, separator, fields)):
        columns, rows = markers.numbers(block), animals.numbers(block)
        source.limits.check_size(source.name, len(animals), len(markers))
        if len(animals) * len(markers) > 10**9 + 1000 * block.lines[-1]:  # Or a small file could take all memory.
            raise InputError(
                f"{source.name} has a call for under one in 1,000 pairs of its samples and markers, which is past the "
                "limit. Check the columns SNP Name and Sample ID."
            )

        def place(row: int, _: int = 0, block: Block = block) -> str:
            marker, animal = (block.text(one.column)[row].decode("utf-8", "replace") for one in (markers, animals))
            return f"{source.name}, line {block.lines[row]}, marker {marker}, animal {animal}"

        if (unnamed := (block.bounds[:, :, 0] == block.bounds[:, :, 1])).any():
            raise InputError(f"{place(unnamed.argmax() // 2)}: the marker or the sample has no name. Give it one.")
        (left, right), *others = ([block.tokens[:, side] for side in pair] for pair in sides)
        codes = coding.read(block.words, left, right, columns, place)
        for second, (left, right) in zip(seconds, others, strict=True):
            second.read([upload.allele_call(word) for word in block.words], left, right, columns, codes, place)
        if (row := matrix.put(rows, columns, codes[:, 0], len(animals), len(markers))) >= 0:
            raise InputError(
                f"{place(row)}: the file has this call twice, and the two differ. Keep one, or correct the ID."
            )
    if not len(animals):
        raise InputError(f"{source.name} has a header but no calls. Send the whole file again.")
    ids, marker_names = text.names(animals.names(), source.name), text.names(markers.names(), source.name)
    matrix.check_whole(ids, marker_names, place(len(block.lines) - 1), upload.warnings)
    calls = matrix.packed(len(ids), len(marker_names))
    alleles = coding.finish(calls, len(marker_names), upload.warnings)
    for strand, second in zip(strands[1:], seconds, strict=True):
        alleles[strand] = second.finish(coding.swapped)
    return Genotypes(ids, Markers(marker_names, alleles), calls)


class _Matrix:
    """Calls that arrive in any order, four to a byte, in an array that grows both ways. It holds call ^ MISSING."""

    def __init__(self) -> None:
        self.cells = np.zeros((0, 0), np.uint8)
        self.lines = [np.zeros(0, np.int64), np.zeros(0, np.int64)]  # For each animal, and for each marker.

    def put(self, rows: np.ndarray, columns: np.ndarray, codes: np.ndarray, n_animals: int, n_markers: int) -> int:
        """Store calls, and return the index of one that contradicts an earlier line, or −1."""
        needed = n_animals, -(-n_markers // 4)
        extra = [
            0 if need <= has else need + need // 4 - has for need, has in zip(needed, self.cells.shape, strict=True)
        ]
        if any(extra):
            self.cells = np.pad(self.cells, [(0, more) for more in extra])
        self.lines = [grown(self.lines[0], n_animals), grown(self.lines[1], n_markers)]
        return _put(self.cells, rows, columns, codes, *self.lines)

    def check_whole(self, animals: np.ndarray, markers: np.ndarray, last: str, warnings: list[str]) -> None:
        """Refuse a file cut at the end of a line: only its last sample, or its last marker, lacks its last lines."""
        by_animal, by_marker = self.lines[0][: len(animals)], self.lines[1][: len(markers)]
        for lines, across in ((by_animal, by_marker), (by_marker, by_animal)):
            cut = lines[-1] < len(across) and len(lines) > 1 and (lines[:-1] == len(across)).all()
            if cut and (np.diff(across) <= 0).all():
                raise InputError(
                    f"{last}: the file ends here, {len(across) - lines[-1]:,} lines short of a call for each animal "
                    "and marker, so it seems truncated. Send the whole file again."
                )
        if len(repeated := animals[by_animal > len(markers)]):
            warnings.append(f"Repeated calls that agree were merged, for: {examples(repeated)}.")

    def packed(self, n_animals: int, n_markers: int) -> np.ndarray:
        calls = packed.empty(n_animals, n_markers)
        for rows in spans(n_animals, 2**22 // n_markers + 1):
            codes = np.stack([self.cells[rows] >> shift & 3 for shift in (0, 2, 4, 6)], axis=2)
            calls[rows] = packed.pack(codes.reshape(len(codes), -1)[:, :n_markers] ^ MISSING)
        return calls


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
        shift, new = 2 * (j & 3), codes[k] ^ MISSING
        old = cells[i, j >> 2] >> shift & 3
        if old and new and old != new:
            return k
        cells[i, j >> 2] |= new << shift
    return -1
