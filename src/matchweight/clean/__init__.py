"""Profile a table, and clean it by rules that keep a record of every change."""

from matchweight.cleaning.names import formal_names
from matchweight.cleaning.recipe import Cleaned, Recipe
from matchweight.cleaning.rule import Audit, AuditLine
from matchweight.kinds.kind import ColumnProfile, Finding, Profile, Topic
from matchweight.kinds.profiling import profile
from matchweight.kinds.proposal import propose

__all__ = [
    "Audit",
    "AuditLine",
    "Cleaned",
    "ColumnProfile",
    "Finding",
    "Kind",
    "Profile",
    "Recipe",
    "Topic",
    "formal_names",
    "profile",
    "propose",
    "rules",
]
