"""An MJPEG camera of our own on 127.0.0.1, which can refuse, hang up, garble and fall silent."""

import base64
import threading
import time
import traceback
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import cv2
import numpy as np
import pytest

from rpca_video.errors import InputError
from rpca_video.live import connection, feed, receiver, stream
from rpca_video.live.address import parse_address
from rpca_video.options import StreamOptions
from tests.application import read_report, read_video, write_video
from tests.live.rig import (
    PASSWORD,
    Running,
    free_port,
    mentions_password,
    played,
    recording,
    rows,
    wait_until,
)


class Camera(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.visits.append(time.monotonic())
        login = base64.b64encode(f"me:{server.password}".encode()).decode()
        if server.state == "off":
            self.send_error(503)
            return
        self.send_response(200 if self.headers["Authorization"] == f"Basic {login}" else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="camera"')
        self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=next")
        self.end_headers()
        with suppress(ConnectionError):
            for picture in cycle(server.pictures):
                wait_until(lambda: server.state != "silent")
                if server.state == "off":
                    return
                if server.state == "garbled":
                    picture = bytes(len(picture))
                head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}"
                self.wfile.write(head.encode() + b"\r\n\r\n" + picture + b"\r\n")
                time.sleep(0.02)

    def log_message(self, *_):
        pass


class Files(SimpleHTTPRequestHandler):
    log_message = Camera.log_message


@pytest.fixture
def server(here, hopping):
    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        server.pictures = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in hopping.frames]
        server.state, server.password, server.visits = "on", PASSWORD, []
        server.url = f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/{PASSWORD}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.state = "off"
        server.shutdown()


def test_an_outage_is_retried_with_backoff_and_keeps_its_length(server, monkeypatch):
    monkeypatch.setattr(receiver, "FIRST_RETRY", 0.1)
    with Running(server.url) as running:
        running.wait_for_frames(5)
        server.visits.clear()
        server.state = "off"
        wait_until(lambda: len(server.visits) >= 3)
        server.state = "on"
        running.wait_for_warnings(2)
        running.wait_for_frames(12)

    live = running.recorded.report["stream"]
    times = played(recording() / "background.mp4")
    assert (np.diff(server.visits[:4]) >= [0.2, 0.4, 0.8]).all()
    assert live["outages"] == live["reconnects"] >= 1
    assert live["outage_seconds"] >= 1.5
    assert np.diff(times).max() >= 1.4
    np.testing.assert_allclose(times, [time for _, time in rows()], atol=0.01)
    assert "reconnecting" in running.warnings[0]
    assert "back after" in running.warnings[1]
    assert not mentions_password(running.said)


@pytest.mark.parametrize(("state", "stall"), [("silent", 2), ("silent", 9), ("garbled", 9)])
def test_an_outage_lasts_to_the_end_of_a_duration(server, command, monkeypatch, state, stall):
    def hang_up():
        wait_until(rows)
        server.state = state

    monkeypatch.setattr(connection, "STALL_SECONDS", stall)
    threading.Thread(target=hang_up).start()
    done = command("stream", server.url, "--duration", 2.5, "--json")

    assert done.code == 0
    assert played(recording() / "foreground.mp4")
    assert not mentions_password(done.out, done.err)
    live = done.lines[0]["stream"]
    assert (live["outages"], live["reconnects"]) == (1, 0)
    assert live["outage_seconds"] == pytest.approx(2.5 - rows()[-1][1], abs=0.5)


def test_frames_that_a_timeout_flushes_out_do_not_shorten_the_outage(
    server, command, hopping, monkeypatch
):
    class Stalling(Files):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(pieces.pop() if pieces else b"")
            wait_until(lambda: server.state == "off")

    pieces = [write_video("clip.ts", hopping.frames[:10], crf=20).read_bytes()]
    server.RequestHandlerClass = Stalling
    monkeypatch.setattr(connection, "STALL_SECONDS", 1.5)
    done = command("stream", server.url, "--duration", 3, "--json")

    live = done.lines[0]["stream"]
    assert live["outages"] == 1
    assert live["outage_seconds"] >= 2


def test_undecodable_frames_are_an_outage(server, monkeypatch):
    monkeypatch.setattr(connection, "STALL_SECONDS", 1.0)
    with Running(server.url) as running:
        running.wait_for_frames(5)
        server.state = "garbled"
        running.wait_for_warnings(1)
        server.state = "on"
        running.wait_for_warnings(2)
        running.wait_for_frames(5)

    live = running.recorded.report["stream"]
    assert "no video that can be decoded; reconnecting" in running.warnings[0]
    assert live["outages"] == live["reconnects"] >= 1
    assert live["outage_seconds"] >= 1


def test_a_slow_start_connects_once_and_begins_with_a_fresh_frame(server, command, monkeypatch):
    dark, bright = (cv2.imencode(".jpg", np.full((48, 64), v, np.uint8))[1] for v in (20, 220))
    server.pictures = [dark.tobytes()] * 50 + [bright.tobytes()] * 9000
    seen, frames = [], connection.Connection.frames

    def watched(self):
        for frame, stamp in frames(self):
            seen.append(stamp)
            yield frame, stamp

    monkeypatch.setattr(connection.Connection, "frames", watched)
    monkeypatch.setattr(feed, "STALE_AFTER", 0)
    monkeypatch.setattr(stream, "warm_up", lambda *_: wait_until(lambda: len(seen) > 50))
    done = command("stream", server.url, "--duration", 0.3, "--json")

    assert len(server.visits) == 2  # A connection is first asked for its login.
    assert read_video(recording() / "background.mp4").min() > 200
    assert done.lines[0]["stream"]["outages"] == 0


def test_a_refused_login_is_one_line(server, command):
    server.password = "another"
    done = command("stream", server.url)

    name = parse_address(server.url).name
    assert done.code == 1
    assert done.err == f"error: {name}: the login was refused; check the name and password\n"


def test_a_login_refused_later_ends_the_recording(server):
    with Running(server.url) as running:
        running.wait_for_frames(3)
        server.state, server.password = "off", "another"
        running.wait_for_warnings(1)
        server.state = "on"
        wait_until(lambda: not running.is_alive())

    assert "the login was refused" in read_report(recording())["stream"]["error"]
    assert played(recording() / "foreground.mp4")


def test_no_traceback_holds_the_password():
    address = parse_address(f"http://me:{PASSWORD}@127.0.0.1:{free_port()}/video")
    with pytest.raises(InputError, match="Connection refused") as refusal:
        connection.Connection(address, StreamOptions())

    assert refusal.value.__context__ is None
    assert PASSWORD not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts", "clip.flv", "clip.m3u8"])
def test_a_finished_file_is_played_once(server, command, here, hopping, monkeypatch, patient, name):
    monkeypatch.setattr(feed, "STALE_AFTER", 0)  # Nor does a slow start cost it a frame.
    write_video(name, hopping.frames[:8])
    server.RequestHandlerClass = partial(Files, directory=here)
    url = f"http://127.0.0.1:{server.server_port}/{name}"
    done = command("stream", url, "--duration", 3, "--json", "-q")

    assert (done.code, done.err) == (0, "")
    assert (done.lines[0]["input"]["frames"], done.lines[0]["stream"]["outages"]) == (8, 0)


def test_a_download_that_breaks_off_is_damaged_and_not_repeated(server, command, here, hopping):
    class Breaking(Files):
        def copyfile(self, source, output):
            output.write(source.read()[:-3000])

    write_video("clip.mkv", hopping.frames)
    server.RequestHandlerClass = partial(Breaking, directory=here)
    url = f"http://127.0.0.1:{server.server_port}/clip.mkv"
    done = command("stream", url, "--duration", 4, "--json")

    assert done.code == 3
    assert done.lines[0]["input"]["frames"] < 20


def test_a_playlist_is_followed(server, command, here, hopping, patient):
    write_video("live.m3u8", hopping.frames)
    server.RequestHandlerClass = partial(Files, directory=here)
    url = f"http://127.0.0.1:{server.server_port}/live.m3u8"

    assert command("stream", url, "--duration", 1, "--json").lines[0]["input"]["frames"] == 10
