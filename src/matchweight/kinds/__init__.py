"""One class for each kind of column, which says how to detect, clean, compare and block on it."""

import pkgutil
from importlib import import_module

# Defining a kind is all that it takes to have it used, so every module here is loaded.
for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
