import io
import pickle
import sys

import numpy as np
import pytest

import nearkin as nk
from nearkin.saving import Document, container
from tests.saved.cases import NUMBERS


@pytest.fixture
def path(tmp_path):
    nk.Index(NUMBERS).save(tmp_path / "index.nk")
    return tmp_path / "index.nk"


def assert_refused(path, content, problem):
    path.unlink()  # some file systems flush a file that is overwritten
    path.write_bytes(content)
    with pytest.raises(ValueError, match=rf"index\.nk' {problem}"):
        nk.load(path)


def test_a_file_cut_at_any_length_is_truncated(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        assert_refused(path, whole[:length], "is truncated")


def test_a_bit_flipped_in_any_byte_is_damage(path):
    whole = path.read_bytes()
    for at in range(len(whole)):
        assert_refused(path, whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :], "is damaged")


def test_bytes_after_the_end_are_damage(path):
    assert_refused(path, path.read_bytes() + b"\0", "is damaged")


def test_damage_in_any_block_of_a_large_file_is_found(path):
    nk.Index(np.ones((500_000, 2))).save(path)
    whole = path.read_bytes()
    for at in np.linspace(1000, len(whole) - 1, 9, dtype=int):
        assert_refused(path, whole[:at] + b"!" + whole[at + 1 :], "is damaged: its arrays")


@pytest.mark.parametrize(
    "content",
    [b"a", b"age,town\n31,Cork\n" * 9, bytes(4096), b"\x89PNG\r\n\x1a\n", pickle.dumps(NUMBERS)],
    ids=len,
)
def test_a_file_of_another_kind_is_foreign(path, content):
    assert_refused(path, content, "is not a nearkin file")


def test_a_later_format_is_newer(path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(container, "VERSION", container.VERSION + 1)
        nk.Index(NUMBERS).save(path)
    assert_refused(path, path.read_bytes(), "is from a newer nearkin.*Upgrade")


def file_holding(root, arrays=()):
    file = io.BytesIO()
    Document(root, [], list(arrays)).write(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "root",
    [
        {"is": "this.s"},
        {"is": "function", "name": "this.s"},
        {"is": "measure.cosine", "later_setting": 1},
        {"is": "array", "number": 3},
        {"no": "tag"},
    ],
    ids=str,
)
def test_an_unknown_tag_or_field_is_refused_and_never_imported(path, root):
    assert_refused(path, file_holding(root), "is whole, but this release cannot rebuild")
    assert "this" not in sys.modules


def test_an_array_of_a_type_that_is_never_saved_is_refused(path):
    assert_refused(path, file_holding(None, [np.zeros(2, "V8")]), "is damaged: its manifest makes no sense")


def test_a_missing_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        nk.load(tmp_path / "absent.nk")
