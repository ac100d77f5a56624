"""`rv.RobustPCA` among scikit-learn's estimators."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import check_estimator

import rpca_video as rv
from tests.solvers.reference import noisy

NOISE = 0.01


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("noise", ["auto", None])
def test_scikit_learn_s_checks_pass(noise):
    results = check_estimator(rv.RobustPCA(noise=noise))
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("missing", [0, 0.3])
def test_new_samples_are_freed_of_their_own_errors(missing):
    data, low_rank, _ = noisy((300, 100), 4, 0.05, NOISE)
    data[np.random.default_rng(1).random(data.shape) < missing] = np.nan
    model = rv.RobustPCA().fit(data[:200] + 50)
    restored = model.inverse_transform(model.transform(data[200:] + 50))
    assert model.n_components_ == 4
    assert (restored - 50 - low_rank[200:]).std() < NOISE / 2


def test_without_errors_it_is_pca():
    data = noisy((200, 50), 4, 0, NOISE)[0]
    ours, plain = rv.RobustPCA(3).fit(data), PCA(3).fit(data)
    for name in "components_", "mean_", "explained_variance_", "explained_variance_ratio_":
        np.testing.assert_allclose(getattr(ours, name), getattr(plain, name), atol=1e-3)


def test_too_many_components_are_refused():
    with pytest.raises(rv.OptionError, match="at most 3"):
        rv.RobustPCA(4).fit(np.eye(3))


def test_only_the_estimator_needs_scikit_learn():
    script = "import sys; sys.modules['sklearn'] = None; from rpca_video import *; print('fine')\n"
    script += "from rpca_video import RobustPCA"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "fine"
    assert "install rpca-video[sklearn]" in done.stderr.splitlines()[-1]
