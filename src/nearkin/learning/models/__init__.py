"""One interface over a learned distance and a given one, with no scikit-learn: what the commands work with.

`examples` splits a table into rows and a target, `base` is the interface, and `plain` and `learned` are its
two forms. The second loads SciPy, so it is imported only when it is chosen.
"""

from nearkin.learning.models.base import Answers, Model
from nearkin.learning.models.examples import Examples, Task
from nearkin.learning.models.fitting import fit_model, of_examples, tuning_steps

__all__ = ["Answers", "Examples", "Model", "Task", "fit_model", "of_examples", "tuning_steps"]
