"""`nearkin recommend`: items for users, similar items, predicted ratings, and how good they are."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from nearkin.cli.columns import Column, computed, copied
from nearkin.cli.destinations import check_apart
from nearkin.cli.inputs import check_one_pipe, read_file, with_rows
from nearkin.cli.notes import counted, listed, note
from nearkin.cli.options import Output, Reading
from nearkin.cli.output import check_output, number_format, to_terminal, write_result
from nearkin.cli.recommend_options import Fitting, Question, Titles
from nearkin.cli.saved import check_model_path, is_saved, refuse_settled
from nearkin.learning.recommending.recommender import Recommender
from nearkin.learning.recommending.results import Recommendations
from nearkin.learning.recommending.roles import named_as
from nearkin.learning.recommending.scoring import Scores
from nearkin.loading import load
from nearkin.tables import Table, as_table
from nearkin.tables.names import match_names

Result = tuple[list[Column], int]

_OUR_WORDS = ("source", "reason")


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
    check_one_pipe([file, *others])
    if save:
        check_model_path(save, others if is_saved(file) else [file, *others], "--save")
        check_apart(save, "--save", output.path)
    model = _loaded(file, fitting) if is_saved(file) else _fitted(file, reading, fitting)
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
    table, before = with_rows(_read_pairs(file, reading, model.columns_.values()), file), len(model)
    model.partial_fit(table)
    pairs = counted(len(model) - before, "new pair")
    note(f"Read {counted(len(table), 'row')}, with {pairs} of user and item.")


def _read_pairs(file: Path, reading: Reading, expected: Iterable[Any]) -> Table:
    """Rows of a user and an item. Where all are words, only its names can show that a line is a header."""
    table = read_file(file, reading)
    names = list(table.names)
    if reading.header is not None or not table.named or {"numeric", "date"} & set(table.kinds.values()):
        return table
    is_expected = any(at is not None for at in match_names(list(filter(None, expected)), names))
    if is_expected or any(named_as(role, [name]) for role in ("user", "item", "title") for name in names):
        return table
    raise ValueError(
        f"The first line of {file} ({listed(names)}) could be the header or the first row. Say which with "
        "--header or --no-header, or start the file with a line that names the user and the item."
    )


def _loaded(path: Path, fitting: Fitting) -> Recommender:
    if not isinstance(model := load(path), Recommender):
        raise ValueError(f"{path} is a saved model, but no recommender. Make one with `recommend --save`.")
    refuse_settled(vars(fitting), path)
    return model


def _fitted(file: Path, reading: Reading, fitting: Fitting) -> Recommender:
    ratings = with_rows(_read_pairs(file, reading, [fitting.user_column, fitting.item_column]), file)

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
    names = model.columns_.values()
    if question.predict:
        pairs = _read_pairs(question.predict, reading, names)
        predicted = computed("predicted_rating", model.predict(pairs), number_format(output))
        return [*copied(pairs, pairs.names, np.arange(len(pairs))), predicted], len(pairs)
    if question.evaluate or question.held_out:
        held_out = _read_pairs(question.held_out, reading, names) if question.held_out else None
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
    shown = {name: lists[name] for name in lists.names if name not in hidden}
    table = as_table({name: cells for name, cells in shown.items() if name not in _OUR_WORDS})
    theirs = dict(zip(table.names, copied(table, table.names, np.arange(len(table))), strict=True))
    columns = {name: theirs.get(name) or computed(name, cells) for name, cells in shown.items()}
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
