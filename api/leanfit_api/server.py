"""Listening on a port, and serving until told to stop."""

import ipaddress
import signal
import socket
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from leanfit.errors import InputError

DRAIN_SECONDS = 3


def listen(host: str, port: int) -> socket.socket:
    """With port 0, the system picks a free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    """How this machine reaches the listener."""
    name, port = listener.getsockname()[:2]
    host = ipaddress.ip_address(name)
    if host.version == 6:
        return f"http://[{'::1' if host.is_unspecified else host}]:{port}"
    return f"http://{'127.0.0.1' if host.is_unspecified else host}:{port}"


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Returns after SIGINT or SIGTERM, so that the caller can hand its jobs back."""
    # An access log would hold sign-in links, and a line for every poll.
    config = uvicorn.Config(
        app, log_config=None, log_level="warning", access_log=False, timeout_graceful_shutdown=DRAIN_SECONDS
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises the signal again once it has stopped
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
