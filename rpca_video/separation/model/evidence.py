"""How strongly each pixel speaks for foreground, smoothed along the picture's own edges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
from rpca_video.separation.model.grid import PEDESTAL, Image, length_scale
from rpca_video.separation.model.smoothing import pool_difference, spread_along_edges

# Three differences are measured: of brightness, of colour and of edges. Each is allowed a
# multiple of the pixel's measured noise, and a share of the objects' measured contrast, since an
# outline belongs where blur and ringing have fallen to a part of the object's strength.
LUMA_NOISE, CHROMA_NOISE, EDGE_NOISE = 3.3, 4.5, 6.5
LUMA_SHARE, CHROMA_SHARE, EDGE_SHARE = 0.15, 0.15, 0.4
LIGHT_SHARE = 0.17  # Of the background's brightness: passers-by block and bounce this much light.
SHADOW_TINT = 0.1  # Of the change in brightness: the light that is left has another colour.
EDGE_REACH = 5.0  # An edge counts for at most this many times the pixel's own change: no halo.
# Where the noise passes this many levels, brightness is pooled over so many pixels, which
# leaves this share of the variance of ripples and leaves.
RIPPLE, POOL, POOLED_VARIANCE = 12.0, 5.0, 0.3
FULL_CONTRAST = 80.0  # Levels. Stronger objects earn no further allowance.
# Darkening alone is weak evidence down to the first ratio, and full evidence from the second.
SOFT_SHADOW, DEEPEST_SHADOW = 0.6, 0.3
SOFT_SHADOW_EVIDENCE, HARD_SHADOW_EVIDENCE = 0.8, 0.1  # Squared; 1 is undecided.
SMOOTHING_LENGTH = 8.0  # Pixels over which evidence spreads on a plain surface,
EDGE_STEP = 0.11  # and the step, as a share of the contrast, that halves its flow.


@dataclass(frozen=True)
class Traits:
    """What was measured of a clip's moving things."""

    contrast: float = FULL_CONTRAST  # Levels by which they typically stand out.
    black: float = 0.0  # The darkest level in the clip; haze or a sensor's offset lifts it.
    shadow: tuple[float, float] = (0.0, 0.0)  # The brightness ratios of their hard shadows.


def weigh(
    image: Image, background: Image, noise: Image, traits: Traits, sensitivity: float
) -> tuple[Pixels, Pixels]:
    """Return each pixel's own evidence, and the smoothed evidence. Above 0 is foreground.

    `noise` is (2, height, width): the variances of luma and of both chroma planes together.
    """
    contrast = min(traits.contrast, FULL_CONTRAST)
    allowances = [LUMA_NOISE, CHROMA_NOISE, EDGE_NOISE, SHADOW_TINT]
    allowances += [share * contrast for share in (LUMA_SHARE, CHROMA_SHARE, EDGE_SHARE)]
    allowances += [LIGHT_SHARE]
    length = SMOOTHING_LENGTH * length_scale(image)
    settings = [(allowance / sensitivity) ** 2 for allowance in allowances]
    settings += [(EDGE_STEP * contrast) ** 2, length / (length + 1), *traits.shadow]
    settings += [SOFT_SHADOW, 3 / (SOFT_SHADOW - DEEPEST_SHADOW)]
    settings += [SOFT_SHADOW_EVIDENCE * sensitivity**2, HARD_SHADOW_EVIDENCE, traits.black]
    settings += [EDGE_REACH**2, RIPPLE**2, 1 - POOLED_VARIANCE]
    own, pooled, across, down = np.empty((4, *image.shape[1:]), np.float32)
    pool_difference(image[0], background[0], int(POOL * length_scale(image)) // 2, pooled)
    _compare(image, background, pooled, noise, np.array(settings, np.float32), own, across, down)
    smooth = pooled  # Its memory is free again, and still in the cache.
    spread_along_edges(own, across, down, smooth)
    return own, smooth


@kernel
def _compare(
    image: Image,
    background: Image,
    pooled: Pixels,
    noise: Image,
    settings: Pixels,
    own: Pixels,
    across: Pixels,
    down: Pixels,
) -> None:
    """Overwrite `own` with the evidence, and the others with the ties to the next pixels."""
    luma_noise, chroma_noise, edge_noise, tint = settings[:4]
    luma_floor, chroma_floor, edge_floor, light, edge_step, tie = settings[4:10]
    hard_low, hard_high, soft, deepening, soft_evidence, hard_evidence, black = settings[10:17]
    edge_reach, ripple, calming = settings[17:]
    zero, one, pedestal = np.float32(0), np.float32(1), np.float32(PEDESTAL)
    white = np.float32(255)
    height, width = own.shape
    # Results go through rows of our own: with fewer arrays that might overlap, loops vectorise.
    line, line_across = np.zeros(width, np.float32), np.zeros(width, np.float32)
    line_down = np.zeros(width, np.float32)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        seen, seen_above, seen_below = image[0, y], image[0, above], image[0, below]
        kept, kept_above, kept_below = background[0, y], background[0, above], background[0, below]
        blue, blue_below = image[1, y], image[1, below]
        red, red_below = image[2, y], image[2, below]
        kept_blue, kept_red = background[1, y], background[2, y]
        around, luma_variance, chroma_variance = pooled[y], noise[0, y], noise[1, y]
        for left in range(width - 2):
            x, right = left + 1, left + 2
            lit = max(min(kept[x], white) - black, zero) + pedestal
            change = seen[x] - min(kept[x], max(seen[x], white))
            rough = luma_variance[x] / (luma_variance[x] + ripple)
            change += rough * (around[x] - change)
            ratio = one + change / lit
            # A shadow scales colours and edges along with brightness.
            shade = min(abs(seen[x] + pedestal) / (abs(kept[x]) + pedestal), one)

            variance = luma_variance[x] * (one - calming * rough)
            luma = change**2 / (luma_noise * variance + luma_floor + light * lit**2)
            limit = soft_evidence + (max(soft - ratio, zero) * deepening) ** 2
            limit = hard_evidence if (shade > hard_low) & (shade < hard_high) else limit
            luma = min(luma, limit) if ratio < one else luma

            tint_x = (blue[right] - blue[x]) ** 2 + (red[right] - red[x]) ** 2
            tint_y = (blue_below[x] - blue[x]) ** 2 + (red_below[x] - red[x]) ** 2
            chroma = (blue[x] - shade * kept_blue[x]) ** 2 + (red[x] - shade * kept_red[x]) ** 2
            most = edge_reach * (change**2 + chroma)
            chroma /= chroma_noise * chroma_variance[x] + chroma_floor + tint * change**2

            slope_x, slope_y = kept[right] - kept[left], kept_below[x] - kept_above[x]
            edge = (seen[right] - seen[left] - shade * slope_x) ** 2
            edge += (seen_below[x] - seen_above[x] - shade * slope_y) ** 2
            edge = min(edge, most) / (edge_noise * luma_variance[x] + edge_floor)
            line[x] = np.sqrt(luma + chroma + edge) - one

            plain = luma_variance[x] + edge_step
            step_x = (seen[right] - kept[right] - seen[x] + kept[x]) ** 2 + tint_x + tint_x
            step_y = (seen_below[x] - kept_below[x] - seen[x] + kept[x]) ** 2 + tint_y + tint_y
            line_across[x] = tie * plain / (plain + step_x)
            line_down[x] = tie * plain / (plain + step_y)
        _store(line, own[y])
        _store(line_across, across[y])
        _store(line_down, down[y])


@kernel
def _store(line: Pixels, out: Pixels) -> None:
    """Copy a row whose two ends were not computed."""
    for x in range(len(line)):
        out[x] = line[x]
    if len(line) > 2:
        out[0], out[-1] = line[1], line[-2]
