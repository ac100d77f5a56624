"""Outputs for scientists and editors

PIV vectors are OpenPIV's, in windows of 32 pixels; two agree if they are within a pixel, and those
of the raw frames count where their peak is clear. Calcium peaks are means over a cell, against the
same frame over its true baseline. Mattes and clean plates are of drawn figures, with our own
background and mask. The guided filter is in colour, on that mask, with the best of four radii for
each clip. A shadow's depth is taken after a blur of 4 pixels. Each time is the better of two runs.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import tifffile
from openpiv.pyprocess import extended_search_area_piv

import rpca_video as rv
from benchmarks.commands import separate
from benchmarks.composites import Shot, shoot
from benchmarks.harness import Array, Table, in_scratch, load_frames, main, write_resized
from benchmarks.speed import HD, PEOPLE
from rpca_video import cli

TIMED_FRAMES = 300
CLEAR_PEAK = 1.3  # Of a correlation, over its second peak: OpenPIV's usual limit.
MATTES = {
    "sharp": {},
    "soft, 2 px": {"softness": 2},
    "soft, 4 px": {"softness": 4},
    "motion blur, 9 px": {"motion_blur": 9},
    "motion blur, 21 px": {"motion_blur": 21},
}
PLATES = {
    "a hard shadow": {"shadow": 0.4, "noise": 4},
    "a faint, soft shadow": {"shadow": 0.12, "penumbra": 10},
    "a reflection, coarse grain": {"shadow": 0.5, "reflection": 0.2, "noise": 5, "grain_size": 0.9},
    "the lens hunts": {"shadow": 0.3, "noise": 3, "defocus": 2.5},
    "the camera shakes": {"shadow": 0.3, "noise": 3, "shake": 3},
}


def written(clip: Path | Array, name: str, *options: str) -> Array:
    """Return an output of the command, as it is in a TIFF."""
    with TemporaryDirectory() as scratch:
        if not isinstance(clip, Path):
            np.save(Path(scratch, "clip.npy"), clip)
            clip = Path(scratch, "clip.npy")
        outputs = "--write", name, "--format", "tiff", "-o", scratch
        cli.run(["separate", str(clip), "-q", *outputs, *options])
        return tifffile.imread(Path(scratch, clip.stem, f"{name}.tiff"))


def piv(data: Path, folder: Path) -> Table:
    def vectors(frames: Array) -> Array:
        pairs = frames.astype(np.float32).reshape(-1, 2, *frames.shape[1:])
        options = {"window_size": 32, "overlap": 16, "sig2noise_method": "peak2peak"}
        return np.stack([extended_search_area_piv(*pair, **options) for pair in pairs], axis=1)

    clip = data / "clips/piv_jet"
    *raw, peaks = vectors(load_frames(clip, gray=True))
    rows = []
    for name, *options in ["foreground"], ["subtracted"], ["subtracted", "--subtraction", "bright"]:
        errors = np.hypot(*(vectors(written(clip, name, "--gray", *options))[:2] - raw))
        rows.append([" ".join([name, *options]), f"{np.mean(errors[peaks > CLEAR_PEAK] < 1):.1%}"])
    return Table("PIV of a jet", ["TIFF", "Vectors that agree with the raw frames'"], rows)


def calcium(data: Path, folder: Path) -> Table:
    random, (y, x) = np.random.default_rng(0), np.mgrid[:240, :320]
    places = np.mgrid[40:300:48, 45:200:50].reshape(2, -1).T
    cells = np.array([np.hypot(x - across, y - down) < 6 for across, down in places], np.float32)
    tissue = 900 * np.exp(-(np.hypot(x - 160, y - 120) ** 2) / 30000) * (1 + 0.2 * cells.sum(0))
    spikes = (random.random((240, len(cells))) < 0.012) * random.uniform(0.3, 0.8, (240, 24))
    levels = np.zeros_like(spikes)
    for time, spike in enumerate(spikes):
        levels[time] = 0.85 * levels[time - 1] + spike
    rows = []
    for name, rate in ("steady", 0), ("bleaching to 40%", (0.7 + 0.6 * x / 320) / 260):
        baseline = tissue * np.exp(-rate * np.arange(240)[:, None, None])
        frames = random.poisson(baseline * (1 + np.tensordot(levels, cells, 1))).astype(np.uint16)
        ratios = written(frames, "subtracted", "--subtraction", "ratio"), frames / baseline - 1
        found, true = (np.tensordot(each, cells, [(1, 2)] * 2)[spikes > 0] for each in ratios)
        errors = np.abs(found / true - 1)
        rows.append([name, len(errors), f"{np.median(errors):.1%}", f"{errors.max():.1%}"])
    return Table("Calcium peaks, as a ratio", ["Tissue", "Peaks", "Median error", "Worst"], rows)


def guided_filter(frame: Array, mask: Array, radius: int, epsilon: float = 1e-4) -> Array:
    """He, Sun and Tang 2010, with the epsilon that they use for mattes."""

    def mean(values: Array) -> Array:
        flat = values.reshape(*values.shape[:2], -1)
        return cv2.blur(flat, (2 * radius + 1,) * 2).reshape(values.shape)

    guide, alpha = frame / np.float32(255), mask[..., None].astype(np.float32)
    centre = mean(guide)
    spread = mean(guide[..., None] * guide[..., None, :]) - centre[..., None] * centre[..., None, :]
    covariance = mean(guide * alpha) - centre * mean(alpha)
    slope = np.linalg.solve(spread + epsilon * np.eye(3), covariance[..., None])[..., 0]
    offset = mean(alpha)[..., 0] - (slope * centre).sum(axis=2)
    return ((mean(slope) * guide).sum(axis=2) + mean(offset)).clip(0, 1)


def mattes(data: Path, folder: Path) -> Table:
    road = load_frames(data / "sequences/highway", 1)[0]
    rows, scored = [], slice(26, 52, 8)
    for seed, (name, settings) in enumerate(2 * list(MATTES.items())):
        shot = shoot(seed, backdrop=road if seed >= len(MATTES) else None, **settings)
        cutout, masks = written(shot.frames, "cutout")[scored], rv.separate(shot.frames).mask
        frames, _, alpha, colours, _ = (each[scored] for each in shot)
        band = (alpha > 0.02) & (alpha < 0.98)
        pairs = list(zip(frames, masks[scored], strict=True))
        guided = ([guided_filter(*pair, radius) for pair in pairs] for radius in (2, 4, 8, 16))
        ours, mask, *peers = (
            np.abs(each - alpha)[band].mean()
            for each in (cutout[..., 3] / 255, masks[scored], *guided)
        )
        visible = band & (alpha > 0.3)
        spill = (np.abs(each - colours)[visible].mean() for each in (cutout[..., :3], frames))
        rows.append([
            f"{name}, on {'a road' if seed >= len(MATTES) else 'a texture'}",
            *(f"{error:.3f}" for error in (ours, min(peers), mask)),
            "{:.1f}, from {:.1f}".format(*spill),
        ])  # fmt: skip
    header = ["Edge", "`cutout`", "Guided filter", "Mask", "Colour error in levels"]
    return Table("Mean error of alpha where it is between 0.02 and 0.98", header, rows)


def score_clean(shot: Shot) -> list[str]:
    clean = written(shot.frames, "clean")
    patch = (shot.alpha > 0.02) | (np.abs(shot.shadows) > 3)
    affected = ((shot.alpha > 0) | (np.abs(shot.shadows) > 0.3)).view(np.uint8)
    far = np.array([cv2.dilate(each, np.ones((49, 49), np.uint8)) == 0 for each in affected])
    error = clean - shot.plates
    depth = -np.array([cv2.GaussianBlur(each.mean(axis=2), (0, 0), 4) for each in error])
    steps = np.diff(error, axis=0)
    return [
        f"{error[patch].std() / error[far].std():.2f}",
        f"{steps[patch[1:] & patch[:-1]].std() / steps[far[1:] & far[:-1]].std():.2f}",
        f"{depth[shot.shadows > 3].max():.1f}",
        f"{(clean == shot.frames).all(axis=3)[far].mean():.2%}",
    ]


def plates(data: Path, folder: Path) -> Table:
    shots = (shoot(seed, **settings) for seed, settings in enumerate(PLATES.values()))
    rows = [[name, *score_clean(shot)] for name, shot in zip(PLATES, shots, strict=True)]
    header = ["With", "Grain", "Flicker", "Deepest shadow left, in levels", "Untouched elsewhere"]
    return Table("`clean`: the patch against its surroundings", header, rows)


def times(data: Path, folder: Path) -> Table:
    clip = write_resized(data / PEOPLE, folder / "people.mp4", HD, TIMED_FRAMES)
    names = "background,foreground,plate", "subtracted", "clean", "cutout"
    costs = [min(separate(clip, "--write", name) for _ in range(2)) for name in names]
    rows = [
        [name, cost, f"{cost.seconds / costs[0].seconds:.2f}×"]
        for name, cost in zip(names, costs, strict=True)
    ]
    return Table(f"{TIMED_FRAMES} frames of 1080p", ["`--write`", "Cost", "Of the default"], rows)


def tables(data: Path) -> Iterator[Table]:
    return in_scratch(data, piv, calcium, mattes, plates, times)


if __name__ == "__main__":
    main(tables, __doc__)
