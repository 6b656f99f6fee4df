"""Whole files in and out."""

import errno
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from qcdaemon.records.errors import Refusal


class TooLarge(Refusal):
    """The file is over the limit for its kind."""


@dataclass(frozen=True)
class Arrival:
    """A file in a watched folder that had been quiet long enough, and was read."""

    name: str  # below the folder, with forward slashes
    stamp: int  # changes whenever the file does
    modified: float
    may_be_unfinished: bool  # if it is not whole, wait rather than hold it
    content: bytes | OSError | TooLarge

    def read(self) -> bytes:
        if isinstance(self.content, Exception):
            raise self.content
        return self.content


class Locked(OSError):
    """Another program has the file open, and lets no other read it."""


def content_of(path: str, limit: int) -> bytes | OSError | TooLarge:
    """For an arrival. Windows gives the same error for a lock as for a lack of rights."""
    try:
        return read_bytes(path, limit)
    except TooLarge as error:
        return error.with_traceback(None)
    except OSError as error:
        has_the_right = error.errno == errno.EACCES and os.access(path, os.R_OK)
        if has_the_right or error.errno in (errno.EBUSY, errno.ETXTBSY, errno.EAGAIN):
            return Locked(error.errno, "another program has it locked", path)
        return error.with_traceback(None)


def read_bytes(path: str | Path, limit: int) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each file of a backlog is measurable)
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise TooLarge(f"{path}: at {size >> 20} MB it is over the limit of {limit >> 20} MB for such a file.")
        return file.read()


def write_bytes(path: Path, data: bytes, make_folder: bool = True) -> None:
    """Replace the file in one step, so that neither a reader nor a crash leaves half of it."""
    if make_folder:
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Make its new names last through a power cut, where that can be asked for: not on Windows, or on some shares."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
