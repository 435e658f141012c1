"""Running many jobs: in this process, in local ones, or on a Dask cluster."""

from procam.workers.choice import Shard, Workers
from procam.workers.running import run_jobs
from procam.workers.task import Failure

__all__ = ["Failure", "Shard", "Workers", "run_jobs"]
