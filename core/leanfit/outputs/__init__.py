"""The files of a finished job, the same from the command, the library and the service."""

from collections.abc import Mapping
from pathlib import Path

from leanfit.errors import InputError
from leanfit.joint_result import AnyResult, parse_result
from leanfit.prediction.held_out import held_out_sheet, joint_held_out_sheet
from leanfit.prediction.joint import AnyPredictor, predictor_of
from leanfit.prediction.model_file import dump_model, load_model
from leanfit.prediction.sheet import as_csv, for_excel
from leanfit.reading.files import load_bytes
from leanfit.spec.messages import Terms, as_keyword
from leanfit.study.finished import AnyFinished, FinishedJob

RESULT_FILE = "result.json"
MODEL_FILE = "model.leanfit"
HELD_OUT_FILE = "held_out.csv"
REPORT_FILE = "report.html"
FILES = (MODEL_FILE, HELD_OUT_FILE, REPORT_FILE, RESULT_FILE)
"""In the order of writing: a folder that has a result has everything."""


def job_files(
    finished: AnyFinished, terms: Terms = as_keyword, predictor: AnyPredictor | None = None
) -> dict[str, bytes]:
    """`terms` are those of the report's reader. Give the job's `predictor` if it has been made already."""
    from leanfit.report.page import report_of  # predicting needs no templates

    predictor = predictor or predictor_of(finished)
    held_out = held_out_sheet(finished) if isinstance(finished, FinishedJob) else joint_held_out_sheet(finished)
    return {
        MODEL_FILE: dump_model(predictor),
        HELD_OUT_FILE: for_excel(b"".join(as_csv(held_out))),
        REPORT_FILE: report_of(finished, predictor, terms).encode(errors="replace"),
        RESULT_FILE: finished.result.model_dump_json(indent=2).encode() + b"\n",
    }


def open_files(files: Mapping[str, bytes], folder: Path = Path()) -> tuple[AnyResult, AnyPredictor]:
    """The way back from `job_files`. `folder` is where messages say that the files are."""
    predictor = load_model(files[MODEL_FILE], str(folder / MODEL_FILE))
    try:
        return parse_result(files[RESULT_FILE]), predictor
    except ValueError as error:
        raise InputError(f'"{folder / RESULT_FILE}" is damaged. Copy it again, or rerun its job.') from error


def read_files(folder: Path) -> dict[str, bytes]:
    """A job's files. Those that only people read may have been removed."""
    _require(folder, MODEL_FILE)
    return {name: load_bytes(folder / name) for name in FILES if name == RESULT_FILE or (folder / name).exists()}


def read_predictor(path: Path) -> AnyPredictor:
    """The model in a job's folder, or in a model file that was taken out of one."""
    file = path if path.is_file() else _require(path, MODEL_FILE)
    return load_model(load_bytes(file), str(file))


def _require(folder: Path, name: str) -> Path:
    if not folder.is_dir():
        raise InputError(f'There is no folder "{folder}". Give the one in which the job was saved.')
    if not (folder / name).exists():
        raise InputError(f'"{folder}" holds no {name}. Give the folder of a job that has finished.')
    return folder / name
