"""Accuracy on random scenes that the weights have not seen, and what the low-rank model adds."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import rpca_video as rv
from rpca_video.background import subspace
from rpca_video.options import SolverOptions
from rpca_video.synth import TroubledScene
from rpca_video.synth.textures import smooth_noise
from tests.footage import HEIGHT, WIDTH, bad_share, f_measure, film, record, walk, wall

SEEDS = 900_001  # Fitting draws its seeds at random from all 2³².


@pytest.mark.parametrize(("method", "least"), [("auto", 0.6), ("online", 0.55)])
def test_mean_accuracy_under_troubles(method, least):
    scores = []
    for seed, trouble in enumerate(["sway", "water", "clouds", "lamps", "rain", "fog"], SEEDS):
        scene = TroubledScene((HEIGHT, WIDTH), 50, seed, [trouble], figures=4)
        frames, masks = map(np.array, zip(*map(scene.observe, range(50)), strict=True))
        scores.append(f_measure(rv.separate(frames, method).mask, masks))
    assert np.mean(scores) > least


def test_rolling_bands_are_learned_as_components():
    rows = np.arange(HEIGHT)[:, None, None]
    light = np.array([1 + 0.2 * np.sin(rows / 3 - t / 4) for t in range(60)])
    frames, masks = film(wall(), walk(60))
    result = rv.separate(record(frames * light))
    assert result.report["solver"]["rank"] >= 3
    assert np.abs(result.background - wall() * light).mean() < 4  # The bands are 16 deep.
    assert f_measure(result.mask, masks) > 0.97


def test_many_lamps_are_learned_place_by_place():
    """Twelve lamps have more combinations than a sample has frames."""
    switches = np.random.default_rng(0).random((120, 3, 4)) < 0.5
    pools = [
        cv2.resize(np.float32(each), (WIDTH, HEIGHT), None, 0, 0, cv2.INTER_NEAREST)
        for each in switches
    ]
    lit = wall() * np.array([0.8 + 0.3 * cv2.blur(each, (15, 15)) for each in pools])[..., None]
    local, whole = (rv.separate(record(lit), scenes=1, rank=rank) for rank in (None, 9))
    assert bad_share(local.background, lit) < 0.75 * bad_share(whole.background, lit)
    assert local.mask.mean() < 0.001


def test_pcp_keeps_an_unmasked_object_out_of_the_components(monkeypatch):
    frames, _ = film(wall(), [None] * 20 + [40] + [None] * 19, colour=255, size=(20, 20))
    images = np.ascontiguousarray(frames.transpose(0, 3, 1, 2))

    def rank():
        hidden = np.zeros((40, HEIGHT, WIDTH), np.uint8)
        learned = subspace.learn_components(
            images, images[0], hidden, SolverOptions(), images.copy(), local=False
        )
        return sum(len(basis.images) for basis in learned.bases)

    assert rank() == 0
    solve = subspace.solve
    monkeypatch.setattr(
        subspace, "solve", lambda m, *rest, **more: replace(solve(m, *rest, **more), low_rank=m)
    )
    assert rank() == 1


@pytest.mark.parametrize("method", ["auto", "online"])
def test_a_black_frame_has_no_foreground_and_a_black_background(method):
    frames, _ = film(wall(), walk(50))
    fade = np.clip((46 - np.arange(50)) / 15, 0, 1)[:, None, None, None]
    result = rv.separate(record(frames * fade, 1), method)
    assert not result.mask[46:].any()
    assert result.background[46:].mean() < 1.5


def test_a_moment_out_of_focus_does_not_become_the_plate():
    scene = wall()
    scene[::9], scene[:, ::14] = 240, 20
    frames, masks = film(scene, walk(60))
    frames[25:33] = [cv2.GaussianBlur(frame, (0, 0), 2) for frame in frames[25:33]]
    result = rv.separate(record(frames))
    assert bad_share(result.plate, scene) < 0.01
    assert f_measure(result.mask, masks) > 0.9


@pytest.mark.parametrize("method", ["auto", "online"])
def test_repeated_frames_change_no_mask(method):
    frames = record(film(wall(), walk(20))[0])
    once, thrice = (rv.separate(frames.repeat(n, axis=0), method).mask for n in (1, 3))
    np.testing.assert_array_equal(thrice[1::3], thrice[::3])
    assert f_measure(thrice[::3], once) > 0.99


def test_a_view_that_no_background_explains_gets_a_warning_with_a_cause():
    random = np.random.default_rng(0)
    frames = np.array([128 + 50 * smooth_noise(random, (HEIGHT, WIDTH), 12) for _ in range(40)])
    warnings = rv.separate(record(frames), scenes=1).report["warnings"]
    assert "much of the view" in warnings[0]


def test_a_plain_animal_on_gravel_does_not_become_the_ground():
    gravel = np.random.default_rng(0).normal(110, 35, (HEIGHT, WIDTH, 1)).repeat(3, axis=2)
    frames, masks = film(gravel.clip(0, 255), walk(50), colour=75, size=(16, 12))
    result = rv.separate(record(frames))
    assert bad_share(result.plate, gravel.clip(0, 255)) < 0.002
    assert f_measure(result.mask, masks) > 0.8


@pytest.mark.parametrize("method", ["auto", "online"])
@pytest.mark.parametrize("colour", [(250, 40, 30), (40, 180, 60)])
def test_a_vivid_thing_as_bright_as_its_bold_ground_is_found(method, colour):
    ground = np.random.default_rng(0).uniform(40, 200, (HEIGHT, WIDTH, 3))
    frames, masks = film(ground, [None] * 8 + list(walk(30)), colour=colour)
    assert f_measure(rv.separate(record(frames), method).mask, masks) > 0.9


def test_a_plain_sign_on_a_textured_wall_is_no_object():
    frames, _ = film(wall(), [50] * 60)
    assert not rv.separate(record(frames)).mask.any()
