"""Models that refuse to change, so that a run's weights always match its clusters."""

from typing import Any, NoReturn

from matchweight.errors import MatchweightError


def _refuse(*_: object, **__: object) -> NoReturn:
    raise MatchweightError("A run's own model cannot change. Edit a copy, such as run.model.")


class Freezable:
    """A dataclass that can be edited until it is frozen. `dataclasses.replace` thaws a copy."""

    is_frozen = False

    def __setattr__(self, name: str, value: object) -> None:
        if self.is_frozen:
            _refuse()
        super().__setattr__(name, value)


class _FrozenList(list[Any]):
    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[type, tuple[list[Any]]]:
        return list, (list(self),)


class _FrozenDict(dict[str, Any]):
    update = setdefault = pop = popitem = clear = __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (dict(self),)


def freeze(value: Any) -> Any:
    """Lists and dictionaries are copied, and a `Freezable` is frozen where it is."""
    if isinstance(value, list):
        return _FrozenList(map(freeze, value))
    if isinstance(value, dict):
        return _FrozenDict(zip(value, map(freeze, value.values()), strict=True))
    if isinstance(value, Freezable):
        vars(value).update({name: freeze(each) for name, each in vars(value).items()})
        value.is_frozen = True
    return value
