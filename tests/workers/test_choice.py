import math

import pytest

from gnnx.workers.choice import attempts


@pytest.mark.parametrize(
    ("search", "mip", "seconds"),
    [
        (0.1, [0.3, 0.3], [0, 0]),
        (5, [0.3, 100], [2, 0]),
        (100, [7000, math.inf], [10, 0]),
        (900, [200, 7000], [600, 90]),
    ],
)
def test_the_milps_time_before_a_search(search, mip, seconds):
    assert attempts(search, mip, 600) == pytest.approx(seconds)
