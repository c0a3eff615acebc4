"""Table 1 of Zhang, Zhang and Wang, on the breast-cancer table that comes with scikit-learn.

python -m benchmarks.papers.zhang
"""

from sklearn.datasets import load_breast_cancer

import leanfit
from benchmarks.papers.page import interval, markdown, parse_arguments, publish
from leanfit.result import Components

OUTER = "10-fold"
PLAIN = {"components": 0, "tuning": "none"}
PIPELINES = {
    "RFC+Chi2": (0.9157, PLAIN | {"eliminate": False, "filter": "chi2"}),
    "RFC": (0.9543, PLAIN | {"eliminate": False}),
    "RFE+RFC": (0.9648, PLAIN),
    "RFE+RFC+HGSCV": (0.9613, PLAIN | {"tuning": "halving"}),
    "RFE+RFC+GSCV": (0.9683, PLAIN | {"tuning": "grid"}),
    "RFE+PCA+RFC+GSCV": (0.9701, {"components": 2, "tuning": "grid"}),
}
"""The paper's accuracy, and the keys of `search`."""


def suitability(components: Components) -> str:
    return markdown(
        ["", "Paper", "leanfit"],
        [
            ["Kaiser-Meyer-Olkin measure", "0.8317", f"{components.kmo:.4f}"],
            ["Bartlett's p", "0.000", f"{components.bartlett_p:.3f}"],
            ["Variance in two components", "99.75%", f"{sum(components.explained_variance[:2]):.2%}"],
        ],
    )


def main() -> None:
    arguments = parse_arguments("zhang", __doc__)
    comparison = leanfit.compare(
        load_breast_cancer(as_frame=True).frame,
        "target",
        vary={"search": [search for _, search in PIPELINES.values()]},
        strategy="rfe-pca",
        metric="accuracy",
        outer=OUTER,
        out=arguments.out,
        workers=arguments.workers,
    )
    rows = [
        [
            name,
            f"{published:.2%}",
            f"{entry.runs.mean:.2%}",
            interval(entry.estimate, ".1%"),
            str(len(entry.features)),
            "yes" if entry.winner else "no",
        ]
        for (name, (published, _)), entry in zip(PIPELINES.items(), comparison.entries, strict=True)
    ]
    table = markdown(["Pipeline", "Paper", "Search score", "Honest estimate", "Columns kept", "Winner"], rows)
    components = leanfit.load(arguments.out / comparison.entries[-1].folder).components
    method = f"All rows are used. Each pipeline runs once, with 5 inner folds; the outer folds are {OUTER}."
    publish(arguments.page, {"zhang": "\n\n".join([method, table, suitability(components)])})


if __name__ == "__main__":
    main()
