"""Slow, obvious float64 versions of the solvers, and matrices with a known answer."""

import numpy as np


def soft(values, threshold):
    return np.sign(values) * np.maximum(np.abs(values) - threshold, 0)


def shrink_singular_values(matrix, threshold):
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return (left * soft(values, threshold)) @ right


def plain_alm(data, growth=1.5, tol=1e-7):
    lam, penalty = max(data.shape) ** -0.5, 1.25 / np.linalg.norm(data, 2)
    sparse, dual = np.zeros((2, *data.shape))
    while True:
        low_rank = shrink_singular_values(data - sparse + dual / penalty, 1 / penalty)
        sparse = soft(data - low_rank + dual / penalty, lam / penalty)
        residual = data - low_rank - sparse
        if np.linalg.norm(residual) <= tol * np.linalg.norm(data):
            return low_rank, sparse
        dual += penalty * residual
        penalty *= growth


def plain_apg(data, iterations):
    lam, weight = max(data.shape) ** -0.5, 0.99 * np.linalg.norm(data, 2)
    parts = ahead = np.zeros((2, *data.shape))
    t = 1.0
    for _ in range(iterations):
        moved = ahead - (ahead.sum(axis=0) - data) / 2
        low_rank = shrink_singular_values(moved[0], weight / 2)
        sparse = soft(moved[1], lam * weight / 2)
        last, parts = parts, np.array([low_rank, sparse])
        last_t, t = t, (1 + np.sqrt(1 + 4 * t**2)) / 2
        ahead, weight = parts + (last_t - 1) / t * (parts - last), 0.9 * weight
    return parts


def plain_ist(data, iterations):
    lam, threshold = max(data.shape) ** -0.5, 10 * np.linalg.norm(data, 2)
    dual = np.zeros(data.shape)
    for _ in range(iterations):
        low_rank, sparse = shrink_singular_values(dual, threshold), soft(dual, lam * threshold)
        dual += 0.9 * (data - low_rank - sparse)
    return low_rank, sparse


def objective(data, low_rank, lam=None):
    """The PCP objective at the feasible point that `low_rank` defines."""
    low_rank = np.asarray(low_rank, float)
    lam = lam or max(data.shape) ** -0.5
    return np.linalg.norm(low_rank, "nuc") + lam * np.abs(data - low_rank).sum()


def planted(rows, columns, rank, share, seed=0):
    """The low-rank and sparse parts of Table 1 in Candès, Li, Ma and Wright 2011."""
    rng = np.random.default_rng(seed)
    low_rank = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    errors = rng.choice([-1.0, 1.0], (rows, columns)) * (rng.random((rows, columns)) < share)
    return low_rank / np.sqrt(rows * columns), errors


def relative_error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def plain_incomplete(data, observed, sparse_weight=1.0, growth=1.1, iterations=150):
    """IRPCA's low-rank part; with an infinite `sparse_weight`, matrix completion's."""
    data = np.where(observed, data, 0.0)
    weights = np.where(observed, sparse_weight * max(data.shape) ** -0.5, 0)
    penalty = 1.25 / np.linalg.norm(data, 2)
    sparse, dual = np.zeros((2, *data.shape))
    for _ in range(iterations):
        low_rank = shrink_singular_values(data - sparse + dual / penalty, 1 / penalty)
        sparse = soft(data - low_rank + dual / penalty, weights / penalty)
        dual += penalty * (data - low_rank - sparse)
        penalty *= growth
    return low_rank


def smoothness_weight(data, observed, tau):
    """The weight of the squared differences in the data's own units."""
    return tau * max(data.shape) ** -0.5 / data[observed].std()


def smooth_rows(wanted, data, observed, weight):
    """Minimise |X - wanted|^2 + weight |differences along X's rows|^2 with X = data if observed."""
    beside = np.where(observed, 0, -weight).T
    diagonal = 1 - 2 * beside
    diagonal[[0, -1]] += beside[[0, -1]]
    rows = np.where(observed, data, wanted).T.copy()
    for t in range(1, len(rows)):
        factor = beside[t] / diagonal[t - 1]
        diagonal[t] -= factor * beside[t - 1]
        rows[t] -= factor * rows[t - 1]
    rows[-1] /= diagonal[-1]
    for t in range(len(rows) - 2, -1, -1):
        rows[t] = (rows[t] - beside[t] * rows[t + 1]) / diagonal[t]
    return rows.T


def plain_rirpca(data, observed, tau, iterations=100):
    """RIRPCA's L and X, by ALM over L, S and X with the paper's penalties."""
    data = np.where(observed, data, 0.0)
    lam, penalty = max(data.shape) ** -0.5, 1.25 / np.linalg.norm(data, 2)
    weight = smoothness_weight(data, observed, tau)
    whole, (sparse, dual) = data, np.zeros((2, *data.shape))
    for _ in range(iterations):
        low_rank = shrink_singular_values(whole - sparse + dual / penalty, 1 / penalty)
        sparse = soft(whole - low_rank + dual / penalty, lam / penalty)
        wanted = low_rank + sparse - dual / penalty
        whole = smooth_rows(wanted, data, observed, 2 * weight / penalty)
        dual += penalty * (whole - low_rank - sparse)
        penalty *= 1.1
    return low_rank, whole


def rirpca_objective(whole, low_rank, weight):
    whole = np.asarray(whole, float)
    return objective(whole, low_rank) + weight * np.sum(np.diff(whole) ** 2)


def noisy_video(pixels=1500, frames=60):
    rng = np.random.default_rng(1)
    gain = 1 + 0.1 * np.sin(np.arange(frames) / 9)
    data = np.outer(rng.uniform(40, 200, pixels), gain) + rng.normal(0, 2, (pixels, frames))
    for frame in range(frames):
        data[20 * frame : 20 * frame + 150, frame] = 30
    return data.round()


def scattered(shape, share, seed=3):
    return np.random.default_rng(seed).random(shape) < share


def noisy(shape, rank, share, noise):
    """Return a matrix with normal noise in every entry, its low-rank part and its gross errors."""
    random = np.random.default_rng(0)
    low_rank = random.normal(size=(shape[0], rank)) @ random.normal(size=(rank, shape[1]))
    errors = random.uniform(-20, 20, shape) * (random.random(shape) < share)
    return low_rank + errors + noise * random.normal(size=shape), low_rank, errors
