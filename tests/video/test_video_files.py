"""Video files come out as a player shows them, at the right times."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

from rpca_video.errors import InputError
from rpca_video.video import open_source
from rpca_video.video.readers.container import Timeline
from tests.video.clips import RATE, numbers, patch_error, read, scene, shown, times, write_video


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", [1, 6, 9])
def test_colours_follow_the_matrix_and_range(tmp_path, matrix, full_range, planar):
    path = write_video(tmp_path / "a.mp4", matrix=matrix, full_range=full_range)
    source = open_source(path, planar=planar)
    assert source.layout.kind == ("yuv420" if planar else "rgb")
    limited = planar and not full_range
    assert (source.layout.black, source.layout.white) == ((16, 235) if limited else (0, 255))
    assert patch_error(shown(source)) <= 3


def test_planar_frames_are_the_decoders_own_planes(tmp_path):
    path = write_video(tmp_path / "a.mp4", scene()[:, :, :50])
    with av.open(path) as container:
        planes = [frame.to_ndarray() for frame in container.decode(video=0)]
    np.testing.assert_array_equal(read(open_source(path, planar=True)), planes)


def test_gray_spans_the_full_range(tmp_path):
    frames = read(open_source(write_video(tmp_path / "a.mp4"), gray=True, planar=True))
    assert frames.shape == (8, 48, 64)
    np.testing.assert_allclose(frames[0, 8, 8::16], [0, 255, 87, 130], atol=2)


def test_odd_sized_ten_bit_video_keeps_its_size_depth_and_colours(tmp_path):
    frames = scene()[:, :47, :63]
    path = write_video(tmp_path / "a.mkv", frames, codec="ffv1", pixel_format="yuv420p10le")
    source = open_source(path, planar=True)
    assert (source.layout.shape, source.layout.white, source.bit_depth) == ((47, 63, 3), 1023, 10)
    assert patch_error(shown(source)) <= 3


def test_twelve_bits_in_a_sixteen_bit_video_are_found_after_a_dark_start(tmp_path):
    frames = np.full((40, 16, 16), 3000, np.uint16)
    frames[:15] = 5
    path = write_video(tmp_path / "a.mkv", frames, codec="ffv1", pixel_format="gray16le")
    source = open_source(path)
    assert (source.layout.kind, source.layout.white) == ("gray", 4095)
    np.testing.assert_array_equal(read(source), frames)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotated_and_mirrored_video_comes_upright(tmp_path, turns, mirror, planar):
    stored = np.rot90(scene(2)[:, :, ::-1] if mirror else scene(2), -turns, axes=(1, 2))
    path = write_video(
        tmp_path / "a.mov", stored, edit=lambda s: s.set_display_rotation(90 * turns, hflip=mirror)
    )
    frames = shown(open_source(path, planar=planar))
    assert frames.shape == (2, 48, 64, 3)
    assert patch_error(frames) <= 3


def test_wide_pixels_are_stretched(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    frames = shown(open_source(write_video(tmp_path / "a.mp4", scene()[:, :, ::2], edit=widen)))
    assert frames.shape == (8, 48, 64, 3)
    assert patch_error(frames) <= 8


@pytest.mark.parametrize(("scale", "shape"), [(0.5, (36, 32)), (0.3, (14, 19, 3))])
def test_scaled_video_stays_planar_only_at_even_sizes(tmp_path, scale, shape):
    source = open_source(write_video(tmp_path / "a.mp4"), scale=scale, planar=True)
    assert read(source).shape == (8, *shape)
    assert numbers(source) == list(range(8))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.h264", "a.flv"])
def test_reordered_frames_come_in_display_order_from_time_zero(tmp_path, name):
    options = {"x264-params": "bframes=2:b-adapt=0:scenecut=0"}
    source = open_source(write_video(tmp_path / name, scene(12), options=options))
    assert numbers(source) == list(range(12))
    assert times(source) == pytest.approx(np.arange(12) / RATE, abs=1e-3)
    assert source.duration == pytest.approx(0.4, abs=2e-3)
    assert (source.frame_count, source.frame_rate, source.warnings) == (12, RATE, [])


def test_uneven_times_are_exact_and_a_late_start_is_removed(tmp_path):
    ticks = [300, 301, 302, 310, 311, 330, 331, 332]
    source = open_source(write_video(tmp_path / "a.mp4", ticks=ticks, options={"bf": "0"}))
    assert times(source) == [Fraction(tick - 300, RATE) for tick in ticks]
    assert source.duration == pytest.approx(1.1)


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path):
    source = open_source(write_video(tmp_path / "a.mp4", ticks=range(-3, 5)))
    assert numbers(source) == [3, 4, 5, 6, 7]
    assert not source.damaged


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([5, 6, 7, 5, 6], [0, 1, 2, 3, 4]),
        ([5, 6, 6, 8], [0, 1, 1.001, 3]),
        ([5, None, None, 9], [0, 1, 2, 4]),
    ],
    ids=["restarted", "repeated", "missing"],
)
def test_faulty_stamps_become_increasing_times(stamps, expected):
    timeline = Timeline(origin=Fraction(5), period=Fraction(1))
    assert [timeline.place(stamp) for stamp in stamps] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_part_starts_at_the_chosen_frame(tmp_path, name):
    source = open_source(write_video(tmp_path / name, scene(80)), start=2.1, duration=0.2)
    assert source.expected_frames == 6
    assert numbers(source) == [number % 28 for number in range(63, 69)]
    assert times(source)[0] == 0


def test_a_start_past_the_end_is_refused(tmp_path):
    with pytest.raises(InputError, match="earlier start"):
        read(open_source(write_video(tmp_path / "a.mp4"), start=60))


def test_fps_replaces_the_files_clock(tmp_path):
    source = open_source(write_video(tmp_path / "a.mp4"), fps=2, start=2)
    assert numbers(source) == [4, 5, 6, 7]
    assert (times(source), source.duration) == ([0, 0.5, 1, 1.5], 2)


def test_a_change_of_size_is_scaled_away_with_one_warning(tmp_path):
    head = write_video(tmp_path / "head.h264").read_bytes()
    tail = write_video(tmp_path / "tail.h264", scene(16)[8:, ::2, ::2]).read_bytes()
    (tmp_path / "a.h264").write_bytes(head + tail)
    source = open_source(tmp_path / "a.h264", planar=True)
    assert numbers(source) == numbers(source) == list(range(16))
    assert source.warnings == ["the frame size changes; all frames are scaled like the first"]


def test_cover_art_is_not_the_video(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        cover = container.add_stream("mjpeg", width=128, height=128, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        video = container.add_stream("libx264", RATE, width=64, height=48)
        container.mux(cover.encode(av.VideoFrame(128, 128, "yuvj420p")))
        for pixels in scene():
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(video.encode(None))
    assert numbers(open_source(tmp_path / "a.mp4")) == list(range(8))


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = write_video(tmp_path / "a.avi", edit=lambda s: s.container.metadata.update(title="Cafe"))
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert numbers(open_source(path)) == list(range(8))


@pytest.mark.parametrize("name", ["12:30:00.mp4", "100%d.mp4", "-a b.mp4", "주차장.mp4"])
def test_any_file_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert len(read(open_source(write_video(tmp_path / name).relative_to(tmp_path)))) == 8


def test_several_threads_read_one_source_at_once(tmp_path):
    source = open_source(write_video(tmp_path / "a.mp4", scene(20)))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(numbers, [source] * 3)) == [list(range(20))] * 3
