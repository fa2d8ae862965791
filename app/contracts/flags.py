"""What the flags on scored animals mean, for the page, the workbook and the terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

MEANINGS = {
    "failed_sample": "The calls look like those of a sample that failed in the lab. Genotype again before deciding.",
    "distant_from_reference": "Unlike the reference herd, as another breed is. Trust the GEBV less than stated.",
    "markers_disagree": "Some markers seem reversed or mislabelled, so the GEBV may be wrong. Check the file's source.",
    "key_markers_absent": "The file lacks markers that weigh heavily in this model, or names them otherwise.",
    "allele_mismatch": "Many calls have alleles that the model does not know, and counted as missing.",
    "alleles_unchecked": "The file names no alleles, and has too few calls to check that it counts the model's.",
    "ambiguous_strand": "The strand of A/T and C/G markers could not be told, so they counted as missing.",
    "matched_by_position": "The file names no markers, so they were taken to be in the model's order.",
    "low_coverage": "Calls at under 90% of the model's markers, so the GEBV is less reliable.",
    "imputed": "The markers that it lacks were inferred from the reference herd. Its reliability allows for that.",
    "parent_conflict": "Its calls disprove a recorded parent. The sample may be another animal's. Check it first.",
    "sex_conflict": "Its calls show the other sex than is recorded. The sample may be another animal's.",
    "samples_disagree": "Its samples are of different animals, and are set aside until a third decides.",
    "parent_average": "The model does not know it and it has no usable sample, so this is the mean of its parents.",
    "tied": "The same value as another animal, as twins or a sample sent twice have. Ties keep the file's order.",
}


def flag_notes(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return a sentence for each flag that occurs in the rows."""
    counts = Counter(flag for row in rows for flag in row["flags"])
    return [f"{n:,} flagged '{flag.replace('_', ' ')}'. {MEANINGS.get(flag, '')}".strip() for flag, n in counts.items()]
