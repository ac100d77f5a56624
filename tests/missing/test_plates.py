import numpy as np

from rpca_video.frames import UINT8, Layout
from rpca_video.missing.plates import RUNNING_WINDOW, USUAL_CHANGE, RunningPlate


def clipped_running_mean(frames, missing):
    plate, counts = frames[0].astype(float), np.ones(missing.shape[1:])
    for frame, seen in zip(frames[1:], ~missing[1:], strict=True):
        counts = np.minimum(counts + seen, RUNNING_WINDOW)
        plate += (seen / counts)[..., None] * np.clip(frame - plate, -USUAL_CHANGE, USUAL_CHANGE)
    return plate


def test_the_running_plate_is_a_clipped_running_mean_of_the_observed_pixels():
    random = np.random.default_rng(0)
    frames = random.integers(60, 140, (3 * RUNNING_WINDOW, 5, 7, 3), np.uint8)
    missing = random.random(frames.shape[:3]) < 0.4
    missing[0] = False
    plate = RunningPlate(Layout("rgb", 7, 5, UINT8))
    for frame, mask in zip(frames, missing, strict=True):
        plate.add(frame, mask)

    np.testing.assert_allclose(plate.pixels, clipped_running_mean(frames, missing), atol=1e-3)
