"""`leanfit serve`: the REST interface, the web pages and, unless told otherwise, a coordinator."""

from contextlib import ExitStack
from typing import Annotated

import typer

from leanfit_cli.embedded import EmbeddedCoordinator
from leanfit_cli.logs import start_logging
from leanfit_cli.terminal import tell
from leanfit_service.access import DEFAULT_HOST, DEFAULT_PORT, recording_address, service_token, sign_in_link
from leanfit_service.settings import Settings, is_loopback


def command(
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for every one.")] = DEFAULT_HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 for any that is free.")] = DEFAULT_PORT,
    coordinator: Annotated[bool, typer.Option(help="Run jobs here, or leave them to `leanfit coordinator`.")] = True,
) -> None:
    """Serve until stopped. With no settings, data is kept in SQLite and jobs run on this machine's cores.

    Settings: LEANFIT_HOME, LEANFIT_DATABASE_URL, LEANFIT_BROKER_URL, LEANFIT_TOKEN and LEANFIT_PUBLIC_URL.
    """
    from leanfit_api.app import create_app
    from leanfit_api.server import address_of, listen, serve
    from leanfit_api.service import Backend, Service
    from leanfit_migrations import open_database
    from leanfit_service.store.sign_in import new_sign_in_code
    from leanfit_service.store.users import refuse_as_service_token

    settings = Settings()
    start_logging()
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        token, address = service_token(settings), address_of(listener)
        database = stack.enter_context(open_database(settings))
        refuse_as_service_token(database, token)
        cluster: Backend | None = None
        if settings.broker_url:
            from leanfit_worker.backend import open_backend

            cluster = stack.enter_context(open_backend(settings.broker_url))
        embedded = stack.enter_context(EmbeddedCoordinator()) if coordinator else None
        app = create_app(Service(database, token, cluster or embedded, settings.public_url))
        stack.enter_context(recording_address(settings, address))
        if embedded:
            embedded.wait_for_start()
        if not is_loopback(listener.getsockname()[0]):
            tell("Other machines can reach this service, and its traffic is not encrypted. Put a TLS proxy in front.")
        tell(f"Serving on {address}. `leanfit token` prints the token for the REST interface.")
        tell(f"Sign in, once: {sign_in_link(settings.public_url or address, new_sign_in_code(database))}")
        serve(app, listener)
