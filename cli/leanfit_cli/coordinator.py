"""`leanfit coordinator`: runs the queued jobs, apart from the API."""

import logging
import signal
import time
from contextlib import suppress

from leanfit_cli.heartbeat import HeartbeatFile, file_heartbeat
from leanfit_cli.logs import start_logging
from leanfit_service.settings import Settings

logger = logging.getLogger("leanfit.coordinator")


def command(pulse_file: HeartbeatFile = None) -> None:
    """Run jobs until stopped, and then hand them back to the queue. Several coordinators may run at once.

    Settings: LEANFIT_DATABASE_URL (or LEANFIT_HOME), and LEANFIT_BROKER_URL, without which jobs run on this
    machine's cores.
    """
    from leanfit_migrations import open_database
    from leanfit_worker.backend import open_backend
    from leanfit_worker.coordinator import Coordinator

    settings, on_heartbeat = Settings(), file_heartbeat(pulse_file)
    start_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        open_database(settings) as database,
        open_backend(settings.broker_url) as backend,
        Coordinator(database, backend, on_heartbeat),
    ):
        logger.info("The coordinator is looking for jobs.")
        while True:
            time.sleep(1)
