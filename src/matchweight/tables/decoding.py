"""A file's bytes as text."""

import gzip
import zlib
from pathlib import Path
from typing import NamedTuple

import chardet

from matchweight.errors import MatchweightError

MOST_UNPACKED_BYTES = 4 * 2**30
_REMEDY = "If it is text, set --encoding; if it is Excel or Parquet, end its name accordingly."
# What spreadsheets and databases export. Each rarer candidate would be one more way to guess
# wrong, and those that work by escapes (UTF-7, HZ) would claim some files of plain ASCII.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("iso8859-2", "iso8859-5", "koi8-r", "koi8-u", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)


class Decoded(NamedTuple):
    text: str
    encoding: str
    doubts: tuple[str, ...]


def read_text(path: Path, encoding: str | None) -> Decoded:
    data = _unpack(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    name = encoding or _detect(data)
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except LookupError:
        raise MatchweightError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise MatchweightError(f"Line {line} is not valid {name}. {_REMEDY}") from None
    if "\0" in text[:100].partition("\n")[0]:
        raise MatchweightError(f"It is not text in {name}. {_REMEDY}")
    # One byte is a different letter in each code page, so only the file's owner can be sure.
    is_guess = not encoding and not name.startswith("utf") and not text.isascii()
    doubt = f"The encoding looks like {name}; if letters come out wrong, set --encoding."
    return Decoded(text, name, (doubt,) if is_guess else ())


def _detect(data: bytes) -> str:
    # It must see every byte, since the first that is not ASCII may be the last.
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    return found["encoding"] or "utf-8"  # it names none where control characters abound


def _unpack(path: Path) -> bytes:
    data = bytearray()
    try:
        with gzip.open(path) as file:
            while block := file.read(2**24):
                data += block
                if len(data) > MOST_UNPACKED_BYTES:
                    raise MatchweightError("It unpacks to over 4 GiB. Split it, or use Parquet.")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise MatchweightError(f"It is cut short or is not gzip: {error}.") from None
    return bytes(data)
