"""`leanfit token`: the service's token, and a link that signs a browser in."""

from leanfit_api.access import local_address, service_token, sign_in_link
from leanfit_cli.terminal import tell
from leanfit_service.settings import Settings


def command() -> None:
    """Print the token to stdout, for scripts, and a new single-use sign-in link to stderr.

    Run it on the service's machine, with the service's settings.
    """
    from leanfit_migrations import open_database
    from leanfit_service.store.sign_in import new_sign_in_code

    settings = Settings()
    print(service_token(settings), flush=True)
    with open_database(settings) as database:
        tell(f"Sign in, once: {sign_in_link(local_address(settings), new_sign_in_code(database))}")
