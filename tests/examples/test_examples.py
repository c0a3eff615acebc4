import sys
from pathlib import Path

import pandas as pd

from examples import bundled_tables, sheet_forming


def test_the_sheet_forming_table_is_what_its_generator_writes(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["sheet_forming.py"])
    sheet_forming.main()
    assert capsys.readouterr().out == Path(sheet_forming.__file__).with_suffix(".csv").read_text()


def test_the_bundled_tables_are_written_with_named_classes(tmp_path):
    bundled_tables.write_tables(tmp_path)
    assert pd.read_csv(tmp_path / "diabetes.csv").shape == (442, 11)
    assert pd.read_csv(tmp_path / "breast_cancer.csv").target.value_counts()["malignant"] == 212
