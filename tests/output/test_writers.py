import cv2
import numpy as np

from rpca_video.options import OutputOptions
from rpca_video.output.writers import Outputs
from rpca_video.steps import SolverStats, Summary
from rpca_video.video import open_source


def test_a_panorama_keeps_its_size_and_the_plate_stands_in_for_none(hopping_video, here):
    source = open_source(here / hopping_video, planar=True)
    plate = next(source.frames()).pixels
    wide = np.full((75, 334), 128, np.uint8)  # Grey, in YUV planes.
    summary = Summary(
        plate, SolverStats(), scene_plates=[plate] * 2, panorama=wide, scene_panoramas=[None, wide]
    )
    with Outputs(here, source, OutputOptions(("plate", "panorama"))) as outputs:
        outputs.finish(summary)

    for name in ("panorama.png", "panorama-2.png"):
        assert cv2.imread(name).shape == (50, 334, 3)
        assert np.ptp(cv2.imread(name)) <= 1
    assert np.array_equal(cv2.imread("panorama-1.png"), cv2.imread("plate-1.png"))
