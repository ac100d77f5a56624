"""Signals, kills, a full disk and pipes, each on a process of its own."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.application import read_report, run_process, write_video
from tests.live.rig import TIMEOUT, looped, played, process, recording, rows, wait_until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def test_sigterm_closes_the_files_and_writes_the_report(here, hopping):
    write_video("clip.mp4", looped(hopping, 2000))
    with process("clip.mp4") as child:
        wait_until(lambda: len(rows()) >= 3)
        child.send_signal(signal.SIGTERM)
        child.send_signal(signal.SIGINT)  # An impatient second signal does no harm.
        out, _ = child.communicate(timeout=TIMEOUT)

    frames = read_report(recording())["stream"]["frames"]
    assert child.returncode == 0
    assert f"frames  {frames} of 64x48" in out
    assert len(played(recording() / "foreground.mp4")) == len(rows()) == frames
    assert (recording() / "plate.png").exists()


def test_ctrl_c_stops_a_pipe_that_has_fallen_silent(here, hopping):
    data = write_video("clip.ts", looped(hopping, 60)).read_bytes()
    with process("-", stdin=subprocess.PIPE) as child:
        child.stdin.buffer.write(data)
        child.stdin.flush()
        wait_until(lambda: len(rows()) >= 10)
        child.send_signal(signal.SIGINT)
        assert child.wait(TIMEOUT) == 0

    assert read_report(recording())["input"]["path"] == "stdin"
    assert len(played(recording() / "background.mp4")) == len(rows())


def test_ctrl_c_again_and_again_gives_no_error(here, hopping):
    write_video("clip.mp4", looped(hopping, 2000))
    with process("clip.mp4", "-q") as child:
        wait_until(rows)
        wait_until(lambda: child.send_signal(signal.SIGINT) or child.poll() is not None)

        assert child.returncode == 0
        assert all(line.startswith("warning:") for line in child.stderr)


def test_python_is_not_finalised_under_a_thread_inside_ffmpeg(here):
    """That crashes only now and then, so the test looks for its cause."""
    program = (
        "import atexit, threading\n"
        "atexit.register(lambda: print('finalising under', threading.enumerate()))\n"
        "import rpca_video.live.connection as connection\n"
        "connection.STALL_SECONDS = 3600\n"
        "from rpca_video.cli import main\n"
        "main()"
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(TIMEOUT)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        child = subprocess.Popen([sys.executable, "-c", program, "stream", url], **pipes)
        with child, silent.accept()[0]:
            child.send_signal(signal.SIGINT)
            out, err = child.communicate(timeout=TIMEOUT)

    assert (child.returncode, out) == (0, "")
    assert "stopped before the first frame" in err


def test_a_pipe_that_turns_undecodable_is_an_error(here, hopping):
    good = cv2.imencode(".jpg", hopping.frames[0])[1].tobytes()
    part = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(good)
    data = (part + good + b"\r\n") * 20 + (part + bytes(len(good)) + b"\r\n") * 40
    Path("clip.mjpg").write_bytes(data)
    hasty = (
        "import os, rpca_video.live.connection as connection\n"
        "connection.STALL_SECONDS = 0\n"
        "os.dup2(os.open('clip.mjpg', os.O_RDONLY), 0)"
    )
    done = run_process("stream", "-", "-q", prelude=hasty)

    assert done.code == 1
    assert "stdin: it sends no video that can be decoded any more" in done.err
    assert played(recording() / "background.mp4")


def test_a_pipe_is_read_to_its_end(here, hopping):
    clip, slow = write_video("clip.ts", hopping.frames), "1/100"  # Always ahead of its time.
    with clip.open("rb") as data, process("-", "--fps", slow, stdin=data) as child:
        assert child.wait(TIMEOUT) == 0

    np.testing.assert_allclose(played(recording() / "background.mp4"), 100 * np.arange(20))


def test_a_pipe_without_video_is_one_line(here):
    with process("-", stdin=subprocess.PIPE) as child:
        _, err = child.communicate("no video", timeout=TIMEOUT)

    assert (child.returncode, err.count("\n")) == (1, 1)
    assert "stdin: sent no video" in err


@pytest.mark.parametrize("format", ["mp4", "mkv"])
def test_all_but_the_last_seconds_play_after_a_kill(here, hopping, format):
    data = write_video("clip.ts", looped(hopping, 200)).read_bytes()
    with process("-", "--format", format, stdin=subprocess.PIPE) as child:
        child.stdin.buffer.write(data)
        child.stdin.flush()
        wait_until(lambda: rows() and rows()[-1][1] >= 18)
        child.kill()

    for name in ("background", "foreground"):
        assert played(recording() / f"{name}.{format}")[-1] >= rows()[-1][1] - 3


@pytest.mark.parametrize("format", ["mp4", "mkv"])
def test_a_full_disk_is_one_line_and_the_recording_plays(here, format):
    noise = np.random.default_rng(0).integers(0, 256, (600, 48, 64), np.uint8)
    np.save("clip.npy", noise)
    # Python ignores SIGXFSZ, so the limit shows as a failed write, as a full disk does.
    limit = (
        "import resource, rpca_video.live.recording as recording\n"
        "write = recording.Recording.write\n"
        "def limited(*given):\n"
        "    videos = [file.stat().st_size for file in given[0]._folder.glob('*.m*')]\n"
        "    if max(videos, default=0) > 4000:\n"
        "        resource.setrlimit(resource.RLIMIT_FSIZE, (max(videos) + 500,) * 2)\n"
        "        recording.Recording.write = write\n"
        "    write(*given)\n"
        "recording.Recording.write = limited"
    )
    done = run_process("stream", "clip.npy", "-q", "--format", format, prelude=limit)

    assert (done.code, done.err.count("\n")) == (1, 1), done.err
    assert "free some space" in done.err
    assert "free some space" in read_report(recording())["stream"]["error"]
    assert played(Path(done.err.split()[3].rstrip(":")))
