"""The commands, as `--help` shows them. Each imports its work only when it runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import click

from nearkin import __version__
from nearkin.cli.entry import INTERRUPTED
from nearkin.cli.options import (
    Device,
    Distance,
    Goal,
    Output,
    Positive,
    Reading,
    Scheduler,
    Source,
    Task,
    Votes,
)
from nearkin.cli.parameters import Argument, Command, Option
from nearkin.cli.recommend_options import Fitting, Question, Titles


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which they stand here."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Click would answer Ctrl-C with an empty line."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            return INTERRUPTED


def _completion(context: click.Context, option: click.Parameter, is_wanted: bool) -> None:
    if is_wanted and not context.resilient_parsing:
        from nearkin.cli.completion import install, script

        print((install if option.name == "install_completion" else script)(context.command))
        context.exit()


_completion_option = partial(click.option, is_flag=True, expose_value=False, callback=_completion)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="nearkin %(version)s")
@_completion_option("--install-completion", help="Set up completion in your shell.")
@_completion_option("--show-completion", help="Print the script for that, to set it up yourself.")
def app() -> None:
    """Find the rows most like a given row in any table, and predict from them.

    A terminal gets a table, and a pipe or -o gets CSV or JSON. Notes go to standard error.
    """


def _command(*examples: str) -> Callable[[Callable[..., None]], None]:
    # The backspace keeps the lines of a paragraph from being joined.
    epilog = "\b\nExamples:\n" + "\n".join(f"  nearkin {example}" for example in examples)
    return lambda function: app.add_command(Command(function, epilog))


def _cluster_command(name: str) -> Any:
    try:
        import_module("nearkin.distributed")
    except ModuleNotFoundError as error:
        error.msg = f"A Parquet folder, a huge file or --scheduler calls for a cluster. {error}"
        raise
    return import_module(f"nearkin.cli.cluster.{name}")


def _running_on(device: str) -> AbstractContextManager[None]:
    from nearkin.search import on_device

    return on_device(device)


def _wants_a_cluster(scheduler: str | None, files: list[Path | None], device: str) -> bool:
    from nearkin.cli.sizes import need_a_cluster

    is_wanted = bool(scheduler) or need_a_cluster(files)
    if is_wanted and device != "cpu":
        raise ValueError(
            "A Parquet folder, a huge file or --scheduler calls for a cluster, which uses no GPU. "
            "Leave out --device."
        )
    return is_wanted


@_command("describe customers.csv", "describe customers.csv --target Churn", "describe churn.nk")
def describe(
    *,
    target: Annotated[str | None, Option(metavar="COL", help="Also check this column as a target.")] = None,
    output: Output,
    source: Source,
) -> None:
    """Show the columns of a table or a saved model."""
    from nearkin.cli.describe import describe_file

    describe_file(source, target, output)


@_command("neighbors customers.csv --row 0 -k 3", "neighbors customers.csv --query new.csv -o alike.csv")
def neighbors(
    *,
    row: Annotated[
        int | None, Option(metavar="N", help="Find rows like this row of FILE. The first is 0.")
    ] = None,
    query: Annotated[
        Path | None, Option(metavar="FILE", help="Find rows like each row of this file.")
    ] = None,
    k: Annotated[
        int | None, Option("-k", metavar="N", help="How many neighbours to list. By default, 5.")
    ] = None,
    device: Device = "cpu",
    output: Output,
    scheduler: Scheduler = None,
    distance: Distance,
    source: Source,
) -> None:
    """List the rows most like a given row."""
    if (row is None) == (query is None):
        raise click.BadParameter("give either --row N or --query FILE")
    from nearkin.cli.output import check_output

    check_output(output, [source.file, query])
    if _wants_a_cluster(scheduler, [source.file, query], device):
        _cluster_command("neighbors").list_neighbors(source, distance, row, query, k, output, scheduler)
    else:
        from nearkin.cli.neighbors import list_neighbors

        with _running_on(device):
            list_neighbors(source, distance, row, query, k, output)


@_command(
    "predict customers.csv --target Churn --query new.csv -o churn.csv",
    "predict customers.csv --target Churn --rank",
    "predict churn.nk --query new.csv --explain",
)
def predict(
    *,
    query: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The rows to predict. By default, FILE's rows with no target, or else each without itself.",
        ),
    ] = None,
    rank: Annotated[
        bool, Option("--rank", help="Sort by the chance of the positive class, or by the number.")
    ] = False,
    positive: Positive = None,
    explain: Annotated[bool, Option("--explain", help="Show the neighbours behind each prediction.")] = False,
    device: Device = "cpu",
    output: Output,
    scheduler: Scheduler = None,
    goal: Goal,
    source: Source,
) -> None:
    """Predict a column, from a table or a saved model."""
    from nearkin.cli.output import check_output
    from nearkin.cli.predict import Wishes, predict_file

    check_output(output, [source.file, query])
    arguments = source, goal, query, Wishes(rank, positive, explain), output
    if _wants_a_cluster(scheduler, [source.file, query], device):
        _cluster_command("predict").predict_file(*arguments, scheduler)
    else:
        with _running_on(device):
            predict_file(*arguments)


@_command("evaluate customers.csv --target Churn", "evaluate houses.csv --target price --report price.html")
def evaluate(
    *,
    goal: Goal,
    positive: Positive = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Chooses which rows are held out together.")] = 0,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write an HTML page, with pictures, to show others.")
    ] = None,
    device: Device = "cpu",
    output: Output,
    source: Source,
) -> None:
    """Score predictions on held-out rows, beside a baseline."""
    from nearkin.cli.evaluate import evaluate_file

    with _running_on(device):
        evaluate_file(source, goal, positive, seed, report, output)


@_command("fit customers.csv --target Churn -o churn.nk", "fit houses.xlsx --target price -k 10 -o price.nk")
def fit(
    *,
    path: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Save the model in this file.")],
    goal: Goal,
    source: Source,
) -> None:
    """Save a model, to predict with later."""
    from nearkin.cli.fit import fit_file

    fit_file(source, goal, path)


@_command("add churn.nk january.csv", "add churn.nk january.csv -o newer.nk")
def add(
    *,
    model: Annotated[Path, Argument(metavar="MODEL", help="What `fit` or `recommend --save` wrote.")],
    file: Annotated[Path, Argument(metavar="FILE", help="The new rows, with their target, or new ratings.")],
    path: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Save here, and leave MODEL as it is.")
    ] = None,
    reading: Reading,
) -> None:
    """Add rows to a saved model."""
    from nearkin.cli.fit import add_file

    add_file(model, file, reading, path)


@_command("select customers.csv --target Churn", "select houses.xlsx --target price -n 5")
def select(
    *,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    task: Task = None,
    n_features: Annotated[
        int | None,
        Option("-n", metavar="N", min=1, help="How many columns to keep. By default, as many as help."),
    ] = None,
    direction: Annotated[
        Literal["forward", "backward", "exhaustive"],
        Option(
            metavar="NAME", help="forward adds columns, backward removes them, exhaustive tries all sets."
        ),
    ] = "forward",
    scoring: Annotated[
        Literal["knn", "merit"],
        Option(metavar="NAME", help="knn scores the neighbours' vote, and merit goes by correlations."),
    ] = "knn",
    k: Annotated[int | None, Option("-k", metavar="N", min=1, help="How many neighbours vote.")] = None,
    output: Output,
    source: Source,
) -> None:
    """Find the few columns that predict a target."""
    from nearkin.cli.select import select_columns

    select_columns(
        source,
        target,
        task,
        output,
        n_features=n_features,
        direction=direction,
        scoring=scoring,
        n_neighbors=k,
    )


@_command("distances cities.csv --label name --metric haversine", "distances customers.csv -o matrix.npy")
def distances(
    *,
    query: Annotated[
        Path | None, Option(metavar="FILE", help="Measure from these rows, instead of FILE's own.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COL", help="Name the rows by this column, instead of by number.")
    ] = None,
    device: Device = "cpu",
    output: Output,
    distance: Distance,
    source: Source,
) -> None:
    """Write the distance between each two rows."""
    from nearkin.cli.distances import write_distances

    with _running_on(device):
        write_distances(source, distance, query, label, output)


@_command("impute survey.csv -o whole.csv", "impute survey.csv --query late.csv -k 10")
def impute(
    *,
    query: Annotated[
        Path | None, Option(metavar="FILE", help="Fill this file's gaps, instead of FILE's own.")
    ] = None,
    k: Annotated[
        int | None, Option("-k", metavar="N", help="How many neighbours fill a gap. By default, 5.")
    ] = None,
    votes: Annotated[
        Votes, Option(metavar="NAME", help="uniform, distance (1/d) or distance_squared.")
    ] = "uniform",
    device: Device = "cpu",
    output: Output,
    distance: Distance,
    source: Source,
) -> None:
    """Fill each gap from the nearest rows that have a value there."""
    from nearkin.cli.impute import impute_file

    with _running_on(device):
        impute_file(source, distance, query, k, votes, output)


@_command(
    "recommend ratings.csv --items movies.csv --user 42",
    "recommend ratings.csv --items movies.csv --save films.nk",
    "recommend films.nk --like 'Toy Story' --like Jumanji -n 5",
    "recommend films.nk --similar-to 'The Matrix'",
    "recommend films.nk --predict pairs.csv -o stars.csv",
    "recommend ratings.csv --evaluate",
)
def recommend(
    *,
    file: Annotated[
        Path,
        Argument(
            metavar="FILE", help="Rows of a user, an item and perhaps a rating and a time, or a saved model."
        ),
    ],
    question: Question,
    titles: Titles,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Save the recommender in this file.")] = None,
    output: Output,
    fitting: Fitting,
    reading: Reading,
) -> None:
    """Recommend items, from what users have liked."""
    from nearkin.cli.recommend import recommend_from_file

    recommend_from_file(file, reading, fitting, titles, question, save, output)


@_command("warmup", "warmup gower cosine")
def warmup(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME]...",
            help="Measures, learned, text, select or recommend. By default those, gower and euclidean.",
        ),
    ] = None,
) -> None:
    """Compile now, so that no later run has to wait."""
    from nearkin.cli.warmup import warm_up

    warm_up(names)
