"""The options that spread a command's jobs over processes and machines."""

from typing import Annotated

from procam.cli.options import option
from procam.workers import Shard, Workers

WorkerCount = Annotated[
    int | None,
    option("N", "Local processes.", "one for each core or GPU, as far as the memory goes"),
]
ShardText = Annotated[
    str | None, option("I/N", "Do share I of N, in a job array with one --out for all.")
]
Scheduler = Annotated[
    str | None, option("ADDRESS", "Run on this Dask cluster, whose workers must see --out.")
]


def chosen_workers(count: int | None, shard: str | None, scheduler: str | None) -> Workers:
    return Workers(count, Shard() if shard is None else Shard.parse(shard), scheduler)
