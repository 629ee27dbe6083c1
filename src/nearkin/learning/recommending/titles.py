"""Items' titles: reading them from a table, and finding the item that a person means."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.ids import Ids
from nearkin.learning.recommending.roles import named_as
from nearkin.learning.recommending.rows import Rows
from nearkin.tables.columns import label, object_array
from nearkin.tables.names import Name, listing, match_names, quoted
from nearkin.tables.words import fold

# "Matrix, The (1999)" is typed as "The Matrix (1999)", or just as "Matrix".
_ARTICLE = re.compile(r"^(the|an?) |, (the|an?)(?= \(|$)")


def read_titles(items: Any, item: Name, title: Name) -> tuple[Ids, Array]:
    """The ids in a table of items or a dict from id to title, and the title of each, or ""."""
    if (
        hasattr(items, "items")
        and getattr(items, "ndim", 1) == 1
        and all(map(_is_cell, dict(items).values()))
    ):
        items, title = list(items.items()), None
    rows = Rows(items)
    table, names = rows.table, list(rows.table.names)
    if len(names) < 2:
        raise ValueError("The items need a column of ids and one of titles. Or give a dict from id to title.")
    if title is not None:
        title = table.resolve(title, by_position=True)
        names.remove(title)
    [same] = match_names([item], names) if table.named else [None]
    key = names.pop(same if same is not None else names.index(named_as("item", names) or names[0]))
    if title is None and (title := named_as("title", names)) is None:
        if table.named and len(names) > 1:
            raise ValueError(f"The title could be any of the columns {listing(names)}. Choose with title=.")
        title = names[0]
    (ids, codes), given = rows.ids(key), object_array(table.labels(title))
    titles = np.empty(len(ids), object)
    titles[codes] = given
    if len(clashes := np.flatnonzero(titles[codes] != given)):
        code = codes[clashes[0]]
        raise ValueError(
            f"Item {quoted(ids.values.item(code))} has two titles, {quoted(given[clashes[0]])} and "
            f"{quoted(titles[code])}. Keep one row for each item."
        )
    return ids, titles


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


@dataclass(frozen=True)
class Catalogue:
    """The items' ids, and their titles if any were given."""

    ids: Ids
    titles: Array | None

    def name(self, code: int) -> str:
        return label((self.titles is not None and self.titles[code]) or self.ids.values.item(code))

    def find(self, typed: Any) -> int:
        """The item with this id or title, or a ValueError that suggests the nearest."""
        [code] = self.ids.find([typed]).tolist()
        if typed in self.ids or (code >= 0 and not isinstance(typed, str)):
            return int(code)
        if not isinstance(typed, str):
            raise ValueError(f"There is no item {quoted(typed)}. Give an id or a title that the model has.")
        whole, short = self._by_name
        found = whole.get(_plain(typed)) or ([code] if code >= 0 else short.get(_plain(typed), []))
        found = [at for at in found if self.name(at) == typed] or found
        if len(found) == 1:
            return found[0]
        if found:
            options = ", ".join(
                f"{quoted(self.ids.values.item(at))} ({quoted(self.name(at))})" for at in found[:6]
            )
            raise ValueError(f"{quoted(typed)} could mean any of the items {options}. Give the id.")
        raise ValueError(f"There is no item {quoted(typed)}. {self._suggestion(typed)}")

    def _suggestion(self, typed: str) -> str:
        from difflib import get_close_matches

        short, wanted = self._by_name[1], _shortened(typed)
        near = [name for name in short if wanted and wanted in name][:3] or get_close_matches(
            wanted, short, 1
        )
        if near:
            return f"Did you mean {' or '.join(quoted(self.name(short[name][0])) for name in near)}?"
        return "Check its spelling." if self.titles is not None else "To use titles, give the table of items."

    @cached_property
    def _by_name(self) -> tuple[Mapping[str, list[int]], Mapping[str, list[int]]]:
        whole, short = defaultdict(list), defaultdict(list)
        for code, name in enumerate(map(self.name, range(len(self.ids)))):
            whole[_plain(name)].append(code)
            short[_shortened(name)].append(code)
        return whole, short


def _plain(title: str) -> str:
    return _ARTICLE.sub("", fold(title))


def _shortened(title: str) -> str:
    return _plain(title).partition(" (")[0]
