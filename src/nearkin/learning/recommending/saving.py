"""The saved form of a recommender: its settings, ratings and titles. Similarities are worked out again."""

from nearkin.learning.recommending.ids import Ids
from nearkin.learning.recommending.ratings import Ratings
from nearkin.learning.recommending.recommender import Recommender
from nearkin.learning.recommending.roles import Columns
from nearkin.learning.recommending.tastes import Tastes
from nearkin.saving import Form, by_attributes
from nearkin.saving.forms import Fields


def _split(model: Recommender) -> Fields:
    parameters = {name: value for name, value in vars(model).items() if not name.startswith("_")}
    return {"parameters": parameters, "tastes": model._tastes}


def _join(parameters: Fields, tastes: Tastes) -> Recommender:
    model = Recommender(**parameters)
    model._tastes = tastes
    return model


FORMS = (
    Form("recommender", Recommender, _split, _join),
    by_attributes("recommender.tastes", Tastes, "ratings columns feedback min_like n_neighbors titles"),
    by_attributes("recommender.ratings", Ratings, "user_ids item_ids users items values times"),
    by_attributes("recommender.columns", Columns, "user item rating time"),
    by_attributes("recommender.ids", Ids, "values"),
)
