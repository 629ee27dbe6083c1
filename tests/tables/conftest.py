import pytest

from nearkin.tables import read_table, reading, scanning


@pytest.fixture(params=["plain", "bulk"])
def scan(request, monkeypatch):
    """Runs a test twice: as a small file is read, and with the shortcuts that a large one takes."""
    if request.param == "bulk":
        monkeypatch.setattr(reading, "BULK_BYTES", 0)
        monkeypatch.setattr(scanning, "BULK_BYTES", 0)
        monkeypatch.setattr(scanning, "_HEAD_ROWS", 6)


@pytest.fixture
def read(tmp_path):
    """`read_table` on a file that holds the given text or bytes."""

    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read
