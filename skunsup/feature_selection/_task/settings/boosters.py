"""Settings as the boosting libraries spell them, which is often as text."""

import json
import re
from collections.abc import Collection

from skunsup._core.aliases import Setting
from skunsup.feature_selection._task.settings import kinds
from skunsup.feature_selection._task.settings.view import View

# LightGBM's sign that a text lists names and not positions.
_NAMES_PREFIX = "name:"
_RANGE = re.compile(r"(\d+)-(\d+)")


def per_column(values: str | Collection, view: View) -> str | Collection:
    """Also "1,0,-1", in brackets or not, and CatBoost's "0:1,price:-1"."""
    if not isinstance(values, str):
        return kinds.per_leading_column(values, view)
    if ":" in values:
        return ",".join(_entries_by_column(values.split(","), view))
    remaining = ",".join(kinds.per_leading_column(_fields(values.strip("()[] ")), view))
    return f"({remaining})" if values.lstrip().startswith("(") else remaining


def columns(listed: str | Collection, view: View) -> Setting:
    """Also LightGBM's "0,2" and "name:shop,day"."""
    if not isinstance(listed, str):
        return kinds.columns(listed, view)
    if listed == "auto":
        return listed
    if listed.startswith(_NAMES_PREFIX):
        names = kinds.names(_fields(listed.removeprefix(_NAMES_PREFIX)), view)
        return _NAMES_PREFIX + _joined(names) if names else ""
    return _joined(kinds.columns([int(field) for field in _fields(listed)], view))


def groups(lists: str | Collection, view: View) -> str | Collection:
    """Also XGBoost's "[[0, 1], [2]]" and LightGBM's "[0,1],[2]"."""
    if not isinstance(lists, str):
        # XGBoost takes an empty list for a mistake.
        return kinds.groups(lists, view) or "[]"
    has_outer_brackets = lists.replace(" ", "").startswith("[[")
    remaining = kinds.groups(json.loads(lists if has_outer_brackets else f"[{lists}]"), view)
    text = json.dumps(remaining, separators=(",", ":"))
    return text if has_outer_brackets else text[1:-1]


def columns_and_ranges(listed: Collection, view: View) -> Setting:
    """CatBoost's lists, in which "3" is a position and "3-5" stands for three of them."""
    members: list[str | int] = []
    for member in listed:
        if span := _RANGE.fullmatch(str(member)):
            members += range(int(span[1]), int(span[2]) + 1)
        else:
            members.append(_column_in(member))
    return kinds.columns(tuple(members), view)


def options_by_column(entries: Collection, view: View) -> tuple:
    """CatBoost's ("0:border_count=16", ...)."""
    return tuple(_entries_by_column(entries, view))


def _entries_by_column(entries: Collection, view: View) -> list[str]:
    remaining = []
    for entry in entries:
        column, _, value = entry.partition(":")
        moved = view.moved(_column_in(column.strip()))
        if moved is not None:
            remaining.append(f"{moved}:{value}")
    return remaining


def _column_in(member: str | int) -> str | int:
    return int(member) if str(member).isdigit() else member


def _fields(text: str) -> list[str]:
    return [field.strip() for field in text.split(",") if field.strip()]


def _joined(members: Collection) -> str:
    return ",".join(map(str, members))
