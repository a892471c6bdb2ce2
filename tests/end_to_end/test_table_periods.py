"""Tables that repeat."""

import numpy as np
import pytest
from harness import close, read
from test_tables import BODY, reads


@pytest.mark.parametrize(
    "first, count, keys",
    [
        (1, 24, {"columns": "row, 2"}),
        (1, 30, {"columns": "row, 2", "range": "1, 24"}),
        (0, 24, {"period": 24}),
        (0, 25, {}),
        (0, 25, {"period": 24}),
    ],
)
def test_a_day_repeats_for_years(diff1d, first, count, keys):
    text = "".join(f"{hour},{hour % 24}\n" for hour in range(first, first + count))
    hours = 13 * 8760 + np.array([0, 5, 23, 23.5])
    close(reads(diff1d, text, keys | {"beyond": "repeat"}, hours), [0, 5, 23, 11.5], 1e-9)
    diff1d.call("resume", diff1d.result, f"time.end={hours[0] + 36}")
    close(read(diff1d.result)["read"][-1], 12, 1e-9)


def sunshine(hours, unit=1):
    return "".join(f"{hour * unit},{max(0, 6 - abs(hour % 24 - 12))}\n" for hour in hours)


@pytest.mark.parametrize(
    "text, keys, period",
    [
        *[(sunshine(range(0, 24, step)), {}, 24) for step in (1, 2, 3, 6, 8)],
        (sunshine(range(0, 24, 3), 3600), {}, 86400),
        (sunshine(range(0, 168, 3)), {}, 168),
        (sunshine(range(8759)), {}, 8760),
        (sunshine(range(49)) + "49,NaN\n", {}, 49),
        (sunshine([0, 6, 12, 22]), {}, 24),
        ("".join(f"{day},{day}\n" for day in range(1, 32)), {}, 31),
        ("0,16\n6,21\n18,16\n", {"interpolation": "step"}, 24),
        ("0,16\n6,21\n8,16\n18,21\n20,16\n", {"interpolation": "step"}, 24),
        ("".join(f"{week},{int(20 < week < 30)}\n" for week in range(1, 53)), {}, 52),
        ("".join(f"{i / 100},{int(20 < i < 30)}\n" for i in range(100)), {}, 1),
        ("0,1\n5,0\n", {"interpolation": "step"}, 10),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_period_that_is_in_doubt_is_asked_for(diff1d, text, keys, period):
    (diff1d.folder / "f.csv").write_text(text)
    keys = {f"table.f.{key}": value for key, value in (keys | {"beyond": "repeat"}).items()}
    messages = diff1d.call(diff1d.write(BODY | {"time.end": 1} | keys), status=2)
    assert f"such as period = {period}\n" in messages


@pytest.mark.parametrize(
    "arguments",
    [[0, 1, 2], [0, 5, 10], [0, 6, 12], [0, 20, 40], [0, 1800, 3600]]
    + [[0, span / 10, span] for span in (2.5, 10, 20, 24, 300, 360, 365, 600, 900, 1000, 5400)],
)
def test_a_last_row_that_closes_the_period(diff1d, arguments):
    text = "".join(f"{t},{value}\n" for t, value in zip(arguments, [1, 3, 1], strict=True))
    later = 100 * arguments[2] + np.array(arguments)
    close(reads(diff1d, text, {"beyond": "repeat"}, later), [1, 3, 1], 1e-9)


def test_a_gap_at_the_end_of_a_range_of_rows_counts(diff1d):
    keys = {"columns": "row, 1", "range": "1, 4", "beyond": "repeat"}
    close(reads(diff1d, "1\n2\n4\nNaN\n9\n", keys, [41, 42, 43]), [1, 2, 4], 1e-9)
