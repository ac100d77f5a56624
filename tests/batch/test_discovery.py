import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from rpca_video.batch.discovery import FoundClip, find_inputs, name_results
from rpca_video.options import BatchOptions
from tests.application import write_images, write_video

pytestmark = pytest.mark.usefixtures("here")


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def plan(*paths, recursive=False):
    """Return each input's result name."""
    found = find_inputs([Path(path) for path in paths], BatchOptions(recursive=recursive))
    assert found.failures == []
    results = name_results(found.inputs, Path("separated"))
    pairs = zip(found.inputs, results, strict=True)
    return {item.path.as_posix(): result.as_posix() for item, result in pairs}


def test_a_folder_gives_its_clips_in_natural_order_without_system_files():
    touch("in/b10.mp4", "in/b2.MOV", "in/._b2.MOV", "in/.DS_Store", "in/Thumbs.db", "in/notes.txt")
    touch("in/poster.jpg", "in/deeper/c.mp4")
    assert list(plan("in").items()) == [("in/b2.MOV", "b2"), ("in/b10.mp4", "b10")]


def test_recursive_mirrors_the_tree():
    touch("in/a.mp4", "in/may/a.mp4", "in/.trash/b.mp4", "in/art/logo.png", "in/c/input/1.png")
    touch("in/lapse/1.jpg", "in/lapse/2.jpg", "in/c/input/2.png", "in/c/groundtruth/1.png")
    assert plan("in", recursive=True) == {
        "in/a.mp4": "a",
        "in/may/a.mp4": "may/a",
        "in/lapse": "lapse",
        "in/c": "c",
    }


def test_single_images_are_one_clip_and_stacks_are_a_batch():
    write_images("frames", np.zeros((3, 8, 8), np.uint8), "{}.tif")
    Path("stacks").mkdir()
    for name in "ab":
        tifffile.imwrite(f"stacks/{name}.tif", np.zeros((5, 8, 8), np.uint8))
    assert plan("frames", "stacks") == {
        "frames": "frames",
        "stacks/a.tif": "a",
        "stacks/b.tif": "b",
    }


@pytest.mark.parametrize("format", ["mp4", "png"])
def test_our_own_results_are_not_inputs(command, hopping_video, format):
    command("separate", "clip.mp4", "--format", format)
    assert plan(".", recursive=True) == plan("clip.mp4", "separated") == {"clip.mp4": "clip"}


@pytest.mark.parametrize("options", ["--format mp4", "--format png --segment 0.2"])
@pytest.mark.parametrize("lost", ["report.json", "frames.csv"])
def test_recordings_are_not_inputs_even_if_the_recorder_was_killed(
    command, hopping_video, options, lost
):
    command("stream", "clip.mp4", "--fps", 50, *options.split())
    (recording,) = Path("separated").iterdir()
    for file in list(recording.rglob(lost)):
        file.unlink()
    assert "only if you name it" in command("separate", recording, "--recursive").err
    touch(recording / "mine.mp4", "other/background.mp4", "other/frames.csv")

    assert set(plan(".", recursive=True)) == {
        "clip.mp4",
        "other/background.mp4",
        f"{recording.as_posix()}/mine.mp4",
    }


@pytest.mark.skipif(os.name != "posix", reason="links need privileges on Windows")
def test_a_clip_counts_once_despite_repeats_and_loops(here):
    touch("in/a.mp4")
    Path("in/loop").symlink_to(here / "in")
    assert plan("in", "in/a.mp4", here / "in/a.mp4", recursive=True) == {"in/a.mp4": "a"}


@pytest.mark.parametrize(
    "expected",
    [
        {"a.mp4": "a-mp4", "a.mov": "a-mov"},
        {"east/a.mp4": "east-a", "west/a.mp4": "west-a"},
        {"a.mp4": "a-mp4-2", "a.mov": "a-mov", "a-mp4.avi": "a-mp4"},
        {"summary.csv.mp4": "summary.csv-mp4"},
    ],
)
def test_equal_stems_get_different_folders(expected):
    assert plan(*expected) == plan(*reversed(expected)) == expected


def test_input_folders_of_two_sequences_do_not_collide():
    touch("a/input/1.png", "b/input/1.png")
    assert plan("a/input", "b/input") == {"a/input": "a-input", "b/input": "b-input"}


def test_a_result_keeps_its_name_when_a_later_input_has_the_same(command, hopping):
    command("separate", write_video("a.mp4", hopping.frames))
    assert plan("a.mov", "a.mp4") == {"a.mov": "a-mov", "a.mp4": "a"}


word = st.sampled_from(["a", "A", "a-mp4", "a-a", "é", "e\u0301", ".."])
folders = st.lists(word.filter(lambda name: name != ".."), max_size=2).map(lambda p: Path(*p))


@settings(derandomize=True, deadline=None, database=None)
@given(st.sets(st.tuples(folders, word, st.sampled_from([".mp4", ".MP4", ".mov"])), max_size=8))
def test_no_result_is_the_same_as_another_or_inside_it(files):
    inputs = [FoundClip("in" / folder / (stem + suffix), folder) for folder, stem, suffix in files]
    names = name_results(inputs, Path("separated"))
    folded = [Path(str(name).casefold()) for name in names]
    assert len(set(folded)) == len(inputs)
    assert not set(folded) & {parent for name in folded for parent in name.parents}
    assert not any(".." in name.parts for name in names)
