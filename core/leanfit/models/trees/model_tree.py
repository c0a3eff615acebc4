"""M5' (Wang and Witten 1997): a pruned tree with a smoothed linear model at each leaf.

Classes get one tree each, fitted to the class's indicator (Frank et al. 1998).
"""

import numpy as np

from leanfit.arrays import Arrays, Floats
from leanfit.models.family import Family, Sample
from leanfit.models.rules import LEAST_SHARE, Branch, Leaf
from leanfit.models.settings import Setting
from leanfit.models.trees.model_tree_solver import fit_tree
from leanfit.models.trees.nodes import LEAF, shares, sum_of_trees, unrounded, well_formed


class ModelTree(Family):
    """A row of `values` is a leaf's slopes, then its intercept."""

    name = "model-tree"
    settings = (Setting("min_leaf", 2, (1, 1e9), tuned=(2, 30), log=True, integer=True),)
    ranks_inputs = True

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        targets = [(sample.y == code).astype(np.float64) for code in range(sample.classes)] or [sample.y]
        trees = [fit_tree(Sample(sample.x, y, sample.weights, 0), int(settings[0])) for y in targets]
        roots, nodes, leaves = np.empty(len(trees), np.int32), 0, 0
        for at, tree in enumerate(trees):
            tree["child"] += np.where(tree["feature"] == LEAF, leaves, nodes)
            roots[at], nodes, leaves = nodes, nodes + len(tree["child"]), leaves + len(tree["values"])
        joined = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
        return joined | {"roots": roots, "importance": shares(joined["importance"].sum(axis=0))}

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        models, trees = arrays["values"], len(arrays["roots"])
        numbered = arrays | {"values": np.arange(len(models), dtype=np.float64)[:, None]}
        reached = sum_of_trees(numbered, x, trees).astype(np.int64)
        outputs: Floats = models[reached, -1]
        for used in np.flatnonzero(models[:, :-1].any(axis=0)):
            outputs += models[reached, used] * x[used, :, None]
        if trees > 1:
            outputs = outputs.clip(LEAST_SHARE, 1.0)
            outputs /= outputs.sum(axis=1, keepdims=True)
        return outputs

    def rules(self, arrays: Arrays) -> tuple[Branch | Leaf, ...]:
        """A tree for each output."""
        thresholds = unrounded(arrays["threshold"])
        built: dict[int, Branch | Leaf] = {}
        for node in reversed(range(len(arrays["child"]))):
            feature, child = int(arrays["feature"][node]), int(arrays["child"][node])
            if feature == LEAF:
                built[node] = Leaf(float(arrays["values"][child, -1]), arrays["values"][child, :-1])
            else:
                built[node] = Branch(feature, float(thresholds[node]), built[child], built[child + 1])
        return tuple(built[root] for root in arrays["roots"].tolist())

    def complexity(self, arrays: Arrays) -> float:
        return len(arrays["values"])

    def importance(self, arrays: Arrays) -> Floats:
        """Each input's share of the fall in standard deviation, before pruning."""
        return arrays["importance"]

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        sound = well_formed(arrays, inputs)
        return sound and len(arrays["roots"]) == outputs and arrays["values"].shape[1] == inputs + 1


FAMILY = ModelTree()
