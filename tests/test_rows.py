import numpy as np
import pandas as pd
import pytest

from foldcast.cores import MANY_ROWS
from foldcast.rows import take


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("count", [0, 10, MANY_ROWS + 1])
def test_taken_rows_are_the_same_at_any_size_on_any_cores(count, cores):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "time": pd.to_datetime([0, None, 60], unit="s"),
            "asset": pd.Categorical(["b", "a", None], categories=["b", "unused", "a"]),
            "text": pd.array(["x", None, "z"], dtype="str"),
            "close": [1.5, np.nan, np.inf],
            "row": [1, 2, 3],
        },
        index=[7, 8, 9],
    )
    positions = random.integers(3, size=count)

    pd.testing.assert_frame_equal(take(frame, positions, cores), frame.iloc[positions].reset_index(drop=True))
