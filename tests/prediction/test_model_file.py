import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanfit import InputError
from leanfit.models.family import load_family
from leanfit.prediction.model_file import dump_model, load_model
from leanfit.spec.registry import FAMILIES
from tests.prediction.models import COLUMNS, fitted_by_hand
from tests.trials import forming, run_on


@pytest.fixture(scope="module")
def content():
    return dump_model(run_on(forming(), "depth", COLUMNS).predictor)


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(content, changes, resign=True, **manifest_keys):
    """The file with some members replaced or, for None, removed."""
    members = {name: cells for name, cells in (members_of(content) | changes).items() if cells is not None}
    manifest = json.loads(members.pop("manifest.json")) | manifest_keys
    if resign:
        manifest["sha256"] = {name: hashlib.sha256(cells).hexdigest() for name, cells in members.items()}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, cells in {"manifest.json": json.dumps(manifest), **members}.items():
            archive.writestr(name, cells)
    return packed.getvalue()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("target", ["depth", "quality"])
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "cox"])
def test_every_family_predicts_the_same_after_saving(family, target):
    if (family, target) == ("logistic", "depth"):
        target = "lubricant"
    if "classification" not in load_family(family).tasks:
        target = "depth"
    predictor, fresh = fitted_by_hand(family, target), forming(30, seed=1)
    assert load_model(dump_model(predictor)).predict(fresh).records() == predictor.predict(fresh).records()


def test_components_calibration_and_class_weights_are_saved():
    predictor, fresh = fitted_by_hand("ridge", "quality", components=2, metric="f1"), forming(30, seed=1)
    assert predictor.model.preprocessing
    assert predictor.model.calibration
    loaded = load_model(dump_model(predictor))
    np.testing.assert_array_equal(loaded.model.class_weights, predictor.model.class_weights)
    assert loaded.predict(fresh).records() == predictor.predict(fresh).records()


def test_a_loaded_model_saves_to_the_same_bytes(content):
    assert dump_model(load_model(content)) == content


def test_a_file_of_format_1_still_opens():
    """The file was saved by the first release, and must never be written again."""
    predictor = load_model((Path(__file__).parent / "format-1.leanfit").read_bytes())
    expected = run_on(forming(), "depth", COLUMNS).predict(forming())
    np.testing.assert_allclose(predictor.predict(forming()).predicted, expected, rtol=1e-9)


def test_numpy_alone_can_read_the_arrays(content):
    assert np.load(io.BytesIO(content), allow_pickle=False)["coding/mean"][0] == pytest.approx(
        forming().thickness_mm.mean()
    )


@given(st.data())
def test_a_changed_byte_is_refused_by_name_or_changes_nothing(content, data):
    place, flip = data.draw(st.integers(0, len(content) - 1)), data.draw(st.integers(1, 255))
    damaged = content[:place] + bytes([content[place] ^ flip]) + content[place + 1 :]
    try:
        outcome = dump_model(load_model(damaged, "out/m"))
    except InputError as error:
        outcome = str(error)
    assert outcome == content or outcome.startswith('"out/m" is damaged')


@pytest.mark.parametrize("spoil", [lambda c: b"", lambda c: c[: len(c) // 2], lambda c: b"a,b\n1,2\n"])
def test_what_is_no_model_is_refused_by_name(content, spoil):
    with pytest.raises(InputError, match='"out/m" is damaged'):
        load_model(spoil(content), "out/m")


def test_an_edited_array_fails_its_checksum(content):
    edit = {"target/mean.npy": npy(np.float64(1))}
    assert load_model(repacked(content, edit)).model.target.mean == 1
    with pytest.raises(InputError, match="is damaged"):
        load_model(repacked(content, edit, resign=False))


@pytest.mark.parametrize(
    "changes",
    [
        {"family/coefficients.npy": npy(np.ones((2, 1)))},
        {"family/intercept.npy": npy(np.array([np.nan]))},
        {"family/intercept.npy": npy(np.array([{}], object))},
        {"family/intercept.npy": None},
        {"coding/source.npy": npy(np.arange(7) + 90)},
        {"coding/scale.npy": npy(np.zeros(7))},
        {"coding/known.npy": npy(np.array([[3], [99]]))},
        {"target/scale.npy": None},
        {"leanings.npy": npy(np.ones(5))},
        {"model.json": b"{}"},
    ],
)
def test_parts_that_do_not_fit_together_are_refused_despite_good_checksums(content, changes):
    with pytest.raises(InputError, match="is damaged"):
        load_model(repacked(content, changes))


def test_a_later_format_or_family_asks_for_an_upgrade(content):
    description = members_of(content)["model.json"].replace(b'"ridge"', b'"transformer"')
    for later in (
        repacked(content, {"model.json": b"?"}, format=99, release="9.0"),
        repacked(content, {"model.json": description}, release="9.0"),
    ):
        with pytest.raises(InputError, match=r'"m" was saved by leanfit 9\.0.*Upgrade'):
            load_model(later, "m")
