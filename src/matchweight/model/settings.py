"""Everything that defines a linkage, and its versioned form as a dictionary."""

from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

from sqlglot import exp

from matchweight.errors import MatchweightError, check_names
from matchweight.model.comparisons import Comparison
from matchweight.model.freezing import Freezable, freeze
from matchweight.model.frequencies import terms_name
from matchweight.model.functions import TERM_MEASURES
from matchweight.model.levels import check_probability
from matchweight.model.rules import Rule, rules_of
from matchweight.model.upgrading import from_version_1

LinkType = Literal["dedupe_only", "link_only", "link_and_dedupe"]
Clusterer = Literal["entities", "components"]
FORMAT_VERSION = 2
DEFAULT_PRIOR = 0.0001


@dataclass
class SettingsCreator(Freezable):
    """A model. Comparisons and rules may also be given as dictionaries, and rules as SQL."""

    link_type: LinkType
    comparisons: list[Comparison] = field(default_factory=list)
    blocking_rules_to_generate_predictions: list[Rule] = field(default_factory=list)
    probability_two_random_records_match: float = DEFAULT_PRIOR
    em_convergence: float = 0.0001
    max_iterations: int = 25
    retain_matching_columns: bool = True
    retain_intermediate_calculation_columns: bool = False
    additional_columns_to_retain: list[str] = field(default_factory=list)
    unique_id_column_name: str = "unique_id"
    source_dataset_column_name: str = "source_dataset"
    match_weight_column_prefix: str = "mw_"
    term_frequency_adjustment_column_prefix: str = "tf_"
    comparison_vector_value_column_prefix: str = "gamma_"
    # Other names that the model's columns go by in some table, and the model's name for each.
    column_mapping: dict[str, str] = field(default_factory=dict)
    # A `Recipe.to_dict()` for all tables, and one by name for any table that needs its own.
    cleaning_recipe: dict[str, Any] | None = None
    source_recipes: dict[str, dict[str, Any]] = field(default_factory=dict)
    duplicate_free_datasets: list[str] | Literal["all"] = field(default_factory=list)
    # Of rows that agree on every compared column, any beyond this many meet only the first.
    max_identical_rows: int | None = None
    clusterer: Clusterer = "entities"
    threshold_match_probability: float = 0.5
    # The comparisons that tell the members of a household apart. With None, any might.
    personal_comparisons: list[str] | None = None
    # Input columns whose values no report or review shows.
    ignored_columns: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_names([self.link_type], get_args(LinkType), "link_type")
        check_probability(
            self.probability_two_random_records_match, "probability_two_random_records_match"
        )
        if self.probability_two_random_records_match in (0, 1):
            raise MatchweightError(
                "probability_two_random_records_match must lie strictly between 0 and 1."
            )
        check_names([self.clusterer], get_args(Clusterer), "clusterer")
        check_probability(self.threshold_match_probability, "threshold_match_probability")
        if not isinstance(self.max_iterations, int) or self.max_iterations < 1:
            raise MatchweightError("max_iterations must be a whole number of at least 1.")
        self.comparisons = [Comparison.of(comparison) for comparison in self.comparisons]
        self.blocking_rules_to_generate_predictions = list(
            rules_of(self.blocking_rules_to_generate_predictions)
        )
        taken: set[str] = set()
        for comparison in self.comparisons:
            while comparison.name.casefold() in taken:
                comparison.name += "_2"
            taken.add(comparison.name.casefold())

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(self.blocking_rules_to_generate_predictions)

    @property
    def counted(self) -> list[str]:
        """The values, and the terms of texts, whose frequencies the weights depend on."""
        names = []
        for level in (level for comparison in self.comparisons for level in comparison.levels):
            if level.condition is not None:
                names += [level.tf_adjustment_column] if level.tf_adjustment_column else []
                names += [
                    terms_name(TERM_MEASURES[call.name], text)
                    for call in level.condition.find_all(exp.Anonymous)
                    if call.name in TERM_MEASURES
                    for text in call.expressions
                ]
        return list(dict.fromkeys(names))

    def copy(self) -> "SettingsCreator":
        """One that can be edited, and shares nothing with this."""
        return replace(deepcopy(self))

    def frozen(self) -> "SettingsCreator":
        """One that cannot be edited, down to its levels and its recipe."""
        fixed: SettingsCreator = self if self.is_frozen else freeze(replace(self))
        return fixed

    def to_dict(self) -> dict[str, Any]:
        return {
            "matchweight_model_version": FORMAT_VERSION,
            **{option.name: getattr(self, option.name) for option in fields(self)},
            "comparisons": [comparison.to_dict() for comparison in self.comparisons],
            "blocking_rules_to_generate_predictions": [rule.to_dict() for rule in self.rules],
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "SettingsCreator":
        """Read what `to_dict` wrote, or what Splink 4 or 5 saved."""
        options = {name: value for name, value in saved.items() if value is not None}
        version = options.pop("matchweight_model_version", FORMAT_VERSION)
        if version == 1:
            options = from_version_1(options)
        elif version != FORMAT_VERSION:
            raise MatchweightError(
                f"This model has format version {version!r}, and this release reads versions up to "
                f"{FORMAT_VERSION}. Upgrade matchweight."
            )
        dialect = options.pop("sql_dialect", None)
        for splink_only in ("linker_uid", "bayes_factor_column_prefix"):
            options.pop(splink_only, None)
        check_names(options, [option.name for option in fields(cls)], "setting")
        if "link_type" not in options:
            raise MatchweightError("The settings need a link_type, such as 'dedupe_only'.")
        rules = "blocking_rules_to_generate_predictions"
        options[rules] = [Rule.of(rule, dialect) for rule in options.get(rules, [])]
        options["comparisons"] = [Comparison.of(c, dialect) for c in options.get("comparisons", [])]
        return cls(**options)
