"""Users' and items' ids: coded in sorted order, and found again however a file or a shell spelt them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.tables.columns import Column, label, object_array, ranked
from nearkin.tables.levels import in_order

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,40}")


@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct ids in order, each known by its position."""

    values: Array

    @classmethod
    def of(cls, ids: Sequence[Any]) -> Self:
        """From distinct Python objects."""
        types = set(map(type, ids))
        if types == {int} and min(ids) >= -(2**63) and max(ids) < 2**63:
            return cls(np.sort(np.array(ids, np.int64)))
        return cls(object_array(sorted(ids) if types == {str} else in_order(ids)))

    @classmethod
    def coding(cls, column: Column) -> tuple[Self, Array]:
        """The ids in a column without gaps, and each row's position among them."""
        values = column.values
        if column.codes is not None or values.dtype.kind not in "iu" or not len(values):
            column = column.compact()
            objects = [int(id) if type(id) is float and id.is_integer() else id for id in column.objects()]
            ids = cls.of(objects)
            return ids, ids.find(objects)[column.codes]
        distinct, codes = ranked(values)
        return cls(distinct.astype(np.int64 if int(distinct[-1]) < 2**63 else object)), codes.astype(np.int32)

    def __len__(self) -> int:
        return len(self.values)

    def __contains__(self, id: Any) -> bool:
        """Whether it is one of these as it is spelt."""
        return id in self._positions

    def find(self, ids: Sequence[Any]) -> Array:
        """Each id's position, or -1. A whole number and its digits are one id, unless both are known."""
        known = self._positions
        return np.array([known[id] if id in known else known.get(_twin(id), -1) for id in ids], np.int32)

    def union(self, other: Self) -> tuple[Self, Array, Array]:
        """The ids of both, and the positions there of these and of the others."""
        others = other.values.tolist()
        found = self.find(others)
        if (found >= 0).all():
            return self, np.arange(len(self), dtype=np.int32), found
        own = self.values.tolist()
        every = self.of(own + other.values[found < 0].tolist())
        return every, every.find(own), every.find(others)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return dict(zip(self.values.tolist(), range(len(self)), strict=True))


def _twin(id: Any) -> Any:
    if isinstance(id, str):
        return int(id) if _WHOLE_NUMBER.fullmatch(id) else None
    return label(id)
