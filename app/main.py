"""The application: `create_app(settings)`. Nothing happens at import time."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app.contracts.roles import Role
from app.core.training.warm import warm_up
from app.features.all_jobs import JOB_KINDS
from app.features.all_tables import TABLES
from app.features.datasets import pedigree_routes as pedigrees
from app.features.datasets import routes as datasets
from app.features.health import routes as health
from app.features.health.metrics import make_registry
from app.features.herdbooks import routes as herdbooks
from app.features.keys.guard import Guard
from app.features.models import routes as models
from app.features.releases import routes as releases
from app.features.scoring import comparison_routes as comparisons
from app.features.scoring import herdbook_routes as herdbook_releases
from app.features.scoring import prediction_routes as predictions
from app.features.scoring import ranking_routes as rankings
from app.features.studies import routes as studies
from app.runtime.http import openapi
from app.runtime.http.access import DOCS_ASSETS, Access, rules
from app.runtime.http.bodies import BodyLimits
from app.runtime.http.lanes import Lanes
from app.runtime.http.observer import Observer
from app.runtime.http.problems import install_problems
from app.runtime.jobs import routes as jobs
from app.runtime.jobs.background import running
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.waits import Waits
from app.runtime.jobs.worker import Worker
from app.runtime.settings import Settings
from app.runtime.store.store import Store
from app.runtime.store.upgrade import VERSION
from app.web import api_docs, home, sign_in, training
from app.web import herdbooks as herdbook_pages
from app.web import models as model_pages
from app.web import rankings as ranking_pages
from app.web.error_pages import ErrorPages
from app.web.pages import is_page
from app.web.reports import routes as reports

# Every router, in the order of the docs page, and the roles that it needs.
ROUTERS = [
    Access(datasets.genotypes, read=Role.PREDICT, write=Role.PREDICT),
    Access(datasets.phenotypes, read=Role.TRAIN, write=Role.TRAIN),
    Access(pedigrees.router, read=Role.TRAIN, write=Role.TRAIN),
    Access(herdbooks.router, read=Role.TRAIN, write=Role.TRAIN),
    Access(herdbook_releases.router, read=Role.TRAIN, write=Role.TRAIN),
    Access(models.router, read=Role.PREDICT, write=Role.TRAIN),
    Access(models.internals, read=Role.TRAIN),
    Access(jobs.router, read=Role.PREDICT, write=Role.TRAIN),
    Access(predictions.router, write=Role.PREDICT),
    Access(models.phasings, read=Role.PREDICT),
    Access(releases.router, read=Role.PREDICT, write=Role.TRAIN),
    Access(comparisons.router, write=Role.PREDICT),
    Access(rankings.router, write=Role.PREDICT),
    Access(studies.router, read=Role.TRAIN, write=Role.TRAIN),
    Access(reports.models, read=Role.PREDICT),
    Access(reports.studies, read=Role.TRAIN),
    Access(home.router, read=Role.PREDICT, write=Role.TRAIN),
    Access(ranking_pages.of_files, read=Role.PREDICT, write=Role.PREDICT),
    Access(ranking_pages.of_herds, read=Role.TRAIN),
    Access(herdbook_pages.router, read=Role.TRAIN, write=Role.TRAIN),
    Access(training.router, read=Role.TRAIN, write=Role.TRAIN),
    Access(model_pages.router, read=Role.PREDICT, write=Role.TRAIN),
    Access(sign_in.router, read=None, write=None),
    Access(api_docs.router, read=None),
    Access(health.liveness, read=None),
    Access(health.monitoring, read=Role.PREDICT),
]
WARM_UP_SECONDS = 10  # Cached kernels load well within this. The first compilation goes on in the background.


def create_app(settings: Settings | None = None) -> FastAPI:
    store = Store(settings or Settings(), TABLES)
    app = FastAPIOffline(
        title="herdcast",
        version=VERSION,
        description=openapi.DESCRIPTION,
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.store = store
    app.state.queue = Queue(store, JOB_KINDS)
    app.state.lanes = Lanes(store.settings.max_concurrent_uploads)
    app.state.metrics = make_registry(store, app.state.lanes)
    app.state.warm = threading.Event()
    app.state.stopping = threading.Event()
    app.state.waits = Waits(app.state.queue, app.state.stopping)

    for access in ROUTERS:
        app.include_router(access.router)
    known = list(rules(ROUTERS))
    openapi.describe(app, known)
    install_problems(app)
    app.add_middleware(BodyLimits, settings=store.settings)
    app.add_middleware(Guard, store=store, rules=known, is_page=is_page)
    app.add_middleware(Observer, registry=app.state.metrics)
    app.add_middleware(ErrorPages)  # The last added is the first to run.
    return app


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    """DBOS refuses to be called on an event loop, hence the threads."""
    stack = contextlib.ExitStack()
    try:
        worker = await asyncio.to_thread(stack.enter_context, running(app.state.queue, app.state.stopping))
        threading.Thread(target=_warm_up, args=(app, worker), daemon=True).start()
        await asyncio.to_thread(app.state.warm.wait, WARM_UP_SECONDS)
        yield
    finally:
        await asyncio.to_thread(stack.close)


def _warm_up(app: FastAPI, worker: Worker | None) -> None:
    """The child goes first: it compiles what is not cached, which here would hold up requests."""
    try:
        if app.state.store.settings.warm_up:
            while worker and not worker.is_ready():
                if app.state.stopping.wait(0.02):
                    return
            warm_up()
    finally:
        app.state.warm.set()
