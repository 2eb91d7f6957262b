"""Writing a file so that a failure leaves the old one, and nothing is replaced unasked."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matchweight.errors import MatchweightError


class InUse(MatchweightError):
    """A file cannot be replaced. Windows allows that only while no program has it open."""

    def __init__(self, path: Path, then: str = "Close it and try again.") -> None:
        super().__init__(f"{path} is open in another program, or is read-only. {then}")


def check_target(path: Path, *, overwrite: bool) -> None:
    """Refuse, before any long work, to write where a file would be lost unasked or is in use."""
    if path.exists() and not overwrite:
        raise MatchweightError(
            f"{path} exists already. Choose another name, or give --overwrite (overwrite=True in "
            "Python)."
        )
    check_replaceable(path)


def check_replaceable(path: Path) -> None:
    """A program may forbid others to write to its file or to move it, so try both, harmlessly."""
    if path.is_file():
        try:
            path.open("r+b").close()
            path.replace(path)
        except PermissionError:
            raise InUse(path) from None


@contextmanager
def replacing(path: Path, overwrite: bool, private: bool = False) -> Iterator[Path]:
    """Yields a draft to write, which takes the path's place only if the block succeeds."""
    check_target(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    draft.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        yield draft
        check_replaceable(path)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
