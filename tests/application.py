"""A tiny scene with a known answer, and ways to run the command on it."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

FRAMES, HEIGHT, WIDTH, SIDE, RATE = 20, 48, 64, 10, 10
COMMAND = [sys.executable, "-m", "rpca_video"]


@dataclass(frozen=True)
class Scene:
    frames: np.ndarray
    background: np.ndarray
    masks: np.ndarray


@dataclass(frozen=True)
class Finished:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def corner(index):
    """The square's top and left: it never covers a pixel for long."""
    return 2 + 16 * (index % 3), 2 + 12 * (index % 5)


def make_scene(height=HEIGHT, width=WIDTH):
    """A bright square hops over a smooth, dim background, under a little noise."""
    random = np.random.default_rng(0)
    coarse = random.integers(40, 110, (4, 5, 3), np.uint8)
    background = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)
    masks = np.zeros((FRAMES, height, width), bool)
    for index, mask in enumerate(masks):
        top, left = corner(index)
        mask[top : top + SIDE, left : left + SIDE] = True
    frames = np.where(masks[..., None], (240, 220, 200), background)
    noisy = frames + random.integers(-1, 2, frames.shape)
    return Scene(noisy.astype(np.uint8), background, masks)


def write_video(path, frames, crf=0):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream("libx264", RATE, {"crf": str(crf)})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        for frame in frames:
            kind = "rgb24" if frame.ndim == 3 else "gray"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, kind)))
        container.mux(stream.encode())
    return path


def read_video(path, kind="rgb24"):
    with av.open(str(path)) as container:
        return np.array([frame.to_ndarray(format=kind) for frame in container.decode(video=0)])


def write_image(path, image):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = image * np.uint8(255) if image.dtype == bool else image
    assert cv2.imwrite(str(path), image[..., ::-1] if image.shape[2:] == (3,) else image)
    return Path(path)


def write_images(folder, images, pattern="{:06d}.png", first=1):
    for number, image in enumerate(images, first):
        write_image(Path(folder, pattern.format(number)), image)
    return Path(folder)


def read_image(path):
    image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return image if image.ndim == 2 else image[..., [2, 1, 0, 3][: image.shape[2]]]


def read_images(folder):
    return np.array([read_image(path) for path in sorted(Path(folder).iterdir())])


def read_report(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(Path(folder, "report.json").read_text(), parse_constant=refuse)


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def run_process(*arguments, prelude=""):
    """Run the command in a process of its own, after the Python code in `prelude`."""
    program = f"{prelude}\nfrom rpca_video.cli import main\nmain()"
    done = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True
    )
    return Finished(done.returncode, done.stdout, done.stderr)
