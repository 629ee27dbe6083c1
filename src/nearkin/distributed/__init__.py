"""The same exact answers on a Dask cluster, for tables that outgrow one machine.

`parts` cuts a table up, `tallies` and `fitting` give every part one measure, `shards` indexes each, and
`rounds` takes blocks of queries round them. Dask schedules, moves data and retries.
"""

from importlib.util import find_spec

if not all(map(find_spec, ("dask", "distributed", "pandas"))):
    raise ModuleNotFoundError(
        'Dask is not installed. In the folder of nearkin\'s source, run: pip install ".[dask]"', name="dask"
    )

from nearkin.distributed.index import ShardedIndex
from nearkin.distributed.models import ShardedModel
from nearkin.distributed.scoring import predict, predict_proba

__all__ = ["ShardedIndex", "ShardedModel", "predict", "predict_proba"]
