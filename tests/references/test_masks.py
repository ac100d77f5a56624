import cv2
import numpy as np
import pytest

from rpca_video.references.masks import HALF, MaskSeries, read_region
from rpca_video.references.matching import ClipSize, Size
from tests.application import write_image, write_images, write_video

REGION = cv2.circle(np.zeros((48, 64), np.uint8), (30, 20), 13, 1, -1)
WHITE, NOTHING, OPAQUE = 255 * REGION, 0 * REGION, np.full_like(REGION, 255)
CLIP_SIZE = ClipSize("clip", Size(64, 48))
STILLS = {
    "clean.png": WHITE,
    "lossy.jpg": WHITE,
    "ones.png": REGION,
    "deep.png": REGION * np.uint16(65535),
    "stack.tif": WHITE,
    "red.png": np.dstack([WHITE, NOTHING, NOTHING]),
    "opaque.png": np.dstack([WHITE, WHITE, WHITE, OPAQUE]),
    "white_layer.png": np.dstack([OPAQUE, OPAQUE, OPAQUE, WHITE]),
    "black_layer.png": np.dstack([NOTHING, NOTHING, NOTHING, WHITE]),
}


@pytest.mark.parametrize("name", STILLS)
def test_a_region_reads_the_same_however_it_was_saved(tmp_path, name):
    assert np.array_equal(
        read_region(write_image(tmp_path / name, STILLS[name]), CLIP_SIZE), REGION
    )


def test_a_region_may_be_a_video_or_an_array(tmp_path):
    np.save(tmp_path / "region.npy", REGION.astype(bool))
    video = write_video(tmp_path / "region.mp4", np.array([WHITE] * 3), crf=20)
    for region in (video, tmp_path / "region.npy", REGION.astype(bool), REGION / 1):
        assert np.array_equal(read_region(region, CLIP_SIZE), REGION)


def test_specks_in_an_empty_frame_are_not_taken_for_a_mask_of_ones(tmp_path):
    speckled = MaskSeries(write_images(tmp_path / "lossy", [REGION, WHITE]))
    ones = MaskSeries(write_images(tmp_path / "ones", [NOTHING, REGION]))

    assert not (speckled.levels(1) > HALF).any()
    assert np.array_equal(ones.levels(2), WHITE)
