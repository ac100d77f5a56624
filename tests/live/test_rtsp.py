"""A real RTSP server, MediaMTX, that listens on 127.0.0.1 and speaks nothing else."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from rpca_video.live import connection
from rpca_video.live.address import parse_address
from tests.live.rig import (
    PASSWORD,
    Running,
    free_port,
    mentions_password,
    played,
    recording,
    wait_until,
)

pytestmark = pytest.mark.skipif(
    not shutil.which("mediamtx") or os.name != "posix", reason="needs mediamtx on the PATH"
)
OTHER_SERVICES = "rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"


class Server:
    def __init__(self, folder):
        self.port, self.log, self.children = free_port(), folder / "server.log", []
        self.url = f"rtsp://me:{PASSWORD}@127.0.0.1:{self.port}/door"
        rights = [{"action": "publish"}, {"action": "read"}]
        self.settings = folder / "server.yml"
        self.settings.write_text(
            json.dumps(
                dict.fromkeys(OTHER_SERVICES, False)
                | {
                    "rtspAddress": f"127.0.0.1:{self.port}",
                    "rtspTransports": ["tcp"],
                    "readTimeout": "300s",  # A stalled publisher is for us to notice.
                    "authInternalUsers": [{"user": "me", "pass": PASSWORD, "permissions": rights}],
                    "paths": {"door": {}},
                }
            )
        )

    def start(self):
        with self.log.open("w") as log:
            server = self._run("mediamtx", self.settings, stdout=log, cwd=self.log.parent)
        wait_until(lambda: "[RTSP]" in self.log.read_text() or server.poll() is not None)
        sockets = psutil.Process(server.pid).net_connections()
        assert {tuple(each.laddr) for each in sockets} == {("127.0.0.1", self.port)}

    def publish(self):
        earlier = self.log.read_text().count("is publishing")
        root = Path(__file__).parents[2]
        publisher = self._run(sys.executable, "-m", "tests.live.publisher", self.url, cwd=root)
        wait_until(lambda: self.log.read_text().count("is publishing") > earlier)
        return publisher

    def _run(self, *arguments, **settings):
        self.children.append(subprocess.Popen(arguments, **settings))
        return self.children[-1]


@pytest.fixture
def server(here):
    server = Server(here)
    try:
        server.start()
        yield server
    finally:
        for child in reversed(server.children):
            child.kill()
            child.wait()


def test_a_publisher_may_stall_die_and_come_back(server, monkeypatch):
    monkeypatch.setattr(connection, "STALL_SECONDS", 2.0)
    publisher = server.publish()
    with Running(server.url) as running:
        running.wait_for_frames(20)
        earlier = len(running.warnings)  # A very busy machine looks like a stall too.
        publisher.send_signal(signal.SIGSTOP)
        running.wait_for_warnings(earlier + 1)
        publisher.send_signal(signal.SIGCONT)
        running.wait_for_frames(20)
        publisher.kill()
        running.wait_for_warnings(earlier + 3)
        server.publish()
        running.wait_for_frames(20)

    live, gaps = running.recorded.report["stream"], np.diff(played(recording() / "foreground.mp4"))
    assert "it does not answer; reconnecting" in running.warnings[0]
    assert live["outages"] == live["reconnects"] >= 2
    assert len(gaps) + 1 == live["frames"]
    assert gaps.min() > 0
    assert gaps.max() >= 2
    assert (gaps > 0.5).sum() >= 2
    assert not mentions_password(running.said)


def test_a_refused_login_is_one_line(server, command):
    done = command("stream", server.url.replace(PASSWORD, f"not{PASSWORD}"))

    name = parse_address(server.url).name
    assert done.code == 1
    assert done.err == f"error: {name}: the login was refused; check the name and password\n"
