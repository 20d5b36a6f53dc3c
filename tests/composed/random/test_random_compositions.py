"""Seeded random compositions and pairs. `checks.run(seed)` repeats any one case."""

from collections import defaultdict

from tests.composed.random.checks import run
from tests.profiles import is_thorough


def test_no_number_is_wrong_and_hardly_any_is_nan():
    count = 5400 if is_thorough() else 90
    seeds = defaultdict(list)
    for seed in range(count):
        seeds[run(seed).verdict].append(seed)
    assert seeds["wrong"] == []
    assert len(seeds["nan"]) < count / 1000, seeds["nan"]
    assert len(seeds["right"]) > 0.75 * count
