import csv
import io

import numpy as np
import pytest

from app.formats import sources
from app.formats.genotypes.scanner import CALL, SKIP, TEXT
from app.formats.genotypes.tokens import LineFormat, blocks, roles
from app.formats.limits import Limits


@pytest.mark.parametrize("seed", range(30))
def test_the_tokeniser_agrees_with_the_csv_module(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(sources, "CHUNK_BYTES", int(rng.choice([7, 300, 10**6])))
    separator, fields = str(rng.choice(list(",;\t"))), roles(TEXT, *rng.choice([CALL, SKIP], 3), calls=rng.integers(60))
    words = ["0", "1", "2", "", "AB", "-9", "0/1", "NoCall", "a,b;c", "a longer word", "é"]
    rows = rng.choice(words, (40, len(fields)), p=rng.dirichlet(np.full(len(words), 0.3))).astype("U20")
    rows[:, 0] = [f"id {k}" + ' "x"' * (k % 2) for k in range(40)]
    quoting = csv.QUOTE_ALL if seed % 5 == 0 else csv.QUOTE_MINIMAL
    ending = str(rng.choice(["\n", "\r\n", "\r"]))
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    (path := tmp_path / "file").write_bytes(text.getvalue().encode())

    found = list(blocks(sources.Source("file", path, Limits()), LineFormat(2, separator, fields)))
    assert np.concatenate([block.lines for block in found]).tolist() == list(range(3, 41))
    assert [name.decode() for block in found for name in block.text(0)] == rows[2:, 0].tolist()
    spelled = [[block.words[token] for token in row] for block in found for row in block.tokens]
    assert spelled == rows[2:, fields == CALL].tolist()
