"""Predictors of any family on the sheet-forming table, fitted once with no search."""

from dataclasses import replace

import numpy as np

from leanfit.data.coding import learn_coding
from leanfit.data.preprocessing.components import Projection
from leanfit.models.family import Sample, load_family
from leanfit.models.fitted import FittedModel
from leanfit.models.settings import encode_settings
from leanfit.tasks.calibration import Calibration
from tests.trials import CAUSES, forming, run_on

COLUMNS = [*CAUSES, "lubricant", "tool_path"]


def fitted_by_hand(name, target, frame=None, columns=COLUMNS, components=0, **keys):
    frame = forming(80) if frame is None else frame
    job = run_on(frame, target, [column for column in columns if column != target], **keys)
    problem, family = job._origin.dataset.problem, load_family(name)
    coding = learn_coding(problem.x, problem.categorical)
    inputs, projection = coding.apply(problem.x), None
    if components:
        projection = Projection(np.array([1]), np.linalg.svd(inputs, full_matrices=False)[0].T[:components].copy())
        inputs = projection.apply(inputs)
    scaling = problem.task.learn_coding(problem.y, problem.log)
    settings = encode_settings(family.settings, {})[None]
    settings = family.resolve(settings, np.array([len(problem.x)]), problem.task.classes)[0]
    arrays = family.fit(Sample(inputs, scaling.apply(problem.y), problem.weights, problem.task.classes), settings, 0)
    calibration = Calibration(1.7, np.linspace(-0.2, 0.3, problem.task.classes)) if problem.task.classes else None
    model = FittedModel(
        task=problem.task,
        family=family,
        settings=settings,
        arrays=arrays,
        columns=np.arange(len(problem.x)),
        coding=coding,
        target=scaling,
        preprocessing=(projection,) if projection else (),
        calibration=None if family.calibrated else calibration,
        class_weights=problem.class_weights(problem.y, problem.weights),
    )
    return replace(job.predictor, model=model)
