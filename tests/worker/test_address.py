import ssl

import pytest

from leanfit.errors import InputError
from leanfit_worker.address import Address
from leanfit_worker.backend import open_backend


@pytest.mark.parametrize("url", ["redis://localhost", "redis://127.0.0.1:7000/2", "redis://[::1]/0"])
def test_a_broker_on_loopback_needs_no_password(url):
    assert Address.parse(url).tls == {}


@pytest.mark.parametrize("url", ["redis://broker.invalid", "rediss://user@broker.invalid/0", "redis://:@192.0.2.1"])
def test_a_broker_beyond_loopback_needs_a_password(url):
    with pytest.raises(InputError, match="needs a password"):
        Address.parse(url)


@pytest.mark.parametrize(
    "url",
    [
        "amqp://:hunter2@broker.invalid",
        "redis://:hunter2/x@broker.invalid",
        "redis://:hunter2",
        "redis://:hunter2@broker.invalid/zero",
        "rediss://:hunter2@broker.invalid?ssl_cert_reqs=none",
        "redis://:hunter2@broker.invalid?ssl_ca_certs=ca.crt",
    ],
)
def test_a_malformed_address_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="must look like") as refusal:
        Address.parse(url)

    assert "hunter2" not in str(refusal.value)
    assert refusal.value.__cause__ is None


def test_tls_always_verifies_the_server_and_an_address_never_prints_its_password():
    address = Address.parse("rediss://:hunter2@broker.invalid:6380/0")

    assert address.tls == {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    assert str(address) == "broker.invalid:6380"
    assert "hunter2" not in repr(address)


def test_a_wrong_password_is_one_sentence(redis_server):
    url = redis_server.url.replace(redis_server.password, "hunter2")

    with pytest.raises(InputError, match="refused the password"), open_backend(url):
        pass
