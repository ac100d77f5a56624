"""Small scenes whose background and masks are known."""

import cv2
import numpy as np

HEIGHT, WIDTH = 90, 120


def wall(seed=0, height=HEIGHT, width=WIDTH):
    """A coloured surface with broad shapes and fine texture, as float32 RGB."""
    rng = np.random.default_rng(seed)
    broad = cv2.resize(
        rng.uniform(90, 170, (5, 6, 3)), (width, height), interpolation=cv2.INTER_CUBIC
    )
    fine = cv2.GaussianBlur(rng.normal(0, 30, (height, width)), (0, 0), 1.2)
    return (broad + fine[..., None]).astype(np.float32)


def walk(count):
    """Left edges of a walker who crosses the view once."""
    return np.linspace(5, WIDTH - 25, count).astype(int)


def rest(count, share, start):
    """Left edges of a walker who rests for `share` of the frames, at `start` of the way."""
    moving = list(walk(count - int(count * share)))
    at = int(start * (len(moving) - 1))
    return np.array(moving[:at] + [moving[at]] * int(count * share) + moving[at:])


def film(background, lefts, colour=(200, 40, 30), size=(36, 18), top=30):
    """Return float frames with a box at each left edge (None: absent), and their masks."""
    frames = np.array(np.broadcast_to(background, (len(lefts), *background.shape[-3:])))
    masks = np.zeros(frames.shape[:3], bool)
    for mask, left in zip(masks, lefts, strict=True):
        if left is not None:
            mask[top : top + size[0], left : left + size[1]] = True
    frames[masks] = colour
    return frames, masks


def record(frames, noise=2.0):
    """Return frames as a camera would store them."""
    grain = np.random.default_rng(5).standard_normal(frames.shape, np.float32)
    return (frames + noise * grain).round().clip(0, 255).astype(np.uint8)


def pool_of_light(centre, radius):
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    return np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / radius**2)[..., None]


def f_measure(found, true):
    return 2 * np.sum(found & true) / (np.sum(found) + np.sum(true))


def bad_share(found, true):
    """The share of pixels that are more than 20 levels off in some channel."""
    return np.mean(np.abs(np.asarray(found, np.float32) - true).max(axis=-1) > 20)
