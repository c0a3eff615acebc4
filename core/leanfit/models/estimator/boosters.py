"""LightGBM's and XGBoost's fitted models are read by compiled code that trusts them, so they are read here first."""

import importlib
import io
import re
from typing import Any, ClassVar

import numpy as np

from leanfit.models.estimator.soundness import require, require_tree


class Guard:
    """skops builds this in a booster's place. It becomes the booster once the state has passed."""

    package: ClassVar[str]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.check(state)
        booster = importlib.import_module(self.package).Booster
        self.__class__ = booster
        booster.__setstate__(self, state)

    def check(self, state: dict[str, Any]) -> None:
        raise NotImplementedError


class LightGuard(Guard):
    package = "lightgbm"

    def check(self, state: dict[str, Any]) -> None:
        text = state["_handle"]
        require("handle" not in state and not re.search("[\0\r]|\nparser:", text), "text")
        head, *trees = text.partition("end of trees\n")[0].split("\nTree=")
        header = _pairs(head)
        width, classes = int(header["max_feature_idx"]) + 1, int(header["num_class"])
        require(0 < classes == int(header["num_tree_per_iteration"]) and len(trees) % classes == 0, "classes")
        require([int(count) == classes for count in re.findall(r"num_class:(\S+)", header["objective"])], "classes")
        for tree in trees:
            _light_tree(_pairs(tree), width)
        # With their sizes, the trees would be cut elsewhere, and read on threads in which an error ends the process.
        state["_handle"] = re.sub(r"\ntree_sizes=.*", "", text)


def _pairs(block: str) -> dict[str, str]:
    pairs = [line.partition("=")[::2] for line in block.splitlines() if line]
    require(len(dict(pairs)) == len(pairs), "keys")
    return dict(pairs)


def _light_tree(tree: dict[str, str], width: int) -> None:
    def numbers(key: str) -> Any:
        return np.array(tree[key].split(), np.float64)

    leaves, sets = int(tree["num_leaves"]), int(tree["num_cat"])
    require(0 < leaves == len(numbers("leaf_value")), "leaves")
    if int(tree.get("is_linear", 0)):
        used, counts = numbers("leaf_features"), numbers("num_features")
        require(len(counts) == leaves == len(numbers("leaf_const")) and (counts >= 0).all(), "leaves")
        require(
            counts.sum() == len(used) == len(numbers("leaf_coeff")) and ((used >= 0) & (used < width)).all(), "leaves"
        )
    if leaves == 1:
        return
    # A negative child is the complement of a leaf's number; here the leaves follow the splits.
    sides = [numbers("left_child"), numbers("right_child"), numbers("split_feature")]
    left, right = (np.where(side < 0, leaves - 2 - side, side) for side in sides[:2])
    require([(side % 1 == 0).all() and (side < leaves - 1).all() for side in sides[:2]], "children")
    padded = [np.pad(each, (0, leaves)) for each in (left, right, sides[2])]
    require_tree(padded[0], padded[1], padded[2], np.arange(2 * leaves - 1) < leaves - 1, width)
    chosen = numbers("threshold")[numbers("decision_type") % 2 == 1]
    require((chosen >= 0) & (chosen < sets), "categories")
    if sets:
        ends = numbers("cat_boundaries")
        require(len(ends) == sets + 1 and ends[0] == 0 and ends[-1] == len(numbers("cat_threshold")), "categories")
        require(np.diff(ends) >= 0, "categories")


class ExtremeGuard(Guard):
    package = "xgboost"

    def check(self, state: dict[str, Any]) -> None:
        stream = io.BytesIO(state["handle"])
        learner = _binary_json(stream, stream.read(1))["Model"]["learner"]
        shape, booster = learner["learner_model_param"], learner["gradient_booster"]
        width, groups = int(shape["num_feature"]), max(int(shape["num_class"]), int(shape["num_target"]), 1)
        model = booster.get("gbtree", booster)["model"]
        if booster["name"] == "gblinear":
            require(len(model["weights"]) == (width + 1) * groups, "weights")
            return
        trees, owners, starts = model["trees"], np.array(model["tree_info"]), np.array(model["iteration_indptr"])
        require([tree["id"] for tree in trees] == list(range(int(model["gbtree_model_param"]["num_trees"]))), "trees")
        require(len(owners) == len(trees) == len(booster.get("weight_drop", trees)), "trees")
        require((owners >= 0) & (owners < groups), "classes")
        require(starts[0] == 0 and starts[-1] == len(trees) and (np.diff(starts) >= 0).all(), "rounds")
        for tree in trees:
            left, right, parents = tree["left_children"], tree["right_children"], tree["parents"]
            require(int(tree["tree_param"]["num_nodes"]) == len(left) == len(parents), "nodes")
            require(int(tree["tree_param"]["size_leaf_vector"]) <= 1 and not len(tree["categories_nodes"]), "kind")
            require(not tree["split_type"].any() and ((right == left + 1) | (left == -1)).all(), "splits")
            require((parents[1:] >= 0) & (parents[1:] < len(left)), "parents")
            features = np.where(left == -1, 0, tree["split_indices"])
            require_tree(left, right, features, left != -1, width)


_NUMBERS = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}


def _binary_json(stream: io.BytesIO, mark: bytes) -> Any:
    """The next value, in the part of Universal Binary JSON that XGBoost writes."""

    def numbers(kind: bytes, count: int) -> Any:
        dtype = np.dtype(_NUMBERS[kind])
        return np.frombuffer(stream.read(count * dtype.itemsize), dtype, count)

    def length(kind: bytes) -> int:
        count = int(numbers(kind, 1)[0])
        require(kind == b"L" and count >= 0, "length")
        return count

    if mark == b"{":
        pairs = []
        while (kind := stream.read(1)) != b"}":
            pairs.append((stream.read(length(kind)).decode(), _binary_json(stream, stream.read(1))))
        require(len(dict(pairs)) == len(pairs), "keys")
        return dict(pairs)
    if mark == b"[":
        if stream.read(1) == b"$":
            kind, _, counted = stream.read(1), stream.read(1), stream.read(1)
            return numbers(kind, length(counted))
        return [_binary_json(stream, stream.read(1)) for _ in range(length(stream.read(1)))]
    if mark == b"S":
        return stream.read(length(stream.read(1))).decode()
    return {b"T": True, b"F": False, b"Z": None}[mark] if mark in b"TFZ" else numbers(mark, 1)[0].item()


GUARDS: dict[str, type[Guard]] = {"lightgbm.basic.Booster": LightGuard, "xgboost.core.Booster": ExtremeGuard}
