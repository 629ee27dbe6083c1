"""A table's whole evaluation, and the page that shows it.

`evaluation` fits the folds and holds what they give. `page` fills a template with the words of `verdict`,
the pictures of `figures` and the explained rows of `cases`. Only a page loads Jinja2 and Matplotlib.
"""

from nearkin.report.evaluation import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
