"""Uploaded files as streams of bytes, whether they came plain, gzipped or in a zip."""

import codecs
import errno
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, islice
from pathlib import Path, PurePosixPath
from typing import Any

from app.core.errors import InputError
from app.formats import headers
from app.formats.headers import Header
from app.formats.limits import Limits

CHUNK_BYTES = 2**22
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_DAMAGE = (EOFError, OSError, ValueError, zlib.error, zipfile.BadZipFile, lzma.LZMAError)
_LINE_END = re.compile(rb"\r{0,2}\n|\r")  # Python's csv writer on Windows often leaves CR CR LF.


@dataclass(frozen=True, eq=False)
class Source:
    """One file as the user made it. `members` lead to it from `path` through zips: labs put one in another."""

    name: str
    path: Path
    limits: Limits
    members: tuple[zipfile.ZipInfo, ...] = ()

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def start(self) -> bytes:
        with self.open() as stream:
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
                if sum(map(line.count, ",;\t ")) > 4 * max(self.limits.max_markers, self.limits.max_animals) + 1000:
                    self.limits.check("max_markers", len(line), f"{self.name}, line {number}, has too many fields")
                lines.append((number, line))
                if len(lines) == 50 or sum(len(line) > 10_000 for _, line in lines) == 3:
                    break
            if number > 10**6:
                break
        return lines

    @cached_property
    def records(self) -> list[tuple[int, str]]:
        """`head` for a format with no header of its own, above which a program may put any lines that start with #.

        A line with as many fields as the last, and a digit, is a record even so: an ID may start with #.
        """
        width = len(self.head[-1][1].split()) if self.head else 0

        def is_comment(numbered: tuple[int, str]) -> bool:
            line = numbered[1]
            return line.startswith("#") and not (len(line.split()) == width and re.search("[0-9]", line))

        return list(dropwhile(is_comment, self.head))

    @property
    def n_comment_lines(self) -> int:
        """How many lines stand above the first of the `records`."""
        return self.records[0][0] - 1 if self.records else 0

    def header(self, *names: str) -> Header | None:
        """Return an early line whose first cell is one of `names`."""
        names = tuple(map(headers.plain, names))
        for number, line in self.head:
            if headers.plain(line[:60]).startswith(names):
                header = Header.of(number, line)
                if header.cells and headers.plain(header.cells[0]) in names:
                    return header
        return None

    def pieces(self, size: int, *, skip: int = 0, as_text: bool = False) -> Iterator[bytes]:
        """Yield the unpacked bytes, within the limits. `as_text` turns UTF-16 into UTF-8."""
        total = 0
        packed = max(self.path.stat().st_size, 10**8 // self.limits.max_expansion)
        wide = as_text and self.start.startswith(_UTF16)
        with self.open() as stream:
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
            if k == 0:
                piece = piece.removeprefix(codecs.BOM_UTF8)
            # A CR near the end may be the first part of a CR LF.
            cut = piece.rfind(b"\n") + 1 or piece.rstrip(b"\r").rfind(b"\r") + 1
            if cut:
                yield b"".join([*pending, memoryview(piece)[:cut]])
                pending.clear()
            pending.append(piece[cut:])
            self.limits.check("max_line_bytes", sum(map(len, pending)), f"{self.name} has too long a line")
        rest = b"".join(pending).rstrip(b"\x1a")  # DOS programs end a file with Ctrl-Z.
        if rest:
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
    def open(self) -> Iterator[Any]:
        with unpacking(self.name), ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            for member in (*self.members, None):
                if stream.peek(2).startswith(b"\x1f\x8b"):
                    stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
                if member:
                    stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(member))
            yield stream


def open_sources(files: list[tuple[str, Path]], limits: Limits) -> list[Source]:
    """List the files, with a zip's members in place of the zip. A workbook, though a zip, is one file."""
    sources: list[Source] = []
    for name, path in files:
        if not path.stat().st_size:
            raise InputError(f"{name} is empty. Send the file again.")
        for source in _unzipped(Source(name, path, limits)):
            sources.append(source)
            limits.check("max_files", len(sources), "The upload has too many files")
    if not sources:
        raise InputError("The upload holds no file with any content. Send the file again.")
    return sources


def skip_lines(chunks: Iterator[bytes], n_lines: int) -> Iterator[bytes]:
    for chunk in chunks:
        start = 0
        for end in islice(_LINE_END.finditer(chunk), n_lines):
            start = end.end()
            n_lines -= 1
        if start < len(chunk):
            yield chunk[start:]


def _unzipped(source: Source) -> Iterator[Source]:
    if len(source.members) == 2 or not source.start.startswith(b"PK\x03\x04"):
        yield source
        return
    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
    size = sum(one.file_size for one in members)
    source.limits.check("max_unpacked_bytes", size, f"{source.name} unpacks to too many bytes")
    if any(one.filename in ("[Content_Types].xml", "mimetype") for one in members):
        yield source
        return
    if any(one.flag_bits & 1 for one in members):
        raise InputError(f"{source.name} is protected by a password. Unpack it, and send the files that it holds.")
    # macOS adds a hidden twin of each file.
    members = [one for one in members if one.file_size and not PurePosixPath(one.filename).name.startswith(".")]
    source.limits.check("max_files", len(members), f"{source.name} has too many files")
    for member in members:
        yield from _unzipped(replace(source, name=member.filename, members=(*source.members, member)))


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # An unknown compression, or encryption.
        raise InputError(
            f"{name} is packed in a way that cannot be read ({error}). Use gzip, or a plain zip."
        ) from None
    except _DAMAGE as error:
        # A damaged zip leads to an invalid seek; any other error of the system is no fault of the file's.
        if isinstance(error, InputError) or getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise InputError(f"{name} is truncated or damaged ({error}). Send the whole file again.") from None
