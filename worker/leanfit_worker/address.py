"""The broker's address, checked once and handed to both Redis clients in the same form."""

import ssl
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from leanfit.errors import InputError
from leanfit_service.settings import is_loopback

AUTHORITY_OPTION = "ssl_ca_certs"
FORM = f"redis://:PASSWORD@HOST:PORT/0, or rediss://:PASSWORD@HOST:PORT/0?{AUTHORITY_OPTION}=FILE for TLS"


@dataclass(frozen=True)
class Address:
    """Prints as host and port only, so it is safe in a log."""

    host: str
    port: int
    url: str = field(repr=False)
    """Without its query."""
    tls: dict[str, Any]
    """Options for redis-py; empty without TLS. The server's certificate and name are always verified."""

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @classmethod
    def parse(cls, url: str) -> Self:
        # No message quotes the address, not even through its cause: a mistyped one may hold the password anywhere.
        malformed = InputError(f"LEANFIT_BROKER_URL must look like {FORM}. Percent-encode signs in the password.")
        try:
            parts = urlsplit(url)
            host, port, _database = parts.hostname, parts.port or 6379, int(parts.path.lstrip("/") or 0)
        except ValueError:
            raise malformed from None
        options = dict(parse_qsl(parts.query))
        allowed = {"redis": set(), "rediss": {AUTHORITY_OPTION}}.get(parts.scheme)
        if not host or allowed is None or options.keys() - allowed or parts.fragment or ";" in url:
            raise malformed
        if not is_loopback(host) and not unquote(parts.password or ""):
            raise InputError(f"A broker beyond this machine needs a password: set LEANFIT_BROKER_URL to {FORM}.")
        verified = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        return cls(host, port, parts._replace(query="").geturl(), verified | options if allowed else {})
