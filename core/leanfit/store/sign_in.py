"""Single-use codes that sign a browser in. Only their hashes are stored."""

import hashlib
import secrets

from sqlalchemy import delete, insert

from leanfit.store.database import Database, Now
from leanfit.store.tables import sign_in_codes

CODE_SECONDS = 3600.0


def new_sign_in_code(database: Database, seconds: float = CODE_SECONDS) -> str:
    code = secrets.token_urlsafe(24)
    with database.write() as connection:
        connection.execute(delete(sign_in_codes).where(sign_in_codes.c.expires < Now()))
        connection.execute(insert(sign_in_codes).values(digest=_digest(code), expires=Now() + seconds))
    return code


def redeem(database: Database, code: str) -> bool:
    """Whether the code was good. It never is again."""
    use = delete(sign_in_codes).where(sign_in_codes.c.digest == _digest(code), sign_in_codes.c.expires >= Now())
    with database.write() as connection:
        return connection.execute(use).rowcount == 1


def _digest(code: str) -> str:
    return hashlib.sha256(code.encode(errors="replace")).hexdigest()
