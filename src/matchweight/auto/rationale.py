"""What the user settled about an automatic model, and what was then chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from matchweight.auto.blocking import RuleReport
from matchweight.auto.recipes import DateFormats
from matchweight.kinds.kind import Kind
from matchweight.linkage.joint_training import JointFit, RelatedClass


@dataclass(frozen=True)
class Overrides:
    """Whatever the user settled. The rest is chosen from the data."""

    id: str | None = None
    kinds: Mapping[str, Kind | str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    mapping: Mapping[str, str] = field(default_factory=dict)
    date_formats: DateFormats = field(default_factory=dict)
    decimal: str | None = None
    pair_budget: int | None = None
    duplicate_free: list[str] | Literal["all"] | None = None
    keys_only: bool = False


@dataclass
class Rationale:
    """What was chosen, and why."""

    left_out: dict[str, str] = field(default_factory=dict)
    blocking: list[RuleReport] = field(default_factory=list)
    fit: JointFit | None = None
    notes: list[str] = field(default_factory=list)
    overrides: Overrides | None = None

    def to_dict(self) -> dict[str, Any]:
        saved = asdict(self)
        saved["choices"] = saved.pop("overrides")
        return saved

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Rationale":
        fit = saved["fit"]
        if fit:
            related = (
                RelatedClass(tuple(each["shared"]), each["pairs"]) for each in fit["related"]
            )
            fit = JointFit(fit["matches"], tuple(related), tuple(fit["doubts"]))
        blocking = [RuleReport(**each) for each in saved["blocking"]]
        overrides = Overrides(**saved["choices"]) if saved["choices"] else None
        return cls(saved["left_out"], blocking, fit, saved["notes"], overrides)
