"""A saved model of times to an event, asked for the chance by another time than its job's."""

from dataclasses import replace

from leanfit.errors import InputError
from leanfit.prediction.joint import AnyPredictor, each_changed
from leanfit.prediction.predictor import Predictor


def has_horizon(predictor: AnyPredictor) -> bool:
    return any(each.metadata.timing for each in predictor.targets.values())


def at_horizon(predictor: AnyPredictor, horizon: float | None) -> AnyPredictor:
    """Its risks stay as they were. None leaves it as it is."""
    if horizon is None:
        return predictor
    if not has_horizon(predictor):
        raise InputError('"horizon" is for a model of times to an event, and this is none. Leave it out.', "horizon")
    return each_changed(predictor, lambda each: _moved(each, horizon))


def _moved(predictor: Predictor, horizon: float) -> Predictor:
    metadata = predictor.metadata
    if metadata.timing is None:
        return predictor
    timing = metadata.timing.at(horizon, metadata.target)
    metadata = metadata.model_copy(update={"timing": timing, "guess": (timing.guess,)})
    return replace(predictor, metadata=metadata, model=replace(predictor.model, task=timing.task))
