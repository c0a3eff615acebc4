"""Writes the tables that come with scikit-learn as CSV. Each has its outcome in the column `target`.

    python examples/bundled_tables.py tables
    leanfit run tables/breast_cancer.csv --target target

Their sources and authors are in each loader's `DESCR`, which is written beside the table.
"""

import argparse
from pathlib import Path

from sklearn import datasets


def write_tables(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tables = {
        "breast_cancer": datasets.load_breast_cancer(as_frame=True),
        "diabetes": datasets.load_diabetes(as_frame=True, scaled=False),
        "iris": datasets.load_iris(as_frame=True),
        "wine": datasets.load_wine(as_frame=True),
    }
    for name, table in tables.items():
        target = table.target_names[table.target] if "target_names" in table else table.target
        table.data.assign(target=target).to_csv(folder / f"{name}.csv", index=False)
        (folder / f"{name}.txt").write_text(table.DESCR, "utf-8")
        print(folder / f"{name}.csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write scikit-learn's bundled tables as CSV.")
    parser.add_argument("folder", type=Path)
    write_tables(parser.parse_args().folder)
