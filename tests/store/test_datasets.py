import random

import pytest

from leanfit.spec.job import JobSpec
from leanfit.spec.reading import ReadOptions
from leanfit_service.store import datasets, jobs, sign_in
from leanfit_service.store.errors import ConflictError, NotFoundError
from leanfit_service.store.records import ADMIN

INSPECTION = {"rows": 3, "columns": [{"name": "a\0"}, {"name": "b"}]}


def add(database, content, name="t.csv", **options):
    return datasets.add_dataset(database, content, name, ReadOptions(**options), INSPECTION)


def chunk_count(database):
    with database.read() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM chunks").scalar()


def test_one_content_is_stored_once_and_goes_with_its_last_data_set(database):
    content = random.Random(0).randbytes(2 * datasets.CHUNK_BYTES + 1)
    first, again, other = add(database, content), add(database, content), add(database, content, header=2)
    assert first == again
    assert (first.id != other.id, chunk_count(database)) == (True, 3)
    datasets.delete_dataset(database, ADMIN, first.id)
    assert datasets.read_content(database, other.id) == content
    datasets.delete_dataset(database, ADMIN, other.id)
    assert chunk_count(database) == 0
    with pytest.raises(NotFoundError):
        datasets.read_content(database, other.id)


def test_a_data_set_stays_while_a_job_refers_to_it(database):
    dataset = add(database, b"a,b\n")
    job = jobs.add_job(database, dataset.id, JobSpec(target="b"))
    jobs.cancel_job(database, job.id)
    with pytest.raises(ConflictError):
        datasets.delete_dataset(database, ADMIN, dataset.id)
    assert datasets.read_content(database, dataset.id) == b"a,b\n"
    jobs.delete_job(database, job.id)
    datasets.delete_dataset(database, ADMIN, dataset.id)
    with pytest.raises(NotFoundError):
        jobs.add_job(database, dataset.id, JobSpec(target="b"))


def test_text_that_a_database_cannot_hold_is_stored_and_sought_without_an_error(database):
    dataset = add(database, b"a,b\n", name="'; --\0\ud800ñ")
    assert dataset.name == "'; --??ñ"
    assert datasets.read_inspection(database, dataset.id) == INSPECTION
    assert jobs.add_job(database, dataset.id, JobSpec(target="a\0")).spec == {"target": "a\0"}
    with pytest.raises(NotFoundError):
        jobs.get_job(database, "\0\ud800")


def test_a_sign_in_code_works_once_and_not_after_its_time(database):
    code, late = sign_in.new_sign_in_code(database), sign_in.new_sign_in_code(database, seconds=-1)
    tries = [code + "x", late, code, code]
    assert [sign_in.redeem(database, offered) for offered in tries] == [None, None, "admin", None]
