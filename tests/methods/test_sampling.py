import numpy as np

from rpca_video.methods import sampling
from rpca_video.steps import SceneSegment
from rpca_video.video import array_source


def test_scenes_that_do_not_fit_in_memory_together_are_sampled_in_turn():
    segments = [SceneSegment(index % 3 + 1, 20 * index, 20 * index + 20, 0) for index in range(6)]
    clip = array_source(np.zeros((120, 4, 4), np.uint8))
    samples = {
        scene: [frame.index for frame in sample]
        for scene, sample in sampling.sample_scenes(clip, segments, max_memory=1)
    }
    for scene in (1, 2, 3):
        assert len(samples[scene]) == sampling.FEWEST_HELD
        assert {index // 20 for index in samples[scene]} == {scene - 1, scene + 2}
