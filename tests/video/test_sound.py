"""An output's sound is the input's, and each click stays with its frame."""

from fractions import Fraction

import av
import numpy as np
import pytest

from rpca_video.video import open_source, open_writer
from tests.video.clips import RATE, cut, scene

SECONDS = 5
CLICKS = np.arange(0.5, SECONDS - 0.4, 0.7)  # Seconds after the first frame.
EVEN = range(SECONDS * RATE)
UNEVEN = [tick for tick in EVEN if tick % 7 < 3 or tick == EVEN[-1]]


def write_clip(path, codec="aac", rate=48000, layout="stereo", ticks=EVEN, first=0, tracks=1):
    """Write a video whose clock begins at the second `first`."""
    samples = np.zeros(SECONDS * rate, np.float32)
    for click in CLICKS:
        burst = np.sin(np.arange(rate // 50) * 2 * np.pi * 1000 / rate)
        samples[round(click * rate) :][: len(burst)] = 0.8 * burst
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", RATE, {"preset": "veryfast", "g": "10"})
        video.codec_context.height, video.codec_context.width = scene(1).shape[1:3]
        sounds = [container.add_stream(codec, rate, layout=layout) for _ in range(tracks)]
        for tick, pixels in zip(ticks, scene(len(ticks)), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = tick + first * RATE, Fraction(1, RATE)
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        for sound in sounds:
            for at in range(0, len(samples), rate // 2):
                part = np.tile(samples[at : at + rate // 2], (sound.codec_context.channels, 1))
                frame = av.AudioFrame.from_ndarray(part, "fltp", layout)
                frame.rate, frame.pts, frame.time_base = rate, at + first * rate, Fraction(1, rate)
                container.mux(sound.encode(frame))
            container.mux(sound.encode(None))
    return path


def copy(source, folder, format, first=0, sound=True):
    with open_writer(folder, "copy", format, source, source.layout, sound=sound) as writer:
        for frame in source.frames():
            if frame.index >= first:
                writer.write(frame.pixels, frame.time)
    return writer.path


def listen(path, track=0):
    """Return when the clicks begin and when the sound ends, counted from the first frame."""
    with av.open(path) as container:
        origin = next(container.decode(video=0)).time
    clicks, end = [], 0
    with av.open(path) as container:
        for frame in container.decode(audio=track):
            (mono,) = av.AudioResampler("flt", "mono").resample(frame)
            for time in np.flatnonzero(abs(mono.to_ndarray()[0]) > 0.4) / frame.rate + frame.time:
                if not clicks or time - origin > clicks[-1] + 0.1:
                    clicks.append(time - origin)
            end = frame.time + frame.samples / frame.rate - origin
    return np.array(clicks), end


def codecs(path):
    with av.open(path) as container:
        return [stream.codec_context.codec.canonical_name for stream in container.streams.audio]


def packets(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


def test_sound_is_copied_bit_for_bit_and_only_on_request(tmp_path):
    path = write_clip(tmp_path / "a.mp4")
    assert packets(copy(open_source(path), tmp_path, "mp4")) == packets(path)
    assert codecs(copy(open_source(path), tmp_path, "mp4", sound=False)) == []


@pytest.mark.parametrize(
    ("name", "made", "to_mp4", "to_mkv"),
    [
        ("a.mp4", {}, "aac", "aac"),
        ("a.mp4", {"ticks": UNEVEN}, "aac", "aac"),
        ("a.mkv", {"codec": "libopus", "ticks": UNEVEN}, "opus", "opus"),
        ("a.ts", {"first": 90}, "aac", "aac"),
        ("a.ts", {"codec": "mp2"}, "aac", "mp2"),
        ("a.mov", {"codec": "pcm_s24le", "layout": "5.1"}, "aac", "flac"),
        ("a.mov", {"codec": "pcm_mulaw", "rate": 10000, "layout": "mono"}, "aac", "flac"),
    ],
)
@pytest.mark.parametrize("part", [{}, {"start": 2.41, "duration": 1.3}])
def test_clicks_stay_with_their_frames(tmp_path, name, made, to_mp4, to_mkv, part):
    path = write_clip(tmp_path / name, **made)
    heard, _ = listen(path)
    for format, codec in ("mp4", to_mp4), ("mkv", to_mkv):
        source = open_source(path, **part)
        result = copy(source, tmp_path, format)
        clicks, end = listen(result)
        expected = heard - float(source.first_time)
        expected = expected[(expected > 0) & (expected < source.duration)]
        assert codecs(result) == [codec]
        assert len(expected) >= 2
        assert clicks == pytest.approx(expected, abs=0.004)
        assert end == pytest.approx(source.duration, abs=0.04)


def test_a_file_that_begins_with_a_later_frame_has_the_sound_from_there(tmp_path):
    source = open_source(write_clip(tmp_path / "a.mp4", tracks=2), start=1)
    result = copy(source, tmp_path, "mp4", first=2 * RATE)
    for track in 0, 1:
        assert listen(result, track)[0] == pytest.approx(CLICKS[CLICKS > 3] - 3, abs=0.004)
    assert sum(1 for _ in open_source(result).frames()) == 2 * RATE


def test_recordings_put_end_to_end_keep_their_sound(tmp_path):
    path = tmp_path / "joined.ts"
    path.write_bytes(2 * write_clip(tmp_path / "a.ts").read_bytes())
    clicks, _ = listen(copy(open_source(path), tmp_path, "mp4"))
    assert clicks == pytest.approx([*CLICKS, *CLICKS + SECONDS], abs=0.05)


def test_a_file_that_is_cut_short_keeps_the_sound_that_it_has(tmp_path):
    path = cut(write_clip(tmp_path / "a.mkv", "pcm_s16le"), 0.5)
    clicks, _ = listen(copy(open_source(path), tmp_path, "mp4"))
    assert clicks[:3] == pytest.approx(CLICKS[:3], abs=0.004)


def test_a_new_frame_rate_leaves_the_sound_out(tmp_path):
    source = open_source(write_clip(tmp_path / "a.mp4"), fps=10)
    assert codecs(copy(source, tmp_path, "mp4")) == []
