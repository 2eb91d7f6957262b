"""How kernel functions are compiled: all at once, on the first run, and then loaded on demand.

A function's annotations are its only signature, so no model or table can cause more compiling.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from matchweight.loading import without_collection

# Each array type names its element twice: for type checkers, and as a mark for Numba.
Bools = Annotated[NDArray[np.bool_], np.bool_]
Bytes = Annotated[NDArray[np.uint8], np.uint8]
Codes = Annotated[NDArray[np.int32], np.int32]  # positions in a dictionary; -1 is null
Rows = Annotated[NDArray[np.uint32], np.uint32]  # unsigned, so indexing checks for no negatives
Longs = Annotated[NDArray[np.int64], np.int64]
Words = Annotated[NDArray[np.uint64], np.uint64]
Floats = Annotated[NDArray[np.float64], np.float64]
Singles = Annotated[NDArray[np.float32], np.float32]
ByteGrid = Annotated[Bytes, "2-d"]
WordGrid = Annotated[Words, "2-d"]
RowGrid = Annotated[Rows, "2-d"]
FloatGrid = Annotated[Floats, "2-d"]
MutableFloats = Annotated[Floats, "mutable"]
MutableWordGrid = Annotated[Words, "2-d", "mutable"]

# Loops over a run go on to a multiple of this, so that they are all vector instructions. What
# they write past the run's end is overwritten by the next, or falls in padding.
LANES = 16
# A loop that reads memory at random asks for what it will need this many steps later.
AHEAD = 16

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_loaders: list[Callable[[], Any]] = []
_lock = threading.RLock()


def compiled(function: Function) -> Function:
    """A function that Python calls."""

    @cache
    def load() -> Any:
        signature = tuple(
            _numba_type(hint) for name, hint in function.__annotations__.items() if name != "return"
        )
        # Numba reads the folder as it sets up a function, and other code's must stay as it was.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
        try:
            return numba.njit([signature], cache=True, **_OPTIONS)(function)
        except RuntimeError:  # no folder can be written, as in a container without a home
            return numba.njit([signature], **_OPTIONS)(function)
        finally:
            numba.config.CACHE_DIR = theirs

    machine_code = None

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal machine_code
        if machine_code is None:
            with _lock:
                _compile_once()
                machine_code = load()
        return machine_code(*arguments)

    _loaders.append(load)
    return cast(Function, run)


def helper(function: Function) -> Function:
    """A function that only compiled code calls. It may not allocate, and counts no references."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


def load_kernel() -> None:
    """Start Numba now, which otherwise happens at the first call."""
    with _lock, without_collection():
        _compile_once()
        _loaders[0]()


@cache
def _compile_once() -> None:
    marker = _cache_folder() / "complete"
    if marker.exists():
        return
    print("matchweight is compiling for this machine (once, up to 20 s)...", file=sys.stderr)
    for source in _SOURCES:
        import_module(f"{__package__}.{source.stem}")
    for load in _loaders:
        load()
    with suppress(OSError):  # Numba then chose a folder of its own
        marker.touch()


@helper
def whole_lanes(count: int, lanes: int) -> int:
    return (count + lanes - 1) // lanes * lanes


@cache
def _cache_folder() -> Path:
    """Named after all the sources, because Numba misses an edit to a helper in another file."""
    digest = hashlib.sha256(f"{sys.version} {numba.__version__}".encode())
    for source in _SOURCES:
        digest.update(f"{source} {source.stat().st_mtime}".encode() + source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(root).expanduser() / "matchweight" / digest.hexdigest()[:16]


def _numba_type(hint: Any) -> Any:
    if hint in (int, float, bool):
        return numba.typeof(hint())
    _, dtype, *marks = get_args(hint)
    element = numba.from_dtype(np.dtype(dtype))
    return numba.types.Array(element, 1 + ("2-d" in marks), "C", readonly="mutable" not in marks)


def _bit_count(instruction: Callable[[Any, Any], Any]) -> Callable[[Any], int]:
    def define(context: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return instruction(builder, arguments[0])

        return numba.int64(numba.uint64), generate

    return cast(Callable[[Any], int], intrinsic(define))


@intrinsic  # type: ignore[untyped-decorator]
def multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return numba.float64(numba.float64, numba.float64, numba.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start loading this element or row. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(view.strides, 0))
        address = numba.core.cgutils.pointer_add(
            builder, view.data, offset, ir.IntType(8).as_pointer()
        )
        options = [ir.IntType(32)(value) for value in (0, 3, 1)]  # to read, to keep, data
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *options)])
        function = numba.core.cgutils.get_or_insert_function(
            builder.module, kind, "llvm.prefetch.p0"
        )
        builder.call(function, [address, *options])

    return numba.none(array, numba.int64), generate


count_ones = _bit_count(lambda builder, word: builder.ctpop(word))
trailing_zeros = _bit_count(lambda builder, word: builder.cttz(word, numba.core.cgutils.false_bit))
