from pathlib import Path

import numpy as np
import pytest

from tests.application import make_scene, names, write_image, write_images, write_video


def masks_of(command, result, truth):
    return command("score", result, "--truth", truth, "--json").lines[0]["masks"]


def counts(score):
    return [score[name] for name in ("frames", "tp", "fp", "fn", "tn")]


def test_masks_are_counted_by_the_cdnet_rules(command):
    labels = np.array([[255, 255, 255, 0, 0, 50, 50, 85, 170, 255]], np.uint8)
    answer = np.array([[255, 255, 127, 255, 0, 255, 0, 255, 255, 255]], np.uint8)
    write_images("truth/groundtruth", [labels] * 5, "gt{:06d}.png")
    write_image("truth/ROI.bmp", np.arange(10)[None] < 9)
    Path("truth/temporalROI.txt").write_text("2 4")
    write_images("theirs", [answer] * 3, "bin{:06d}.png", first=2)

    for truth in ("truth", "truth/groundtruth"):
        score = masks_of(command, "theirs", truth)
        assert counts(score) == [3, 6, 6, 3, 6]
        assert (score["precision"], score["recall"], score["f_measure"]) == (1 / 2, 2 / 3, 4 / 7)
    assert "F-measure 0.5714" in command("score", "theirs", "--truth", "truth").out


def test_backgrounds_get_age_bad_pixels_and_psnr(command):
    truth = np.full((10, 10), 100, np.uint8)
    plate = truth.copy()
    plate[0], plate[1] = 130, 80
    write_image("true.png", truth)
    write_image("theirs.png", plate)

    score = command("score", "theirs.png", "--truth", "true.png", "--json").lines[0]["background"]

    assert (score["age"], score["bad_pixels"]) == (5, 0.1)
    assert score["psnr_db"] == pytest.approx(10 * np.log10(255**2 / 130))


@pytest.mark.parametrize("options", ["", "--start 0.5 --duration 1 --scale 0.5"])
def test_a_result_folder_scores_as_it_did_while_running(command, options):
    scene = make_scene(47, 63)  # Odd, so that the MP4s are padded.
    np.save("clip.npy", scene.frames)
    write_images("truth/mask", scene.masks)
    write_image("truth/background.png", scene.background)
    arguments = f"clip.npy --fps 10 --truth truth --write mask,plate,background --json {options}"
    during = command("separate", *arguments.split()).lines[0]["truth"]

    after = command("score", "separated/clip", "--truth", "truth", "--json").lines[0]

    assert during["masks"]["f_measure"] > 0.7
    assert after["masks"] == during["masks"]
    assert after["plate"] == during["plate"]
    assert after["background"]["age"] == pytest.approx(during["background"]["age"], abs=2)


def test_masks_numbered_from_zero_or_in_a_video_line_up(command, hopping):
    write_images("truth", hopping.masks)
    write_images("zero", hopping.masks, "frame{}.png", first=0)
    write_video("theirs.mp4", hopping.masks * np.uint8(255), crf=18)

    for result in ("zero", "theirs.mp4"):
        assert counts(masks_of(command, result, "truth")) == [20, 2000, 0, 0, 20 * 48 * 64 - 2000]


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("short", "truth has 20 frames but short has 5"),
        ("long", "truth has 20 frames but long has 40"),
        ("small", "truth is 64x48 but small is 32x48"),
        ("late", "late lacks 5 of the 20 frames"),
        ("plate.png", "separate with --write mask"),
        ("absent", "absent: no such file"),
    ],
)
def test_a_mismatch_gives_both_sides(command, hopping, result, words):
    write_images("truth", hopping.masks)
    write_images("short", hopping.masks[:5])
    write_images("long", [*hopping.masks] * 2)
    write_images("small", hopping.masks[..., :32])
    write_images("late", hopping.masks[5:], first=6)
    write_image("plate.png", hopping.background)

    done = command("score", result, "--truth", "truth")

    assert (done.code, len(done.err.splitlines())) == (1, 1)
    assert words in done.err


def test_a_synthetic_scene_is_its_own_truth_and_is_not_replaced_unasked(command):
    small = "synth", "scene", "--width", 96, "--height", 64, "--frames", 12
    assert command(*small).code == 0
    assert names("scene") == ["background.mkv", "clip.mp4", "mask.mkv"]
    assert command(*small).code == 1
    assert command(*small, "--overwrite").code == 0

    report = command("separate", "scene/clip.mp4", "--truth", "scene", "--json").lines[0]

    assert report["snr_db"]["truth"] > 15
    assert report["truth"]["masks"]["frames"] == report["truth"]["background"]["frames"] == 12
