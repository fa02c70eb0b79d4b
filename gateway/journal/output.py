"""Writes what is drawn from a journal: whole or not at all, and never over the journal."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from gateway.errors import UserError
from gateway.files import replacing


@contextlib.contextmanager
def whole_file(path: Path, journal: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    own = journal.resolve()
    if (target.parent == own.parent and target.name.startswith(own.name)) or (target.exists() and target.samefile(own)):
        raise UserError(f"{path} is the journal itself. Choose another name.")
    if not target.parent.is_dir():
        raise UserError(f"Cannot write {path}: there is no folder {path.parent}.")
    if target.exists() and not target.is_file():
        raise UserError(f"Cannot write {path}: it is not a plain file.")
    try:
        with replacing(target) as file:
            yield file
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
