"""The model file: a zip of JSON and .npy members with checksums, and no pickle. docs/model-file.md describes it."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Arrays, Floats
from leanfit.data.coding import NUMBER, Coding
from leanfit.data.preprocessing import STEPS
from leanfit.errors import InputError, JobError
from leanfit.models.family import Family, load_family
from leanfit.models.fitted import FittedModel
from leanfit.models.settings import decode_settings
from leanfit.prediction.joint import AnyPredictor, JointPredictor
from leanfit.prediction.metadata import ModelMetadata
from leanfit.prediction.predictor import Predictor
from leanfit.release import VERSION
from leanfit.result import Record
from leanfit.spec.packages import VARIABLE
from leanfit.spec.registry import FAMILIES
from leanfit.tasks.calibration import Calibration, TargetCoding
from leanfit.tasks.target import stored_task

FORMAT = 3
MANIFEST, DESCRIPTION = "manifest.json", "model.json"
TARGETS = "targets/"
TRAINED = "family/estimator"
MOST_BYTES = 2**31
STORED_AS = {"inverse_temperature": "sharpness"}
_DAMAGE = (
    *(ValueError, KeyError, IndexError, TypeError, OSError, EOFError, RuntimeError, MemoryError, AttributeError),
    *(zipfile.BadZipFile, zlib.error, JobError),
)


class Manifest(Record):
    """Its keys never change, so that any release can tell which one wrote a file."""

    format: int
    release: str
    sha256: dict[str, str]


class Description(Record):
    family: str
    params: dict[str, JsonValue]
    recipe: str | None = None
    """Of a user's estimator."""
    preprocessing: list[str] | None = None
    """The names of the steps, in order. Format 1 has no list, and one step at most."""
    card: ModelMetadata


def dump_model(predictor: AnyPredictor) -> bytes:
    """The same model always gives the same bytes, unless it is an estimator's."""
    if isinstance(predictor, Predictor):
        members = _members(predictor)
    else:
        members = {
            f"{TARGETS}{number}/{name}": content
            for number, each in enumerate(predictor.targets.values(), 1)
            for name, content in _members(each).items()
        }
    manifest = Manifest(format=FORMAT, release=VERSION, sha256=_checksums(members))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in {MANIFEST: manifest.model_dump_json(indent=2).encode(), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


def _members(predictor: Predictor) -> dict[str, bytes]:
    model, family = predictor.model, predictor.model.family
    if family.foreign and not family.recipe:
        raise InputError(
            f'The model "{family.name}" cannot be saved, as it holds a class, a function or a parameter that no spec '
            f"may name. Pickle the result, or add its package to {VARIABLE}.",
            "model",
        )
    params = decode_settings(family.settings, model.settings)
    steps = [step.name for step in model.preprocessing]
    description = Description(
        family=family.name, params=params, recipe=family.recipe, preprocessing=steps, card=predictor.metadata
    )
    members = {DESCRIPTION: description.model_dump_json(indent=2, by_alias=True).encode()}
    arrays = _named_arrays(model)
    if family.foreign and (trained := arrays.pop(TRAINED, None)) is not None:
        from leanfit.models.estimator.saving import dump

        members[f"{TRAINED}.skops"] = dump(trained[0])
    return members | {f"{name}.npy": _npy(array) for name, array in arrays.items()}


def load_model(content: bytes, name: str = "model.leanfit") -> AnyPredictor:
    """Raises an InputError that names the file if it is damaged, or from a later release."""
    try:
        members = _unzip(content)
        manifest = Manifest.model_validate_json(members.pop(MANIFEST))
        if manifest.format > FORMAT:
            raise _too_new(name, manifest)
        if manifest.sha256 != _checksums(members):
            raise ValueError("checksums differ")
        if DESCRIPTION in members:
            return _predictor(members, name, manifest)
        count = sum(member.endswith(f"/{DESCRIPTION}") for member in members)
        each = [_predictor(_within(members, f"{TARGETS}{number}/"), name, manifest) for number in range(1, count + 1)]
        if len(targets := {one.metadata.target: one for one in each}) < max(count, 2):
            raise ValueError("too few targets")
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f'"{name}" is damaged, or is not a leanfit model. Copy it again, or rerun its job.') from error
    return JointPredictor(targets)


def _predictor(members: dict[str, bytes], name: str, manifest: Manifest) -> Predictor:
    description = Description.model_validate(json.loads(members.pop(DESCRIPTION)))
    if description.family not in FAMILIES and not description.recipe:
        raise InputError(
            f'"{name}" was saved by leanfit {manifest.release} with the model "{description.family:.60}", which is '
            "not installed. Upgrade leanfit, or install the package that adds that model."
        )
    family, arrays = _estimator(description.recipe, members, name) or (load_family(description.family), {})
    arrays |= {member.removesuffix(".npy"): _array(cells) for member, cells in members.items()}
    predictor = Predictor(description.card, _assemble(description, family, arrays))
    if not _consistent(predictor):
        raise ValueError("arrays do not fit together")
    return predictor


def _estimator(recipe: str | None, members: dict[str, bytes], name: str) -> tuple[Family, Arrays] | None:
    """The family of a user's estimator, and its fit, which is taken out of `members`."""
    if not recipe:
        return None
    from leanfit.models.estimator import from_recipe, saving

    try:
        family, content = from_recipe(recipe), members.pop(f"{TRAINED}.skops", None)
        return family, {TRAINED: saving.load(content).as_array()} if content else {}
    except InputError as error:
        raise InputError(f'"{name}" cannot be used here. {error}') from error


def _within(named: Mapping[str, Any], folder: str) -> dict[str, Any]:
    return {name.removeprefix(folder): each for name, each in named.items() if name.startswith(folder)}


def _too_new(name: str, manifest: Manifest) -> InputError:
    return InputError(f'"{name}" was saved by leanfit {manifest.release}, and this is {VERSION}. Upgrade leanfit.')


def _checksums(members: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}


def _unzip(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise ValueError("too large once unpacked")
        return {name: archive.read(name) for name in archive.namelist()}


def _npy(array: Any) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def _array(content: bytes) -> Any:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.dtype.kind not in "biuf":
        raise ValueError("not an array of numbers")
    return array


def _named_arrays(model: FittedModel) -> Arrays:
    parts = {key: getattr(model, key) for key in ("coding", "target", "calibration")}
    parts |= {step.name: step for step in model.preprocessing}
    named = {
        f"{key}/{STORED_AS.get(field.name, field.name)}": getattr(part, field.name)
        for key, part in parts.items()
        if part
        for field in fields(part)
    }
    named |= {} if model.class_weights is None else {"leanings": model.class_weights}
    return named | {f"family/{name}": array for name, array in model.arrays.items()}


def _assemble(description: Description, family: Family, arrays: Arrays) -> FittedModel:
    def part(key: str) -> dict[str, Any]:
        return _within(arrays, f"{key}/")

    calibration = part("calibration")
    kinds = {kind.name: kind for kind in STEPS.values()}
    steps = description.preprocessing or filter(part, kinds)
    metadata, target = description.card, {"least": np.array(-np.inf), "most": np.array(np.inf)} | part("target")
    return FittedModel(
        task=metadata.timing.task
        if metadata.timing
        else stored_task(metadata.task, metadata.classes, metadata.positive),
        family=family,
        settings=_settings(family, description.params),
        arrays=part("family"),
        columns=np.arange(len(metadata.columns)),
        coding=Coding(**{"origin": np.full(len(arrays["coding/source"]), np.nan)} | part("coding")),
        target=TargetCoding(*(target[name].item() for name in ("mean", "scale", "log", "least", "most"))),
        preprocessing=tuple(kinds[name](**part(name)) for name in steps),
        calibration=Calibration(calibration["sharpness"].item(), calibration["bias"]) if calibration else None,
        class_weights=arrays.get("leanings"),
    )


def _settings(family: Family, params: Mapping[str, JsonValue]) -> Floats:
    """They only shaped the fit, so one that a later release has renamed or narrowed must not spoil the file."""
    values = np.full(len(family.settings), np.nan)
    for place, setting in enumerate(family.settings):
        with suppress(InputError):
            values[place] = setting.encode(params.get(setting.name))
    return values


def _consistent(predictor: Predictor) -> bool:
    """Kernels index unchecked, so `Family.check` comes before the trial prediction, which tests every other shape."""
    metadata, model = predictor.metadata, predictor.model
    outputs = model.task.outputs
    if (
        len(metadata.guess) != outputs
        or not 0 <= metadata.positive < outputs
        or not _coding_fits(model.coding, metadata)
    ):
        return False
    if model.class_weights is not None and model.class_weights.shape != (outputs,):
        return False
    if metadata.interval and len(metadata.interval.blanks) not in (0, len(metadata.columns)):
        return False
    row = np.zeros((len(metadata.columns), 1))
    for region in filter(None, (metadata.region, metadata.combinations)):
        region.beyond(model.coding, row)
    if not model.family.check(model.arrays, len(model.inputs(row)), outputs):
        return False
    trial = model.predict(row * np.nan if model.family.takes_raw(model.arrays) else row).outputs  # 0 may have no log
    return trial.shape == (1, outputs) and bool(np.isfinite(trial).all())


def _coding_fits(coding: Coding, metadata: ModelMetadata) -> bool:
    each_input = (coding.source, coding.level, coding.low, coding.high, coding.mean, coding.scale)
    levels = np.array([len(column.levels) for column in metadata.columns], np.int64)
    return bool(
        all(array.shape == (len(coding.source),) and np.isfinite(array).all() for array in each_input)
        and set(coding.source.tolist()) == set(range(len(metadata.columns)))
        and all((np.diff(columns) >= 0).all() for columns in (coding.source, coding.known[0]))
        and (coding.scale > 0).all()
        and coding.origin.shape == coding.low.shape
        and not (coding.origin >= coding.low).any()
        and np.array_equal(coding.level == NUMBER, levels[coding.source] == 0)
        and (coding.level < levels[coding.source]).all()
        and (coding.known[1] < levels[coding.known[0]]).all()
        and all(column.levels or None not in (column.low, column.high) for column in metadata.columns)
    )
