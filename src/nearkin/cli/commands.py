"""The commands, as `--help` shows them. Each imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Exit, Option, Typer

from nearkin import __version__
from nearkin.cli.options import Goal, Output, Source, with_option_groups

app = Typer(
    add_completion=False,
    rich_markup_mode=None,  # Rich's panels show every flag as if it took a <bool>.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nearkin {__version__}")
        raise Exit


@app.callback()
def nearkin(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the rows most like a given row in any table, and predict from them.

    A terminal gets a table, and a pipe or -o gets CSV. Notes go to standard error.
    """


@app.command(epilog="Example: nearkin neighbors customers.csv --row 0 -k 3")
@with_option_groups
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
    output: Output = None,
    source: Source,
) -> None:
    """List the rows most like a given row."""
    if (row is None) == (query is None):
        raise BadParameter("give either --row N or --query FILE")
    from nearkin.cli.neighbors import list_neighbors

    list_neighbors(source, row, query, k, output)


@app.command(epilog="Example: nearkin predict customers.csv --target Churn --query new.csv -o churn.csv")
@with_option_groups
def predict(
    *,
    goal: Goal,
    query: Annotated[Path, Option(metavar="FILE", help="The rows to predict.")],
    output: Output = None,
    source: Source,
) -> None:
    """Predict a column for new rows from their nearest rows."""
    from nearkin.cli.predict import predict_file

    predict_file(source, goal, query, output)


@app.command(epilog="Example: nearkin evaluate customers.csv --target Churn")
@with_option_groups
def evaluate(
    *,
    goal: Goal,
    seed: Annotated[int, Option(metavar="N", min=0, help="Chooses which rows are held out together.")] = 0,
    output: Output = None,
    source: Source,
) -> None:
    """Score predictions on held-out rows, beside a baseline."""
    from nearkin.cli.evaluate import evaluate_file

    evaluate_file(source, goal, seed, output)
