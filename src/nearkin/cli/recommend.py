"""`nearkin recommend`: items for users, similar items, predicted ratings, and how good they are."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nearkin.cli.columns import Column, computed, copied
from nearkin.cli.inputs import read_file
from nearkin.cli.notes import counted, listed, note
from nearkin.cli.options import Output, Reading
from nearkin.cli.output import check_output, number_format, to_terminal, write_result
from nearkin.cli.recommend_options import Fitting, Question, Titles
from nearkin.cli.saved import check_model_path, is_saved, refuse_settled
from nearkin.learning.recommending.recommender import Recommender
from nearkin.learning.recommending.results import Recommendations
from nearkin.learning.recommending.scoring import Scores
from nearkin.loading import load
from nearkin.tables import Table, as_table

Result = tuple[list[Column], int]

_COLUMN = re.compile(
    r"""(?:(?<=[Pp]ass |with )|(?<= or ))(user|item|rating|time|title)=(?:(False)|(['"])(.*?)\3)?"""
)
_FEEDBACK = re.compile(r"\bfeedback='(ratings|counts)'")


def recommend_from_file(
    file: Path,
    reading: Reading,
    fitting: Fitting,
    titles: Titles,
    question: Question,
    save: Path | None,
    output: Output,
) -> None:
    """Answer the question. With `save` and no question or output, only save."""
    others = [titles.items, question.predict, question.held_out]
    check_output(output, [file, *others])
    if [str(path) for path in (file, *others)].count("-") > 1:
        raise ValueError("Standard input can be only one of the tables. Save the others to files.")
    if save:
        _check_model_path(save, others if is_saved(file) else [file, *others], output)
    with _in_option_terms():
        model = _loaded(file, fitting) if is_saved(file) else _fitted(read_file(file, reading), fitting)
        if titles.items:
            model.title = titles.title_column or model.title
            model.partial_fit(items=read_file(titles.items, reading))
        if save or not is_saved(file):
            for line in repr(model).splitlines():
                note(f"{line.strip()}.")
        is_asked = question.asked or not save or output != Output()
        result = _answer(model, question, reading, output) if is_asked else None
    if save:
        model.save(save)
        note(f"Saved the recommender in {save}.")
    if result:
        write_result(*result, output)


def add_ratings(model: Recommender, file: Path, reading: Reading) -> None:
    """Give a recommender the ratings in a file."""
    table, before = read_file(file, reading), len(model)
    with _in_option_terms():
        model.partial_fit(table)
    pairs = counted(len(model) - before, "new pair")
    note(f"Read {counted(len(table), 'row')}, with {pairs} of user and item.")


def _check_model_path(path: Path, inputs: list[Path | None], output: Output) -> None:
    check_model_path(path, inputs, "--save")
    if output.path and output.path.expanduser().resolve() == path.expanduser().resolve():
        raise ValueError(f"--save and -o both name {path}. Give each a file of its own.")


def _loaded(path: Path, fitting: Fitting) -> Recommender:
    if not isinstance(model := load(path), Recommender):
        raise ValueError(f"{path} is a saved model, but no recommender. Make one with `recommend --save`.")
    refuse_settled(vars(fitting), path)
    return model


def _fitted(ratings: Table, fitting: Fitting) -> Recommender:
    def column(name: str | None) -> Any:
        return False if name == "none" and name not in ratings else name

    settings: dict[str, Any] = {
        "n_neighbors": fitting.k,
        "min_like": fitting.min_like,
        "feedback": fitting.feedback,
        "user": fitting.user_column,
        "item": fitting.item_column,
        "rating": column(fitting.rating_column),
        "time": column(fitting.time_column),
    }
    return Recommender(**{name: value for name, value in settings.items() if value is not None}).fit(ratings)


def _answer(model: Recommender, question: Question, reading: Reading, output: Output) -> Result:
    if question.predict:
        pairs = read_file(question.predict, reading)
        predicted = computed("predicted_rating", model.predict(pairs), number_format(output))
        return [*copied(pairs, pairs.names, np.arange(len(pairs))), predicted], len(pairs)
    if question.evaluate or question.held_out:
        held_out = read_file(question.held_out, reading) if question.held_out else None
        return _scores(model.evaluate(held_out, question.n), output)
    if question.similar_to:
        lists = model.similar(question.similar_to, question.n)
    elif question.like:
        lists = model.recommend_for(question.like, question.n)
    else:
        lists = model.recommend(question.user, question.n)
        if strangers := [user for user in question.user or () if user not in model]:
            note(f"Only popular items can be given to {listed(strangers)}, who rated nothing.")
    if not len(lists):
        note("No item is alike, or none that was liked is left unseen.")
    return _lists(lists, output)


def _lists(lists: Recommendations, output: Output) -> Result:
    # The reason says in words what the other two say for programs.
    hidden = ("because", "source") if to_terminal(output) else ("because",)
    table = as_table({name: cells for name, cells in lists.columns.items() if name not in hidden})
    columns = dict(zip(table.names, copied(table, table.names, np.arange(len(table))), strict=True))
    if to_terminal(output):
        columns["score"] = computed("score", lists["score"], number_format(output))
    return list(columns.values()), len(lists)


def _scores(scores: Scores, output: Output) -> Result:
    lines = [(f"recall@{scores.n}", scores.recall, "popularity", scores.popular_recall)]
    over = f"Recall is over {counted(scores.users, 'user')} with a held-out like"
    if scores.rmse is not None and scores.usual_rmse is not None:
        lines.append(("rmse", scores.rmse, "user and item means", scores.usual_rmse))
        over += f", and RMSE over {counted(scores.ratings, 'rating')}"
    note(f"{over}.")
    names, spell = ("measure", "score", "baseline", "baseline_score"), number_format(output)
    cells = map(np.array, zip(*lines, strict=True))
    return list(map(computed, names, cells, (str, spell, str, spell))), len(lines)


@contextmanager
def _in_option_terms() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(_reworded(str(error))) from error


def _reworded(message: str) -> str:
    """A message whose remedies are options.

    >>> _reworded("Choose with user=. If so, pass rating='My stars' or feedback='counts'.")
    "Choose with --user-column. If so, pass --rating-column 'My stars' or --feedback counts."
    """

    def option(match: re.Match[str]) -> str:
        value = "none" if match[2] else match[4]
        return f"--{match[1]}-column" + (f" {shlex.quote(value)}" if value else "")

    return _FEEDBACK.sub(r"--feedback \1", _COLUMN.sub(option, message))
