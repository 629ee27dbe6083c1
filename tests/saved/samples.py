"""Files that past releases saved, with the answers that they gave. Each archive is kept unchanged for good.

When a release can save something new, add an archive: `python -m tests.saved.samples NAME`.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.saved.cases import CASES, answers

FOLDER = Path(__file__).parent


def each_sample():
    """The saved file of each case in each archive. Its answers lie beside it."""
    archives = map(zipfile.Path, sorted(FOLDER.glob("*.zip")))
    return [file for archive in archives for file in archive.iterdir() if file.suffix == ".nk"]


def write_archive(name):
    """Of the cases that no archive has yet."""
    new = CASES.keys() - {sample.stem for sample in each_sample()}
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(FOLDER / f"{name}.zip", "x", zipfile.ZIP_DEFLATED) as archive,
    ):
        for case_name in sorted(new):
            case = CASES[case_name]
            subject, file = case.make(), Path(folder, f"{case_name}.nk")
            subject.save(file)
            archive.write(file, file.name)
            archive.writestr(f"{case_name}.json", json.dumps(answers(subject, case)))


if __name__ == "__main__":
    write_archive(sys.argv[1])
