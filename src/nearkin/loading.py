"""Opening whatever an index's or a model's `save` wrote."""

from typing import Any

from nearkin.saving import Document, FilePath, Functions, resolved


def load(
    path: FilePath,
    *,
    functions: Functions | None = None,
    cache_bytes: int | None = None,
    device: str | None = None,
) -> Any:
    """The index or model that was saved to `path`, by this release or any earlier one.

    Nothing that the file names is imported or run. A truncated, damaged, foreign or newer file is a
    ValueError that says which.

    Parameters
    ----------
    functions
        Your own functions, by name, if the object used any as a measure, a weighting or a score.
    cache_bytes
        For a K-D-B tree, which is opened and not read: the size of its cache, in place of the saved one.
    device
        "cuda" to search with a GPU. A file does not record the device that it was made with.

    >>> import tempfile
    >>> import nearkin as nk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     nk.Index([[0], [3], [5]]).save(f"{folder}/points.nk")
    ...     nk.load(f"{folder}/points.nk").query([[1]], k=1)
    (array([[1.]]), array([[0]]))
    """
    from nearkin.search.devices import check_device, chosen_device, on_device
    from nearkin.search.trees.kdb.database import is_database

    device = chosen_device() if device is None else device
    if is_database(source := resolved(path)):
        check_device(device, "kdb_tree")
        return _open_tree(source, cache_bytes)
    with source.open("rb") as file:
        document = Document.read(file, repr(str(path)))
    if document.tag.startswith("model."):  # only these need scikit-learn
        from nearkin.learning.estimators.saving import FORMS
    elif document.tag.startswith("fitted."):
        from nearkin.learning.models.saving import FORMS
    elif document.tag == "recommender":
        from nearkin.learning.recommending.saving import FORMS
    else:
        from nearkin.search.saving import FORMS
    with on_device(device):
        return document.build(FORMS, functions)


def _open_tree(path: FilePath, cache_bytes: int | None) -> Any:
    from nearkin.search.index import Index
    from nearkin.search.opening import disk_state
    from nearkin.search.trees.kdb.store import KdbStore

    store, index = KdbStore(path, cache_bytes), object.__new__(Index)
    index.__setstate__(disk_state(store, store.settings.n_jobs))
    return index
