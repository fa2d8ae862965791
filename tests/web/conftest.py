from types import SimpleNamespace

import numpy as np
import pytest

from app.contracts.spreadsheets import to_csv
from app.core.simulation import simulate_programme
from tests.harness import genotypes_csv

N_CALVES = 30
ODD_HERD = "<b>Home & Away</b>"
ODD_COLUMN = '<img src=x onerror="window.broken=1">'


@pytest.fixture(scope="session")
def society(tmp_path_factory):
    """A small breed society's files. One herd and one column have names that would do harm as markup."""
    directory = tmp_path_factory.mktemp("society")
    programme = simulate_programme(700, 260, 600, h2=0.6, seed=2)
    known = programme.pedigree
    herds = np.where(known.herd == known.herd[-1], ODD_HERD, known.herd)
    cells = np.column_stack([known.animals, known.parent_ids(np.arange(len(known))), known.sex, known.born, herds])
    pedigree = [dict(zip(["id", "sire", "dam", "sex", "born", "herd"], row, strict=True)) for row in cells.tolist()]
    records = [
        {
            "animal_id": row["animal_id"],
            "gain": round(900 + 100 * row["y"]),
            "herd_year": row["herd_year"],
            ODD_COLUMN: k % 3,
        }
        for k, row in enumerate(programme.records.rows())
    ]
    contents = {
        "pedigree": to_csv(pedigree).encode(),
        "cows": genotypes_csv(programme.genotypes, slice(-N_CALVES)),
        "calves": genotypes_csv(programme.genotypes, slice(-N_CALVES, None)),
        "records": to_csv(records[:-40]).encode(),
        "later_records": to_csv(records[-40:]).encode(),
    }
    files = {name: directory / f"{name}.csv" for name in contents}
    for name, content in contents.items():
        files[name].write_bytes(content)
    return SimpleNamespace(**files, animals={row["id"]: row for row in pedigree}, herd=ODD_HERD, column=ODD_COLUMN)
