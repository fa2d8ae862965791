"""Multipart bodies, streamed to scratch files. Starlette's parser would leave them nameless, to be copied again."""

import errno
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, BinaryIO, TypeVar

from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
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
class Upload:
    """`files` holds the user's name for each file, and where it lies in the scratch `directory`."""

    directory: Path
    files: list[tuple[str, Path]] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=dict)

    def form(self, schema: type[M]) -> M:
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
async def receive_upload(request: Request) -> AsyncIterator[Upload]:
    """Receive the files, then wait for a turn to work on them. They are removed when the block ends."""
    store: Store = request.app.state.store
    lanes = request.app.state.lanes
    if media_type(request) != MULTIPART:
        raise InputError(f"Send the file as {MULTIPART}, in the field `file`; with curl, -F file=@PATH.")
    request.state.body.allow(store.settings.max_upload_bytes, variable="HERDCAST_MAX_UPLOAD_BYTES")
    with lanes.upload(), store.files.scratch() as directory:
        if store.files.is_full(adding=request.state.body.declared_size or 0):
            raise OSError(errno.ENOSPC, "The upload would not fit on the disk")
        upload = Upload(directory)
        await _Parts(upload).read(request)
        if not upload.files:
            raise InputError("No file was sent. Attach it in the field `file`; with curl, -F file=@PATH.")
        n_bytes = await run_in_threadpool(unpacked_size, upload.files, store.settings.limits, up_to=SMALL_BYTES)
        async with in_lane(request, lanes.for_size(n_bytes)):
            yield upload
        await run_in_threadpool(shutil.rmtree, directory, ignore_errors=True)  # Unlinking gigabytes takes a while.


async def _upload(request: Request) -> AsyncIterator[Upload]:
    async with receive_upload(request) as upload:
        yield upload


UploadDep = Annotated[Upload, Depends(_upload, scope="function")]


class _Parts:
    """The parser's callbacks, which fill an `Upload`."""

    def __init__(self, upload: Upload) -> None:
        self.upload = upload
        self.n_parts = 0
        self.ended = False
        self.header = [b"", b""]
        self.options: dict[bytes, bytes] = {}
        self.sink: BinaryIO = BytesIO()

    async def read(self, request: Request) -> None:
        boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary", b"")
        callbacks: Any = {name: getattr(self, name) for name in dir(self) if name.startswith("on_")}
        batch = bytearray()
        try:
            parser = MultipartParser(boundary, callbacks)
            async for chunk in request.stream():
                batch += chunk
                if len(batch) >= BATCH_BYTES or not chunk:  # The stream ends with an empty chunk.
                    await run_in_threadpool(parser.write, bytes(batch))
                    batch.clear()
        except FormParserError:
            self.ended = False
        finally:
            self.sink.close()
        if not self.ended:
            raise InputError("The multipart body is malformed or cut short. Send the upload again.")

    def on_part_begin(self) -> None:
        self.options = {}
        self.n_parts += 1
        if self.n_parts > MAX_PARTS:
            raise TooLargeError(f"The form has more than the limit of {MAX_PARTS} files and fields.")

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self.header[0] += data[start:end]

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        self.header[1] += data[start:end]

    def on_header_end(self) -> None:
        if self.header[0].lower() == b"content-disposition":
            self.options = parse_options_header(self.header[1])[1]
        self.header = [b"", b""]

    def on_headers_finished(self) -> None:
        name, filename = self._option(b"name"), PureWindowsPath(self._option(b"filename")).name
        if not filename:
            self.sink = BytesIO()
            return
        if name != "file":
            raise InputError(f"The file {filename!r} was sent in the field {name!r}. Send every file as `file`.")
        path = self.upload.directory / f"upload-{self.n_parts}"  # The user's name never reaches the file system.
        self.upload.files.append((filename, path))
        self.sink = path.open("xb")

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self.sink.write(memoryview(data)[start:end])
        if isinstance(self.sink, BytesIO) and self.sink.tell() > MAX_FIELD_BYTES:
            raise TooLargeError(
                f"The field {self._option(b'name')!r} is longer than the limit of {MAX_FIELD_BYTES:,} bytes. "
                "Attach a file with its file name; with curl, -F file=@PATH."
            )

    def on_part_end(self) -> None:
        if isinstance(self.sink, BytesIO) and (value := self.sink.getvalue().decode(errors="replace")):
            self.upload.fields.setdefault(self._option(b"name"), []).append(value)  # Browsers send blank fields too.
        self.sink.close()

    def on_end(self) -> None:
        self.ended = True

    def _option(self, name: bytes) -> str:
        return self.options.get(name, b"").decode(errors="replace")
