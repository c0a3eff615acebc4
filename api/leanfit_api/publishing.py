"""Pointing a name at a job's model, alike on the pages and through REST."""

from leanfit.outputs import MODEL_FILE
from leanfit_api.pages.listing import outcome_of
from leanfit_api.service import Service
from leanfit_service.store import jobs, models
from leanfit_service.store.records import PublishedModel


def publish(service: Service, name: str, job_id: str) -> PublishedModel:
    """A job that is one of the name's versions need not exist any more."""
    database, user = service.database, service.user
    models.require_model(database, user, name, change=True)
    if version := models.version_of_job(database, name, job_id):
        return models.move_model(database, user, name, version)
    targets = service.model(service.job(job_id).id).targets
    features = dict.fromkeys(column.name for each in targets.values() for column in each.metadata.columns)
    outcome = outcome_of(database, job_id)
    verdict = outcome.verdict if len(targets) == 1 else None  # the text of several has each one's
    summary = f"{outcome.text} ({verdict.replace('-', ' ')})" if verdict else outcome.text
    content = jobs.read_file(database, job_id, MODEL_FILE)
    return models.publish(database, user, name, models.NewVersion(job_id, [*targets], [*features], summary, content))
