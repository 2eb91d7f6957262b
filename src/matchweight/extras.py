"""The libraries of the optional extras, loaded only when they are needed."""

import os
from importlib import import_module
from typing import Any

from matchweight.errors import MatchweightError


def import_extra(name: str, extra: str, purpose: str) -> Any:
    """The module, or an error that says which extra to install for this purpose."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise MatchweightError(
            f"{purpose} needs the {extra} extra, as {error.name} is not installed. "
            f'In your clone of matchweight, run: pip install ".[{extra}]"'
        ) from error


def import_for_embeddings(name: str) -> Any:
    # Two of these libraries report their use unless told otherwise, and read this as they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    return import_extra(name, "embeddings", "A search by a model or by vectors")
