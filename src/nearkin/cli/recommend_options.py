"""The options of `nearkin recommend`, apart from its work so that `--help` stays quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from click import BadParameter

from nearkin.cli.parameters import Option


@dataclass(frozen=True)
class Question:
    """What is asked of a recommender. With nothing, it is every user's top items."""

    user: Annotated[
        list[str] | None, Option(metavar="ID", help="Recommend to this user, not to all. Repeatable.")
    ] = None
    like: Annotated[
        list[str] | None,
        Option(metavar="ITEM", help="Recommend to someone new who likes this id or title. Repeatable."),
    ] = None
    similar_to: Annotated[
        list[str] | None, Option(metavar="ITEM", help="List the items most like this one. Repeatable.")
    ] = None
    predict: Annotated[
        Path | None, Option(metavar="FILE", help="Predict a rating for each user and item in this file.")
    ] = None
    evaluate: Annotated[
        bool, Option("--evaluate", help="Score on each user's last fifth, beside popularity.")
    ] = False
    held_out: Annotated[
        Path | None, Option(metavar="FILE", help="Score on these other ratings, beside popularity.")
    ] = None
    n: Annotated[int, Option("-n", metavar="N", min=1, help="How many items to list.")] = 10

    def __post_init__(self) -> None:
        if len(self.asked) > 1:
            raise BadParameter(f"give only one of {' and '.join(self.asked)}")

    @property
    def asked(self) -> list[str]:
        given = vars(self) | {"n": None, "evaluate": self.evaluate and not self.held_out}
        return [f"--{name.replace('_', '-')}" for name, value in given.items() if value]


@dataclass(frozen=True)
class Fitting:
    """What the ratings leave open, which a saved recommender has settled."""

    user_column: Annotated[str | None, Option(metavar="COL", help="By default, found by name or order.")] = (
        None
    )
    item_column: Annotated[str | None, Option(metavar="COL", help="Likewise.")] = None
    rating_column: Annotated[
        str | None, Option(metavar="COL", help="Ratings or counts, or 'none' if every row is a like.")
    ] = None
    time_column: Annotated[
        str | None, Option(metavar="COL", help="Recent likes count for more, unless this is 'none'.")
    ] = None
    feedback: Annotated[
        Literal["ratings", "counts"] | None,
        Option(metavar="NAME", help="ratings, or counts of plays or purchases. By default, guessed."),
    ] = None
    min_like: Annotated[
        float | None, Option(metavar="X", help="The lowest rating that is a like. By default, 4 stars of 5.")
    ] = None
    k: Annotated[
        int | None, Option("-k", metavar="N", min=1, help="How many items a like votes for. By default, 100.")
    ] = None


@dataclass(frozen=True)
class Titles:
    """Where the items' titles are."""

    items: Annotated[Path | None, Option(metavar="FILE", help="A table of the items' ids and titles.")] = None
    title_column: Annotated[str | None, Option(metavar="COL", help="Its column of titles.")] = None
