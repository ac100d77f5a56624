import csv
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.application import (
    FRAMES,
    HEIGHT,
    SIDE,
    WIDTH,
    corner,
    names,
    read_image,
    read_images,
    read_report,
    read_video,
    write_image,
    write_images,
    write_video,
)

pytestmark = pytest.mark.usefixtures("hopping_video")
RESULT = Path("separated/clip")
EVERYTHING = "background,foreground,plate,mask,residual,subtracted,clean,cutout,compare"


def distance(first, second):
    return np.abs(first.astype(float) - second).mean()


def test_the_default_command_writes_background_foreground_plate_and_report(command, hopping):
    done = command("separate", "clip.mp4")

    assert (done.code, done.err) == (0, "")
    assert names("separated") == ["clip"]
    expected = ["background.mp4", "foreground.mp4", "frames.csv", "plate.png", "report.json"]
    assert names(RESULT) == expected
    background, foreground = (read_video(RESULT / name) for name in expected[:2])
    assert background.shape == foreground.shape == hopping.frames.shape
    assert distance(background, hopping.background) < 4
    assert distance(read_image(RESULT / "plate.png"), hopping.background) < 3
    assert distance(foreground, hopping.frames * hopping.masks[..., None]) < 4
    for fact in (str(RESULT), "rank", "SNR", "frames/s"):
        assert fact in done.out


def test_the_report_describes_the_run(command):
    done = command("separate", "clip.mp4", "--method", "alm", "--lambda", "0.02", "--json")

    report = read_report(RESULT)
    assert done.lines == [{"status": "done", "output": str(RESULT), "error": None, **report}]
    assert (report["format_version"], report["method"], report["warnings"]) == (1, "alm", [])
    assert report["options"]["lambda"] == 0.02
    assert report["input"] == {
        "path": "clip.mp4",
        "width": WIDTH,
        "height": HEIGHT,
        "frames": FRAMES,
        "first_frame": 1,
        "duration": 2.0,
        "bit_depth": 8,
        "damaged": False,
    }
    assert report["solver"]["converged"] is True
    assert report["snr_db"]["truth"] is None
    assert report["encoder"]["codec"] == "libx264"
    timing = report["timing"]
    assert min(timing.values()) > 0
    assert timing["read"] + timing["solve"] + timing["write"] <= timing["total"]
    assert report["peak_memory_mb"] > 10


def test_frames_csv_follows_the_object(command):
    command("separate", "clip.mp4", "--method", "alm")

    rows = list(csv.DictReader((RESULT / "frames.csv").read_text().splitlines()))
    assert [float(row["time"]) for row in rows] == pytest.approx(np.arange(FRAMES) / 10)
    for index, row in enumerate(rows):
        box = [int(row[name]) for name in ("top", "left", "height", "width")]
        assert box == pytest.approx([*corner(index), SIDE, SIDE], abs=2)
        assert float(row["foreground_share"]) == pytest.approx(SIDE**2 / HEIGHT / WIDTH, rel=0.3)


def test_lossless_outputs_agree_with_each_other_exactly(command, hopping):
    np.save("clip.npy", hopping.frames)
    command("separate", "clip.npy", "--format", "png", "--write", EVERYTHING + ",arrays")

    background, mask = read_images(RESULT / "background"), read_images(RESULT / "mask")
    assert names(RESULT / "mask")[::19] == ["000001.png", "000020.png"]
    assert set(np.unique(mask)) == {0, 255}
    foreground = hopping.frames * (mask[..., None] > 0)
    assert np.array_equal(read_images(RESULT / "foreground"), foreground)
    assert (
        distance(read_images(RESULT / "cutout"), np.concatenate([foreground, mask[..., None]], 3))
        < 2
    )
    compare = np.concatenate([hopping.frames, background, foreground], axis=2)
    assert np.array_equal(read_images(RESULT / "compare"), compare)
    size = np.abs(hopping.frames.astype(int) - background).max(axis=3)
    assert np.array_equal(read_images(RESULT / "residual"), np.minimum(4 * size, 255))
    low_rank, sparse = np.load(RESULT / "background.npy"), np.load(RESULT / "foreground.npy")
    assert low_rank.dtype == sparse.dtype == np.float32
    assert np.abs(low_rank - background).max() <= 0.5
    assert sparse.min() < 0
    np.testing.assert_allclose(low_rank + sparse, hopping.frames, atol=1e-4)


def test_every_output_can_be_made_from_the_decoders_planes(command, hopping):
    command("separate", "clip.mp4", "--write", EVERYTHING)

    shown = hopping.frames * hopping.masks[..., None]
    panels = np.split(read_video(RESULT / "compare.mp4"), 3, axis=2)
    for panel, expected in zip(panels, (hopping.frames, hopping.background, shown), strict=True):
        assert distance(panel, expected) < 5
    assert distance(read_video(RESULT / "mask.mp4", "gray"), 255 * hopping.masks) < 4
    assert distance(read_video(RESULT / "residual.mp4", "gray"), 255 * hopping.masks) < 10
    assert distance(read_video(RESULT / "cutout.mov", "rgba")[..., 3], 255 * hopping.masks) < 4


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint16, 16), (np.float32, 1 / 255)])
def test_a_deep_stack_keeps_its_type_and_units(command, hopping, dtype, gain):
    tifffile.imwrite("clip.tif", hopping.frames[..., 0].astype(dtype) * dtype(gain))
    command("separate", "clip.tif", "--format", "tiff", "--write", EVERYTHING, "--fps", "4")

    background = tifffile.imread(RESULT / "background.tiff")
    assert background.dtype == dtype
    assert distance(background / gain, hopping.background[..., 0]) < 2
    residual = tifffile.imread(RESULT / "residual.tiff")
    assert residual[hopping.masks].mean() / gain == pytest.approx(255, abs=1)
    assert read_report(RESULT)["input"]["duration"] == 5


def test_a_part_at_half_size_in_gray(command):
    part = "--start", "0:00.5", "--duration", "1", "--scale", "0.5", "--gray"
    command("separate", "clip.mp4", *part, "--format", "png")

    assert read_images(RESULT / "background").shape == (10, HEIGHT // 2, WIDTH // 2)
    assert read_report(RESULT)["input"]["first_frame"] == 6


@pytest.mark.parametrize("level", [0, 90])
def test_a_constant_clip_has_no_foreground(command, level):
    np.save("clip.npy", np.full((8, 16, 16), level, np.uint8))
    done = command("separate", "clip.npy", "--format", "png", "--write", "background,mask")

    assert done.code == 0
    assert not read_images(RESULT / "mask").any()
    assert np.all(read_images(RESULT / "background") == level)
    assert read_report(RESULT)["snr_db"]["foreground"] is None


def test_stopping_at_max_iter_is_a_warning_even_when_quiet(command):
    done = command("separate", "clip.mp4", "--method", "alm", "--max-iter", "2", "-q")

    assert (done.code, done.out) == (0, "")
    assert done.err.startswith("warning: clip.mp4: ")
    assert read_report(RESULT)["solver"]["converged"] is False


def test_a_damaged_file_is_written_and_exits_3_also_when_skipped(command, hopping):
    data = write_video("clip.mkv", hopping.frames).read_bytes()
    Path("clip.mkv").write_bytes(data[: len(data) * 2 // 3])

    for done in [command("separate", "clip.mkv") for _ in range(2)]:
        frames = read_report(RESULT)["input"]["frames"]
        assert done.code == 3
        assert f"read {frames} frames" in done.err
        assert 2 < frames == len(read_video(RESULT / "background.mp4")) < FRAMES


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("absent.mp4", 1, "absent.mp4: No such file"),
        ("empty.mp4", 1, "empty.mp4: the file is empty"),
        ("text.mp4", 1, "text.mp4"),
        ("still.png", 1, "still.png: has only 1 frame"),
        ("nan.npy --method alm", 1, "nan.npy: has NaN"),
        ("bare", 1, "bare: has no clips"),
        ("clip.mp4 --start 100", 1, "no frames in the chosen part"),
        ("clip.mp4 -o text.mp4/below", 1, "cannot write"),
        ("clip.mp4 --ignore absent.png", 1, "absent.png"),
        ("clip.mp4 --ignore text.mp4", 1, "text.mp4"),
        ("clip.mp4 --ignore still.png", 1, "still.png is 30x20 but clip.mp4 is 64x48"),
        ("clip.mp4 --ignore short", 1, "short has 5 frames that differ, where 1 is needed"),
        ("clip.mp4 --background still.png", 1, "still.png is 30x20 but clip.mp4 is 64x48"),
        ("clip.mp4 --truth still.png", 1, "still.png is 30x20 but clip.mp4 is 64x48"),
        ("clip.mp4 --truth short", 1, "short has 5 frames but clip.mp4 has 20"),
        ("clip.mp4 --truth bare", 1, "bare: has no masks or backgrounds"),
        ("clip.mp4 --scale 0", 2, "scale must be"),
        ("clip.mp4 --scale 50", 2, "scale must be at most 1"),
        ("clip.mp4 --sensitivity nan", 2, "sensitivity must be"),
        ("clip.mp4 --start soon", 2, "'soon' is not a time"),
        ("clip.mp4 --duration 0", 2, "duration must be"),
        ("clip.mp4 --write plate,ghost", 2, "unknown output 'ghost'"),
        ("clip.mp4 --method alm --rank 2", 2, "rank does not apply to method alm"),
        ("clip.mp4 --max-memory lots", 2, "'lots' is not a size"),
        ("clip.mp4 --jobs 0", 2, "jobs must be"),
        ("clip.mp4 --frobnicate", 2, "--frobnicate"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(command, hopping, arguments, code, words):
    Path("empty.mp4").touch()
    Path("text.mp4").write_text("not a video\n" * 100)
    Path("bare").mkdir()
    np.save("nan.npy", np.where(hopping.masks, np.nan, 0.5))
    write_image("still.png", hopping.background[:20, :30])
    write_images("short", hopping.masks[:5])
    before = names(".")

    done = command("separate", *arguments.split())

    assert (done.code, done.out) == (code, "")
    assert len(done.err.splitlines()) == 1
    assert words in done.err
    assert "unexpected" not in done.err
    assert names(".") == before


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such names")
def test_a_name_with_a_line_break_and_a_colon_works_and_prints_on_one_line(command):
    Path("clip.mp4").rename("a:b\nc é.mp4")
    done = command("separate", "a:b\nc é.mp4")

    assert done.out.splitlines()[0] == r"a:b\nc é.mp4 -> separated/a:b\nc é"
    assert read_report("separated/a:b\nc é")["input"]["path"] == "a:b\nc é.mp4"


@pytest.mark.parametrize("scale", [1, 0.5])
def test_ignored_regions_are_never_foreground_at_any_scale(command, scale):
    region = np.zeros((HEIGHT, WIDTH), bool)
    region[:16] = True
    write_image("top.jpg", region)
    options = "--ignore", "top.jpg", "--scale", scale, "--write", "mask", "--format", "png"
    command("separate", "clip.mp4", *options)

    masks, edge = read_images(RESULT / "mask"), round(16 * scale)
    assert not masks[:, :edge].any()
    assert masks[1, edge:].any()


@pytest.mark.parametrize(("scene", "scale"), [("empty.png", 1), ("empty.mp4", 0.5)])
def test_a_known_background_reveals_what_never_moves(command, hopping, scene, scale):
    write_image("empty.png", hopping.background)
    write_video("empty.mp4", np.array([hopping.background] * 3))
    frames = hopping.frames.copy()
    frames[:, 20:36, 20:36] = 240
    write_video("clip.mp4", frames)
    options = "--background", scene, "--scale", scale, "--write", "mask"
    command("separate", "clip.mp4", *options)

    middle = round(28 * scale)
    assert read_video(RESULT / "mask.mp4", "gray")[:, middle, middle].min() > 200


def test_a_cdnet_sequence_is_read_through_its_input_folder(command, hopping):
    write_images("hall/input", hopping.frames, "in{:06d}.png")
    write_images("hall/groundtruth", hopping.masks, "gt{:06d}.png")
    write_image("hall/background.png", hopping.background)

    report = command("separate", "hall", "--truth", "hall", "--write", "arrays", "--json").lines[0]

    error = np.load("separated/hall/background.npy") - hopping.background
    snr = 10 * np.log10(np.mean(hopping.background.astype(float) ** 2) / np.mean(error**2))
    assert report["snr_db"]["truth"] == pytest.approx(snr, abs=0.01)
    assert report["truth"]["masks"]["f_measure"] > 0.9
    assert report["truth"]["plate"]["bad_pixels"] == 0
