import errno
import re
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from tempfile import SpooledTemporaryFile

import pytest

from leanfit.errors import InputError
from leanfit.reading import limits
from leanfit_api.guards import FORM_BYTES, MAX_JSON_BYTES
from leanfit_service.access import service_token
from leanfit_service.settings import Settings
from tests.services import TOKEN, upload

FORM = "Content-Type: multipart/form-data; boundary=b"
PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="t.csv"\r\n\r\n'


def status_of_unfinished(client, path, headers, body=b""):
    """The answer to a request whose body never ends."""
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=60) as connection:
        connection.sendall("\r\n".join([f"POST {path} HTTP/1.1", "Host: test", *headers, "", ""]).encode() + body)
        return int(connection.recv(12).split()[1])


@pytest.mark.parametrize(
    "offered", ["", "Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer ñ"]
)
def test_every_route_but_the_health_checks_needs_the_token(shared_api, offered):
    paths = shared_api.get("/openapi.json").json()["paths"] | {"/openapi.json": ["get"]}
    answers = {
        (path, shared_api.request(method, path, headers={"Authorization": offered.encode()}).status_code)
        for path, methods in paths.items()
        for method in methods
    }
    assert len(answers) > 15
    assert {path for path, status in answers if status != 401} == {"/healthz", "/readyz"}


def test_a_wrong_token_is_refused_before_the_body_is_sent(shared_api):
    for path, kind in (("/v1/datasets", FORM), ("/v1/jobs", "Content-Type: application/json")):
        headers = ["Authorization: Bearer wrong", kind, "Content-Length: 1000", "Expect: 100-continue"]
        assert status_of_unfinished(shared_api, path, headers) == 401


def test_a_body_announced_as_too_large_is_refused_before_it_is_sent(shared_api):
    for path, kind, size in (
        ("/v1/datasets", FORM, limits.MAX_BYTES + FORM_BYTES),
        ("/v1/jobs", "Content-Type: application/json", MAX_JSON_BYTES),
    ):
        headers = [f"Authorization: Bearer {TOKEN}", kind, f"Content-Length: {size + 1}"]
        assert status_of_unfinished(shared_api, path, headers) == 413


def test_a_stream_of_no_stated_length_is_stopped_at_the_limit(shared_api, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    piece = PART + b"1" * (1000 + FORM_BYTES)
    headers = [f"Authorization: Bearer {TOKEN}", FORM, "Transfer-Encoding: chunked"]
    assert status_of_unfinished(shared_api, "/v1/datasets", headers, b"%x\r\n%b\r\n" % (len(piece), piece)) == 413
    assert upload(shared_api, b"a\n" + b"1\n" * 500).status_code == 413
    assert upload(shared_api, b"a\n" + b"1\n" * 499).status_code == 201


def test_a_disk_that_fills_during_an_upload_gives_an_error_and_stores_nothing(shared_api, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = shared_api.get("/v1/datasets").json()
    monkeypatch.setattr(SpooledTemporaryFile, "write", no_space)
    response = upload(shared_api)
    assert (response.status_code, response.json()["detail"]) == (507, "The service's disk is full. Nothing was stored.")
    assert shared_api.get("/v1/datasets").json() == before


def test_the_token_is_made_once_for_its_owner_alone(tmp_path):
    settings = Settings(home=tmp_path / "home")
    with ThreadPoolExecutor(4) as pool:
        (token,) = set(pool.map(service_token, [settings] * 8))
    assert re.fullmatch(r"[\w-]{43}", token)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (settings.home, settings.home / "token")] == [0o700, 0o600]
    assert token != service_token(Settings(home=tmp_path / "other"))
    given = Settings(home=settings.home, token="given")
    assert (service_token(given), "given" in repr(given)) == ("given", False)


def test_an_empty_token_never_opens_the_service(tmp_path):
    (tmp_path / "token").write_text("\n")
    for settings in (Settings(home=tmp_path), Settings(home=tmp_path, token=" ")):
        with pytest.raises(InputError, match="must hold a token"):
            service_token(settings)
