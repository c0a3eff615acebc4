"""Two network namespaces joined by one link, and by nothing to anything else. It needs Linux and root."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

SERVICE_ADDRESS, WORKER_ADDRESS = "10.77.0.1", "10.77.0.2"
SERVICE_END, WORKER_END = "leanfit-near", "leanfit-far"


@contextmanager
def namespaces() -> Iterator[tuple[str, str]]:
    """The names of the service's namespace and the worker's."""
    service, worker = f"leanfit-service-{os.getpid()}", f"leanfit-worker-{os.getpid()}"
    with ExitStack() as stack:
        for name in (service, worker):
            _ip(f"netns add {name}")
            stack.callback(_ip, f"netns delete {name}")
        _ip(f"-n {service} link add {SERVICE_END} type veth peer name {WORKER_END} netns {worker}")
        for name, end, address in ((service, SERVICE_END, SERVICE_ADDRESS), (worker, WORKER_END, WORKER_ADDRESS)):
            _ip(f"-n {name} address add {address}/30 dev {end}")
            _ip(f"-n {name} link set {end} up")
            _ip(f"-n {name} link set lo up")
        yield service, worker


def within(namespace: str) -> list[str]:
    """The start of a command line that runs there. What it mounts is private to it, too."""
    return ["ip", "netns", "exec", namespace]


def link(state: str) -> None:
    """From inside the service's namespace, set the link "up" or "down"."""
    _ip(f"link set {SERVICE_END} {state}")


def _ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)
