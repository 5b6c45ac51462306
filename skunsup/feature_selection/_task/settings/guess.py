"""Parameters that no table knows, but whose values look tied to the columns."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from skunsup._core.aliases import Setting
from skunsup._core.params import is_integer
from skunsup.feature_selection._task.settings.kinds import is_collection, is_table
from skunsup.feature_selection._task.settings.view import View

# Integers are read as positions only under such a name.
_SUGGESTS_COLUMNS = re.compile(r"col(s|umn|$|_)|feat|variable|categor|interaction")
# Under such a name, a length that equals the number of columns is a coincidence.
_SUGGESTS_OTHER = re.compile(
    r"class|label|layer|hidden|metric|callback|range|shape|size|quantile|eval|seed|alphas|^cv$"
)


def guessed_kind(name: str, value: Setting, view: View) -> str | None:
    """The word of ``column_parameters`` that suits `value`, if it seems to refer to columns."""
    if isinstance(value, str):
        is_column = _SUGGESTS_COLUMNS.search(name) and _are_names([value], view)
        return "required columns" if is_column else None
    if not is_collection(value) or isinstance(value, slice):
        return None
    if _is_list_of_lists(value) and all(_lists_columns(name, group, view) for group in value):
        return "groups"
    if _holds_table(value, view):
        return "tables"
    if isinstance(value, Mapping):
        if _lists_columns(name, value, view):
            return "per column"
        return "keywords" if guessed_keywords(value, view) else None
    if is_table(value) and not isinstance(value, list):
        return None
    if _are_names(value, view):
        return "columns"
    is_ordered = not isinstance(value, set | frozenset)
    if is_ordered and not _SUGGESTS_OTHER.search(name) and 1 < len(value) == view.width:
        return "per column"
    return "columns" if _lists_columns(name, value, view) else None


def guessed_keywords(keywords: Mapping, view: View) -> dict[str, str]:
    """The words for those members of a dict of arguments that seem to refer to columns."""
    names = (name for name in keywords if isinstance(name, str))
    words = {name: guessed_kind(name, keywords[name], view) for name in names}
    return {name: word for name, word in words.items() if word is not None}


def advice(owner: type, name: str, word: str) -> str:
    return (
        f"The parameter {name!r} of {owner.__name__} looks tied to the columns, so it is cut to "
        f"each subset as {word!r}. To confirm that, give the class the attribute "
        f"column_parameters = {{{name!r}: {word!r}}}. To leave it whole, declare it 'unrelated'."
    )


def _is_list_of_lists(value: Setting) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(member, list | tuple | set) for member in value)


def _holds_table(value: Setting, view: View) -> bool:
    if is_table(value) and not isinstance(value, list):
        return np.shape(value)[1] == view.width
    members = value.values() if isinstance(value, Mapping) else value
    is_container = isinstance(value, list | tuple | Mapping)
    return is_container and any(_holds_table(member, view) for member in members)


def _lists_columns(name: str, members: Collection, view: View) -> bool:
    if _are_names(members, view):
        return True
    are_integers = len(members) > 0 and all(map(is_integer, members))
    if not are_integers or not _SUGGESTS_COLUMNS.search(name) or _SUGGESTS_OTHER.search(name):
        return False
    return len(set(members)) == len(members) and 0 <= min(members) <= max(members) < view.width


def _are_names(members: Collection, view: View) -> bool:
    are_text = len(members) > 0 and all(isinstance(member, str) for member in members)
    return are_text and view.whole.position_of_name.keys() >= set(members)
