from pathlib import Path

import numpy as np
import pytest

import rpca_video as rv
from rpca_video.options import COMPLETING_SOLVERS
from tests.application import (
    names,
    read_images,
    read_report,
    write_image,
    write_images,
    write_video,
)
from tests.solvers.reference import relative_error, scattered

SHAPE = 24, 32, 48


@pytest.fixture(scope="module")
def clip():
    """A red square drifts over colour ramps. No sample is 0."""
    y, x = np.mgrid[: SHAPE[1], : SHAPE[2]]
    frames = np.dstack([40 + 2 * x, 60 + 3 * y, 200 - x - y])[None].repeat(SHAPE[0], axis=0)
    for index, frame in enumerate(frames):
        frame[10:18, 1 + 3 * index // 2 :][:, :8] = 255, 230, 210
    return frames.astype(np.uint8)


@pytest.fixture(scope="module")
def blocks():
    return scattered((SHAPE[0], 4, 6), 0.2).repeat(8, axis=1).repeat(8, axis=2)


@pytest.fixture
def separate(command, clip):
    np.save("clip.npy", clip)

    def run(*arguments, name="clip.npy"):
        fixed = "--method", "rirpca", "--format", "png", "--overwrite"
        done = command("separate", name, *fixed, *arguments)
        assert done.code == 0, done.err
        folder = Path("separated", Path(name).stem)
        return read_images(folder / "restored"), read_report(folder)

    return run


@pytest.mark.parametrize("method", COMPLETING_SOLVERS)
def test_gaps_are_filled_in_colour_and_observed_pixels_stay(clip, method):
    seen = scattered(SHAPE, 0.7)
    result = rv.separate(clip, method, observed=seen)
    assert np.array_equal(result.restored[seen], clip[seen])
    assert np.median(np.abs(result.restored - clip)[~seen]) < 3
    np.testing.assert_allclose(result.background + result.foreground, result.restored, atol=1e-3)
    assert result.report["missing"]["share"] == pytest.approx(1 - seen.mean())
    assert result.report["recovery_error"] is None


def test_the_mask_covers_an_object_of_which_half_is_missing(clip):
    mask = rv.separate(clip, "irpca", observed=scattered(SHAPE, 0.5)).mask
    square = clip[..., 0] == 255
    assert (mask & square).sum() / (mask | square).sum() > 0.6


@pytest.mark.parametrize("scale", [1, 0.5])
@pytest.mark.parametrize(
    ("dtype", "garbage"), [("u1", 255), ("u2", 65535), ("f8", 1e300), ("f4", -np.inf)]
)
def test_what_is_stored_at_a_missing_pixel_has_no_effect(clip, dtype, garbage, scale):
    seen, grey = scattered(SHAPE, 0.6), clip[..., 0].astype(dtype)
    clean, dirty = (
        rv.separate(np.where(seen, grey, stored), "rirpca", observed=seen, scale=scale)
        for stored in (0, garbage)
    )
    for name in ("restored", "background", "foreground", "mask", "plate"):
        assert np.array_equal(getattr(clean, name), getattr(dirty, name)), name
    assert clean.mask.any()
    assert clean.report["snr_db"] == dirty.report["snr_db"]


def test_shrinking_averages_only_observed_pixels():
    frames, seen = np.full(SHAPE, 90, np.uint8), scattered(SHAPE, 0.5)
    result = rv.separate(frames, "mc", observed=seen, scale=0.5)
    assert result.report["missing"]["share"] == pytest.approx(0.5**4, abs=0.01)
    assert result.report["input"]["frames"] == SHAPE[0]
    np.testing.assert_allclose(result.restored, 90, atol=0.01)


def test_lost_frames_fade_between_their_neighbours():
    texture = np.random.default_rng(0).uniform(0.5, 1, SHAPE[1:])
    frames = (100 + 4 * np.arange(SHAPE[0]))[:, None, None] * texture
    seen = np.ones(SHAPE, bool)
    seen[[0, 5, 6, 7, -1]] = False
    result = rv.separate(frames, "irpca", observed=seen)
    expected = frames[[1, *range(1, SHAPE[0] - 1), -2]]
    np.testing.assert_allclose(result.restored, expected, atol=1e-3)
    np.testing.assert_allclose(result.background, expected, atol=0.1)
    assert result.report["missing"]["lost_frames"] == 5


def test_pixels_that_are_never_observed_join_their_neighbours_and_are_counted(clip):
    seen = np.ones(SHAPE[1:], bool)
    seen[22:28, 10:20] = False
    result = rv.separate(clip, "rirpca", observed=seen)
    assert np.abs(result.restored - clip).max() < 4
    assert np.abs(result.plate.astype(int) - clip[0])[~seen].max() < 4
    assert result.report["missing"]["never_observed"] == 60
    assert "60 pixels were never observed" in result.report["warnings"][0]


def test_short_memory_solves_in_runs_even_across_an_outage(clip):
    frames = np.concatenate([clip, clip[::-1], clip])
    seen = scattered(frames.shape[:3], 0.7)
    seen[20:45] = False
    result = rv.separate(frames, "rirpca", observed=seen, max_memory=2_000_000)
    assert "overlapping runs" in result.report["warnings"][0]
    assert np.array_equal(result.restored[seen], frames[seen])
    assert relative_error(result.restored[45:], frames[45:].astype(float)) < 0.1


def test_drop_reports_the_error_of_what_it_writes_and_follows_its_seed(separate, clip):
    restored, report = separate("--drop", 0.4, "--write", "arrays")
    exact = np.load("separated/clip/restored.npy")
    assert report["recovery_error"] == pytest.approx(relative_error(exact, clip.astype(float)))
    assert 0 < report["recovery_error"] < 0.1
    assert report["missing"]["share"] == pytest.approx(0.4, abs=0.01)
    assert np.array_equal(restored, np.rint(exact).clip(0, 255))
    assert np.array_equal(separate("--drop", 0.4, "--seed", 0)[0], restored)
    assert not np.array_equal(separate("--drop", 0.4, "--seed", 1)[0], restored)


def test_every_way_to_mark_the_same_pixels_gives_the_same_result(separate, clip, blocks):
    white = blocks * np.uint8(255)
    np.save("mask.npy", blocks * 0.25)
    np.save("zeros.npy", np.where(blocks[..., None], 0, clip))
    expected, _ = separate("--missing", "mask.npy")
    assert not np.array_equal(expected, clip)
    for mask in [
        write_images("ones", blocks.astype(np.uint8)),
        write_images("jpeg", white, "{:03d}.jpg"),
        write_video("lossy.mp4", white, crf=28),
    ]:
        assert np.array_equal(separate("--missing", mask)[0], expected), mask
    assert np.array_equal(separate("--missing", "value:0", name="zeros.npy")[0], expected)


def test_nan_is_missing_without_an_option(command, clip, blocks):
    np.save("holes.npy", np.where(blocks, np.nan, clip[..., 0]))
    assert command("separate", "holes.npy", "--method", "rirpca", "--write", "arrays").code == 0
    expected = rv.separate(clip[..., 0], "rirpca", observed=~blocks).restored
    np.testing.assert_allclose(np.load("separated/holes/restored.npy"), expected, atol=1e-3)


def test_a_series_of_masks_follows_the_start_and_a_still_serves_all_frames(separate, clip, blocks):
    restored, report = separate("--missing", write_images("masks", blocks), "--start", 0.4)
    assert report["missing"]["share"] == pytest.approx(blocks[10:].mean())
    assert np.array_equal(restored[~blocks[10:]], clip[10:][~blocks[10:]])
    _, report = separate("--missing", write_image("still.jpg", blocks[0]))
    assert report["missing"]["never_observed"] == blocks[0].sum()


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("clip.npy --missing small.png", 1, "small.png is 30x20 but clip.npy is 48x32"),
        ("clip.npy --missing short", 1, "short has 5 frames but clip.npy has 24"),
        ("clip.npy --missing long.npy", 1, "long.npy has 25 frames but clip.npy has 24"),
        ("clip.npy --missing absent.png", 1, "absent.png: No such file"),
        ("clip.npy --missing white.png", 1, "no pixel of it is observed"),
        ("nan.npy", 1, "no pixel of it is observed"),
        ("nan.npy --method pca", 1, "choose from auto, online, rirpca, irpca, mc"),
        ("infinite.npy", 1, "frame 1 has infinite values"),
        ("clip.npy --drop 0.5 --method alm", 2, "choose from auto, online, rirpca, irpca, mc"),
        ("clip.npy --drop 1", 2, "drop must be a share"),
        ("clip.npy --seed 1", 2, "add --drop"),
        ("clip.npy --missing value:white", 2, "does not name a number"),
        ("clip.npy --tau 1 --method irpca", 2, "it applies to rirpca"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(command, clip, blocks, arguments, code, words):
    np.save("clip.npy", clip)
    np.save("long.npy", np.concatenate([blocks, blocks[:1]]))
    np.save("nan.npy", np.full(SHAPE, np.nan))
    np.save("infinite.npy", np.where(blocks, np.inf, 1))
    write_image("small.png", blocks[0, :20, :30])
    write_image("white.png", np.ones(SHAPE[1:], bool))
    write_images("short", blocks[:5])
    before = names(".")

    done = command("separate", *arguments.split())

    assert (done.code, len(done.err.splitlines())) == (code, 1)
    assert words in done.err
    assert names(".") == before


@pytest.mark.parametrize(
    ("shape", "words"),
    [((5, 32, 48), "observed has 5 frames"), ((24, 8, 8), "observed is 8x8"), ((9,), "of shape")],
)
def test_observed_must_fit_the_frames(clip, shape, words):
    with pytest.raises(rv.InputError, match=words):
        rv.separate(clip, "rirpca", observed=np.ones(shape, bool))
