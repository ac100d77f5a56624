"""`rpca-video score`."""

from __future__ import annotations

from pathlib import Path

import click

from rpca_video.cli.console import figure, say
from rpca_video.cli.options import PATH
from rpca_video.output.report import to_json

EXAMPLES = """\b
Examples:
  rpca-video score separated/clip --truth scene
  rpca-video score other-tool/masks --truth dataset/baseline/highway --json
"""


@click.command(epilog=EXAMPLES)
@click.argument("result", type=PATH)
@click.option("--truth", type=PATH, required=True, help="True masks, background or both.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
def score(result: Path, truth: Path, as_json: bool) -> None:
    """Hold masks and backgrounds against the truth.

    RESULT is a result folder, or any other tool's masks or background. Masks get precision,
    recall and F-measure by the CDnet rules; backgrounds get AGE, bad pixels and PSNR.
    """
    from rpca_video.evaluation.results import score_result

    scores = score_result(result, truth)
    if as_json:
        say(to_json(scores))
        return
    if masks := scores["masks"]:
        precision, recall, f_measure = (
            figure(masks[name], "{:.4f}") for name in ("precision", "recall", "f_measure")
        )
        say(
            f"masks       F-measure {f_measure}, precision {precision}, recall {recall} "
            f"on {masks['frames']} frames"
        )
    for name in ("background", "plate"):
        if errors := scores[name]:
            say(
                f"{name:<11} AGE {errors['age']:.2f}, bad pixels {errors['bad_pixels']:.2%}, "
                f"PSNR {figure(errors['psnr_db'], '{:.1f} dB')}"
            )
