"""Models that earlier releases saved, brought up to today's format."""

from typing import Any

Saved = dict[str, Any]


def from_version_1(saved: Saved) -> Saved:
    """Only an automatic model changes. It has a recipe, and calls each null level "Missing"."""
    comparisons, recipe = saved.get("comparisons", []), saved.get("cleaning_recipe")
    try:
        labels = {each["comparison_levels"][0]["label_for_charts"] for each in comparisons}
        if not recipe or labels != {"Missing"}:
            return saved
        own = saved.get("source_recipes", {})
        return saved | {
            "personal_comparisons": _personal(comparisons, recipe),
            "cleaning_recipe": _without_values(recipe),
            "source_recipes": {name: _without_values(each) for name, each in own.items()},
        }
    except (LookupError, TypeError, AttributeError):  # edited out of shape, which loading names
        return saved


def _personal(comparisons: list[Saved], recipe: Saved) -> list[str]:
    """Version 1 did not say which comparisons are of forenames, whole names and birth dates."""
    forenames = {rule["column"] for rule in recipe["rules"] if rule["rule"] == "AddNameForms"}
    return [
        name
        for each in comparisons
        if (name := each["output_column_name"]) in forenames
        or name.endswith(" first word")
        or each["comparison_description"] == "birth date"
        or any(level["label_for_charts"] == "Same words" for level in each["comparison_levels"])
    ]


def _without_values(recipe: Saved) -> Saved:
    """Version 1 listed each filler, such as unknown@smith-family.org, as a record held it."""
    rules = []
    for rule in recipe["rules"]:
        listed = rule["values"] if rule["rule"] == "NullPlaceholders" else []
        if fillers := [each for each in listed if "@" in each or each.lower().startswith("zz99")]:
            rest = [each for each in listed if each not in fillers]
            rule = rule | {"values": rest, "fillers": "email" if "@" in fillers[0] else "postcode"}
        rules.append(rule)
    return recipe | {"version": 2, "rules": rules}
