import pytest

from leanfit.spec.reading import ReadOptions
from leanfit_service.store import datasets
from leanfit_service.store.corrections import Correction, as_corrected, keep_correction
from leanfit_service.store.errors import NotFoundError
from leanfit_service.store.records import ADMIN


def test_the_last_correction_is_kept_beside_its_data_set_and_goes_with_it(database):
    one, other = (
        datasets.add_dataset(database, b"a\n", name, ReadOptions(), {"rows": 3, "columns": []}) for name in "ab"
    )
    for sheet in ("2", "3"):
        correction = Correction(options=ReadOptions(sheet=sheet), rows=9, columns=4)
        keep_correction(database, one.id, correction)
    corrected, untouched = as_corrected(database, [one, other])
    assert (corrected.options.sheet, corrected.rows, corrected.columns, untouched) == ("3", 9, 4, other)
    assert datasets.get_dataset(database, one.id) == one
    datasets.delete_dataset(database, ADMIN, one.id)
    assert as_corrected(database, [one]) == [one]
    with pytest.raises(NotFoundError):
        keep_correction(database, one.id, correction)
