"""Every router, in the order of the docs page, and the roles that it needs."""

from app.contracts.roles import Role
from app.features.datasets import routes as datasets
from app.features.health import routes as health
from app.features.models import routes as models
from app.features.releases import routes as releases
from app.features.scoring import prediction_routes as predictions
from app.features.scoring import ranking_routes as rankings
from app.features.studies import routes as studies
from app.runtime.http.access import Access
from app.runtime.jobs import routes as jobs
from app.web import routes as web
from app.web.reports import routes as reports

PREDICT, TRAIN = Role.PREDICT, Role.TRAIN

ROUTERS = [
    Access(datasets.genotypes, read=PREDICT, write=PREDICT),
    Access(datasets.phenotypes, read=TRAIN, write=TRAIN),
    Access(models.router, read=PREDICT, write=TRAIN),
    Access(models.internals, read=TRAIN),
    Access(jobs.router, read=PREDICT, write=TRAIN),
    Access(predictions.router, write=PREDICT),
    Access(releases.router, read=PREDICT, write=TRAIN),
    Access(releases.scoring, write=PREDICT),
    Access(rankings.router, write=PREDICT),
    Access(studies.router, read=TRAIN, write=TRAIN),
    Access(reports.models, read=PREDICT),
    Access(reports.studies, read=TRAIN),
    Access(web.router, read=PREDICT, write=PREDICT),
    Access(web.door, write=None),
    Access(health.liveness, read=None),
    Access(health.monitoring, read=PREDICT),
]
