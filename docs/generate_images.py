"""Run the commands of guides.md, and draw its pictures and the README's from their results."""

import re
import subprocess
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import imageio.v3 as iio
import numpy as np
from PIL import Image, ImageDraw, ImageFont

DOCS = Path(__file__).resolve().parent
PANEL, GAP, GREEN = (480, 270), 4, (0, 160, 70)
OVERVIEW = "rpca-video separate shot/clip.mp4 -o shown --write overlay"
EDITING = {"clean": "edited/clip/clean.mp4", "cutout": "edited/clip/cutout.mov"}
# Each picture's frame, columns and labelled files.
PICTURES = {
    "overview": (30, 2, {"input": "shot/clip.mp4", "objects": "shown/clip/overlay.mp4", **EDITING}),
    "events": (90, 2, {"overlay": "found/clip/overlay.mp4", "heatmap": "found/clip/heatmap.png"}),
    "tracks": (50, 2, {"input": "dish/clip.mp4", "overlay": "tracked/clip/overlay.mp4"}),
    "subtracted": (
        30,
        3,
        {"input": "flow/clip.mp4"}
        | {name: f"measured/clip/{name}.tiff" for name in ("background", "subtracted")},
    ),
    "editing": (30, 3, {"input": "shot/clip.mp4", **EDITING}),
}


def panel(label: str, path: str, frame: int) -> Image.Image:
    if path.endswith((".mp4", ".mov")):
        pixels = iio.imread(path, index=frame, plugin="pyav", format="rgba")
    else:
        pixels = iio.imread(path)[frame if path.endswith(".tiff") else ...]
    layer = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).convert("RGBA").resize(PANEL)
    picture = Image.alpha_composite(Image.new("RGBA", PANEL, GREEN), layer)
    font = ImageFont.load_default(18)
    ImageDraw.Draw(picture).text((8, 4), label, "white", font, stroke_width=2, stroke_fill="black")
    return picture


def draw(name: str, frame: int, columns: int, files: dict[str, str]) -> None:
    width, height = (side + GAP for side in PANEL)
    sheet = Image.new("RGB", (columns * width - GAP, len(files) // columns * height - GAP), "white")
    for number, (label, path) in enumerate(files.items()):
        row, column = divmod(number, columns)
        sheet.paste(panel(label, path, frame), (column * width, row * height))
    sheet.save(DOCS / f"images/{name}.jpg", quality=88, subsampling=0)


if __name__ == "__main__":
    text = (DOCS / "guides.md").read_text(encoding="utf-8")
    with TemporaryDirectory() as scratch, chdir(scratch):
        for script in (*re.findall(r"(?ms)^```sh\n(.*?)^```", text), OVERVIEW):
            subprocess.run(["sh", "-ec", script], check=True)
        for name, layout in PICTURES.items():
            draw(name, *layout)
