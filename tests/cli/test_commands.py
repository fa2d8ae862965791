import csv
import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from app.cli.terminal import print_table
from app.client import Client
from tests.harness import (
    HERDCAST,
    environment,
    genotypes_csv,
    phenotypes_csv,
    refusal,
    run_command,
    train,
    upload,
    wait_until,
)


@pytest.fixture
def options(farm):
    return {"env": environment(url=farm.url, api_key=farm.key), "cwd": farm.directory}


@pytest.fixture
def run(options):
    def run(line, code=0, **variables):
        given = options | {"env": options["env"] | variables}
        done = subprocess.run([*HERDCAST, *line.split()], capture_output=True, encoding="utf-8", timeout=300, **given)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        return done

    return run


def test_three_commands_go_from_files_to_the_csv_that_the_api_gives(run, farm, herd, calves):
    (farm.directory / "records.csv").write_bytes(phenotypes_csv(herd, slice(130)))
    run("upload herd.bed --phenotypes records.csv")
    model = run(
        "train herd --trait gain --better lower --method gblup --validation folds=3 --release three"
    ).stdout.strip()
    done = run("rank three calves.csv --output ranked.csv")
    served = farm.server.client.post(
        "/v1/rankings", data={"release": "three"}, files={"file": ("c.csv", calves)}, headers={"Accept": "text/csv"}
    )
    assert (farm.directory / "ranked.csv").read_bytes() == served.content
    assert f"Ranked 29 with {model}. Lowest gain first." in done.stderr and "Not scored: A000160" in done.stderr
    assert len(farm.api.model(model)["validation"]["folds"]) == 3
    farm.api.delete("releases", "three")


def test_a_predict_key_cannot_choose_what_is_trained_on(run, farm, herd):
    made = run_command("keys", "create", "lab", "--role", "predict", data_dir=farm.server.data_dir)
    ours = upload(farm.server.client, "genotypes", genotypes_csv(herd.genotypes), name="cows")
    with Client(farm.url, made.stdout.strip()) as lab:
        theirs = [lab.upload_genotypes(farm.directory / "herd.bed", name=name)["id"] for name in (ours, "cows", "lab")]
    rest = f"--phenotypes {farm.data['phenotypes']} --trait gain --method gblup --validation scheme=none --json"
    for given, used in [(ours, ours), ("cows", ours), (theirs[2], theirs[2])]:
        done = run(f"train {given} {rest}")
        assert json.loads(done.stdout)["request"]["genotypes"] == [used]
        assert ("passed over" in done.stderr) == (given == "cows")
    assert "give their ID" in run(f"train lab {rest}", 1).stderr
    assert "Give --phenotypes" in run(f"train {theirs[1]} --trait gain", 2).stderr


def test_a_model_that_cannot_rank_needs_force_and_says_so_with_its_gebvs(run, farm, herd):
    noise = phenotypes_csv(replace(herd, phenotypes=np.random.default_rng(0).normal(size=160)))
    model = train(farm.server.client, farm.data | {"phenotypes": upload(farm.server.client, "phenotypes", noise)})
    assert "--force" in run(f"release noise {model}", 1).stderr
    run(f"release noise {model} --force")
    farm.api.release("noise", farm.gain)
    run("rollback noise --force")
    done = run("predict noise calves.csv")
    assert "rank animals" in done.stderr and done.stdout.count("rank animals") == 30
    farm.api.delete("releases", "noise")


def test_upload_passes_on_how_to_read_the_records(run, farm):
    (farm.directory / "odd.csv").write_text("pen,tag,born,gain\n1,007,03/04/2025,-999\n2,008,05/04/2025,1.5\n")
    stored = run("upload --phenotypes odd.csv --id-column tag --day-first --missing-record -999").stdout.strip()
    first = farm.api.call("GET", f"/v1/phenotypes/{stored}/records")["records"][0]
    assert (first["animal_id"], first["born"], first["gain"]) == ("007", "2025-04-03", None)


def test_upload_passes_on_columns_and_the_genotypes_ids(run, farm):
    (farm.directory / "bare.txt").write_text("7 1.5\n8 2.5\n")
    (farm.directory / "tags.csv").write_text("id,tag,m1\nx,7,0\ny,8,1\n")
    command = "upload tags.csv --genotype-id-column tag --phenotypes bare.txt --columns animal,gain --json"
    stored = json.loads(run(command).stdout)
    assert (stored["phenotypes"]["columns"], stored["phenotypes"]["records"]) == (["gain"], 2)
    assert "from column 'tag'" in stored["genotypes"]["warnings"][0]


def test_predict_gives_csv_or_json_and_strict_reports_rejections(run, farm):
    expected = farm.api.predict("gain", farm.directory / "calves.csv")
    assert json.loads(run(f"predict {farm.gain} calves.csv --json --strict", 3).stdout) == expected
    rows = list(csv.DictReader(run("predict gain calves.csv").stdout.splitlines()))
    assert [float(row["gebv"]) for row in rows[:-1]] == [row["gebv"] for row in expected["predictions"]]
    assert rows[-1]["reason"] == expected["rejected"][0]["reason"]


def test_flags_are_told_even_when_the_answer_goes_to_a_file(run, farm, herd):
    (farm.directory / "cheap.csv").write_bytes(genotypes_csv(herd.genotypes, slice(-4, None), slice(0, None, 2)))
    for command in ("predict", "rank"):
        assert "4 flagged 'low coverage'. Calls at under 90%" in run(f"{command} gain cheap.csv -o cheap.xlsx").stderr
    assert len(run("upload --phenotypes cheap.csv").stderr.splitlines()[0]) < 300  # The wrong file: 200 columns.


def test_errors_are_one_sentence_and_an_exit_code(run, farm, calves):
    detail = refusal(farm.server.client.post("/v1/models", json=farm.data | {"trait": "gian"}), 422)
    line = f"train {farm.data['genotypes'][0]} --phenotypes {farm.data['phenotypes']} --trait gian"
    assert run(line, 1).stderr == f"Error: {detail}\n"
    assert "HERDCAST_API_KEY" in run("rank gain calves.csv", 1, HERDCAST_API_KEY="").stderr
    assert "is not an address" in run("release gain --url nonsense", 1).stderr
    assert "No genotypes have the name" in run("train nothing --trait gain", 1).stderr
    assert "qc.min_maf" in run(f"{line} --qc min_maf=1e999", 1).stderr
    (farm.directory / "other.csv").write_text("animal_id,x1,x2,x3\na,0,1,2\nb,2,1,0\nc,1,1,0\n")
    assert "Not scored: a and 2 more. " in run("rank gain other.csv", 3).stderr
    for mistake in ("gain", "gain calves.csv -o calves.csv", "gain=1,gain=2 calves.csv"):
        run(f"rank {mistake}", 2)
    assert (farm.directory / "calves.csv").read_bytes() == calves
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert "herdcast serve" in run(f"release gain --url http://127.0.0.1:{silent.getsockname()[1]}", 4).stderr
    assert "holds other files" in run("simulate .", 1).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_on_a_terminal_training_shows_a_bar_and_ctrl_c_cancels_it(farm, options):
    screen, terminal = os.openpty()
    os.set_blocking(screen, False)
    line = f"train {farm.data['genotypes'][0]} --phenotypes {farm.data['phenotypes']} --trait gain --method stacking"
    options["env"]["TERM"] = "xterm"
    with open(screen, "rb") as shown:  # noqa: PTH123
        command = subprocess.Popen(
            [*HERDCAST, *line.split(), "--validation", "folds=30", "--option", "folds=50"],
            stderr=terminal,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background shell ignores it.
            **options,
        )
        try:
            wait_until(lambda: b"%" in (shown.read() or b""))
        finally:
            command.send_signal(signal.SIGINT)
            wait_until(lambda: not shown.read() and command.poll() is not None)
            os.close(terminal)
    assert (command.returncode, next(farm.api.items("jobs"))["status"]) == (130, "cancelled")


def test_a_table_shows_control_characters_as_text(capsys):
    print_table(
        [{"id": "a\x1b[2J\n[red]", "gebv": 0.5, "flags": []}, {"id": "b", "gebv": -0.01}], ["id", "gebv", "flags"]
    )
    assert capsys.readouterr().out == "id                 gebv\na\\x1b[2J\\n[red]   0.500\nb                -0.010\n"


def test_a_table_cuts_no_cell_short_and_aligns_wide_letters(capsys):
    print_table([{"id": "牛:cow:", "note": "x" * 300}, {"id": "b", "note": "y" * 300}], ["id", "note"])
    assert capsys.readouterr().out.splitlines()[1:] == [f"牛:cow:  {'x' * 300}", f"b        {'y' * 300}"]


def test_the_commands_load_neither_the_science_nor_the_server(run):
    log = run("rank gain calves.csv -o ranked.xlsx", PYTHONPROFILEIMPORTTIME="1").stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "httpx" in loaded and not loaded & {"numpy", "numba", "fastapi", "starlette", "sqlalchemy"}


def test_a_pedigree_alone_goes_from_files_to_an_evaluation(run, farm):
    (farm.directory / "family.txt").write_text("".join(f"c{k} d{k} s{k % 4} {2020 + k % 2}\n" for k in range(60)))
    (farm.directory / "yields.csv").write_text("id,milk\n" + "".join(f"c{k},{k % 4 + k % 7 / 9}\n" for k in range(60)))
    done = run("upload --pedigree family.txt --phenotypes yields.csv --name family")
    assert "124 animals, 64 of them with no known parent" in done.stderr
    given = "--variance genetic=1 --variance residual=2 --base born=2020 --validation scheme=none"
    model = json.loads(run(f"train --pedigree family --trait milk --better lower --json {given}").stdout)
    assert (model["request"]["genotypes"], model["heritability"]) == ([], pytest.approx(1 / 3))
    done = run(f"evaluation {model['id']} --sex M --top 2")
    assert [row["animal_id"] for row in csv.DictReader(done.stdout.splitlines())] == ["s0", "s1"]
    assert "without validation" in done.stderr
    assert all("without validation" in row["warnings"] for row in csv.DictReader(done.stdout.splitlines()))
    assert run(f"evaluation {model['id']} --sex M").stdout.startswith(done.stdout)
    assert json.loads(run(f"trend {model['id']} --json").stdout)["items"][0]["gebv"] == pytest.approx(0, abs=1e-6)


def test_pedigree_blup_is_not_compared_with_gblup(run, farm):
    yields = np.random.default_rng(0).standard_t(2, 200) + np.arange(200) % 8  # Outliers set auto apart.
    (farm.directory / "sires.txt").write_text("".join(f"c{k} s{k % 8} d{k}\n" for k in range(200)))
    (farm.directory / "wild.csv").write_text("id,milk\n" + "".join(f"c{k},{y:.2f}\n" for k, y in enumerate(yields)))
    run("upload --pedigree sires.txt --phenotypes wild.csv --name wild")
    done = run("train --pedigree wild --trait milk")
    assert ", plain pedigree BLUP 0." in done.stderr and "GBLUP" not in done.stderr
    report = farm.api.report(done.stdout.strip())
    assert "plain pedigree BLUP" in report and " GBLUP" not in report


@pytest.mark.parametrize("option", ["--columns animal,dam,sire", "--missing-record 0", "--pedigree-sheet herd"])
def test_an_option_for_a_file_that_is_not_uploaded_is_refused(run, option):
    done = run(f"upload herd.bed {option}", code=2, COLUMNS="200")
    assert f"{option.split()[0]} is for --p" in done.stderr
