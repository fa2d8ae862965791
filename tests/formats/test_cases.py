"""The faults that real files have, each with its outcome over HTTP."""

import csv
import gzip
import io
from dataclasses import replace

import numpy as np
import pytest
from python_calamine import CalamineWorkbook

from tests.formats import writers as w
from tests.formats.writers import Sample
from tests.harness import gebvs, ok, refusal, train, upload

S = Sample.random(60, 300, missing=0.01)
FEW = S.take(range(5))
TRAIT = ((S.calls % 3) @ np.random.default_rng(0).normal(size=300) + 200).round(2).tolist()
QUICK = {"validation": {"scheme": "none"}}


def send(client, files, path="/v1/genotypes", headers=None, **fields):
    return client.post(path, files=[("file", item) for item in files.items()], data=fields, headers=headers)


def refused(client, files, status=422, **fields):
    """The message; nothing may have been stored."""
    before = ok(client.get("/v1/genotypes"))
    detail = refusal(send(client, files, **fields), status)
    assert ok(client.get("/v1/genotypes")) == before
    return detail


def data(client, *samples, animals=S.animals, trait=TRAIT, **fields):
    records = w.lines([("id", "y"), *zip(animals, trait, strict=False)], ",")
    return {
        "genotypes": [ok(send(client, w.vcf(sample)))["id"] for sample in samples or [S]],
        "phenotypes": upload(client, "phenotypes", records, **fields),
        "trait": "y",
    }


def model(client, request, **fields):
    return ok(client.get(f"/v1/models/{train(client, request, **QUICK | fields)}"))


def not_trained(client, request, **fields):
    detail = refusal(client.post("/v1/models", json=request | {"method": "gblup"} | fields), 422)
    assert ok(client.get("/v1/jobs"))["items"] == []
    return detail


def with_calls(sample, row, calls):
    changed = sample.calls.copy()
    changed[row] = calls
    return replace(sample, calls=changed)


def test_ids_stay_distinct_and_as_typed(client):
    ids = ["00123", "123", "NA", "1E5", "100000", "276000912345678", "276000912345679", *S.animals[7:]]
    request = data(client, replace(S, animals=ids), animals=ids)
    records = ok(client.get(f"/v1/phenotypes/{request['phenotypes']}/records"))
    assert [record["animal_id"] for record in records["records"]] == ids
    trained = model(client, request)
    assert trained["animals"]["phenotyped"] == 60
    for writer in [*w.NAMED, *w.UNNAMED]:
        files = writer(replace(S, animals=ids).take(range(7)))
        assert list(gebvs(send(client, files, f"/v1/models/{trained['id']}/predictions"))) == ids[:7]


def test_ids_that_do_not_match_are_counted_and_shown(client):
    numbered = replace(S, animals=[f"{k:05d}" for k in range(1, 61)])
    detail = not_trained(client, data(client, numbered, animals=range(1, 51)))
    for words in ("0 of the 50", "60 genotyped", "1, 10", "00001, 00002", "leading zeros"):
        assert words in detail


@pytest.mark.parametrize("writer", [*w.NAMED, *w.UNNAMED])
def test_repeats_in_a_file_are_merged_or_refused_by_name(writer):
    twice = FEW.take([0, 1, 2, 3, 4, 1], [*range(300), 7])
    if writer in w.NAMED and writer is not w.axiom_pairs:  # There, a swap would change which allele is B.
        twice = twice.swapped(np.arange(301) == 300)
    twice.calls[1, :5] = 3  # The repeat fills these.
    result = w.read(writer(twice))
    np.testing.assert_array_equal(result.genotypes.calls, w.read(writer(FEW)).genotypes.calls)
    assert "calf1" in " ".join(result.warnings)
    for row, column, name in [(5, 9, "calf1"), (0, 300, "rs_7")]:
        calls = twice.calls.copy()
        calls[row, column] = (calls[row, column] + 1) % 3
        with pytest.raises(ValueError, match=f"{name}.*differ"):
            w.read(writer(replace(twice, calls=calls)))


def test_an_animal_in_two_sets_is_merged_or_set_aside_by_name(client):
    first, second = S.take(range(31)), S.take(range(30, 60))
    disputed = model(client, data(client, first, with_calls(second, 0, S.calls[0])))
    assert disputed["animals"] == {"phenotyped": 59, "unphenotyped": 0, "excluded": 1}
    assert any("set aside" in text and "calf30" in text for text in disputed["warnings"])
    trained = model(client, data(client, first, second))
    assert trained["animals"] == {"phenotyped": 60, "unphenotyped": 0, "excluded": 0}
    assert any("merged: calf30" in warning for warning in trained["warnings"])


def test_short_rows_and_truncated_files_are_refused_with_the_line(client):
    for writer in [w.counts, w.ped, w.raw, w.vcf, w.hapmap, w.matrix_report, w.long_report, w.axiom_pairs, w.blupf90]:
        files = writer(FEW)
        name, content = next(iter(files.items()))
        last = content.count(b"\n")
        assert f"{name}, line {last}" in refused(client, files | {name: content[:-12]})
        assert "truncated" in refused(client, files | {name: gzip.compress(content)[:-30]})
    rows = w.counts(FEW)["g.csv"].splitlines(keepends=True)
    assert "line 3: 300 fields where 301" in refused(
        client, {"g": b"".join([*rows[:2], rows[2].split(b",", 1)[1], *rows[3:]])}
    )
    rows = w.long_report(FEW)["report.txt"].splitlines(keepends=True)
    assert "line 1406, marker rs_199, animal calf4: the file ends here" in refused(client, {"g": b"".join(rows[:-100])})


def test_a_bed_that_does_not_fit_is_refused_with_the_sizes(client):
    files = w.plink(S.take(range(7)))
    assert "has 600 bytes, not 603" in refused(client, files | {"g.bed": files["g.bed"][:-3]})
    assert "299 markers of g.bim" in refused(client, files | {"g.bim": w.plink(S.take(None, range(299)))["g.bim"]})
    for n_animals in (4, 6, 8, 9):  # With 6 or 8 the size of the .bed is right.
        fam = w.plink(S.take(range(n_animals)))["g.fam"]
        assert f"does not fit the {n_animals} animals of g.fam" in refused(client, files | {"g.fam": fam})


@pytest.mark.parametrize("call", ["3", "5", "1.5"])
def test_a_call_outside_the_coding_is_refused_until_declared(client, call):
    files = {"g.csv": f"id,m1,m2\na,0,1\nb,2,{call}\n".encode()}
    assert f"g.csv, line 3, animal b, marker m2: '{call}'" in refused(client, files)
    report = ok(client.get(f"/v1/genotypes/{ok(send(client, files, missing=call))['id']}/quality"))
    assert [animal["call_rate"] for animal in report["animals"]] == [1, 0.5]


@pytest.mark.parametrize("value", ["-999", "-9999", "dead"])
def test_a_code_or_text_in_the_trait_stops_training_until_declared(client, value):
    trait = [*TRAIT[:9], value, *TRAIT[10:]]
    assert f"line 11 (animal calf9): '{value}'" in not_trained(client, data(client, trait=trait))
    assert model(client, data(client, trait=trait, missing=value))["animals"]["phenotyped"] == 59


def test_what_cannot_be_learnt_is_refused_before_a_job(client):
    assert "constant" in not_trained(client, data(client, trait=[5] * 60))
    assert "at least" in not_trained(client, data(client, trait=TRAIT[:4]))
    assert "folds" in not_trained(client, data(client), validation={"scheme": "kfold", "folds": 61})


def test_a_sample_sent_twice_trains_and_is_flagged(client):
    request = data(client, with_calls(S, 59, S.calls[3]))
    report = ok(client.get(f"/v1/genotypes/{request['genotypes'][0]}/quality"))
    assert report["duplicates"] == [{"animal_ids": ["calf3", "calf59"], "concordance": 1}]
    trained = model(client, request, validation={"scheme": "kfold", "folds": 3})
    assert trained["animals"]["phenotyped"] == 60
    assert any("calf3 and calf59" in warning for warning in trained["warnings"])


def test_a_wrong_parent_is_flagged(client):
    files = w.plink(with_calls(S, 2, np.where(np.arange(300) % 2, S.calls[0], 1)))
    files["g.fam"] = files["g.fam"].replace(b"calf2 0 0", b"calf2 calf0 calf1")
    files["g.bim"] = files["g.bim"].replace(b"chrX", b"1")  # Parents are checked on the autosomes.
    report = ok(client.get(f"/v1/genotypes/{ok(send(client, files))['id']}/quality"))
    assert [(one["animal_id"], one["parent_id"]) for one in report["parent_conflicts"]] == [("calf2", "calf1")]
    assert report["parent_conflicts"][0]["rate"] > 0.01


def test_an_animal_below_the_call_rate_is_left_out_and_listed(client):
    trained = model(client, data(client, with_calls(S, 4, np.where(np.arange(300) < 60, 3, S.calls[4]))))
    assert (trained["animals"]["phenotyped"], trained["animals"]["excluded"]) == (59, 1)
    assert any("call rate: calf4." in warning for warning in trained["warnings"])


def test_unusable_animals_do_not_stop_their_batch(client):
    path = f"/v1/models/{model(client, data(client))['id']}/predictions"
    batch = with_calls(with_calls(FEW, 1, 3), 3, FEW.swapped(np.ones(300, bool)).calls[3])
    answer = send(client, w.counts(batch), path)
    reasons = {one["animal_id"]: one["reason"] for one in ok(answer)["rejected"]}
    assert (list(reasons), "coverage" in reasons["calf1"], "reversed" in reasons["calf3"]) == (
        ["calf1", "calf3"],
        True,
        True,
    )
    assert gebvs(answer) == pytest.approx(gebvs(send(client, w.counts(FEW.take([0, 2, 4])), path)), abs=1e-3)


def test_ids_that_look_like_code_stay_text(client):
    ids = ["=1+1", "<b>", *S.animals[2:]]
    request = data(client, replace(with_calls(S, 1, S.calls[0]), animals=ids), animals=ids)
    trained = model(client, request, better="higher", name='<b>"\u00e9=1')
    candidates = {"genotypes": request["genotypes"][0]}
    table = client.post(f"/v1/models/{trained['id']}/predictions", json=candidates, headers={"Accept": "text/csv"})
    assert [row["animal_id"] for row in csv.DictReader(io.StringIO(table.text))][:2] == ["'=1+1", "<b>"]
    page = client.get(f"/v1/models/{trained['id']}/report")
    assert "=1+1 and &lt;b&gt;" in page.text
    ok(client.put("/v1/releases/y", json={"model": trained["id"]}))
    xlsx = {"Accept": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}
    book = client.post("/v1/rankings", json=candidates | {"weights": {"y": 1}}, headers=xlsx)
    cells = {
        cell
        for row in CalamineWorkbook.from_filelike(io.BytesIO(book.content))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
        for cell in row
    }
    assert {"=1+1", "<b>"} <= cells
    assert not any("<b>" in value for answer in (table, page, book) for value in answer.headers.values())


@pytest.mark.parametrize(
    ("limit", "value", "status"),
    [
        ("max_upload_bytes", 500, 413),
        ("max_unpacked_bytes", 2000, 413),
        ("max_animals", 4, 422),
        ("max_markers", 299, 422),
    ],
)
def test_a_limit_is_named(make_client, limit, value, status):
    client = make_client(**{limit: value})
    for writer in [*w.NAMED, *w.UNNAMED]:
        for wrap in (w.gzipped, w.zipped):
            detail = refused(client, wrap(writer(FEW)), status)
            assert limit in detail.lower()
            assert f"{value:,}" in detail


def test_a_delivery_by_chromosome_and_records_with_no_header_train_and_rank(client):
    def by_chromosome(sample):
        parts = [w.plink(sample.take(None, range(k, k + 100))) for k in (0, 100, 200)]
        return {f"chr{k}{name}": content for k, part in enumerate(parts) for name, content in part.items()}

    stored = ok(send(client, by_chromosome(S), id_column="FID_IID"))
    records = {"y.phen": w.lines((("herd", animal, y) for animal, y in zip(S.animals, TRAIT, strict=True)), " ")}
    assert "`columns`" in refusal(send(client, records, "/v1/phenotypes"), 422)
    phenotypes = ok(send(client, records, "/v1/phenotypes", columns="FID, IID, y", id_column="FID_IID"))
    assert (stored["animals"], stored["markers"], phenotypes["records"]) == (60, 300, 60)
    trained = model(
        client, {"genotypes": [stored["id"]], "phenotypes": phenotypes["id"], "trait": "y"}, better="higher"
    )
    whole = gebvs(send(client, w.vcf(FEW), f"/v1/models/{trained['id']}/predictions"))
    ok(client.put("/v1/releases/y", json={"model": trained["id"], "force": True}))
    ranking = ok(send(client, by_chromosome(FEW), "/v1/rankings", release="y", id_column="FID_IID"))
    assert [row["animal_id"] for row in ranking["ranking"]] == [f"herd_{one}" for one in sorted(whole, key=whole.get)][
        ::-1
    ]
