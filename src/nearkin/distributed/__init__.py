"""The same exact answers on a Dask cluster, for tables that outgrow one machine.

`parts` cuts a table up, `tallies` and `fitting` give every part one measure, `shards` indexes each, and
`rounds` takes blocks of queries round them. Dask schedules, moves data and retries.
"""

from importlib.util import find_spec

if not all(map(find_spec, ("dask", "distributed", "pandas"))):
    raise ModuleNotFoundError(
        'Dask is not installed. Run pip install "dask[array,dataframe,distributed]>=2026.1" and try again.',
        name="dask",
    )

from nearkin.distributed.index import ShardedIndex
from nearkin.distributed.models import ShardedModel
from nearkin.distributed.scoring import predict, predict_proba

__all__ = ["ShardedIndex", "ShardedModel", "predict", "predict_proba"]
