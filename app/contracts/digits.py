"""How many decimals a figure gets where it is printed. JSON is never rounded."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

Decimals = Mapping[str, int]  # By column.

PERCENTILE = 0
RELIABILITY = 2
INBREEDING = 3
MORE_IN_FILES = 2  # Files are sorted and summed again, so they keep close animals apart.


def decimals_for(column: Iterable[float]) -> int:
    """Enough to give the largest value three digits, and at least one."""
    return max(1, 2 - math.floor(math.log10(max(map(abs, column), default=0) or 1)))


def gebv_decimals(genetic_sd: float) -> int:
    """Set by the trait, so that an animal's figure reads the same in every list."""
    return decimals_for([genetic_sd])


def evaluation_decimals(genetic_sd: float) -> Decimals:
    gebv = gebv_decimals(genetic_sd)
    return {"gebv": gebv, "parent_average": gebv, "reliability": RELIABILITY, "inbreeding": INBREEDING}


def for_file(value: Any, decimals: int | None) -> Any:
    if value is None or decimals is None:
        return value
    return round(value, decimals + MORE_IN_FILES) + 0.0  # Adding zero turns −0.0 into 0.0.


def rows_for_file(rows: Iterable[Mapping[str, Any]], decimals: Decimals) -> list[dict[str, Any]]:
    return [{name: for_file(value, decimals.get(name)) for name, value in row.items()} for row in rows]
