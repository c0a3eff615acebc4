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
