import pytest
from scipy import stats

from leanfit.student import t_quantile


@pytest.mark.parametrize("probability", [0.5, 0.9, 0.95, 0.975])
def test_quantiles_match_scipy(probability):
    freedoms = [*range(1, 400), 1000, 9999]
    ours = [t_quantile(freedom, probability) for freedom in freedoms]
    assert ours == pytest.approx(stats.t.ppf(probability, freedoms), rel=1e-10, abs=1e-15)
