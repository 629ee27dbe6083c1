"""The saved forms of models."""

from nearkin.learning import saved_parts
from nearkin.learning.models.base import TargetColumn
from nearkin.learning.models.learned import LearnedModel
from nearkin.learning.models.plain import PlainModel
from nearkin.learning.tuning import Vote
from nearkin.saving import by_attributes

FORMS = (
    *saved_parts.FORMS,
    by_attributes("fitted.learned", LearnedModel, "roster target_column learned"),
    by_attributes("fitted.plain", PlainModel, "roster target_column vote tables"),
    by_attributes("fitted.target", TargetColumn, "position spec"),
    by_attributes("fitted.vote", Vote, "k weights"),
)
