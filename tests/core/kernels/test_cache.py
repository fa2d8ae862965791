import os
import shutil
import subprocess
import sys

from tests.conftest import ROOT

KERNEL = """
from app.core import constants
from app.core.kernels.parallel import kernel

@kernel
def answer():
    return constants.VALUE
"""
CALL = "from app.core.answer import answer; print(answer(), sum(answer.stats.cache_hits.values()))"


def test_machine_code_is_reused_until_a_file_that_went_into_it_changes(tmp_path):
    core = tmp_path / "app" / "core"
    shutil.copytree(ROOT / "app" / "core" / "kernels", core / "kernels")
    (core / "answer.py").write_text(KERNEL)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    for folder in core, core.parent:
        (folder / "__init__.py").touch()

    def answer_and_hits(value):
        (core / "constants.py").write_text(f"VALUE = {value}")
        return subprocess.check_output([sys.executable, "-c", CALL], cwd=tmp_path, env=environment, text=True).split()

    assert [answer_and_hits(value) for value in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
