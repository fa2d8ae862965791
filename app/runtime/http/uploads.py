"""Multipart bodies, streamed to scratch files. Starlette's parser would leave them nameless, to be copied again."""

import errno
import shutil
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, BinaryIO, TypeVar

from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool

from app.core.errors import InputError, TooLargeError
from app.runtime.http.bodies import media_type
from app.runtime.http.lanes import SMALL_BYTES, in_lane
from app.runtime.http.sizes import unpacked_size
from app.runtime.store.store import Store

M = TypeVar("M", bound=BaseModel)

MULTIPART = "multipart/form-data"
MAX_PARTS = 100
MAX_FIELD_BYTES = 10_000
BATCH_BYTES = 2 * 2**20  # Handed to a thread at a time.


@dataclass
class ReceivedForm:
    """`files` holds the user's name for each file, and where it lies in the scratch `directory`."""

    directory: Path
    files: list[tuple[str, Path]] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=dict)

    def checked(self, schema: type[M]) -> M:
        """The fields, checked. Only a list may be given more than once."""
        lists = {name for name, info in schema.model_fields.items() if info.default_factory is list}
        values = {name: given if name in lists or len(given) > 1 else given[0] for name, given in self.fields.items()}
        return validated(schema, values)


def validated(schema: type[M], values: object) -> M:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_input=False)) from None


def multipart_body(schema: type[BaseModel], *, several: bool) -> dict[str, Any]:
    """The OpenAPI content for `file` beside a form's fields. Swagger UI shows a picker for `format: binary`."""
    file = {"type": "string", "format": "binary"}
    files = {"type": "array", "items": file, "minItems": 1, "description": "One file, or each file of a set."}
    # All are blank text: Swagger UI would otherwise fill in "string", `true` or the first choice, and send it.
    fields = {
        name: {"type": "string", "default": "", "description": info.description}
        for name, info in schema.model_fields.items()
    }
    properties = {"file": files if several else file, **fields}
    return {MULTIPART: {"schema": {"type": "object", "required": ["file"], "properties": properties}}}


@asynccontextmanager
async def receive_form(request: Request) -> AsyncIterator[ReceivedForm]:
    """Receive the files, then wait for a turn to work on them. They are removed when the block ends."""
    store: Store = request.app.state.store
    lanes = request.app.state.lanes
    if media_type(request) != MULTIPART:
        raise InputError(f"Send the file as {MULTIPART}, in the field `file`; with curl, -F file=@PATH.")
    request.state.body.allow(store.settings.max_upload_bytes, variable="HERDCAST_MAX_UPLOAD_BYTES")
    with lanes.upload(), store.files.scratch() as directory:
        if store.files.is_full(adding=request.state.body.declared_size or 0):
            raise OSError(errno.ENOSPC, "The upload would not fit on the disk")
        form = ReceivedForm(directory)
        await _read_parts(request, form)
        if not form.files:
            raise InputError("No file was sent. Attach it in the field `file`; with curl, -F file=@PATH.")
        n_bytes = await run_in_threadpool(unpacked_size, form.files, store.settings.limits, up_to=SMALL_BYTES)
        async with in_lane(request, lanes.for_size(n_bytes)):
            yield form
        await run_in_threadpool(shutil.rmtree, directory, ignore_errors=True)  # Unlinking gigabytes takes a while.


async def _form(request: Request) -> AsyncIterator[ReceivedForm]:
    async with receive_form(request) as form:
        yield form


FormDep = Annotated[ReceivedForm, Depends(_form, scope="function")]


async def _read_parts(request: Request, form: ReceivedForm) -> None:
    boundary = parse_options_header(request.headers["content-type"])[1].get("boundary", "")
    batch = bytearray()
    try:
        # Latin-1 reads any bytes, so a file name that is not UTF-8 does not spoil the upload.
        with PushMultipartParser(boundary, header_charset="latin-1") as parser, closing(_PartWriter(form)) as writer:
            async for chunk in request.stream():
                batch += chunk
                if batch and (len(batch) >= BATCH_BYTES or not chunk):  # The stream ends with an empty chunk.
                    await run_in_threadpool(writer.write, parser.parse(batch))
                    batch.clear()
    except MultipartError:
        raise InputError("The multipart body is malformed or cut short. Send the upload again.") from None


class _PartWriter:
    """Writes each file to the form's directory, and each other part to its fields."""

    def __init__(self, form: ReceivedForm) -> None:
        self.form = form
        self.n_parts = 0
        self.name = ""
        self.sink: BinaryIO = BytesIO()

    def write(self, events: Iterable[MultipartSegment | bytes | bytearray | None]) -> None:
        """A part comes as its headers, then its bytes in pieces, then None."""
        for event in events:
            if isinstance(event, MultipartSegment):
                self._begin(event)
            elif event is None:
                self._end()
            else:
                self._add(event)

    def close(self) -> None:
        self.sink.close()

    def _begin(self, part: MultipartSegment) -> None:
        self.n_parts += 1
        if self.n_parts > MAX_PARTS:
            raise TooLargeError(f"The form has more than the limit of {MAX_PARTS} files and fields.")
        self.name = _as_utf8(part.name)
        filename = PureWindowsPath(_as_utf8(part.filename)).name
        if not filename:
            self.sink = BytesIO()
            return
        if self.name != "file":
            raise InputError(f"The file {filename!r} was sent in the field {self.name!r}. Send every file as `file`.")
        path = self.form.directory / f"upload-{self.n_parts}"  # The user's name never reaches the file system.
        self.form.files.append((filename, path))
        self.sink = path.open("xb")

    def _add(self, data: bytes | bytearray) -> None:
        self.sink.write(data)
        if isinstance(self.sink, BytesIO) and self.sink.tell() > MAX_FIELD_BYTES:
            raise TooLargeError(
                f"The field {self.name!r} is longer than the limit of {MAX_FIELD_BYTES:,} bytes. "
                "Attach a file with its file name; with curl, -F file=@PATH."
            )

    def _end(self) -> None:
        if isinstance(self.sink, BytesIO) and self.sink.tell():  # Browsers send blank fields too.
            self.form.fields.setdefault(self.name, []).append(self.sink.getvalue().decode(errors="replace"))
        self.close()


def _as_utf8(header: str | None) -> str:
    return (header or "").encode("latin-1").decode(errors="replace")
