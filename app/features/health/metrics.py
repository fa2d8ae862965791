"""The gauges, read when Prometheus asks. Requests are counted in `app.runtime.http.observer`."""

import shutil
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import GaugeMetricFamily as Gauge
from sqlalchemy import func, select

from app.contracts.jobs import Status
from app.runtime.http.lanes import Lanes
from app.runtime.jobs.tables import Job
from app.runtime.store.store import Store
from app.runtime.store.tables import Process


class Gauges:
    def __init__(self, store: Store, lanes: Lanes) -> None:
        self.store = store
        self.lanes = lanes

    def collect(self) -> Iterator[Gauge]:
        with self.store.read() as db:
            counts = dict(db.execute(select(Job.status, func.count()).group_by(Job.status)).all())
        jobs = Gauge("herdcast_jobs", "Jobs in the database.", labels=["status"])
        for status in get_args(Status):
            jobs.add_metric([status], counts.get(status, 0))
        yield jobs
        yield Gauge("herdcast_workers", "Live workers.", count_workers(self.store))
        yield Gauge("herdcast_uploads", "Uploads that this process is working on.", self.lanes.n_uploads)
        yield Gauge("herdcast_disk_free_bytes", "Room for data.", shutil.disk_usage(self.store.files.root).free)


def make_registry(store: Store, lanes: Lanes) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(Gauges(store, lanes))
    return registry


def count_workers(store: Store) -> int:
    with store.read() as db:
        return db.scalars(select(func.count()).where(Process.is_worker)).one()
