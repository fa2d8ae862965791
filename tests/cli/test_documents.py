"""Runs every command of the README, the tutorial and the weekly page, as written but for the port."""

import contextlib
import csv
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.harness import environment, wait_until

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/tutorial.md", "docs/weekly.md"]
SERVICES = {"make demo\n": "Ctrl-C stops the demo", "herdcast serve\n": "herdcast is serving"}  # And their last words.


def blocks(page):
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S):
        yield {"sh": code, "python": f"python3 - <<'END'\n{code}END\n"}[language]


def installed_copy(directory):
    """The Makefile, with a .venv that stands for the one that these tests run in, so nothing is downloaded."""
    (directory / ".venv/bin").mkdir(parents=True)
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy2(ROOT / name, directory)
    for name, command in {"herdcast": f'"{sys.executable}" -m app', "python3": f'"{sys.executable}"'}.items():
        (directory / ".venv/bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (directory / ".venv/bin" / name).chmod(0o755)
    (directory / ".venv/bin/activate").write_text(f'PATH="{directory}/.venv/bin:$PATH"\n')
    for stamp in (".created", ".installed"):
        (directory / ".venv" / stamp).touch()


@contextlib.contextmanager
def serving(command, log, options):
    with log.open("w") as output:
        script = f". .venv/bin/activate; exec {command}"
        process = subprocess.Popen(
            ["bash", "-c", script], stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        wait_until(lambda: process.poll() is not None or re.search(f"{SERVICES[command]}|Error", log.read_text()), 600)
        assert SERVICES[command] in log.read_text(), log.read_text()
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)  # As Ctrl-C does.
        process.wait(60)
    assert "Traceback" not in log.read_text()


def column(path, name):
    with path.open() as file:
        return {row["animal_id"]: float(row[name]) for row in csv.DictReader(file)}


@pytest.mark.skipif(not all(map(shutil.which, ["bash", "make", "curl"])), reason="needs bash, make and curl")
def test_every_command_runs_and_the_calves_are_ranked_truly(tmp_path):
    installed_copy(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    env = environment(port=port, url=url, warm_up=False) | {"MAKEFLAGS": "", "VENV": ".venv", "no_proxy": "127.0.0.1"}
    options, running, printed = {"cwd": tmp_path, "env": env}, None, ""

    with contextlib.ExitStack() as service:
        for page in PAGES:
            for command, group in groupby(blocks(page), lambda block: block in SERVICES and block):
                if command and command != running:
                    service.close()
                    service.enter_context(serving(running := command, tmp_path / f"{command.split()[1]}.log", options))
                elif not command:
                    # `make test` is what runs this test, so it only shows what it would do.
                    script = "".join(group).replace("make test", "make -n test").replace("http://127.0.0.1:8000", url)
                    start = ". .venv/bin/activate\n" * (page != "README.md") + 'curl() { command curl --fail "$@"; }\n'
                    bash = ["bash", "-euo", "pipefail", "-c", start + script]
                    done = subprocess.run(bash, capture_output=True, text=True, timeout=600, **options)
                    assert done.returncode == 0, f"{page}\n{done.stderr}"
                    printed += done.stdout
        assert {r["name"] for r in httpx.get(f"{url}/v1/releases", trust_env=False).json()["items"]} == {"gain", "rfi"}

    assert re.search(r"^ +10  A\d+ ", (tmp_path / "demo.log").read_text(), re.M)
    assert "pytest" in printed and "succeeded" in printed and "409 The model" in printed
    for name, heading, trait in [
        ("ranked", "gain_gebv", "gain"),
        ("gebvs", "gebv", "gain"),
        ("rfi_gebvs", "gebv", "rfi"),
    ]:
        found, truth = column(tmp_path / f"{name}.csv", heading), column(tmp_path / "example/true_values.csv", trait)
        # Among 100 calves, chance reaches 0.2 once in 40 times.
        assert np.corrcoef([found[calf] for calf in truth], list(truth.values()))[0, 1] > 0.2, name
