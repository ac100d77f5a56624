"""PCA, spectral clustering and LDA on signatures. Importing it loads SciPy."""

from __future__ import annotations

import numpy as np
from scipy import linalg
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from rpca_video.frames import Pixels
from rpca_video.scenes.signature import UNRELATED, Signature

SPARE_DIMENSIONS = 4  # Beyond one for each scene: what varies within them, for LDA to discount.
MIN_SCALE = 0.05  # A distance between signatures that noise alone gives.
# Added to the affinity within a view, and multiplied into it across views. Distance alone would
# split a crowded view from the empty one before it split two views.
SAME_VIEW_BONUS, OTHER_VIEW_FACTOR = 0.05, 1e-4
RIDGE = 0.01  # Variance added within scenes, since a brief one has only two samples.


class Classifier:
    """Clusters a sample into at most `count` scenes, and then tells any frame's scene."""

    def __init__(self, signatures: Signature, views: Pixels, count: int) -> None:
        """`views` numbers the signatures that are known to belong together."""
        self._signatures, self._mean = signatures, signatures.mean(axis=0)
        centred = (signatures - self._mean).astype(np.float64)
        components = linalg.svd(centred, full_matrices=False)[2][: count + SPARE_DIMENSIONS].T
        points = centred @ components
        self._labels = cluster(points, views, count)
        self.count = int(self._labels.max()) + 1
        centres = np.array([points[self._labels == k].mean(axis=0) for k in range(self.count)])
        directions = discriminants(points - centres[self._labels], centres)
        self._projection = (components @ directions).astype(np.float32)
        self._centres = centres @ directions

    def classify(self, signature: Signature) -> int | None:
        """Return the nearest scene among those that the frame resembles, if there are any."""
        candidates = np.unique(self._labels[self._signatures @ signature >= UNRELATED])
        if not len(candidates):
            return None
        offsets = self._centres[candidates] - (signature - self._mean) @ self._projection
        return int(candidates[np.square(offsets).sum(axis=1).argmin()])


def cluster(points: Pixels, views: Pixels, count: int) -> Pixels:
    """Label points from 0 by spectral clustering with local scaling (Heo, Kim and Woo 2008).

    The affinity is exp(-|x_i - x_j|^2 / (s_i s_j)), with s_i the distance from x_i to its
    (2d + 1)-th neighbour in d dimensions.
    """
    distances = cdist(points, points)
    neighbour = min(2 * points.shape[1] + 1, len(points) - 1)
    scales = np.maximum(np.sort(distances)[:, neighbour], MIN_SCALE)
    affinity = np.exp(-(distances**2) / np.outer(scales, scales))
    same_view = views[:, None] == views
    affinity = np.where(same_view, affinity + SAME_VIEW_BONUS, affinity * OTHER_VIEW_FACTOR)
    weights = affinity.sum(axis=1) ** -0.5
    leading = linalg.eigh(affinity * np.outer(weights, weights))[1][:, -count:]
    leading /= np.maximum(linalg.norm(leading, axis=1, keepdims=True), np.finfo(float).tiny)
    # Ward's method has the objective of k-means, and no random start.
    return np.asarray(fcluster(linkage(leading, "ward"), count, "maxclust") - 1)


def discriminants(deviations: Pixels, centres: Pixels) -> Pixels:
    """Return Fisher's directions as columns, scaled to unit scatter within the groups."""
    within = deviations.T @ deviations / len(deviations) + RIDGE * np.eye(centres.shape[1])
    spread = centres - centres.mean(axis=0)
    directions = linalg.eigh(spread.T @ spread, within)[1]
    return np.asarray(directions[:, ::-1][:, : len(centres) - 1])
