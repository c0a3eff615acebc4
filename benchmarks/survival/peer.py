"""scikit-survival's side, in its own environment: python -m benchmarks.survival.peer export | HALF | speed FILE"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

from benchmarks.survival import tables

L1_RATIOS = (0.5, 0.9)


def coded(train, test):
    """Levels as indicators, gaps as the training mean, all standardised; and each input's column."""
    both = pd.concat([train, test]).drop(columns=["time", "event"])
    inputs = pd.get_dummies(both, prefix_sep="\0", dtype=float)
    x, rows = inputs.to_numpy(float), len(train)
    x = np.where(np.isnan(x), np.nanmean(x[:rows], axis=0), x)
    varies = x[:rows].std(axis=0) > 1e-12
    x = (x[:, varies] - x[:rows, varies].mean(axis=0)) / x[:rows, varies].std(axis=0)
    return x[:rows], x[rows:], np.array([name.partition("\0")[0] for name in inputs.columns[varies]])


def coxnet(train, test, l1_ratio):
    """The penalty with the best mean concordance over five folds.

    The path's small penalties take minutes on a wide table, so there it stops at a tenth of the largest.
    """
    began, (x, new, sources) = time.process_time(), coded(train, test)
    y, outcomes = Surv.from_dataframe("event", "time", train), train[["time", "event"]]
    span = (
        {"alpha_min_ratio": 0.1, "n_alphas": 25} if x.shape[1] > len(x) else {"alpha_min_ratio": 0.01, "n_alphas": 50}
    )
    path = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, **span).fit(x, y)
    scores, folds = np.empty((5, len(path.alphas_))), StratifiedKFold(5, shuffle=True, random_state=0)
    for own, (inside, outside) in zip(scores, folds.split(x, y["event"]), strict=True):
        fold = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alphas=path.alphas_).fit(x[inside], y[inside])
        found = tables.concordance(outcomes.iloc[outside], (x[outside] @ fold.coef_).T)
        own[: len(found)], own[len(found) :] = found, found[-1]  # a path ends early once it stops improving
    best = scores.mean(axis=0).argmax()
    slopes = path.coef_[:, best]
    return {
        "true": tables.concordance(test, new @ slopes),
        "reported": scores.mean(axis=0)[best],
        "columns": len(set(sources[slopes != 0])),
        "last": bool(best == len(path.alphas_) - 1),
        "seconds": time.process_time() - began,
    }


def run(half):
    known = tables.PEER_RESULTS.read_text().splitlines() if tables.PEER_RESULTS.exists() else []
    done = {(each["table"], each["split"], each["l1_ratio"]) for each in map(json.loads, known)}
    for name in tables.names(half):
        for split, (train, test) in enumerate(tables.splits(name)):
            for ratio in (ratio for ratio in L1_RATIOS if (name, split, ratio) not in done):
                record = {"table": name, "split": split, "l1_ratio": ratio, **coxnet(train, test, ratio)}
                with tables.PEER_RESULTS.open("a") as file:
                    print(json.dumps(record), file=file)


def speed(file):
    """Fits and scores leanfit's own inputs on its own folds, and adds the risks and the time to the file."""
    case = dict(np.load(file))
    x, y, fold_of = case["x"], Surv.from_arrays(case["y"] > 0, np.abs(case["y"])), case["fold_of"]
    risks, scores, seconds = np.empty((len(case["subsets"]), len(y))), [], 0.0
    for own, subset in zip(risks, case["subsets"], strict=True):
        for test in fold_of == np.unique(fold_of)[:, None]:
            began, new = time.process_time(), x[test][:, subset]
            model = CoxPHSurvivalAnalysis(alpha=len(subset), ties="efron").fit(x[~test][:, subset], y[~test])
            scores.append(concordance_index_censored(y["event"][test], y["time"][test], model.predict(new))[0])
            seconds += time.process_time() - began
            own[test] = np.log([curve(1.0) for curve in model.predict_cumulative_hazard_function(new)])
    np.savez(file, risks=risks, scores=scores, seconds=seconds / len(risks))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    match sys.argv[1:]:
        case ["export"]:
            tables.export()
        case ["speed", file]:
            speed(Path(file))
        case [half]:
            run(half)
