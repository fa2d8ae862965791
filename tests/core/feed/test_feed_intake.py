import csv
import sys
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from app.core.errors import InputError
from app.core.feed.intake import Roles, residual_feed_intake
from app.core.feed.simulation import simulate_feed_records
from app.core.phenotypes.table import Table

TRUE_RFI = np.random.default_rng(1).normal(size=120)
RECORDS = simulate_feed_records(np.array([f"C{k:03d}" for k in range(120)]), TRUE_RFI, seed=2)


def changed(rows=slice(None), **columns):
    cells = {name: values for name, values in (RECORDS.cells | columns).items() if values is not None}
    return Table.from_columns(RECORDS.animals[rows], {name: np.asarray(values)[rows] for name, values in cells.items()})


def rfi(table, **roles):
    return residual_feed_intake(table, Roles(**roles)).table.numbers("rfi")


def test_rfi_agrees_with_lme4():
    expected = np.genfromtxt(Path(__file__).with_name("feed_intake_lme4.csv"), delimiter=",", names=True, dtype=None)
    cows = residual_feed_intake(RECORDS, Roles()).table
    assert cows.animals.tolist() == expected["animal_id"].tolist()
    np.testing.assert_allclose(cows.numbers("rfi"), expected["rfi"], atol=1e-4)
    np.testing.assert_array_equal(cows.numbers("weeks"), expected["weeks"])
    # Our repeatability is by analysis of variance, lme4's by REML.
    np.testing.assert_allclose(cows.numbers("record_weight"), expected["record_weight"], rtol=0.03)
    assert np.corrcoef(cows.numbers("rfi"), TRUE_RFI)[0, 1] > 0.75


def test_the_result_is_ready_to_train_on():
    cows = residual_feed_intake(RECORDS, Roles()).table
    assert cows.better == {"rfi": "lower"}
    assert cows.columns == ["rfi", "weeks", "record_weight", "birth_date", "calving_date", "parity", "age_at_calving"]
    assert cows.dates("birth_date")[0] == RECORDS.dates("birth_date")[0]


def test_headings_may_have_spaces_and_capitals():
    table = Table(RECORDS.animals, RECORDS.lines, {k.replace("_", " ").title(): v for k, v in RECORDS.cells.items()})
    np.testing.assert_array_equal(rfi(table), rfi(RECORDS))


@pytest.mark.parametrize(("column", "factor"), [("intake", 10), ("body_weight", 10), ("body_weight", 0.1)])
def test_a_slipped_decimal_mark_draws_a_warning(column, factor):
    assert residual_feed_intake(RECORDS, Roles()).warnings == []
    values = RECORDS.numbers(column)
    values[20] *= factor
    [warning] = residual_feed_intake(changed(**{column: values}), Roles()).warnings
    assert f"{column!r}, line 22 (animal C001): {values[20]:g} is far from the other values" in warning


def test_every_record_is_used_or_counted():
    days, weights = RECORDS.numbers("days_in_milk"), RECORDS.numbers("body_weight")
    days[:4], weights[4] = (49, 50, 200, 201), 0
    parity = RECORDS.numbers("parity")
    parity[5] += 1
    table = changed(days_in_milk=days, body_weight=weights, parity=parity)
    inside = (days >= 50) & (days <= 200)
    result = residual_feed_intake(table, Roles())
    assert result.left_out == {
        "outside 50 to 200 days in milk": (~inside).sum(),
        "intake is missing": (inside & np.isnan(table.numbers("intake"))).sum(),
        "body_weight is not positive": 1,
        "from a later lactation of the same cow": 1,
    }
    assert result.table.numbers("weeks").sum() + sum(result.left_out.values()) == len(days)


def test_roles_name_other_columns_and_milk_energy_replaces_its_parts():
    milk, fat, protein, lactose = map(RECORDS.numbers, ["milk", "fat", "protein", "lactose"])
    energy = (0.0929 * fat + 0.0563 * protein + 0.0395 * lactose) * milk
    renamed = changed(DMI=RECORDS.cells["intake"], intake=None, NE=energy, fat=None)
    np.testing.assert_allclose(rfi(renamed, intake="dmi", milk_energy="ne"), rfi(RECORDS), atol=1e-6)
    np.testing.assert_allclose(rfi(changed(milk_energy=energy, fat=None)), rfi(RECORDS), atol=1e-6)
    with pytest.raises(ValidationError, match="not both"):
        Roles(milk_energy="ne", fat="fat")


def test_one_ration_or_rations_that_follow_the_seasons_leave_least_squares():
    one = residual_feed_intake(changed(ration=np.full(len(RECORDS.animals), "TMR")), Roles())
    assert "one ration" in one.warnings[0]
    by_year = changed(ration=RECORDS.cells["calving_date"].astype("U4"))
    np.testing.assert_allclose(rfi(by_year), one.table.numbers("rfi"), atol=1e-6)


@pytest.mark.parametrize(
    ("table", "roles", "message"),
    [
        (changed(ration=None), {}, "no column 'ration'.*role `ration`"),
        (changed(fat=None), {}, "role `fat`, or one for `milk_energy`"),
        (RECORDS, {"protein": "fat"}, "'fat' is given for two roles"),
        (changed(age_at_calving=RECORDS.numbers("age_at_calving") * 30), {}, "must be in months"),
        (changed(fat=RECORDS.numbers("fat") / 100), {}, "must be in percent"),
        (changed(days_in_milk=RECORDS.numbers("days_in_milk") / 7), {}, "No record is left.*outside 50 to 200"),
        (changed(rows=slice(8)), {}, "too few"),
        (changed(intake=np.r_[-999, RECORDS.numbers("intake")[1:]]), {}, "'intake', line 2"),
    ],
)
def test_unusable_records_are_refused(table, roles, message):
    with pytest.raises(InputError, match=message):
        rfi(table, **roles)


if __name__ == "__main__":  # The input of feed_intake_lme4.R.
    writer = csv.DictWriter(sys.stdout, ["animal_id", *RECORDS.columns])
    writer.writeheader()
    writer.writerows(RECORDS.rows())


def test_a_cow_that_was_never_fed_keeps_her_helper_trait():
    n = len(RECORDS.animals)
    cells = {name: np.r_[values, ["", ""]] for name, values in RECORDS.cells.items()}
    cells["spectrum"] = np.r_[np.full(n, "1.5"), ["2.5", ""]]
    cows = residual_feed_intake(Table.from_columns(np.r_[RECORDS.animals, ["X", "Y"]], cells), Roles()).table
    assert cows.animals[120:].tolist() == ["X"]
    np.testing.assert_array_equal(cows.numbers("rfi"), np.r_[rfi(RECORDS), np.nan])
    assert cows.numbers("spectrum")[-2:].tolist() == [1.5, 2.5]
