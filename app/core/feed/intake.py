"""Residual feed intake (RFI) of dairy cows, from weekly records (Yao et al. 2016).

    intake = mean + year-season of calving + parity-by-age + b₁·days in milk + b₂·milk energy + b₃·body weight^0.75
             + ration (random) + residual

is fitted by REML, and a cow's RFI is the mean of her residuals, in the units of intake. Lower is better.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.core.errors import InputError
from app.core.mixed.fixed import FixedDesign, LeastSquares
from app.core.mixed.reml import fit_reml
from app.core.mixed.system import Term
from app.core.phenotypes.records import Effect
from app.core.phenotypes.table import Table

FIRST_DAY, LAST_DAY = 50, 200
# For the first, the second and later parities: the ages, in months, at which a new class begins.
AGE_CLASSES = ((24, 25, 26, 27), (36, 37, 38, 39, 40, 41), (49, 50, 51, 52, 57, 62, 70))
MCAL_PER_PERCENT = {"fat": 0.0929, "protein": 0.0563, "lactose": 0.0395}  # In a kg of milk (NRC 2001).
_COMPONENTS = ("milk", *MCAL_PER_PERCENT)
_MEASURED = ("intake", "body_weight", "milk_energy", *_COMPONENTS)
# A column whose median is outside these is in other units, which would change the result and not merely its scale.
_UNITS = {"age_at_calving": (15, 200, "months")} | dict.fromkeys(MCAL_PER_PERCENT, (2, 12, "percent"))


class Roles(BaseModel):
    """The column that plays each role. A role left out is played by the column of its own name."""

    model_config = ConfigDict(extra="forbid")

    intake: str = Field("intake", description="Daily dry matter intake, or energy intake.")
    days_in_milk: str = "days_in_milk"
    body_weight: str = "body_weight"
    calving_date: str = "calving_date"
    parity: str = "parity"
    age_at_calving: str = Field("age_at_calving", description="In months.")
    ration: str = "ration"
    milk_energy: str | None = Field(None, description="Mcal a day. Give this, or milk, fat, protein and lactose.")
    milk: str | None = Field(None, description="In kg a day.")
    fat: str | None = Field(None, description="In percent.")
    protein: str | None = Field(None, description="True protein, in percent.")
    lactose: str | None = Field(None, description="In percent.")

    @model_validator(mode="after")
    def _one_source_of_energy(self) -> Self:
        if self.milk_energy and any(getattr(self, role) for role in _COMPONENTS):
            raise ValueError("Give either `milk_energy` or `milk`, `fat`, `protein` and `lactose`, not both.")
        return self


@dataclass(frozen=True)
class FeedIntake:
    """`table` has a row for each cow: `rfi`, `weeks`, `record_weight`, and the columns that never vary within a cow.

    A cow whose intake was never measured has a row, with no `rfi`, if she has a value in a column that plays no role.
    """

    table: Table
    left_out: dict[str, int]
    warnings: list[str]


def residual_feed_intake(table: Table, roles: Roles) -> FeedIntake:
    columns = _columns(table, roles)
    values = {role: _values(table, role, column) for role, column in columns.items()}
    used, left_out = _usable(table.animals, values, columns)
    if not len(used):
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
        raise InputError(f"No record is left to compute RFI from ({reasons}). Check which column plays each role.")
    values = {role: column[used] for role, column in values.items()}
    _check_units(values, columns)
    measured = [column for role, column in columns.items() if role in _MEASURED]
    records = Table(table.animals[used], table.lines[used], {name: table.labels(name)[used] for name in measured})
    warnings = [warning for name in measured for warning in records.far_values(name)]
    residuals = _residuals(values, warnings)

    cows, cow, weeks = np.unique(table.animals[used], return_inverse=True, return_counts=True)
    rfi = np.bincount(cow, residuals) / weeks
    t = _repeatability(residuals - rfi[cow], rfi, weeks)
    if repeats := len(used) - len(np.unique(np.column_stack([cow, values["days_in_milk"]]), axis=0)):
        warnings.append(f"{repeats:,} records repeat a cow's day in milk. All were used; remove any that are copies.")
    made = {"rfi": rfi, "weeks": weeks, "record_weight": weeks / (1 + (weeks - 1) * t)}
    kept = {name: cells for name, cells in _per_cow(table, used, cow).items() if name.casefold() not in made}

    others, their_cells = _never_fed(table, columns["intake"], [name for name in kept if name not in columns.values()])
    made = {name: np.r_[numbers, np.full(len(others), None)] for name, numbers in made.items()}
    kept = {name: np.r_[cells, their_cells.get(name, np.full(len(others), ""))] for name, cells in kept.items()}
    result = Table.from_columns(np.r_[cows, others], made | kept, better={"rfi": "lower"})
    return FeedIntake(result, left_out, warnings)


def _columns(table: Table, roles: Roles) -> dict[str, str]:
    given = roles.model_dump()
    has_energy_column = any(name.casefold() in ("milk_energy", "milk energy") for name in table.columns)
    names_components = any(given[role] for role in _COMPONENTS)
    uses_energy = given["milk_energy"] or (has_energy_column and not names_components)
    unused = _COMPONENTS if uses_energy else ("milk_energy",)
    columns = {}
    for role in (role for role in given if role not in unused):
        try:
            columns[role] = table.name(given[role] or role)
        except InputError as error:
            other = ", or one for `milk_energy`" if role in _COMPONENTS else ""
            raise InputError(f"{error} Name the column that plays the role `{role}`{other}.") from None
    if twice := [name for name, count in Counter(columns.values()).items() if count > 1]:
        raise InputError(f"Column {twice[0]!r} is given for two roles. Name a different column for each.")
    return columns


def _values(table: Table, role: str, column: str) -> np.ndarray:
    if role == "ration":
        return table.labels(column)
    if role == "calving_date":
        return table.dates(column)
    return table.numbers(column)


def _usable(
    animals: np.ndarray, values: dict[str, np.ndarray], columns: dict[str, str]
) -> tuple[np.ndarray, dict[str, int]]:
    """Return the records to use, and how many of the others fell to each reason; a record counts under its first."""
    days, parity = values["days_in_milk"], values["parity"]
    faults = {f"outside {FIRST_DAY} to {LAST_DAY} days in milk": (days < FIRST_DAY) | (days > LAST_DAY)}
    for role, column in values.items():
        faults[f"{columns[role]} is missing"] = column == "" if role == "ration" else np.isnan(column)
        if column.dtype.kind == "f":
            faults[f"{columns[role]} is not positive"] = column <= 0
    faults[f"{columns['parity']} is not a whole number"] = parity != np.floor(parity)
    kept = np.ones(len(animals), bool)
    left_out = {}
    for reason, wrong in faults.items():
        left_out[reason] = int((kept & wrong).sum())
        kept &= ~wrong
    rows = np.flatnonzero(kept)
    cows, cow = np.unique(animals[rows], return_inverse=True)
    earliest = np.full(len(cows), np.inf)
    np.minimum.at(earliest, cow, parity[rows])
    later = parity[rows] > earliest[cow]
    left_out["from a later lactation of the same cow"] = int(later.sum())
    return rows[~later], {reason: count for reason, count in left_out.items() if count}


def _check_units(values: dict[str, np.ndarray], columns: dict[str, str]) -> None:
    for role, (low, high, unit) in _UNITS.items():
        if role in values and not low <= (median := np.median(values[role])) <= high:
            raise InputError(
                f"Column {columns[role]!r} has a median of {median:.4g}, but `{role}` must be in {unit}. Convert it."
            )


def _residuals(values: dict[str, np.ndarray], warnings: list[str]) -> np.ndarray:
    y = values["intake"]
    parity = np.minimum(values["parity"], 3).astype(int)
    ages = np.choose(parity - 1, [np.digitize(values["age_at_calving"], starts) for starts in AGE_CLASSES])
    energy = values.get("milk_energy")
    if energy is None:
        energy = values["milk"] * sum(mcal * values[role] for role, mcal in MCAL_PER_PERCENT.items())
    effects = (
        Effect.of_classes("year-season", "fixed", values["calving_date"].astype("datetime64[M]").astype(int) // 3),
        Effect.of_classes("parity-by-age", "fixed", 100 * parity + ages),
        Effect.of_covariate("days in milk", values["days_in_milk"]),
        Effect.of_covariate("milk energy", energy),
        Effect.of_covariate("metabolic body weight", values["body_weight"] ** 0.75),
    )
    fixed = FixedDesign.of(effects, len(y))
    ration = Effect.of_classes("ration", "random", values["ration"])
    n_effects = fixed.X.shape[1]
    if len(y) < n_effects + len(ration.levels) + 5 or not np.ptp(y):
        raise InputError(
            f"The {len(y):,} usable records are too few, or too alike in intake, to fit {n_effects:,} effects and "
            f"{len(ration.levels):,} rations. Send more records."
        )
    if len(ration.levels) == 1:
        warnings.append("All records have one ration, so no ration effect was fitted.")
        return LeastSquares(*fixed).project(y[:, None])[:, 0]
    return fit_reml(y, fixed, [Term([ration.design]), Term.residual(np.ones(len(y)))]).dual(-1)


def _repeatability(deviations: np.ndarray, means: np.ndarray, weeks: np.ndarray) -> float:
    """Return the cows' share of the residuals' variance, by one-way analysis of variance for unequal groups."""
    n, n_cows = weeks.sum(), len(weeks)
    if n_cows in (1, n):
        return 0.0
    within = deviations @ deviations / (n - n_cows)
    between = weeks @ (means - weeks @ means / n) ** 2 / (n_cows - 1)
    variance = max(0.0, (between - within) * (n_cows - 1) / (n - weeks @ weeks / n))
    return float(variance / (variance + within)) if variance else 0.0


def _never_fed(table: Table, intake: str, names: list[str]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the cows with no intake at all but a value in one of some columns, such as a helper trait, and those."""
    fed = table.animals[~np.isnan(table.numbers(intake))]
    has_value = np.any([np.zeros(len(table.animals), bool), *(table.labels(name) != "" for name in names)], axis=0)
    rows = np.flatnonzero(has_value & ~np.isin(table.animals, fed))
    cows, cow = np.unique(table.animals[rows], return_inverse=True)
    return cows, {name: cells for name, cells in _per_cow(table, rows, cow).items() if name in names}


def _per_cow(table: Table, used: np.ndarray, cow: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns that have at most one value for each cow."""
    columns = {}
    for name in table.columns:
        cells = table.labels(name)[used]
        given = cells != ""
        own = np.zeros(cow.max(initial=-1) + 1, cells.dtype)
        own[cow[given]] = cells[given]
        if (own[cow] == cells)[given].all():
            columns[name] = own
    return columns
