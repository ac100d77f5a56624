"""Small clips of made-up places."""

import cv2
import numpy as np

HEIGHT, WIDTH, SIDE = 72, 96, 12


def place(seed, width=WIDTH):
    """A coloured picture with detail all over."""
    random = np.random.default_rng(seed)
    size = HEIGHT // 6, width // 6
    coarse = random.integers(50, 150, (*size, 1)) + random.integers(0, 40, (*size, 3))
    return cv2.resize(coarse.astype(np.uint8), (width, HEIGHT), interpolation=cv2.INTER_CUBIC)


def with_square(backgrounds):
    """Return noisy frames with a square that moves over the backgrounds, and its masks."""
    frames = np.array(backgrounds, np.float32)
    masks = np.zeros(frames.shape[:3], bool)
    for index, mask in enumerate(masks):
        top, left = 5 * index % (HEIGHT - SIDE), 7 * index % (WIDTH - SIDE)
        mask[top : top + SIDE, left : left + SIDE] = True
    frames[masks] = 250
    frames += np.random.default_rng(0).integers(-2, 3, frames.shape[:3])[..., None]
    return frames.clip(0, 255).astype(np.uint8), masks


def tour(*segments):
    """Return frames, masks and labels, given (place's number, frames) for each segment."""
    numbers, lengths = zip(*segments, strict=True)
    labels, places = np.repeat(numbers, lengths), {number: place(number) for number in numbers}
    return *with_square([places[label] for label in labels]), labels.tolist()


def pan(offsets):
    wide = place(0, WIDTH + max(offsets))
    return with_square([wide[:, left : left + WIDTH] for left in offsets])[0]
