from tests.test_docs import examples


def test_the_examples_beyond_video_hold():
    blocks = examples("matrices.md", "python")
    assert len(blocks) == 4
    exec("\n".join(blocks), {})
