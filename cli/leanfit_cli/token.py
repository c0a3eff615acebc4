"""`leanfit token`: the service's token, and a link that signs a browser in."""

from leanfit_cli.terminal import tell
from leanfit_migrations import open_database
from leanfit_service.access import local_address, service_token, sign_in_link
from leanfit_service.settings import Settings
from leanfit_service.store.database import Database
from leanfit_service.store.records import ADMIN
from leanfit_service.store.sign_in import new_sign_in_code
from leanfit_service.store.users import refuse_as_service_token


def command() -> None:
    """Print the admin's token to stdout, for scripts, and a new single-use sign-in link to stderr.

    Run it on the service's machine, with the service's settings.
    """
    settings = Settings()
    token = service_token(settings)
    with open_database(settings) as database:
        refuse_as_service_token(database, token)
        print(token, flush=True)
        offer_link(settings, database, ADMIN.name)


def offer_link(settings: Settings, database: Database, user: str) -> None:
    address = settings.public_url or local_address(settings)
    tell(f"Sign in, once: {sign_in_link(address, new_sign_in_code(database, user))}")
