"""The preview's server. Viewers ask for the newest picture, so the stream never waits for one."""

from __future__ import annotations

import re
import socketserver
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from threading import Lock, Thread
from typing import Any

from rpca_video.errors import OutputError
from rpca_video.live.meter import Status
from rpca_video.objects.analysis import Analysis
from rpca_video.output import pictures
from rpca_video.output.html.thumbnails import as_jpeg
from rpca_video.output.overlay import Overlay
from rpca_video.output.report import Json, to_json
from rpca_video.steps import Step
from rpca_video.video import Source
from rpca_video.video.colour import convert, rgb8

HOST = "127.0.0.1"
# Any other name is a web page that pointed its own domain at this computer. Any port will do,
# as a tunnel may change it.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?", re.IGNORECASE)
HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",  # No other page may embed the picture.
    "X-Frame-Options": "DENY",
}
PANEL_SIDE = 800  # Pixels: most of the width of a laptop's screen.
LISTED_EVENTS = 50
REDRAW_SECONDS = 0.1  # However many viewers ask, drawing takes a bounded share of a core.
VIEWER_TIMEOUT = 10  # Seconds after which a stuck viewer's thread is let go.
SHUTDOWN_POLL = 0.1  # Seconds.


class Preview(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # There it would share a port that is in use.

    def __init__(self, port: int | None, status: Callable[[], Status]) -> None:
        try:
            super().__init__((HOST, port or 0), _Handler)
        except OSError as error:
            raise OutputError(
                f"cannot serve the preview on port {port}: {error.strerror}; choose another --port"
            ) from error
        self.url = f"http://{HOST}:{self.server_address[1]}/"
        self._status = status
        self._newest: tuple[Step, Source, Analysis] | None = None
        self._shown_at = time.monotonic()
        self._began: float | None = None  # When the stream's time was 0, in seconds since 1970.
        self._drawing = Lock()
        self._picture, self._drawn = b"", -REDRAW_SECONDS
        Thread(target=self.serve_forever, args=[SHUTDOWN_POLL], daemon=True).start()

    def show(self, step: Step, source: Source, analysis: Analysis) -> None:
        self._began = self._began or time.time()
        self._newest, self._shown_at = (step, source, analysis), time.monotonic()

    def status(self) -> Json:
        """The stream's figures, and its latest events, the newest first."""
        status = self._status()._asdict() | {"silence": time.monotonic() - self._shown_at}
        status |= {"began": self._began, "objects": 0, "ongoing": False, "events": []}
        if newest := self._newest:
            step, _, analysis = newest
            ended, current = analysis.events.ended[-LISTED_EVENTS:], analysis.events.current
            events = [each._asdict() for each in (*ended, current) if each][::-1]
            status |= {"objects": len(step.objects), "ongoing": bool(current), "events": events}
        return status

    def picture(self) -> bytes:
        """Return input, background and foreground side by side as a JPEG; empty before a frame."""
        with self._drawing:
            if self._newest and time.monotonic() - self._drawn >= REDRAW_SECONDS:
                self._picture, self._drawn = _draw(*self._newest), time.monotonic()
            return self._picture

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        with self._drawing:  # A daemon thread must not be inside OpenCV when Python exits.
            self._newest = None


class _Handler(BaseHTTPRequestHandler):
    server: Preview
    timeout = VIEWER_TIMEOUT

    def handle(self) -> None:
        with suppress(ConnectionError):  # The viewer went away.
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not OWN_HOST.fullmatch(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif path == "/":
            self._send("text/html", files("rpca_video.live").joinpath("preview.html").read_bytes())
        elif path == "/status.json":
            self._send("application/json", to_json(self.server.status()).encode())
        elif path == "/frame.jpg" and (picture := self.server.picture()):
            self._send("image/jpeg", picture)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """Only the command line prints."""

    def _send(self, kind: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in (HEADERS | {"Content-Type": kind, "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def _draw(step: Step, source: Source, analysis: Analysis) -> bytes:
    small, layout = pictures.shrunk(step, source.layout, PANEL_SIDE)
    wide = pictures.compare_layout(layout)
    panels = convert(pictures.compare(small, layout), wide, rgb8(wide), source.colour)
    overlay = Overlay(layout, source.colour, analysis)
    marked = convert(overlay.draw(small), overlay.layout, rgb8(layout), source.colour)
    panels[:, : layout.width] = marked
    return as_jpeg(panels)
