"""The API page, from the code's signatures and docstrings. `python -m tests.manual.api` rewrites it."""

import inspect
import re
from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

from sklearn.base import BaseEstimator

import nearkin as nk
import nearkin.distributed
import nearkin.tables
from tests.manual.pages import PAGES

INTRODUCTION = """\
# API

Every public name, as it is spelled after `nearkin.`. Import `nearkin.tables` and `nearkin.distributed` before
you use them. `help(name)` gives more. What is neither here nor on the linked pages is internal.

`X` and `Q` are [any table](tables.md#input), and `metric` is [a measure or its name](measures.md).
`python -m tests.manual.api` writes this page from the code.
"""

SHARED_METHODS = """\
Their methods follow. All have scikit-learn's `get_params` and `set_params`, and the transformers its
`fit_transform`, `get_feature_names_out` and `set_output`. `FeatureSelector` also has its `get_support`."""

# Of these, users need only some members, and call no constructor.
PARTLY_PUBLIC = {
    "Table": "names shape kinds ignored labels take select drop with_kinds resolve",
    "Evaluation": "save_report",
    "IgnoredColumnWarning": "",
    "measures.Measure": "fit laws",
    "measures.FittedMeasure": "name kinds ignored",
}
INTERNAL = {"fit_metric", "of_checked", "inverse"}

# Members that are too plain for a docstring.
UNDOCUMENTED = {
    "Table.shape": "The numbers of rows and of columns",
    "FittedMeasure.name": "The measure's name",
    "Statistics.deviation": "Each column's standard deviation",
    "Statistics.maximum": "Each column's greatest value",
    "Statistics.mean": "Each column's mean",
    "Statistics.minimum": "Each column's least value",
    "Conversion.to_distance": "The distance for each similarity",
    "Conversion.to_similarity": "The similarity for each distance",
    "Recommender.users_": "The users' ids",
}


class Section(NamedTuple):
    title: str
    pages: str
    names: list[str]


def is_ours(value):
    return getattr(value, "__module__", "").startswith("nearkin.")


def names_in(module):
    return [
        f"{module}.{name}"
        for name, value in inspect.getmembers(getattr(nk, module), callable)
        if is_ours(value) and not name.startswith("_") and name not in INTERNAL
    ]


def public_names():
    top = [name for name in nk.__all__ if not inspect.ismodule(getattr(nk, name))]
    modules = [*(set(nk.__all__) - set(top)), "distributed"]
    return [*top, "tables.as_table", *(name for module in modules for name in names_in(module))]


def is_estimator(name):
    value = attrgetter(name)(nk)
    return inspect.isclass(value) and issubclass(value, BaseEstimator) and name != "Recommender"


SECTIONS = [
    Section("Tables", "tables", ["read_table", "tables.as_table", "Table", "IgnoredColumnWarning"]),
    Section(
        "Search",
        "search indexes rectangles disk saving",
        ["Index", "load", "distance", "similarity", "pairwise", "binary_counts", "check_laws"],
    ),
    Section("Measures", "measures own-measures", names_in("measures") + names_in("conversions")),
    Section(
        "Estimators",
        "estimators auto graphs imputation selection",
        sorted(filter(is_estimator, public_names())),
    ),
    Section("Recommendations", "recommendations", ["Recommender"]),
    Section(
        "Evaluation",
        "report",
        ["evaluate", "Evaluation", "find_leaks", "lift_table", "calibration_table", "confusion_table"],
    ),
    Section("Plots", "report", names_in("plots")),
    Section("Clusters", "clusters", names_in("distributed")),
]


def signature(value):
    """Without types. Of a property, nothing."""
    if not callable(value):
        return ""
    parameters = inspect.signature(value).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    text = str(inspect.Signature(bare)).replace("'", '"')
    return re.sub(r"<built-in function (\w+)>", r"\1", re.sub(r"<function .*?>", "...", text))


def summary(value):
    """The docstring's first sentence, as a table's cell."""
    paragraph = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split())
    sentence = re.split(r"(?<![ .])\.(?: |$)", paragraph)[0]
    return sentence.replace("``", "`").replace("|", r"\|")


def members(name):
    kind = attrgetter(name)(nk)
    if name in PARTLY_PUBLIC:
        names = PARTLY_PUBLIC[name].split()
    elif not inspect.isclass(kind) or issubclass(kind, nk.measures.Measure):
        names = []
    else:
        own = {member for base in filter(is_ours, kind.__mro__) for member in vars(base)}
        names = sorted(each for each in own - INTERNAL if not re.match(r"_|set_\w+_request", each))
    return {member: getattr(kind, member) for member in names}


def lines_for(name):
    value = attrgetter(name)(nk)
    yield f"| `{name}{'' if name in PARTLY_PUBLIC else signature(value)}` | {summary(value)} |"
    if not is_estimator(name):
        for member, its in members(name).items():
            full_name = f"{name.split('.')[-1]}.{member}"
            yield f"| `{full_name}{signature(its)}` | {summary(its) or UNDOCUMENTED[full_name]} |"


def shared_methods(names):
    owners = defaultdict(list)
    for name in names:
        for member, value in members(name).items():
            owners[member + signature(value)].append(f"`{name}`")
    yield from ["", SHARED_METHODS, "", "| Method | Of |", "|---|---|"]
    for method, its in sorted(owners.items()):
        yield f"| `{method}` | {'All' if len(its) == len(names) else ', '.join(its)} |"


def page():
    lines = INTRODUCTION.splitlines()
    for title, pages, names in SECTIONS:
        links = ", ".join(f"[{page.replace('-', ' ')}]({page}.md)" for page in pages.split())
        lines += ["", f"## {title}", "", f"See {links}.", "", "| Name | Summary |", "|---|---|"]
        lines += [line for name in names for line in lines_for(name)]
        if is_estimator(names[0]):
            lines += shared_methods(names)
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGES["api.md"].write_text(page(), encoding="utf-8")
