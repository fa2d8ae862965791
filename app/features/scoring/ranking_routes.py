from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from app.contracts.rankings import Ranking, ranking_csv, ranking_xlsx
from app.contracts.spreadsheets import XLSX
from app.core.errors import InputError
from app.features.scoring.bodies import turn_for_set
from app.features.scoring.ranking_schemas import RankingCreate, RankingForm
from app.features.scoring.rankings import rank_files, rank_stored
from app.runtime.http.bodies import media_type, parse_json
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.lanes import in_lane
from app.runtime.http.responses import json_response, preferred
from app.runtime.http.uploads import MULTIPART, ReceivedForm, multipart_body, receive_form, validated

router = APIRouter(prefix="/v1/rankings", tags=["rankings"])

WRITERS = {"text/csv": (ranking_csv, "csv"), XLSX: (ranking_xlsx, "xlsx")}
FILES: dict[int | str, dict[str, Any]] = {200: {"content": {kind: {"schema": {"type": "string"}} for kind in WRITERS}}}
STORED = {"genotypes": "PASTE THE GENOTYPES ID"}
EXAMPLES = {
    "one": {"summary": "One trait, the ten best", "value": STORED | {"release": "RELEASE NAME", "top": 10}},
    "index": {"summary": "An index", "value": STORED | {"weights": {"RELEASE NAME": 2.5, "ANOTHER RELEASE": -1}}},
    "farm": {
        "summary": "One farm's young females, from a herd book",
        "value": {
            "herdbook": "HERD BOOK NAME",
            "release": "RELEASE NAME",
            "herd": "H3",
            "sex": "F",
            "born_from": "2023",
        },
    },
}
BODY = multipart_body(RankingForm, several=True) | {
    "application/json": {"schema": RankingCreate.model_json_schema(), "examples": EXAMPLES}
}


async def _asked(request: Request) -> AsyncIterator[ReceivedForm | RankingCreate]:
    """Either way, the turn at heavy work lasts until the route has returned."""
    if media_type(request) == MULTIPART:
        async with receive_form(request) as form:
            yield form
    elif media_type(request).endswith("json"):
        body = validated(RankingCreate, parse_json(await request.body()))
        large_lane = request.app.state.lanes.large
        async with in_lane(request, large_lane) if body.genotypes is None else turn_for_set(request, body.genotypes):
            yield body
    else:
        raise InputError("Send a file as multipart/form-data in the field `file`, or JSON as application/json.")


@router.post(
    "", response_model=Ranking, responses=FILES, openapi_extra={"requestBody": {"required": True, "content": BODY}}
)
def rank_animals(
    asked: Annotated[ReceivedForm | RankingCreate, Depends(_asked, scope="function")],
    request: Request,
    store: StoreDep,
    role: RoleDep,
) -> Response:
    """Rank the animals in a file, a stored set or a herd book, best first, by one `release` or by `weights`."""
    if isinstance(asked, ReceivedForm):
        ranking = rank_files(store, asked.files, asked.checked(RankingForm), role=role)
    else:
        ranking = rank_stored(store, asked, role=role)
    kind = preferred(request, "application/json", *WRITERS)
    if kind not in WRITERS:
        return json_response(ranking)
    return ranking_file(ranking, kind)


def ranking_file(ranking: Ranking, kind: str) -> Response:
    write, suffix = WRITERS[kind]
    headers = {"Content-Disposition": f'attachment; filename="ranking.{suffix}"', "Vary": "Accept"}
    return Response(write(ranking), media_type=kind, headers=headers)
