"""Updates that do not resemble the records that they would replace."""

import numpy as np

from matchweight.cleaning.names import SplitLegalForm
from matchweight.cleaning.recipe import Recipe, made_from
from matchweight.errors import MatchweightError
from matchweight.evaluation.pairs import compared
from matchweight.kernel.compiling import Bools, Longs
from matchweight.linkage.job import Job, read_columns
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import to_weight
from matchweight.plan.pairs import Scored
from matchweight.runs.arrivals import Arrivals, differ
from matchweight.runs.snapshot import Snapshot
from matchweight.runs.stored import Stored
from matchweight.tables.arrays import from_numpy
from matchweight.tables.naming import RecordNames
from matchweight.tables.stacking import stack

# From this many updates, what most of them do says something of the whole file.
FEWEST_FOR_A_PATTERN = 10


def find_strangers(
    snapshot: Snapshot, arrivals: Arrivals, brought: list[str], reused: bool
) -> Longs:
    """The stored places of the records whose updates are of someone or something else.

    An id is good evidence, so a little likeness is enough. Once ids are known to be `reused` they
    are none, and an update must match its record as any other row would have to.
    """
    places = arrivals.places[~arrivals.is_added]
    origins, count = arrivals.origins[places], len(places)
    if not (count and snapshot.settings.comparisons):
        return origins[:0]
    versions = {
        "before": snapshot.records.given.take(from_numpy(origins)),
        "after": arrivals.records.given.take(from_numpy(places)),
    }
    both, before = stack(versions, [])[0], np.arange(count)
    loses = differ(both, read_columns(snapshot.settings), before, before + count, blanks=False)
    if not loses.any():
        return origins[:0]
    job = snapshot.job(Stored.like(arrivals.records, both, {arrivals.home: 2 * count}))
    scored = compared(job, before[loses], before[loses] + count)
    unlike = _is_unlike(job, scored, brought, count)
    if reused:
        unlike |= scored.weight < to_weight(snapshot.settings.threshold_match_probability)
    return np.asarray(origins[loses][unlike])


def refusal(snapshot: Snapshot, strangers: Longs) -> MatchweightError:
    some = ", ".join(RecordNames(snapshot.records).names(strangers[:3]))
    return MatchweightError(
        f"{len(strangers):,} of the new rows would overwrite a record that they do not resemble, "
        f"such as {some}, so nothing was changed. If the file has a numbering of its own, add it "
        "as another table with --source NAME. If these ids have passed to others, give --if-unlike "
        "replace. If the rows are right, give --if-unlike update."
    )


def _naming(settings: SettingsCreator) -> list[str]:
    """The personal comparisons, or where there are none, those of a firm's name."""
    rules = Recipe.from_dict(settings.cleaning_recipe).rules if settings.cleaning_recipe else ()
    firms, origins = {r.column for r in rules if isinstance(r, SplitLegalForm)}, made_from(settings)
    return settings.personal_comparisons or [
        each.name
        for each in settings.comparisons
        if any(origins.get(name) in firms for name in each.columns)
    ]


def _is_unlike(job: Job, scored: Scored, brought: list[str], updates: int) -> Bools:
    """Whether the two versions of each record are of different entities. They are if either:

    - they are no more alike than random records, unless two personal things agree, as they do for
      someone who has moved; or
    - among the columns that the update brings, something personal differs and nothing personal
      agrees, and either something else differs too, as for a relative, or most of the file does so.
    """
    comparisons, named = job.settings.comparisons, _naming(job.settings)
    by_comparison = zip(job.scoring.weights, scored.levels, strict=True)
    weights = np.array([each.by_level[levels] for each, levels in by_comparison])
    is_personal = np.array([not named or each.name in named for each in comparisons])[:, None]
    origins = made_from(job.settings)
    is_brought = [[any(origins.get(n, n) in brought for n in c.columns)] for c in comparisons]
    agree, differs = weights > 0, weights < 0

    has_moved = bool(named) & ((agree & is_personal).sum(0) > 1) & ~(differs & is_personal).any(0)
    agree, differs = agree & is_brought, differs & is_brought
    is_other = (differs & is_personal).any(0) & ~(agree & is_personal).any(0)
    is_pattern = bool(named) and is_other.sum() >= max(FEWEST_FOR_A_PATTERN, updates / 2)
    is_other &= (differs.sum(0) > 1) | is_pattern
    return np.asarray(is_other | ((scored.weight <= job.scoring.prior) & ~has_moved))
