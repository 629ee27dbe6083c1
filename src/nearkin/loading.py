"""Opening whatever an index's or a model's `save` wrote."""

from pathlib import Path
from typing import Any

from nearkin.saving import Document, FilePath, Functions


def load(path: FilePath, *, functions: Functions | None = None) -> Any:
    """The index or model that was saved to `path`, by this release or any earlier one.

    Nothing that the file names is imported or run. A truncated, damaged, foreign or newer file is a
    ValueError that says which.

    Parameters
    ----------
    functions
        Your own functions, by name, if the object used any as a measure, a weighting or a score.

    >>> import tempfile
    >>> import nearkin as nk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     nk.Index([[0], [3], [5]]).save(f"{folder}/points.nk")
    ...     nk.load(f"{folder}/points.nk").query([[1]], k=1)
    (array([[1.]]), array([[0]]))
    """
    with Path(path).open("rb") as file:
        document = Document.read(file, repr(str(path)))
    if document.tag.startswith("model."):  # only these need scikit-learn
        from nearkin.learning.saving import FORMS
    else:
        from nearkin.search.saving import FORMS
    return document.build(FORMS, functions)
