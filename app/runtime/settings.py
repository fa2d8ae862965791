"""Every setting. Each has a variable: `max_upload_bytes` is HERDCAST_MAX_UPLOAD_BYTES."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import platformdirs
import psutil
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, create_model
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.formats.limits import Limits

# psutil reports the host's memory even in a container, whose own limit is in one of these (cgroup v2, v1).
CONTAINER_MEMORY_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _share_of_memory(share: float) -> int:
    total = psutil.virtual_memory().total
    for name in CONTAINER_MEMORY_FILES:
        with contextlib.suppress(OSError, ValueError):  # Absent, or "max".
            total = min(total, int(Path(name).read_text()))
    return int(share * total)


_READERS: dict[str, Any] = {name: (PositiveInt, value) for name, value in vars(Limits()).items()}
if TYPE_CHECKING:
    ReaderSettings = BaseSettings
else:
    ReaderSettings = create_model("ReaderSettings", __base__=BaseSettings, **_READERS)


class Settings(ReaderSettings):
    """Each field of the readers' `Limits` is a setting too."""

    model_config = SettingsConfigDict(env_prefix="HERDCAST_", env_ignore_empty=True, hide_input_in_errors=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    data_dir: Path = Path("models_store")
    database_url: SecretStr | None = None
    api_key: SecretStr | None = None
    worker: bool = True
    warm_up: bool = True
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    max_upload_bytes: PositiveInt = 20 * 2**30
    max_json_bytes: PositiveInt = 32 * 2**20
    max_concurrent_uploads: PositiveInt = 64
    max_queued_jobs: PositiveInt = 100
    max_job_memory_bytes: PositiveInt = Field(default_factory=lambda: _share_of_memory(0.85))
    max_cached_bytes: PositiveInt = Field(default_factory=lambda: _share_of_memory(0.25))
    max_quality_seconds: PositiveFloat = 600
    body_timeout_seconds: PositiveFloat = 60
    worker_timeout_seconds: PositiveFloat = 30

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in _READERS})


def set_kernel_cache(data_dir: Path) -> None:
    """Tell numba, before it is imported, to keep compiled code where all of this user's data directories share it."""
    directory = platformdirs.user_cache_path("herdcast")
    with contextlib.suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    if not os.access(directory, os.W_OK):
        directory = data_dir.resolve() / "kernels"
    os.environ.setdefault("NUMBA_CACHE_DIR", str(directory))
