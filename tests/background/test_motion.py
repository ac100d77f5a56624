import cv2
import numpy as np

from rpca_video.background.learning import _fill_unseen
from rpca_video.background.motion import Motion, displacement
from rpca_video.background.registration import Registration
from rpca_video.synth.textures import fractal_noise

CANVAS, VIEW = (150, 220), (120, 160)
HOMOGRAPHY = np.array([[1.04, 0.03, -30], [-0.02, 1.01, -12], [1e-4, -5e-5, 1]])
PICTURE = np.float32(120 + 30 * fractal_noise(np.random.default_rng(0), CANVAS, 18))


def test_a_warp_is_its_homography():
    exact = cv2.warpPerspective(PICTURE, HOMOGRAPHY, VIEW[::-1])
    assert np.abs(Motion(HOMOGRAPHY, CANVAS, VIEW).to_view(PICTURE[None])[0] - exact).max() < 1


def test_a_mesh_is_undone_on_the_way_back():
    mesh = np.random.default_rng(0).uniform(-2, 2, (4, 5, 2)).astype(np.float32)
    motion, places = Motion(HOMOGRAPHY, CANVAS, VIEW, mesh), np.indices(CANVAS, np.float32)
    back = motion.to_canvas(motion.to_view(places))
    assert np.abs(back - places)[:, 25:120, 40:170].max() < 0.3


def test_registration_finds_the_homography_from_a_rough_guess():
    frame = cv2.warpPerspective(PICTURE, HOMOGRAPHY, VIEW[::-1]) * 0.7
    frame[30:90, 50:100] = 0
    guess = np.array([[1, 0, -22], [0, 1, -16], [0, 0, 1.0]])
    found = Registration(PICTURE, VIEW).locate(frame, guess).homography
    assert displacement(found @ np.linalg.inv(HOMOGRAPHY), VIEW) * max(VIEW) < 0.4


def test_the_mesh_takes_up_a_bend_that_no_homography_has():
    bend = np.zeros((9, 1, 2), np.float32)
    bend[:, 0, 0] = 1.5 * np.sin(np.linspace(0, 2 * np.pi, 9))
    frame = Motion(np.eye(3), CANVAS, CANVAS, bend).to_view(PICTURE[None])
    found = Registration(PICTURE).locate(frame[0])
    flat = Motion(found.homography, CANVAS, CANVAS)
    bent_error, flat_error = (
        np.abs(m.to_view(PICTURE[None]) - frame).mean() for m in (found, flat)
    )
    assert bent_error < 0.5 * flat_error


def test_an_unseen_pixel_repeats_those_that_were_seen():
    images = np.arange(5, dtype=np.float32).reshape(5, 1, 1, 1) * np.ones((3, 1, 2), np.float32)
    seen = np.array([[0, 1], [1, 1], [0, 1], [1, 1], [0, 1]], np.uint8)[:, None]
    _fill_unseen(images, seen)
    assert images[:, 0, 0].T.tolist() == [[1, 1, 1, 3, 1], [0, 1, 2, 3, 4]]
