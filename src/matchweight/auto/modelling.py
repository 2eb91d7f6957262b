"""From tables to a trained model: cleaning, columns, comparisons and the type of link."""

from collections.abc import Sequence

from matchweight.auto.columns import earlier_results, left_out
from matchweight.auto.duplicates import LEAST_SHARE, duplicate_shares
from matchweight.auto.fitting import fit, likely_matches
from matchweight.auto.mapping import guess_mapping
from matchweight.auto.rationale import Overrides, Rationale
from matchweight.auto.recipes import propose_recipes
from matchweight.cleaning.recipe import cleaned
from matchweight.engines.base import Engine
from matchweight.errors import MatchweightError, check_names, find_column
from matchweight.kinds.profiling import profile
from matchweight.kinds.proposal import fields_of
from matchweight.linkage.job import Job, records_of
from matchweight.linkage.joint_training import Labels
from matchweight.model.settings import SettingsCreator
from matchweight.tables.records import Source
from matchweight.training.mixture import ITERATIONS

IDENTICAL_ROWS = 10


def build(
    sources: list[Source], overrides: Overrides, engine: Engine, labels: Labels | None = None
) -> tuple[Job, Rationale]:
    linking = len(sources) > 1
    settings = SettingsCreator(
        "link_only" if linking else "dedupe_only",
        unique_id_column_name=overrides.id or "unique_id",
        column_mapping=dict(overrides.mapping),
        max_identical_rows=IDENTICAL_ROWS,
        max_iterations=ITERATIONS,
        retain_intermediate_calculation_columns=False,
    )
    settled = [
        settings.unique_id_column_name,
        *overrides.mapping,
        *overrides.mapping.values(),
        *overrides.ignore,
    ]
    guessed = guess_mapping([source.table for source in sources], settled)
    settings.column_mapping |= guessed
    records = records_of(sources, settings)
    ignored = [find_column(name, records.given.column_names) for name in overrides.ignore]
    settings.ignored_columns = ignored
    inputs = [name for name in records.given.column_names if name not in records.key_columns]
    reasons = dict.fromkeys(records.unshared, "not every table has it")
    reasons |= earlier_results(inputs, overrides.kinds) | dict.fromkeys(ignored, "ignored")
    found = profile(records.given, kinds=overrides.kinds, ignore=[*records.key_columns, *reasons])
    recipe, own = propose_recipes(records, found, overrides.date_formats, overrides.decimal)
    settings.cleaning_recipe = recipe.to_dict()
    settings.source_recipes = {name: each.to_dict() for name, each in own.items()}
    records, audit = cleaned(records, settings)
    chosen = {found[name].name for name in overrides.kinds}
    rationale = Rationale(reasons | left_out(records, found, recipe, chosen), overrides=overrides)
    rationale.notes += [f"Took {theirs!r} to be {ours!r}." for theirs, ours in guessed.items()]
    fields = fields_of(
        [column for column in found if column.name not in rationale.left_out], recipe
    )
    if (
        not fields
        and sum(size > 0 for size in records.table_sizes.values()) > linking
        and len(records) > 1
    ):
        why = "; ".join(f"{name}: {reason}" for name, reason in rationale.left_out.items())
        hint = " If the tables name their columns differently, map them with --map." * linking
        raise MatchweightError(
            f"No column is left to compare ({why or 'there are only ids'}).{hint}"
        )
    settings.comparisons = [each.comparison() for each in fields]
    settings.personal_comparisons = [each.name for each in fields if each.is_personal]

    def trained(free: Sequence[str]) -> Job:
        every = linking and set(free) == set(records.sources)
        settings.link_type = (
            "link_only" if every else "link_and_dedupe" if linking else "dedupe_only"
        )
        settings.duplicate_free_datasets = "all" if every else list(free)
        job = Job.on(records, audit, settings, engine)
        if fields:
            fit(job, fields, overrides, rationale, labels)
        return job

    if not linking or overrides.duplicate_free is not None:
        named = overrides.duplicate_free or []
        check_names([] if named == "all" else named, records.sources, "table")
        return trained(records.sources if named == "all" else named), rationale
    job = trained(records.sources)
    shares = duplicate_shares(records.source_codes, len(records.sources), likely_matches(job))
    free = [
        name for name, share in zip(records.sources, shares, strict=True) if share < LEAST_SHARE
    ]
    for name in records.sources:
        verdict = "hold each entity once" if name in free else "hold duplicates of its own"
        rationale.notes.append(f"Judged {name!r} to {verdict}.")
    return job if free == records.sources else trained(free), rationale
