"""The saved format, apart from what it holds. Each higher layer lists its forms in its own `saving.py`.

`forms` says how an object becomes named fields, `documents` turns those into JSON and arrays, `container`
lays them out with checksums, and `replacing` puts the file in place.
"""

from nearkin.saving.documents import Document, Functions
from nearkin.saving.forms import Form, by_attributes
from nearkin.saving.replacing import FilePath, replacing, resolved

__all__ = ["Document", "FilePath", "Form", "Functions", "by_attributes", "replacing", "resolved"]
