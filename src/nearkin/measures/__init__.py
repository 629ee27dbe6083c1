"""What "near" means. Each measure is stated once, as a float64 formula, beside the statistics it fits.

``metric=`` takes a measure's name, one of these objects, or the result of its ``fit``. A new measure
needs only its class, in the ``__all__`` of its file.
"""

from nearkin.measures.angles import *  # noqa: F403
from nearkin.measures.attributes import *  # noqa: F403
from nearkin.measures.base import LAWS as LAWS
from nearkin.measures.base import FittedMeasure as FittedMeasure
from nearkin.measures.base import Measure as Measure
from nearkin.measures.binary import *  # noqa: F403
from nearkin.measures.gower import *  # noqa: F403
from nearkin.measures.matching import *  # noqa: F403
from nearkin.measures.names import Metric as Metric
from nearkin.measures.names import by_name as by_name
from nearkin.measures.names import fit_metric as fit_metric
from nearkin.measures.norms import *  # noqa: F403
from nearkin.measures.own import *  # noqa: F403
from nearkin.measures.relative import *  # noqa: F403
from nearkin.measures.sized import *  # noqa: F403
from nearkin.measures.sphere import *  # noqa: F403
from nearkin.measures.standardized import *  # noqa: F403
from nearkin.measures.statistics import Statistics as Statistics
