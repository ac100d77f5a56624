import http.client
import shutil
import socket

import cv2
import numpy as np
import psutil
import pytest

from tests.application import write_video
from tests.live.rig import TIMEOUT, Running, free_port, looped
from tests.objects.footage import visits


@pytest.fixture
def running(here, hopping):
    write_video("clip.mp4", looped(hopping, 2000))
    port = free_port()
    with Running("clip.mp4", preview=True, port=port) as running:
        running.port = port
        running.wait_for_frames(1)
        yield running


def ask(port, path, host):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers={"Host": host})
    response = connection.getresponse()
    return response.status, response.read()


def test_only_this_computer_is_served(running):
    port = running.port
    listening = [each for each in psutil.Process().net_connections() if each.status == "LISTEN"]

    assert running.notes[0] == f"preview at http://127.0.0.1:{port}/"
    assert [each.laddr.ip for each in listening if each.laddr.port == port] == ["127.0.0.1"]
    for path in ("/", "/frame.jpg", "/status.json"):
        for host in (f"127.0.0.1:{port}", f"localhost:{port}"):
            assert ask(port, path, host)[0] == 200
        for host in ("", f"other.example:{port}", "127.0.0.1.other.example"):
            assert ask(port, path, host)[0] == 403


def test_stuck_and_vanished_viewers_hold_nothing_up(running, capfd):
    viewers = [socket.create_connection(("127.0.0.1", running.port)) for _ in range(4)]
    for viewer in viewers[1:]:
        viewer.sendall(b"GET /frame.jpg HTTP/1.0\r\nHost: localhost\r\n\r\n")
    viewers[-1].close()
    running.wait_for_frames(5)

    picture = np.frombuffer(ask(running.port, "/frame.jpg", "localhost")[1], np.uint8)
    assert cv2.imdecode(picture, cv2.IMREAD_COLOR).shape == (48, 3 * 64, 3)
    assert capfd.readouterr().err == ""
    for viewer in viewers:
        viewer.close()


def test_a_port_in_use_is_one_line(running, command):
    done = command("stream", "clip.mp4", "--preview", "--port", running.port)

    assert (done.code, done.err.count("\n")) == (1, 1)
    assert "choose another --port" in done.err


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_browser_shows_pictures_figures_and_events_and_what_became_of_the_stream(here):
    playwright = pytest.importorskip("playwright.sync_api")
    write_video("clip.mp4", visits(2000, [(n, n + 12) for n in range(10, 2000, 40)]))
    port = free_port()
    with (
        playwright.sync_playwright() as driver,
        Running("clip.mp4", preview=True, port=port) as running,
    ):
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(1000 * TIMEOUT)
        page.set_viewport_size({"width": 360, "height": 800})
        running.wait_for_frames(1)
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_text("1 object in view").wait_for()
        text = page.inner_text("body")
        page.route("**/status.json", lambda route: None)  # As if the process hung.
        page.get_by_text("not answering").wait_for()
        page.unroute_all()
        running.stop.set()
        page.get_by_text("stopped").wait_for()
        scene, background, foreground = page.evaluate(
            "[...document.querySelectorAll('canvas')].map("
            "canvas => canvas.getContext('2d').getImageData(30, 45, 1, 1).data[1])"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("#events tr").count() >= 1

    assert all(word in text for word in ("Input", "Background", "Foreground", "frames/s", " ms"))
    assert abs(scene - background) < 10 < background
    assert foreground < 10
