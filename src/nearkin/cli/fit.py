"""`nearkin fit` and `nearkin add`: a model in a file, and more rows for it."""

from pathlib import Path

from nearkin.cli.inputs import read_file, with_rows
from nearkin.cli.notes import counted, note, progress_bar
from nearkin.cli.options import Goal, Reading, Source
from nearkin.cli.saved import as_model, check_model_path, is_recommender, is_saved
from nearkin.cli.training import describe_model, read_examples
from nearkin.learning.models import Model, tuning_steps
from nearkin.loading import load


def fit_file(source: Source, goal: Goal, path: Path) -> None:
    """Save a model of the source's target."""
    check_model_path(path, [source.file])
    examples, settings = read_examples(source, goal)
    with progress_bar("Fitting", tuning_steps(settings.k, len(examples.rows))) as progress:
        model = settings.fit_all(examples, progress)
    model.save(path)
    describe_model(model, examples, was_tuned=settings.k is None)
    note(f"Saved {counted(len(model), 'row')} in {path}.")


def add_file(path: Path, rows: Path, reading: Reading, destination: Path | None) -> None:
    """Save a model with more rows, in its own place unless another is given."""
    destination = destination or path
    before = path.stat()
    if not is_saved(path):
        raise ValueError(f"{path} is not a saved model. Give the model first, and then the new rows.")
    check_model_path(destination, [rows])
    if is_recommender(model := load(path)):
        from nearkin.cli.recommend import add_ratings

        add_ratings(model, rows, reading)
        unit = model.feedback_.removesuffix("s")
    else:
        model, unit = _extended(as_model(model, path), rows, reading), "row"
    now = path.stat()
    if (now.st_ino, now.st_mtime_ns) != (before.st_ino, before.st_mtime_ns):
        raise ValueError(f"{path} was changed meanwhile, so nothing was added. Run the command again.")
    model.save(destination)
    note(f"Saved {counted(len(model), unit)} in {destination}.")


def _extended(model: Model, rows: Path, reading: Reading) -> Model:
    table = with_rows(read_file(rows, reading, like=model.whole_schema), rows)
    larger = model.extended(table)
    first, n_added = len(model.roster.present), len(larger) - len(model)
    note(f"Added {counted(n_added, 'row')}, numbered from {first:,}.")
    if n_added < len(table):
        note(f"Left out {counted(len(table) - n_added, 'row')} with no {model.target_name}.")
    if model.classes_ is not None and larger.classes_ is not None:
        for new in larger.classes_[len(model.classes_) :]:
            note(f"{new!r} is a new class of {model.target_name}.")
    return larger
