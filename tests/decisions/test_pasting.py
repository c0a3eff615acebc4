import io

import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit.reading import read_table
from leanfit.spec.job import JobSpec
from leanfit.study.joint.plan import plan_targets
from leanfit_cli.main import run_command

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.AdviceWarning")
NAMES = ["a", "b", "y", "part"]


def measured(table):
    return table.assign(y=(table.a + table.b).round(2), part=np.where(table.a > 0.5, "BAD", "GOOD"))


def trials(rows):
    return measured(pd.DataFrame(np.random.default_rng(0).uniform(size=(rows, 2)).round(2), columns=NAMES[:2]))


def test_a_design_is_still_read_between_its_levels_once_trials_are_pasted_under_it():
    table = pd.DataFrame([(heat, feed) for heat in (160, 180, 200) for feed in (10, 15, 20)] * 2, columns=NAMES[:2])
    table.loc[len(table)] = 171, 12
    batch = leanfit.suggest(table.assign(y=-((table.a - 190) ** 2) / 100 - (table.b - 17) ** 2 / 9), maximize="y")
    assert 183 <= batch.a[0] <= 197
    assert "Only the few values" not in " ".join(batch.attrs["notes"])


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("goals", ["--maximize y", "--maximize part=GOOD --require y>=0.5"])
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_whole_batches_appended_to_a_text_file_read_as_the_trials_alone(
    tmp_path, capsys, header, goals, separator, decimal
):
    table, written = trials(6), {"sep": separator, "decimal": decimal}
    table.to_csv(file := tmp_path / "trials.csv", index=False, **written)
    for _ in range(3):
        assert run_command(["suggest", str(file), *goals.split()]) == 0
        batch = measured(pd.read_csv(io.StringIO(capsys.readouterr().out), **written))
        batch.to_csv(file, mode="a", header=header, index=False, **written)
        table = pd.concat([table, batch[NAMES]])
        assert read_table(file).digest == read_table(table).digest
    assert "predictions beside pasted trials" in " ".join(read_table(file).notes)


@pytest.mark.parametrize("header", [True, False])
def test_a_batch_pasted_in_a_workbook_reads_as_the_trials_alone(tmp_path, header):
    table = trials(6)
    batch = measured(leanfit.suggest(table, maximize="y", require="part=GOOD", count=12))
    with pd.ExcelWriter(file := tmp_path / "trials.xlsx") as book:
        table.to_excel(book, index=False)
        batch.to_excel(book, index=False, header=header, startrow=7)
    assert read_table(file).digest == read_table(pd.concat([table, batch[NAMES]])).digest


def test_a_job_takes_no_pasted_prediction_for_an_input():
    table = trials(8)
    batch = measured(leanfit.suggest(table, maximize="y", require="part=GOOD", count=20))
    plan = plan_targets(read_table(pd.concat([table, batch])), JobSpec(target="y,part"))
    assert plan.columns == ["a", "b"]


@pytest.mark.parametrize("line", ["1,5,2,5,2,1,9", "1,2,3,GOOD,0.5,0.7,0.2", "1,2,3,4,GOOD,0.5,0.2,0.7"])
def test_other_rows_that_are_too_long_are_still_refused(line):
    with pytest.raises(leanfit.InputError, match="Line 8 has"):
        read_table(f"{trials(6).to_csv(index=False)}{line}\n".encode())
