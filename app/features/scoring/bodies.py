"""Reading the animals to score out of an HTTP request, each request in its turn."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from app.core.errors import InputError
from app.features.datasets.schemas import CallsForm
from app.features.datasets.service import calls_bytes
from app.features.datasets.tables import GenotypeSet
from app.features.scoring.animals import AnimalsToScore, from_calls, from_files, from_set
from app.features.scoring.prediction_schemas import InlineAnimals, StoredAnimals, json_body_schema
from app.runtime.http.bodies import media_type, parse_json
from app.runtime.http.deps import StoreDep
from app.runtime.http.lanes import SMALL_BYTES, Lanes, in_lane
from app.runtime.http.uploads import MULTIPART, multipart_body, receive_form, validated
from app.runtime.store.rows import named_in_request
from app.runtime.store.store import Store

EXAMPLES = {
    "stored": {"summary": "A stored genotype set", "value": {"genotypes": "PASTE THE GENOTYPES ID"}},
    "inline": {
        "summary": "Calls in the request",
        "value": {"markers": ["rs1", "rs2"], "animals": [{"id": "calf-7", "calls": [2, None]}]},
    },
}
# A route that takes `AnimalsDep` passes this as `openapi_extra`.
ANIMALS_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": multipart_body(CallsForm, several=True)
        | {"application/json": {"schema": json_body_schema(), "examples": EXAMPLES}},
    }
}


@contextlib.asynccontextmanager
async def turn_for_set(request: Request, id: str) -> AsyncIterator[None]:
    """Wait for a turn in the lane that suits a stored set, before it is loaded."""
    store: Store = request.app.state.store

    def size() -> int:
        with store.read() as db:
            return calls_bytes(named_in_request(db, GenotypeSet, id))

    async with in_lane(request, request.app.state.lanes.for_size(await run_in_threadpool(size))):
        yield


def _from_json(store: Store, data: bytes) -> AnimalsToScore | StoredAnimals:
    body = parse_json(data)
    if isinstance(body, dict) and "genotypes" in body:
        return validated(StoredAnimals, body)
    return from_calls(store, validated(InlineAnimals, body))


async def _animals(request: Request, store: StoreDep) -> AsyncIterator[AnimalsToScore]:
    """The turn that this waits for lasts until the route has returned, so it covers the scoring too."""
    if media_type(request) == MULTIPART:
        async with receive_form(request) as form:
            yield await run_in_threadpool(from_files, store, form.files, form.checked(CallsForm))
        return
    if not media_type(request).endswith("json"):
        raise InputError("Send a file as multipart/form-data in the field `file`, or JSON as application/json.")
    lanes: Lanes = request.app.state.lanes
    request.state.body.allow(store.settings.max_json_bytes, variable="HERDCAST_MAX_JSON_BYTES")
    small = 0 < (request.state.body.declared_size or 0) <= SMALL_BYTES
    with contextlib.nullcontext() if small else lanes.upload():
        data = await request.body()
        async with in_lane(request, lanes.for_size(len(data))):
            asked = await run_in_threadpool(_from_json, store, data)
            if isinstance(asked, AnimalsToScore):
                yield asked
                return
        async with turn_for_set(request, asked.genotypes):
            yield await run_in_threadpool(from_set, store, asked.genotypes)


AnimalsDep = Annotated[AnimalsToScore, Depends(_animals, scope="function")]
