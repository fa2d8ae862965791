"""Uploaded files as streams of bytes, whether they came plain, gzipped or in a zip."""

import codecs
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from app.core.errors import InputError
from app.formats import headers
from app.formats.limits import Limits

CHUNK_BYTES = 2**22
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError, UnicodeError)
_LINE_END = re.compile(rb"\r{0,2}\n|\r")  # Python's csv writer on Windows often leaves CR CR LF.


@dataclass(frozen=True)
class Source:
    """One file as the user made it: `member` of the zip at `path`, or else `path` itself."""

    name: str
    path: Path
    limits: Limits
    member: zipfile.ZipInfo | None = None

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def start(self) -> bytes:
        with self._open() as stream:
            return stream.read(4096)

    @property
    def is_text(self) -> bool:
        return self.start.startswith(_UTF16) or b"\0" not in self.start

    @cached_property
    def head(self) -> list[tuple[int, str]]:
        """The first lines that hold anything but a comment, with their numbers."""
        lines: list[tuple[int, str]] = []
        for number, line in self.lines() if self.is_text else ():
            if line.strip() and not line.startswith(("##", "#%", "# ")):
                lines.append((number, line))
                if len(lines) == 50 or sum(len(line) > 10_000 for _, line in lines) == 3:
                    break
            if number > 10**6:
                break
        return lines

    def header(self, *names: str) -> tuple[int, str, list[str]] | None:
        """Return the number, separator and cells of an early line whose first cell is one of `names`."""
        names = tuple(map(headers.plain, names))
        for number, line in self.head[:10]:
            if headers.plain(line[:60]).startswith(names):
                separator = headers.find_separator([line])
                cells = headers.trimmed(headers.split(line, separator))
                if headers.plain(cells[0]) in names:
                    return number, separator, cells
        return None

    def pieces(self, size: int, *, skip: int = 0, as_text: bool = False) -> Iterator[bytes]:
        """Yield the unpacked bytes, within the limits. `as_text` turns UTF-16 into UTF-8."""
        total, packed = 0, max(self.path.stat().st_size, 10**8 // self.limits.max_expansion)
        wide = as_text and self.start.startswith(_UTF16)
        with self._open() as stream:
            stream.read(skip)
            recoded = codecs.EncodedFile(stream, "utf-8", "utf-16") if wide else stream
            while piece := recoded.read(size):
                total += len(piece)
                self.limits.check("max_unpacked_bytes", total, f"{self.name} unpacks to too many bytes")
                self.limits.check("max_expansion", total // packed, f"{self.name} unpacks to too many times its size")
                yield piece

    def chunks(self, size: int | None = None) -> Iterator[bytes]:
        """Yield the text in runs of whole lines, each with its line end."""
        pending: list[Any] = []
        for k, piece in enumerate(self.pieces(size or CHUNK_BYTES, as_text=True)):
            piece = piece if k else piece.removeprefix(codecs.BOM_UTF8)
            # A CR near the end may be the first part of a CR LF.
            cut = piece.rfind(b"\n") + 1 or piece.rstrip(b"\r").rfind(b"\r") + 1
            if cut:
                yield b"".join([*pending, memoryview(piece)[:cut]])
                pending.clear()
            pending.append(piece[cut:])
            self.limits.check("max_line_bytes", sum(map(len, pending)), f"{self.name} has too long a line")
        if rest := b"".join(pending).rstrip(b"\x1a"):  # DOS programs end a file with Ctrl-Z.
            yield rest + b"\n"

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield numbered lines. Bytes that are not UTF-8 stay escaped, for `text.names` to decode."""
        number = 0
        for chunk in self.chunks(2**16):
            for line in (_LINE_END.split(chunk) if b"\r" in chunk else chunk.split(b"\n"))[:-1]:
                number += 1
                yield number, line.decode("utf-8", "surrogateescape")

    def whole(self) -> bytes:
        """Return all of a phenotype file."""
        data = bytearray()
        for piece in self.pieces(CHUNK_BYTES):
            data += piece
            self.limits.check("max_phenotype_bytes", len(data), f"{self.name} has too many bytes")
        return bytes(data)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with unpacking(self.name), ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if self.member:
                stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(self.member))
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            yield stream


def open_sources(files: list[tuple[str, Path]], limits: Limits) -> list[Source]:
    """List the files, with a zip's members in place of the zip. A workbook, though a zip, is one file."""
    sources: list[Source] = []
    for name, path in files:
        with path.open("rb") as stream:
            start = stream.read(4)
        if not start:
            raise InputError(f"{name} is empty. Send the file again.")
        sources += _members(name, path, limits) if start == b"PK\x03\x04" else [Source(name, path, limits)]
        limits.check("max_files", len(sources), "The upload has too many files")
    if not sources:
        raise InputError("The upload holds no file with any content. Send the file again.")
    return sources


def skip_lines(chunks: Iterator[bytes], n_lines: int) -> Iterator[bytes]:
    for chunk in chunks:
        start = 0
        for end in islice(_LINE_END.finditer(chunk), n_lines):
            start, n_lines = end.end(), n_lines - 1
        if start < len(chunk):
            yield chunk[start:]


def _members(name: str, path: Path, limits: Limits) -> list[Source]:
    with unpacking(name), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    limits.check("max_unpacked_bytes", sum(one.file_size for one in members), f"{name} unpacks to too many bytes")
    if any(one.filename in ("[Content_Types].xml", "mimetype") for one in members):
        return [Source(name, path, limits)]
    if any(one.flag_bits & 1 for one in members):
        raise InputError(f"{name} is protected by a password. Unpack it, and send the files that it holds.")
    return [
        Source(one.filename, path, limits, one)
        for one in members
        if one.file_size and not PurePosixPath(one.filename).name.startswith(".")  # macOS adds hidden twins.
    ]


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise InputError(
            f"{name} is packed in a way that cannot be read ({error}). Use gzip, or a plain zip."
        ) from None
    except _DAMAGE as error:
        raise InputError(f"{name} is truncated or damaged ({error}). Send the whole file again.") from None
