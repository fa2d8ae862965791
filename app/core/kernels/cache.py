"""Machine code kept on disk for as long as all the source that went into it is unchanged.

numba itself watches only a kernel's own file, and so would keep code that has old helpers or constants compiled in.
"""

import hashlib
import inspect
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(r"^from (app[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class SourceCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _digest(Path(inspect.getfile(function)))
        self._cache_file = IndexDataCacheFile(self._cache_path, self._impl.filename_base, source_stamp=stamp)


@cache
def _digest(path: Path) -> str:
    """Hash a module's source, and that of each of our modules that it imports, directly or not."""
    source = path.read_text("utf-8")
    digests = [_digest(imported) for imported in _imported(source)]
    return hashlib.sha256("".join([source, *digests]).encode()).hexdigest()


def _imported(source: str) -> list[Path]:
    """In `from app.x import y`, either x or y is the module."""
    modules = []
    for origin, names in _IMPORT.findall(source):
        modules += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
    paths = [_ROOT / f"{module.replace('.', '/')}.py" for module in modules]
    return [path for path in paths if path.is_file()]
