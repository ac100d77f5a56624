"""Servers of our own on 127.0.0.1, with certificates that are good, foreign and another's."""

import base64
import re
import ssl
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import pytest
import trustme

from rpca_video.errors import InputError
from rpca_video.live.address import parse_address
from rpca_video.live.connection import Connection
from rpca_video.options import StreamOptions
from tests.application import HEIGHT, RATE, WIDTH, write_video
from tests.live.rig import PASSWORD, mentions_password

LOGIN = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
ROUTES = ["direct", "redirect", "playlist", "segment", "plain redirect", "plain playlist"]
CAUSES = {"foreign": "unable to get local issuer", "misnamed": "mismatch"}


class Site(BaseHTTPRequestHandler):
    """Files behind a login, and the `moved` ones elsewhere. To RTSP it only refuses the login."""

    def parse_request(self):
        self.server.heard.append(self.raw_requestline)
        if b"RTSP/1.0" in self.raw_requestline:
            self.wfile.write(b"RTSP/1.0 403 Forbidden\r\nCSeq: 1\r\n\r\n")
            return False
        return super().parse_request()

    def do_GET(self):
        status, body, file = 200, b"", Path(self.path[1:])
        if self.path in self.server.moved:
            status = 302
        elif self.headers["Authorization"] != LOGIN:
            status = 401
        elif file.exists():
            body = file.read_bytes()
        else:
            status = 404
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="camera"')
        self.send_header("Content-Length", len(body))
        if status == 302:
            self.send_header("Location", self.server.moved[self.path])
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(here, hopping, monkeypatch):
    ours = trustme.CA()
    ours.cert_pem.write_to_path("trusted.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(here / "trusted.pem"))
    write_video("live.m3u8", hopping.frames)

    def start(kind):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Site))
        server.heard, server.moved, server.handle_error = [], {}, lambda *_: None
        scheme = "http" if kind == "plain" else "https"
        server.url = f"{scheme}://me:{PASSWORD}@127.0.0.1:{server.server_port}"
        if kind != "plain":
            issuer = trustme.CA() if kind == "foreign" else ours
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            name = "other.example" if kind == "misnamed" else "127.0.0.1"
            issuer.issue_cert(name).configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


def url_to(server, route, serve):
    if route in ("direct", "playlist"):
        return f"{server.url}/{'live0.ts' if route == 'direct' else 'live.m3u8'}"
    front = serve("plain" if route.startswith("plain") else "good")
    front.moved["/door"] = f"{server.url}/live0.ts"
    playlist = Path("live.m3u8").read_text().replace("live0.ts", f"{server.url}/live0.ts")
    Path("far.m3u8").write_text(playlist)
    return f"{front.url}/{'door' if route.endswith('redirect') else 'far.m3u8'}"


def count_frames(url, **options):
    connection = Connection(parse_address(url), StreamOptions(**options))
    return sum(1 for _ in connection.frames())


@pytest.mark.parametrize("kind", CAUSES)
@pytest.mark.parametrize("route", [*ROUTES, "rtsps"])
def test_an_untrusted_server_gets_no_request(command, serve, route, kind):
    server = serve(kind)
    rtsps = server.url.replace("https", "rtsps") + f"/{PASSWORD}"
    done = command("stream", rtsps if route == "rtsps" else url_to(server, route, serve))

    assert server.heard == []
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert re.search(f"the certificate cannot be verified .*{CAUSES[kind]}", done.err)
    assert not mentions_password(done.out, done.err)


@pytest.mark.parametrize("route", ROUTES)
def test_a_trusted_server_plays(serve, route):
    assert count_frames(url_to(serve("good"), route, serve)) == 20


@pytest.mark.parametrize("route", ROUTES[:-2])
def test_insecure_accepts_any_certificate(command, serve, route):
    url = url_to(serve("foreign"), route, serve)
    done = command("stream", url, "--insecure", "--duration", 0.1, "--json")

    assert (done.code, done.lines[0]["input"]["frames"]) == (0, 1)


@pytest.mark.parametrize(("kind", "options"), [("good", ()), ("foreign", ("--insecure",))])
def test_rtsps_gets_as_far_as_the_login(command, serve, kind, options):
    done = command("stream", serve(kind).url.replace("https", "rtsps"), *options)

    assert "the login was refused" in done.err


def test_a_moved_playlist_s_entries_are_beside_it(serve, hopping):
    server = serve("good")
    write_video("elsewhere/short.m3u8", hopping.frames[:7])
    server.moved["/door.m3u8"] = "/elsewhere/short.m3u8"

    assert count_frames(f"{server.url}/door.m3u8") == 7


@pytest.mark.parametrize(
    "kind",
    [{"hls_enc": "1"}, {"hls_flags": "single_file"}, {"hls_segment_type": "fmp4"}],
    ids=["encrypted", "byte ranges", "fragmented MP4"],
)
def test_each_kind_of_segment_plays(serve, hopping, kind):
    with av.open("kind.m3u8", "w", container_options={"hls_time": "0.5", **kind}) as container:
        stream = container.add_stream("libx264", RATE, {"g": "5"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for pixels in hopping.frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())

    assert count_frames(f"{serve('good').url}/kind.m3u8") == 20


def test_a_playlist_cannot_name_a_file_on_this_computer(serve, here):
    local = Path("live.m3u8").read_text().replace("live0.ts", (here / "live0.ts").as_uri())
    Path("local.m3u8").write_text(local)
    with pytest.raises(InputError):
        count_frames(f"{serve('good').url}/local.m3u8")
