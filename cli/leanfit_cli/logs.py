"""The log of a command that runs until it is stopped."""

import logging


def start_logging() -> None:
    """To stderr: leanfit's own events, and everyone's warnings."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("leanfit").setLevel(logging.INFO)
