"""`leanfit coordinator`: runs the queued jobs, apart from the API."""

import logging
import signal
import time
from contextlib import suppress

from leanfit.settings import Settings
from leanfit_cli.logs import start_logging
from leanfit_cli.pulse import PulseFile, toucher

logger = logging.getLogger("leanfit.coordinator")


def command(pulse_file: PulseFile = None) -> None:
    """Run jobs until stopped, and then hand them back to the queue. Several coordinators may run at once.

    Settings: LEANFIT_DATABASE_URL (or LEANFIT_HOME), and LEANFIT_BROKER_URL, without which jobs run on this
    machine's cores.
    """
    from leanfit_migrations import open_database
    from leanfit_worker.coordinator import Coordinator
    from leanfit_worker.workforce import open_workforce

    settings, on_pulse = Settings(), toucher(pulse_file)
    start_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        open_database(settings) as database,
        open_workforce(settings.broker_url) as workforce,
        Coordinator(database, workforce, on_pulse),
    ):
        logger.info("The coordinator is looking for jobs.")
        while True:
            time.sleep(1)
