"""The phased reference: made when a sparse chip first needs it, and kept for every model of the same animals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from app.contracts.errors import BusyError
from app.contracts.imputation import Phasing
from app.core.imputation.filling import phase_pool
from app.core.imputation.haplotypes import Haplotypes
from app.core.imputation.pool import Pool
from app.runtime.jobs.child import Child, Failure, Interruption
from app.runtime.jobs.tasks import Progress, Task
from app.runtime.store.derived import Arrays
from app.runtime.store.store import Store

APART_CALLS = 5 * 10**6  # With more, phasing takes longer than starting a process, which leaves the server its memory.


@dataclass(frozen=True)
class JobPhaser:
    """For training, in the job's own process."""

    task: Task

    def __call__(self, pool: Pool, progress: Callable[[float], None]) -> Haplotypes:
        task = self.task
        arrays = task.derived.read(pool.digest)
        if arrays is None:
            arrays = phase_pool(pool, progress).to_arrays()
            sets = [file.path.stem for file in task.inputs["genotypes"]]
            task.derived.write(pool.digest, arrays, sources=sets, scratch=task.output.parent)
        return Haplotypes.from_arrays(arrays)


@dataclass(frozen=True)
class ServerPhaser:
    """For a request, which waits. Not a job: those wait for one another, and a server may have no worker."""

    store: Store
    model_id: str
    sets: tuple[str, ...]

    def __call__(self, pool: Pool, _: Callable[[float], None]) -> Haplotypes:
        arrays = self.store.derived.read(pool.digest)
        if arrays is None:
            arrays = self.store.shared_work.result(pool.digest, self.model_id, partial(self._make, pool))
        return Haplotypes.from_arrays(arrays)

    def _make(self, pool: Pool, progress: Callable[[float], None]) -> Arrays:
        if len(pool) * len(pool.markers) > APART_CALLS:
            arrays = _phase_apart(pool, progress)
        else:
            arrays = phase_pool(pool, progress).to_arrays()
        with self.store.files.scratch() as scratch:
            self.store.derived.write(pool.digest, arrays, sources=self.sets, scratch=scratch)
        return arrays


def phasings(store: Store) -> list[Phasing]:
    return [Phasing(model=piece.subject, progress=piece.progress) for piece in store.shared_work.unfinished()]


def _phase_apart(pool: Pool, progress: Callable[[float], None]) -> Arrays:
    child = Child(preload=[_phase])
    try:
        while not child.is_ready(1):
            pass
        child.send(partial(_phase, pool))
        while True:
            match message := child.receive(1):
                case (share, _):
                    progress(share)
                case dict():
                    return message
                case Interruption():
                    raise BusyError(f"Phasing was interrupted because {message.reason}. Send the request again.")
                case Failure():
                    raise RuntimeError(message.trace or message.message)
    finally:
        child.kill()


def _phase(pool: Pool, progress: Progress) -> Arrays:
    return phase_pool(pool, lambda share: progress(share, "phasing")).to_arrays()
