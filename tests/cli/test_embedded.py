from leanfit_cli.embedded import EmbeddedCoordinator
from tests.servers import wait_until


def test_a_stray_line_from_the_child_is_logged_and_does_not_end_its_supervision(tmp_path, monkeypatch, caplog):
    child = tmp_path / "child"
    child.write_text("""#!/bin/sh\necho "** On entry to DLASCL"\necho '[{"slots": 2}]'\ncat >/dev/null\n""")
    child.chmod(0o700)
    monkeypatch.setattr("sys.executable", str(child))
    with EmbeddedCoordinator() as coordinator:
        assert wait_until(coordinator.workers, 30) == [{"slots": 2}]
    assert "On entry to DLASCL" in caplog.text


def test_the_child_does_not_wait_on_its_standard_input(tmp_path, monkeypatch):
    """On Windows, that blocks the loading of libraries. This child lists a worker only if a read would not block."""
    (tmp_path / "sitecustomize.py").write_text(
        "import select\n"
        "from leanfit_worker.backend import ThreadBackend\n"
        "workers = ThreadBackend.workers\n"
        "ThreadBackend.workers = lambda _: workers(_) * len(select.select([0], [], [], 0)[0])\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with EmbeddedCoordinator() as coordinator:
        coordinator.wait_for_start()
        assert coordinator.workers()
