"""Recode calls whose alleles are named, judging each animal's strand from its own calls."""

import numpy as np

from app.core.genotypes import letters
from app.core.genotypes.letters import DOUBTFUL, FLIPPED, PRESUMED
from app.core.genotypes.packed import MISSING

MIN_STRAND_CALLS = 100
MAX_FLIPPED = 0.01
MAX_FOREIGN = 0.01
MAX_PRESUMED = 0.05
MAX_OPPOSITE = 0.2


def translate(
    calls: np.ndarray, theirs: dict[str, np.ndarray], columns: np.ndarray, ours: dict[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], list[int]]:
    """Recode `calls` in place, each animal in the pair of namings that leaves it the fewest flipped or foreign calls.

    Return each flag's animals, and the rows whose strand cannot be resolved.
    """
    tables, counts = [], []
    for their_naming, our_naming in letters.comparable(theirs, ours):
        same_strand = their_naming == our_naming and our_naming in letters.FIXED_NAMINGS
        pairs = theirs[their_naming].take(columns, axis=0)
        table = letters.readings(pairs, ours[our_naming], same_strand=same_strand)
        foreign = table & 3 == MISSING
        doubtful = table & DOUBTFUL > 0
        kinds = [~foreign & ~doubtful, table & FLIPPED > 0, doubtful, table & PRESUMED > 0, foreign]
        # Between two PLINK .raw files no call shows a flip. Their one letters are opposite at swapped A/T and C/G
        # markers too, but never at this many.
        opposite = doubtful[0] & ~doubtful[1] & doubtful[2] & (columns >= 0)
        if their_naming == "unknown" and opposite.sum() > MAX_OPPOSITE * (columns >= 0).sum():
            return {}, list(range(len(calls)))
        tables.append(table)
        counts.append(letters.count(calls, np.array(kinds)))
    choice = np.argmin([flipped + foreign for _, flipped, _, _, foreign in counts], axis=0)
    clear, flipped, doubtful, presumed, foreign = np.array(counts)[choice, :, np.arange(len(calls))].T
    other_strand = flipped >= MAX_FLIPPED * clear
    unproven = (doubtful > 0) & (other_strand | (clear < MIN_STRAND_CALLS))
    for k, drop in set(zip(choice.tolist(), unproven.tolist(), strict=True)):
        rows = np.flatnonzero((choice == k) & (unproven == drop))
        block = calls if len(rows) == len(calls) else calls[rows]
        letters.recode(block, np.where(tables[k] & DOUBTFUL, MISSING, tables[k]) if drop else tables[k])
        if block is not calls:
            calls[rows] = block
    flags = {"ambiguous_strand": unproven, "allele_mismatch": foreign > MAX_FOREIGN * (clear + doubtful + foreign)}
    return flags, np.flatnonzero(other_strand & (presumed > MAX_PRESUMED * clear)).tolist()
