"""A failure here means that users' files no longer open as they were. Mend the form, and never the sample."""

import json
import re

import pytest

import nearkin as nk
from nearkin.saving import values
from tests.saved.cases import CASES, FORMS, FUNCTIONS, answers
from tests.saved.samples import each_sample


def nearly(text):
    """Sines, exponentials and BLAS differ in their last bits between platforms."""
    return pytest.approx(float(text), rel=1e-11, abs=1e-13, nan_ok=True)


@pytest.mark.parametrize("sample", each_sample(), ids=lambda file: f"{file.parent.filename.stem}-{file.stem}")
def test_an_old_file_gives_its_old_answers(sample, tmp_path):
    (tmp_path / "old.nk").write_bytes(sample.read_bytes())
    found = answers(nk.load(tmp_path / "old.nk", functions=FUNCTIONS), CASES[sample.stem])
    expected = (sample.parent / f"{sample.stem}.json").read_text()
    assert found == json.loads(expected, parse_float=nearly, parse_constant=nearly)


def test_every_form_is_in_a_sample():
    manifests = b"".join(sample.read_bytes() for sample in each_sample()).decode("latin-1")
    assert {form.tag for form in (*values.FORMS, *FORMS)} <= set(re.findall(r'"is":"([^"]+)"', manifests))
