"""Size and power of the test behind a challenger's verdict: python -m benchmarks.significance [--small]"""

import sys

import numpy as np
import statsmodels.api as sm

from pipeline.insight.comparison import LEVEL, steps_per_block
from pipeline.insight.significance import p_value

CASES = 288


def autoregression(rng, correlation, shape):
    """Stationary, with variance 1, along the last axis."""
    series = rng.standard_normal(shape)
    for index in range(1, shape[-1]):
        series[..., index] *= np.sqrt(1 - correlation**2)
        series[..., index] += correlation * series[..., index - 1]
    return series


def ours(differences):
    """The p-value of each row, summed into blocks as a comparison does it."""
    starts = np.arange(0, differences.shape[1], steps_per_block(differences.shape[1] - 1))
    cases = np.diff(starts, append=differences.shape[1]).astype(float)
    return np.array([p_value(totals, cases) for totals in np.add.reduceat(differences, starts, axis=1)])


def newey_west(differences):
    """statsmodels' HAC variance, with the number of lags that it chooses by default."""
    fits = (
        sm.OLS(row, np.ones(len(row))).fit(cov_type="HAC", cov_kwds={"maxlags": None}) for row in differences
    )
    return np.array([fit.pvalues[0] for fit in fits])


def main(trials: int) -> None:
    rng = np.random.default_rng(0)
    print("| lag-1 correlation | models | verdict given | with statsmodels' default HAC variance |")
    print("|---|---|---|---|")
    for correlation in (0, 0.8, 0.95):
        first, second = autoregression(rng, correlation, (2, trials, CASES))
        rows = {"equal; the difference is so correlated": first, "equal": np.abs(first) - np.abs(second)}
        rows |= {
            f"errors {ratio}x as large": ratio * np.abs(first) - np.abs(second) for ratio in (1.25, 2, 3)
        }
        for name, differences in rows.items():
            theirs = (
                f"{np.mean(newey_west(differences[: trials // 5]) < LEVEL):.0%}" if "equal" in name else ""
            )
            print(f"| {correlation} | {name} | {np.mean(ours(differences) < LEVEL):.1%} | {theirs} |")


if __name__ == "__main__":
    main(500 if "--small" in sys.argv else 10_000)
