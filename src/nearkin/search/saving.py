"""The saved form of an index: its rows and ids, and none of what is built to search them."""

from functools import partial
from typing import Any

from nearkin.measures import saving
from nearkin.saving import Form
from nearkin.saving.forms import Fields
from nearkin.search.devices import check_device, chosen_device
from nearkin.search.fixed import FixedIndex
from nearkin.search.index import Index

# Each field, and its key in an index's state.
_KEYS = {
    "measure": "measure",
    "rows": "rows",
    "ids": "ids",
    "next_id": "issued",
    "algorithm": "algorithm",
    "n_jobs": "n_jobs",
    "holds_boxes": "holds_boxes",
}


def _split(index: Index) -> Fields:
    state = index.__getstate__()
    return {field: state[key] for field, key in _KEYS.items()}


def _join(kind: type[Index], **fields: Any) -> Index:
    """A file names no device, so that it opens on any machine."""
    index, state = object.__new__(kind), {_KEYS[field]: value for field, value in fields.items()}
    check_device(chosen_device(), state["algorithm"])
    index.__setstate__(state | {"owns_rows": True, "device": chosen_device()})
    return index


FORMS = (
    *saving.FORMS,
    Form("index", Index, _split, partial(_join, Index)),
    Form("index.fixed", FixedIndex, _split, partial(_join, FixedIndex)),
)
