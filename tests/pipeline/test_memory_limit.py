import re

import numpy as np
import pytest

import rpca_video as rv
from rpca_video.frames import UINT8, Layout
from rpca_video.options import OutputOptions
from rpca_video.pipeline import memory_limit
from tests.application import names


@pytest.mark.parametrize(
    "option", ["--method=auto", "--method=online", "--method=alm", "--write=compare,mask"]
)
def test_too_low_a_limit_is_refused_with_the_least_that_does(command, hopping_video, here, option):
    arguments = "separate", "clip.mp4", option, "--max-memory"
    refused = command(*arguments, "100M")
    least = int(re.search(r"needs --max-memory (\d+)M", refused.err)[1])
    assert (refused.code, names(here)) == (1, ["clip.mp4"])
    assert command(*arguments, f"{least - 1}M").code == 1
    assert command(*arguments, f"{least}M").code == 0


def test_threads_give_way_to_the_limit(monkeypatch):
    monkeypatch.setattr(memory_limit, "thread_count", lambda: 64)
    layout = Layout("yuv420", 1920, 1080, UINT8)
    tight, middling, roomy = (
        memory_limit.plan_memory(size * 2**20, layout, OutputOptions(), 2**26, incomplete=False)
        for size in (850, 1300, 4000)
    )
    assert 1 == tight.threads < middling.threads < roomy.threads == 64
    assert 2**26 <= tight.method_bytes < middling.method_bytes < roomy.method_bytes


@pytest.mark.parametrize("megabytes", [1500, 2500, 8000])
def test_the_methods_share_is_the_same_whatever_is_written(megabytes):
    layout = Layout("yuv420", 1920, 1080, UINT8)
    outputs = OutputOptions(), OutputOptions(("mask",), "png"), OutputOptions(("compare", "html"))
    plans = [
        memory_limit.plan_memory(megabytes * 2**20, layout, output, 2**26, incomplete=False)
        for output in outputs
    ]
    assert len({plan.method_bytes for plan in plans}) == 1
    assert plans[0].method_bytes >= megabytes * 2**20 / 4


def test_the_library_refuses_a_limit_that_its_method_would_exceed():
    with pytest.raises(rv.InputError, match="needs max_memory="):
        rv.separate(np.zeros((30, 100, 100), np.uint8), max_memory=2_000_000)
