"""Missing pixels under the methods `auto` and `online`."""

import weakref
from fractions import Fraction
from functools import partial

import cv2
import numpy as np
import pytest

import rpca_video as rv
from rpca_video.frames import Frame, Layout
from rpca_video.methods import METHODS
from rpca_video.missing import inpainting, weights
from rpca_video.options import SeparationOptions
from rpca_video.steps import Task
from tests.solvers.reference import scattered

SHAPE = 30, 48, 64
SQUARE = 250, 40, 30
both_methods = pytest.mark.parametrize("method", ["auto", "online"])


@pytest.fixture(scope="module")
def clip():
    """A red square crosses a grain that no interpolation within one frame could guess."""
    grain = np.random.default_rng(0).integers(70, 130, (*SHAPE[1:], 1)) + np.array([0, 20, 50])
    frames = grain[None].repeat(SHAPE[0], axis=0).astype(np.uint8)
    for index, frame in enumerate(frames[6:]):
        frame[16:32, 2 * index :][:, :14] = SQUARE
    return frames


def error(restored, clip, where):
    """The root mean square over these pixels."""
    return np.sqrt(np.square(restored - clip.astype(float))[where].mean())


def inpainted(clip, seen):
    holes = (~seen).view(np.uint8)
    return np.array(
        [cv2.inpaint(*pair, 3, cv2.INPAINT_NS) for pair in zip(clip, holes, strict=True)]
    )


@both_methods
def test_scattered_pixels_come_back_in_the_scene_and_in_what_moves(clip, method):
    seen, square = scattered(SHAPE, 0.5), clip[..., 0] == SQUARE[0]
    result = rv.separate(clip, method, observed=seen)

    assert np.array_equal(result.restored[seen], clip[seen])
    baseline = error(inpainted(clip, seen), clip, ~seen)
    assert error(result.restored, clip, ~seen) < 0.6 * baseline
    assert np.median(np.abs(result.restored - clip)[square & ~seen]) < 6
    assert (result.mask & square).sum() / (result.mask | square).sum() > 0.8


@both_methods
def test_a_lost_block_shows_the_scene_in_the_present_light(clip, method):
    clip, seen = clip[:6].repeat(3, axis=0).astype(np.float32), np.ones((18, *SHAPE[1:]), bool)
    clip[12] += 25
    seen[12, 16:32, 32:48] = False
    restored = rv.separate(clip, method, observed=seen).restored
    assert error(restored, clip, ~seen) < 6  # Without the grain it would be 17; unlit, 25.


def test_a_lost_block_shows_an_object_that_the_frames_around_it_show(clip):
    clip, seen = clip.copy(), np.ones(SHAPE, bool)
    clip[14:17] = clip[15]
    seen[15, 16:32, 22:38] = False
    assert error(rv.separate(clip, observed=seen).restored, clip, ~seen) < 15


@pytest.mark.parametrize(("method", "later_share"), [("auto", 0.5), ("online", 0)])
def test_a_lost_frame_is_faded_in_offline_and_held_online(clip, method, later_share):
    seen = np.ones(SHAPE, bool)
    seen[[0, 15, -1]] = False
    result = rv.separate(clip, method, observed=seen)

    expected = clip.astype(float)
    expected[[0, -1]] = clip[[1, -2]]
    expected[15] = (1 - later_share) * clip[14] + later_share * clip[16]
    np.testing.assert_allclose(result.restored, expected, atol=1e-3)
    assert result.report["missing"]["lost_frames"] == 3


@both_methods
def test_pixels_that_are_never_observed_continue_their_neighbours(method):
    ramp = np.indices(SHAPE)[1:].sum(axis=0).astype(np.uint8) + 50
    seen = scattered(SHAPE[1:], 0.95)
    seen[10:22, 20:44] = False
    result = rv.separate(ramp, method, observed=seen)

    assert np.abs(result.restored - ramp).max() < 4
    assert np.abs(result.plate.astype(int) - ramp[0]).max() < 4
    assert not result.mask.any()
    assert result.report["missing"]["never_observed"] == (~seen).sum()


@both_methods
@pytest.mark.parametrize(("dtype", "gain"), [("uint16", 257), ("float32", 1 / 255)])
def test_neither_units_nor_stored_values_change_the_result(clip, method, dtype, gain):
    grey, seen = clip[:12, ..., 0], scattered(SHAPE, 0.5)[:12]
    scaled = np.where(seen, grey, 255).astype(dtype) * gain
    plain, other = (rv.separate(each, method, observed=seen) for each in (grey * seen, scaled))
    assert np.abs(other.restored / gain - plain.restored).mean() < 0.2


@both_methods
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (9, 1), (2, 2), (5, 7)])
def test_tiny_frames_are_filled(method, size):
    flat, seen = np.full((12, *size), 90, np.uint8), scattered((12, *size), 0.6)
    np.testing.assert_allclose(rv.separate(flat, method, observed=seen).restored, 90, atol=0.01)


def test_tiles_leave_no_seams(clip, monkeypatch):
    layout, missing = Layout("rgb", 64, 48, clip.dtype), ~scattered(SHAPE[1:], 0.5)
    guess = inpainting.first_guess(clip[15], missing, clip[0], layout)
    guides = [inpainting.Guide(clip[0], weights.BACKGROUND)]
    whole = inpainting.inpaint(guess, missing, guides, layout)
    monkeypatch.setattr(inpainting, "TILE", 16)
    tiled = inpainting.inpaint(guess, missing, guides, layout)
    assert np.abs(tiled - whole).mean() < 0.1 * np.abs(guess - whole).mean()


class CountedClip:
    """Makes its frames as they are read, and counts how many are in memory at once."""

    layout = Layout("gray", 32, 24, np.dtype(np.uint8))
    expected_frames = 400

    def __init__(self):
        self.held, self.most_held = weakref.WeakValueDictionary(), 0

    def frames(self):
        for index in range(self.expected_frames):
            seen = scattered(self.layout.shape, 0.5, index)
            yield Frame(index, Fraction(index, 25), partial(self.load, seen), (~seen).copy)

    def load(self, seen):
        pixels = np.uint8(90) * seen
        self.held[id(pixels)] = pixels
        self.most_held = max(self.most_held, len(self.held))
        return pixels


@both_methods
def test_a_long_clip_is_never_held_whole(method):
    clip = CountedClip()
    steps = METHODS[method](Task(clip, incomplete=True), SeparationOptions(method)).steps()
    assert sum((step.restored == 90).all() for step in steps) == clip.expected_frames
    assert clip.most_held < clip.expected_frames / 3


def test_online_restores_each_frame_without_later_ones(clip):
    seen = scattered(SHAPE, 0.5)
    seen[19] = False
    whole, part = (rv.separate(clip[:n], "online", observed=seen[:n]) for n in (30, 20))
    assert np.array_equal(whole.restored[:20], part.restored)


@pytest.mark.parametrize("by_nan", [False, True])
def test_frames_handed_in_one_by_one_are_restored_as_the_clip_is(clip, by_nan):
    seen = scattered(SHAPE, 0.5)
    seen[:3], seen[10], seen[19] = True, True, False
    frames = np.where(seen[..., None], clip, np.nan if by_nan else -np.inf).astype(np.float32)
    expected = rv.separate(frames, "online", observed=seen)
    with rv.OnlineSeparator() as online:
        for index, frame in enumerate(frames):
            step = online.update(frame, None if by_nan else seen[index])
            assert np.array_equal(step.restored, expected.restored[index])
            assert np.array_equal(step.mask, expected.mask[index])
            np.testing.assert_allclose(step.background + step.foreground, step.restored, atol=1e-3)


@pytest.mark.parametrize(
    ("observed", "words"),
    [
        (np.ones((4, 4), bool), r"shape \(4, 4\); give booleans .* \(48, 64\)"),
        (np.zeros(SHAPE[1:], bool), "no pixel of the first frame is observed"),
    ],
)
def test_a_frame_with_a_useless_mask_is_refused(clip, observed, words):
    with rv.OnlineSeparator() as online:
        with pytest.raises(rv.InputError, match=words):
            online.update(clip[0], observed)
        assert np.array_equal(online.update(clip[0]).restored, clip[0])
