"""The report: one HTML file that needs no network and runs no script."""

import errno
import os
from collections import Counter

import jinja2

from nearkin import __version__
from nearkin.learning.judging.scores import LOWER_IS_BETTER
from nearkin.learning.models.plain import PlainModel
from nearkin.learning.sheets import on_one_line
from nearkin.report import figures, words
from nearkin.report.cases import explained_cases
from nearkin.report.evaluation import Evaluation
from nearkin.report.verdict import meanings, verdict_on
from nearkin.saving import FilePath
from nearkin.saving.replacing import replacing, resolved


def check_page_name(path: FilePath) -> None:
    """Refuse to replace any file but a page, since it might be the data."""
    file = resolved(path)
    if file.is_file() and file.suffix.lower() not in (".html", ".htm"):
        raise OSError(
            errno.EEXIST, "A report replaces only an .html file. Give another name", os.fspath(path)
        )


def save_page(evaluation: Evaluation, path: FilePath, source: str) -> None:
    check_page_name(path)
    page = render_page(evaluation, source)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def render_page(evaluation: Evaluation, source: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nearkin.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        text=on_one_line, column=words.column, percent=words.percent, thousands="{:,}".format
    )
    model = evaluation.models[0]
    return environment.get_template("page.html").render(
        evaluation=evaluation,
        source=source,
        verdict=verdict_on(evaluation),
        meanings=meanings(evaluation),
        spell_score=words.score,
        lower_is_better=LOWER_IS_BETTER,
        results=list(figures.pictures_of_results(evaluation)),
        workings=list(figures.pictures_of_model(evaluation)),
        cases=explained_cases(evaluation),
        kinds=Counter(spec.kind for spec in model.schema.used).most_common(),
        measure=model.measure.name if isinstance(model, PlainModel) else None,
        version=__version__,
    )
