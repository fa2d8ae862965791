"""The quality report of a stored set. A large set's is worked out apart from the server and its other requests."""

import asyncio
from functools import partial

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool

from app.core.errors import InputError
from app.core.genotypes.quality import quality_report
from app.core.genotypes.sets import Genotypes
from app.features.datasets.service import calls_bytes, load_genotypes
from app.features.datasets.tables import GenotypeSet
from app.runtime.http.lanes import SMALL_BYTES, in_lane
from app.runtime.http.responses import csv_response, json_response, wants_csv
from app.runtime.jobs.apart import run_apart
from app.runtime.store.states import CheckedFile, map_state, unchanged
from app.runtime.store.store import Store

# Up to these sizes the report takes less time than starting a process would.
MAX_QUICK_ANIMALS = 10_000
MAX_QUICK_BYTES = 8 * SMALL_BYTES


async def quality_response(request: Request, store: Store, id: str) -> Response:
    row = await run_in_threadpool(store.get, GenotypeSet, id)
    as_csv = wants_csv(request)
    if row.animals <= MAX_QUICK_ANIMALS and calls_bytes(row) <= MAX_QUICK_BYTES:
        await request.body()
        async with in_lane(request, request.app.state.lanes.quality):
            content = await run_in_threadpool(lambda: _report(load_genotypes(store, row), as_csv))
    else:
        content = await _report_apart(request, store, row, as_csv)
    return Response(content, media_type="text/csv" if as_csv else "application/json", headers={"Vary": "Accept"})


async def _report_apart(request: Request, store: Store, row: GenotypeSet, as_csv: bool) -> bytes:
    file = await run_in_threadpool(store.files.checked, row)
    seconds = store.settings.max_quality_seconds
    try:
        async with asyncio.timeout(seconds):
            return await run_apart(request, partial(_report_of_file, file, as_csv))
    except TimeoutError:
        raise InputError(
            f"The report was not ready within the limit of {seconds:g} seconds (HERDCAST_MAX_QUALITY_SECONDS), which "
            "includes waiting for others. Ask for one report at a time, or have the limit raised."
        ) from None


def _report_of_file(file: CheckedFile, as_csv: bool, progress: object) -> bytes:
    with unchanged(file):
        return _report(Genotypes.from_state(map_state(file.path)), as_csv)


def _report(genotypes: Genotypes, as_csv: bool) -> bytes:
    report = quality_report(genotypes)
    response = csv_response(report["animals"]) if as_csv else json_response(report)
    return bytes(response.body)
