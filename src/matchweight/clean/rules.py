"""Every rule that a recipe can hold."""

from matchweight.cleaning.contacts import (
    NormaliseEmail,
    NormalisePhone,
    NormalisePostcode,
    SplitAddress,
)
from matchweight.cleaning.dates import ParseDates
from matchweight.cleaning.jmbg import CheckJmbg
from matchweight.cleaning.missing import DropDuplicates, DropNulls, FillNulls, NullPlaceholders
from matchweight.cleaning.names import (
    AddFormalName,
    AddNameForms,
    AddPhoneticKey,
    RemoveTitles,
    SplitLegalForm,
    SplitName,
)
from matchweight.cleaning.numbers import ParseNumbers
from matchweight.cleaning.text import NormaliseText, SplitList
from matchweight.cleaning.validation import (
    AssertNullShare,
    AssertRange,
    ValidateEmail,
    ValidateIdentifier,
    ValidateInList,
    ValidatePostcode,
    ValidateRange,
)

__all__ = [
    "AddFormalName",
    "AddNameForms",
    "AddPhoneticKey",
    "AssertNullShare",
    "AssertRange",
    "CheckJmbg",
    "DropDuplicates",
    "DropNulls",
    "FillNulls",
    "NormaliseEmail",
    "NormalisePhone",
    "NormalisePostcode",
    "NormaliseText",
    "NullPlaceholders",
    "ParseDates",
    "ParseNumbers",
    "RemoveTitles",
    "SplitAddress",
    "SplitLegalForm",
    "SplitList",
    "SplitName",
    "ValidateEmail",
    "ValidateIdentifier",
    "ValidateInList",
    "ValidatePostcode",
    "ValidateRange",
]
