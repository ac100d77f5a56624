"""Fit the weights of `rpca_video.foreground.network` to crops from `fitting.examples`.

python -m fitting.network OUT.npz EXAMPLES.npz... --steps N [--start WEIGHTS.npz]
"""

from __future__ import annotations

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from fitting.examples import STEPS, UNSCORED
from rpca_video.foreground.cues import CUE_COUNT, LARGEST
from rpca_video.foreground.network import ENCODER, OUTPUTS
from rpca_video.foreground.statistics import CONTEXT

BATCH = 16
CONTEXT_JITTER = 0.2
MISS_WEIGHT = 1.5  # Of a missed pixel against a false one: unseen footage loses more recall.
DICE_WEIGHT = 0.25  # Cross-entropy alone would neglect small objects.
DICE_PRIOR = 8.0  # Pixels, so that an empty crop has a finite and gentle loss.


class Network(nn.Module):
    """The twin of `write_log_odds`."""

    def __init__(self) -> None:
        super().__init__()
        channels = [CUE_COUNT + len(CONTEXT), *OUTPUTS]
        self.layers = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 3 if number else 1, padding=min(number, 1))
            for number, (inputs, outputs) in enumerate(pairwise(channels))
        )
        for layer in self.layers[:-1]:
            nn.init.kaiming_normal_(layer.weight, a=0.6)

    def forward(self, features: torch.Tensor, outline: torch.Tensor) -> torch.Tensor:
        layers, skips = iter(self.layers), []
        for stage in ENCODER:
            features = functional.max_pool2d(features, 2, ceil_mode=True) if skips else features
            for _ in stage:
                features = next(layers)(features).relu_()
            skips.append(features)
        for skip in skips[-2::-1]:
            features = next(layers)(skip + functional.interpolate(features, scale_factor=2))
            features = features if skip is skips[0] else features.relu_()
        head = functional.interpolate(features.contiguous(), scale_factor=2, mode="bilinear")
        return head[:, 0] + (head[:, 1:] * outline).sum(dim=1)

    def load(self, path: Path) -> None:
        stored = np.load(path)
        for number, layer in enumerate(self.layers):
            for name, values in ("weights", layer.weight), ("biases", layer.bias):
                values.data[...] = torch.tensor(stored[f"{name}{number}"]).reshape(values.shape)

    def save(self, path: Path) -> None:
        arrays = {}
        for number, layer in enumerate(self.layers):
            arrays[f"weights{number}"], arrays[f"biases{number}"] = (
                layer.weight.flatten(2),
                layer.bias,
            )
        np.savez_compressed(
            path, **{k: np.ascontiguousarray(v.detach(), "f2") for k, v in arrays.items()}
        )


def jitter(channels: int) -> torch.Tensor:
    """Return random gains for the context, lest the network know a sequence by it."""
    spread = torch.zeros(channels)
    spread[CUE_COUNT - 2 :] = CONTEXT_JITTER  # The last two cues describe the background too.
    return (torch.randn(BATCH, channels) * spread).exp()[..., None, None]


def loss_of(odds: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    true, scored = (labels == 1).float(), (labels != UNSCORED).float()
    entropy = functional.binary_cross_entropy_with_logits(
        odds, true, scored + (MISS_WEIGHT - 1) * true
    )
    found = odds.sigmoid() * scored
    hits, sizes = (found * true).sum((1, 2)), found.sum((1, 2)) + true.sum((1, 2))
    return entropy + DICE_WEIGHT * (1 - (2 * hits + DICE_PRIOR) / (sizes + DICE_PRIOR)).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("examples", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, default=4e-3)
    parser.add_argument("--start", type=Path)
    given = parser.parse_args()
    torch.manual_seed(0)
    files = [np.load(path) for path in given.examples]
    pooled, outline, labels = (
        torch.from_numpy(np.concatenate([file[name] for file in files]))
        for name in ("pooled", "outline", "labels")
    )
    network = Network()
    if given.start:
        network.load(given.start)
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, given.rate, given.steps, pct_start=0.08
    )
    losses = []
    for step in range(1, given.steps + 1):
        chosen = torch.randint(len(labels), (BATCH,))
        batch = [
            each[chosen].flip(-1) if step % 2 else each[chosen]
            for each in (pooled, outline, labels)
        ]
        features = batch[0].contiguous(memory_format=torch.channels_last) / STEPS
        features *= jitter(features.shape[1])
        inputs = (each.clamp_(-LARGEST, LARGEST) for each in (features, batch[1] / STEPS))
        loss = loss_of(network(*inputs), batch[2])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0:
            print(f"step {step}: loss {np.mean(losses[-500:]):.4f}", flush=True)
    network.save(given.out)


if __name__ == "__main__":
    main()
