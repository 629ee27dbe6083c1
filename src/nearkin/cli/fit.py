"""`nearkin fit` and `nearkin add`: a model in a file, and more rows for it."""

from pathlib import Path

from nearkin.cli.destinations import check_destination
from nearkin.cli.inputs import read_file
from nearkin.cli.notes import counted, note, progress_bar
from nearkin.cli.options import Goal, Reading, Source
from nearkin.cli.saved import as_model, is_saved
from nearkin.cli.training import describe_model, read_examples
from nearkin.learning.models import Model, tuning_steps
from nearkin.loading import load


def fit_file(source: Source, goal: Goal, path: Path) -> None:
    """Save a model of the source's target."""
    check_destination(path, [source.file])
    _refuse_to_replace_data(path)
    examples, settings = read_examples(source, goal)
    with progress_bar("Fitting", tuning_steps(settings.k, len(examples.rows))) as progress:
        model = settings.fit_all(examples, progress)
    model.save(path)
    describe_model(model, examples, was_tuned=settings.k is None)
    note(f"Saved {counted(len(model), 'row')} in {path}.")


def add_file(path: Path, rows: Path, reading: Reading, destination: Path | None) -> None:
    """Save a model with more rows, in its own place unless another is given."""
    destination = destination or path
    check_destination(destination, [rows])
    before = path.expanduser().stat()
    if not is_saved(path):
        raise ValueError(f"{path} is not a saved model. Give the model first, and then the new rows.")
    _refuse_to_replace_data(destination)
    model = _with_rows(as_model(load(path), path), rows, reading)
    now = path.expanduser().stat()
    if (now.st_ino, now.st_mtime_ns) != (before.st_ino, before.st_mtime_ns):
        raise ValueError(f"{path} was changed meanwhile, so nothing was added. Run the command again.")
    model.save(destination)
    note(f"Saved {counted(len(model), 'row')} in {destination}.")


def _with_rows(model: Model, rows: Path, reading: Reading) -> Model:
    table = read_file(rows, reading, like=model.whole_schema)
    if not len(table):
        raise ValueError(f"{rows} has a header but no rows.")
    larger = model.extended(table)
    first, n_added = len(model.roster.present), len(larger) - len(model)
    note(f"Added {counted(n_added, 'row')}, numbered from {first:,}.")
    if n_added < len(table):
        note(f"Left out {counted(len(table) - n_added, 'row')} with no {model.target_name}.")
    if model.classes_ is not None and larger.classes_ is not None:
        for new in larger.classes_[len(model.classes_) :]:
            note(f"{new!r} is a new class of {model.target_name}.")
    return larger


def _refuse_to_replace_data(path: Path) -> None:
    """-o names a result in the other commands, so a slip here could put a model in a table's place."""
    if path.expanduser().is_file() and path.expanduser().stat().st_size and not is_saved(path):
        raise ValueError(f"{path} exists, and is not a model. Give -o another name, such as model.nk.")
