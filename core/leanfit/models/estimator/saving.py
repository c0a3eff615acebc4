"""A fitted estimator as bytes, through skops, for the model file and for a worker's answer. It is never a pickle.

skops builds whatever types it is told to trust. Here each is trusted only in the role in which a fit has it, and
`soundness` then checks the arrays that compiled code indexes with.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import skops.io
from sklearn import metrics

from leanfit.errors import InputError
from leanfit.models.estimator import Trained, boosters
from leanfit.models.estimator.classes import FUNCTIONS, full_name, is_estimator, is_part, listed_class
from leanfit.models.estimator.columns import Framing
from leanfit.models.estimator.soundness import check_fitted
from leanfit.spec.packages import KNOWN, package_of

SCHEMA = "schema.json"
MOST_BYTES = 2**31
_SCALARS = {full_name(kind) for kind in np.sctypeDict.values()}
_CALLABLE = {f"{getattr(each, '__module__', 'numpy')}.{each.__name__}" for each in FUNCTIONS.values()}
_PLAIN: dict[str, set[str]] = {
    "JsonNode": {"builtins.str"},
    "DictNode": {"builtins.dict", "collections.OrderedDict", "sklearn.utils._bunch.Bunch"},
    "DefaultDictNode": {"collections.defaultdict"},
    "ListNode": {"builtins.list"},
    "TupleNode": {"builtins.tuple"},
    "SetNode": {"builtins.set"},
    "SliceNode": {"builtins.slice"},
    "BytesNode": {"builtins.bytes"},
    "BytearrayNode": {"builtins.bytearray"},
    "NdArrayNode": {"numpy.ndarray", *_SCALARS},
    "MaskedArrayNode": {"numpy.ma.MaskedArray", "numpy.ma.core.MaskedArray"},
    "DTypeNode": {"numpy.dtype"},
    "RandomStateNode": {"numpy.random.mtrand.RandomState"},
    "RandomGeneratorNode": {"numpy.random._generator.Generator"},
    "SparseMatrixNode": {f"scipy.sparse._{way}.{way}_{kind}" for way in ("csr", "csc") for kind in ("matrix", "array")},
    "TreeNode": {"sklearn.tree._tree.Tree"},
    "FunctionNode": {*_CALLABLE, "scipy._lib.array_api_compat.numpy._aliases.asarray"},  # a spline holds that
    "TypeNode": {*_SCALARS, *_CALLABLE, "builtins.list", "builtins.dict", "collections.OrderedDict"},
    "ObjectNode": {"scipy.interpolate._bsplines.BSpline"},
}
"""For each way in which skops builds a value, the types that need no listed package."""
_LOSSES = ("sklearn._loss.", "sklearn.linear_model._sgd_fast.")
_INNARDS = (
    *_LOSSES,
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neural_network._stochastic_optimizers.",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.metrics._dist_metrics.",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    *boosters.GUARDS,
)
"""What the known packages' fits hold besides estimators. Their other classes include some that open files."""
_METRICS = ("sklearn.metrics._regression.", "sklearn.metrics._classification.", "sklearn.metrics._ranking.")


def dump(trained: Trained) -> bytes:
    """Raises an InputError if it holds what `load` would not trust."""
    framing = trained.framing and json.dumps(asdict(trained.framing))
    try:
        content: bytes = skops.io.dumps([trained.model, framing])
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _trusted(json.loads(archive.read(SCHEMA)))
    except Exception as error:  # a library may raise anything
        name = type(trained.model).__name__
        raise InputError(f"The fitted {name} cannot be saved or sent safely: {error}", "model") from error
    return content


def load(content: bytes) -> Trained:
    """Raises an InputError if it needs a package that is not listed or installed, and a ValueError if it is unsound."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError("too large once unpacked")
            members = {name: archive.read(name) for name in archive.namelist()}
        schema = json.loads(members[SCHEMA])
        trusted = _trusted(schema)
        for node in _nodes(schema):
            if guard := boosters.GUARDS.get(_type_of(node)):
                node["__module__"], node["__class__"] = guard.__module__, guard.__name__
                trusted.add(full_name(guard))
        model, framing = skops.io.loads(_zipped(members | {SCHEMA: json.dumps(schema).encode()}), sorted(trusted))
        check_fitted(model)
        return Trained(model, Framing(**json.loads(framing)) if framing else None)
    except InputError:
        raise
    except Exception as error:  # a library may raise anything
        raise ValueError(f"Not a sound estimator: {type(error).__name__}: {error}") from error


def _zipped(members: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _nodes(schema: Any) -> Iterator[dict[str, Any]]:
    waiting = [schema]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            if "__loader__" in value:
                yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value


def _type_of(node: dict[str, Any]) -> str:
    return f"{node['__module__']}.{node['__class__']}"


def _trusted(schema: dict[str, Any]) -> set[str]:
    if schema["protocol"] < 2:
        raise ValueError("an old form of skops, which checks less")
    roles = {(node["__loader__"], _type_of(node)) for node in _nodes(schema)}
    for loader, name in sorted(roles):
        if name not in _PLAIN.get(loader, ()) and not _may_be(loader, name):
            raise ValueError(f'it holds "{name:.100}"')
    return {name for _, name in roles}


def _may_be(loader: str, name: str) -> bool:
    if loader == "FunctionNode":  # a scorer's
        module, _, function = name.rpartition(".")
        return f"{module}." in _METRICS and getattr(getattr(metrics, function, None), "__module__", "") == module
    if loader not in ("ObjectNode", "LossNode", "ConstructorFromReduceNode"):
        return False
    kind = listed_class(name)
    if full_name(kind) != name:
        return False
    if loader != "ObjectNode":  # these call the class
        return name.startswith(_LOSSES)
    return package_of(name) not in KNOWN or is_estimator(kind) or is_part(kind) or name.startswith(_INNARDS)
