"""A run folder: immutable generations behind one manifest, and exports at its top.

A writer fills a new generation, then replaces the manifest: that one step commits. What is left
to do after it is in the generation's `pending` folder, for whoever next holds the lock to finish.
"""

import json
import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from matchweight.atomic import InUse, check_replaceable
from matchweight.errors import MatchweightError
from matchweight.runs import decisions

FORMAT_VERSION = 2
MANIFEST, LOCK, GENERATIONS = "manifest.json", "writer.lock", "generations"
# In a generation: the exports, and the keys of records to erase from the log of decisions.
PENDING, ERASED = "pending", "erased.json"
REPORT = "report.html"
# Exports that one generation may have and the next lack.
_OCCASIONAL = (REPORT, "conflicts.csv", "model.frequencies.parquet")
# All that is there if the first writer was killed.
_UNCOMMITTED = {LOCK, GENERATIONS, decisions.FILE, f"{decisions.FILE}-journal"}
_NEXT_MANIFEST = "next-manifest.json"


class Busy(MatchweightError):
    """Another writer holds the folder."""


def check_free(path: Path) -> None:
    """Refuse, before any long work, a place that holds someone's files or cannot be written."""
    if path.exists() and not path.is_dir():
        raise MatchweightError(f"{path} is a file. Choose another folder with --out, or remove it.")
    names = {each.name for each in path.glob("*")}
    if names and not (LOCK in names and names <= _UNCOMMITTED):
        held = "an earlier run" if MANIFEST in names else "other files"
        raise MatchweightError(
            f"{path} holds {held}. Choose another folder with --out, or remove it."
        )
    nearest = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise MatchweightError(f"Cannot write in {nearest}. Choose another folder with --out.")


@contextmanager
def creating(path: Path) -> Iterator[None]:
    """Hold a new folder. Unless a generation is committed, it is left empty."""
    check_free(path)
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    with _locked(path):
        check_free(path)
        shutil.rmtree(path / GENERATIONS, ignore_errors=True)
        (path / decisions.FILE).unlink(missing_ok=True)
        yield


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Hold a run's folder, with whatever a killed writer left undone now done."""
    current(path)
    with _locked(path):
        _finish(path)
        _check_replaceable(path)
        yield


def repair(path: Path) -> None:
    """Finish after a killed writer, if there was one and the folder can be had."""
    if (current(path) / PENDING).exists():
        with suppress(Busy, InUse, OSError), writing(path):
            pass


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Yields a generation to fill, which becomes the current one only if the block succeeds."""
    number = _manifest(path)["generation"] + 1 if (path / MANIFEST).exists() else 1
    generation = _generation(path, number)
    try:
        (generation / PENDING).mkdir(parents=True)
        yield generation
        for each in (*generation.rglob("*"), generation, generation.parent):
            flush(each)
        stamps = {file.name: _stamp(file) for file in sorted((generation / PENDING).iterdir())}
        manifest = {"matchweight_run_version": FORMAT_VERSION, "generation": number}
        decisions.Decisions(path).create()
        draft = generation / _NEXT_MANIFEST
        draft.write_text(json.dumps(manifest | {"exports": stamps}, indent=2))
        flush(draft)
        _check_replaceable(path)
    except BaseException as error:
        shutil.rmtree(generation, ignore_errors=True)
        if isinstance(error, OSError):
            raise MatchweightError(
                f"Could not write in {path}, so nothing in it changed: {error.strerror or error}."
            ) from error
        raise
    draft.replace(path / MANIFEST)
    flush(path)
    _finish(path)


def current(path: Path) -> Path:
    """The generation that the manifest names."""
    return _generation(path, _manifest(path)["generation"])


def exported(path: Path) -> list[str]:
    return list(_manifest(path)["exports"])


def check_unedited(path: Path, adopted: Path | None = None) -> None:
    """Refuse to replace an export that someone has changed, unless it is being `adopted`."""
    for name, stamp in _manifest(path)["exports"].items():
        file = path / name
        if not file.is_file() or name == REPORT or (adopted and file.samefile(adopted)):
            continue
        if file.stat().st_mtime_ns != stamp["modified"] and _stamp(file)["crc32"] != stamp["crc32"]:
            use = f"Apply it with `matchweight update {path} --model {file}`, or move"
            raise MatchweightError(
                f"{file} has been edited, and would be overwritten. "
                f"{use if name == 'model.json' else 'Move'} it out of the folder."
            )


def check_decisions(path: Path, applied: int) -> None:
    """Refuse a log that has lost entries, up to the `applied` one, or is itself lost."""
    log = decisions.Decisions(path)
    # Version 1 had no log until the first decision.
    is_missing = not log.path.exists() and (
        applied or _manifest(path)["matchweight_run_version"] > 1
    )
    if is_missing or log.last < applied:
        fault = "is missing" if is_missing else "is older than the run"
        raise MatchweightError(
            f"{log.path} {fault}, so going on would undo decisions. Put the run's own back. Or, to "
            f"do without them, run: matchweight update {path} --accept-lost-decisions"
        )


def copy_decisions(source: decisions.Decisions, target: Path) -> None:
    if (log := source.path).exists():
        (copy := target / decisions.FILE).touch(0o600)
        with closing(sqlite3.connect(log)) as ours, closing(sqlite3.connect(copy)) as theirs:
            ours.backup(theirs)


def foreign(path: Path) -> list[str]:
    """What others have put in the folder."""
    ours = {MANIFEST, LOCK, GENERATIONS, decisions.FILE, REPORT, *exported(path)}
    return sorted(each.name for each in path.iterdir() if each.name not in ours)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(path / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise Busy(
            f"Another matchweight is writing to {path}. Try again when it has finished."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _finish(path: Path) -> None:
    """Each step can be taken again, and the pending folder goes last."""
    generation = current(path)
    if not generation.is_dir():  # the others may be all that is left
        raise MatchweightError(f"{path} is damaged: {generation} is missing.")
    for other in (path / GENERATIONS).iterdir():
        if other != generation and other.name.isdigit():
            shutil.rmtree(other)
    if (erased := generation / ERASED).exists():
        keys = [decisions.Key(*key) for key in json.loads(erased.read_bytes())]
        decisions.Decisions(path).erase(keys)
        erased.unlink()
    if (pending := generation / PENDING).exists():
        _move_exports(pending, path)
        flush(path)
        pending.rmdir()


def _move_exports(pending: Path, path: Path) -> None:
    """All that can be moved are, so that a file in use leaves no other out of date."""
    new = {file.name for file in pending.iterdir()}
    in_use = []
    for name in sorted(new | set(_OCCASIONAL) - set(exported(path))):
        try:
            if name in new:
                (pending / name).replace(path / name)
            else:
                (path / name).unlink(missing_ok=True)
        except PermissionError:
            in_use.append(path / name)
    if in_use:
        raise InUse(
            in_use[0],
            "The last change is saved, but this file still shows the run before it. Close it, "
            f"and then run: matchweight update {path}",
        )


def _check_replaceable(path: Path) -> None:
    """Find a file that is in use while the change can still be called off."""
    if (path / MANIFEST).exists():
        for name in dict.fromkeys([*exported(path), *_OCCASIONAL]):
            check_replaceable(path / name)


def _manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        version = manifest["matchweight_run_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MatchweightError(
            f"{path} is not a run folder: it has no readable {MANIFEST}."
        ) from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise MatchweightError(
            f"{path} has format version {version!r}, and this release reads versions up to "
            f"{FORMAT_VERSION}. Upgrade matchweight."
        )
    number = manifest.get("generation")
    if not isinstance(number, int) or not isinstance(manifest.get("exports"), dict):
        raise MatchweightError(f"{path / MANIFEST} is damaged: it names no generation.")
    return dict(manifest)


def _generation(path: Path, number: int) -> Path:
    return path / GENERATIONS / f"{number:06}"


def _stamp(file: Path) -> dict[str, int]:
    checksum = 0
    with file.open("rb") as opened:
        while block := opened.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return {"modified": file.stat().st_mtime_ns, "crc32": checksum}


def flush(path: Path) -> None:
    if path.is_dir() and os.name == "nt":  # which cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
