"""The saved forms of what estimators and models are made of. None of it needs scikit-learn."""

from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.choosing import Choice, Recipe
from nearkin.learning.auto.comparables import Learned
from nearkin.learning.auto.conformal import Calibration
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.scale import Scale
from nearkin.learning.auto.spaces import Space
from nearkin.learning.auto.texts import Text
from nearkin.learning.auto.votes import Vote
from nearkin.learning.auto.words import WordEffects
from nearkin.learning.roster import Roster
from nearkin.learning.targets import Target
from nearkin.saving import by_attributes
from nearkin.search import saving

FORMS = (
    *saving.FORMS,
    by_attributes("roster", Roster, "ids targets weights present", rows="index", has_few_rows="is_hasty"),
    by_attributes("target", Target, "values classes"),
    by_attributes("auto.rows", Precedents, "schema tables codes")._replace(join=Precedents.of),
    by_attributes("auto.learned", Learned, "basis scale choice calibration rows strays"),
    by_attributes("auto.basis", Basis, "marks starts is_amount"),
    by_attributes("auto.scale", Scale, "classes centre unit", fitted_classes="fitted"),
    by_attributes("auto.choice", Choice, "recipe space vote effects importances losses texts"),
    by_attributes("auto.recipe", Recipe, "name effects plain texts"),
    by_attributes("auto.text", Text, "column vocabulary effects axes cosine"),
    by_attributes("auto.words", WordEffects, "words effects"),
    by_attributes("auto.space", Space, "columns spreads positions"),
    by_attributes("auto.vote", Vote, "k weights adjustment model_share"),
    by_attributes("auto.calibration", Calibration, "misses least_scale"),
)
