"""What a feature tells the queue about a kind of job."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from app.runtime.jobs.tables import Product
from app.runtime.jobs.tasks import Run
from app.runtime.store.tables import FileResource

Inputs = Mapping[str, Sequence[FileResource]]


@dataclass(frozen=True)
class JobKind:
    """`run` and `warm_up` are sent to the job's process by name, so they are functions at the top of a module.

    product: the table of what it makes. Its `noun` is stored as each job's `kind`, so it must never change.
    find_inputs: the stored rows that a request names, in groups of the feature's choosing. They cannot be deleted while
        the product exists, and `run` gets their files in the same groups.
    warm_up: loads what `run` needs, before any job has come.
    """

    product: type[Product]
    find_inputs: Callable[[Session, dict[str, Any]], Inputs]
    run: Run
    warm_up: Callable[[], None] | None = None
