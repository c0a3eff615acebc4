"""The token and the address that a service leaves in its data folder. The command line on that machine reads them."""

import re
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from leanfit.errors import InputError
from leanfit_service.settings import Settings

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000
_LIVE = "address-"


def given_token(settings: Settings) -> str | None:
    return checked_token(settings.token.get_secret_value(), "LEANFIT_TOKEN") if settings.token else None


def stored_token(settings: Settings) -> str | None:
    text = _read(settings, "token")
    return None if text is None else checked_token(text, f'The file "{settings.home / "token"}"')


def service_token(settings: Settings) -> str:
    """LEANFIT_TOKEN, or else the token in the data folder, which is made on first use."""
    if token := given_token(settings) or stored_token(settings):
        return token
    _write(settings, "token", secrets.token_urlsafe(32), replace=False)
    return service_token(settings)


def local_address(settings: Settings) -> str:
    """Where the latest service that still runs on this folder listens or, if none does, where one last listened."""
    live = (path.name for path in sorted(settings.home.glob(f"{_LIVE}*[0-9]"), reverse=True) if _is_held(path))
    addresses = (_read(settings, name) for name in chain(live, ["address"]))
    return next(filter(None, addresses), f"http://{DEFAULT_HOST}:{DEFAULT_PORT}")


@contextmanager
def recording_address(settings: Settings, address: str) -> Iterator[None]:
    """The service holds a lock beside its address, which the system frees however the service ends."""
    _write(settings, "address", address, replace=True)
    for path in settings.home.glob(f"{_LIVE}*[0-9]"):
        if not _is_held(path):
            _remove(path)
    own = settings.home / f"{_LIVE}{time.time_ns()}"
    try:
        with _lock(own):
            own.touch(mode=0o600)
            own.write_text(f"{address}\n")
            yield
    finally:
        _remove(own)


def sign_in_link(address: str, code: str) -> str:
    return f"{address}/signin?code={code}"


def checked_token(token: str, source: str) -> str:
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise InputError(f"{source} must hold a token of ASCII letters, digits and punctuation, with no spaces.")
    return token.strip()


def _lock(path: Path) -> BaseFileLock:
    return FileLock(f"{path}.lock", mode=0o600)


def _is_held(path: Path) -> bool:
    try:
        with _lock(path).acquire(blocking=False):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _remove(path: Path) -> None:
    for each in (path, Path(f"{path}.lock")):
        with suppress(OSError):
            each.unlink()


def _read(settings: Settings, name: str) -> str | None:
    try:
        return (settings.home / name).read_text(errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f'Cannot read "{settings.home / name}": {error.strerror}.') from None


def _write(settings: Settings, name: str, text: str, replace: bool) -> None:
    """The file appears whole or not at all, and only its owner can ever read it."""
    path = settings.make_home() / name
    try:
        with _lock(path), tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, name)
            draft.touch(mode=0o600)
            draft.write_text(f"{text}\n")
            if replace or not path.exists():
                draft.replace(path)
    except OSError as error:
        raise InputError(f'Cannot write "{path}": {error.strerror}. Set LEANFIT_HOME to another folder.') from None
