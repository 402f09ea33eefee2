"""When windows are open, judged by what the clock on the wall reads."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyroll.core.windows import end_of, next_open, unknown_zone
from steadyroll.model.base import InputError
from steadyroll.model.spec import Tuning

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
QUARTER = timedelta(minutes=15)
# Both changes of each. Lord Howe moves by half an hour, and Santiago and Havana at midnight.
CHANGES = {
    "Europe/Berlin": (date(2024, 3, 31), date(2024, 10, 27)),
    "America/New_York": (date(2024, 3, 10), date(2024, 11, 3)),
    "Australia/Lord_Howe": (date(2024, 4, 7), date(2024, 10, 6)),
    "America/Santiago": (date(2024, 4, 7), date(2024, 9, 8)),
    "America/Havana": (date(2024, 3, 10), date(2024, 11, 3)),
    "Pacific/Chatham": (date(2024, 4, 7), date(2024, 9, 29)),
}


def parsed(*windows):
    return Tuning.parse({"windows": list(windows)}).windows


def is_open(days, start, end, zone, now):
    wall = now.astimezone(ZoneInfo(zone))
    minute, today = wall.hour * 60 + wall.minute, wall.weekday()
    if start < end:
        return today in days and start <= minute < end
    return (today in days and minute >= start) or ((today - 1) % 7 in days and minute < end)


@st.composite
def cases(draw):
    zone = draw(st.sampled_from(list(CHANGES)))
    # Mostly the hours in which clocks change.
    times = (st.integers(-4, 16) | st.integers(0, 95)).map(lambda quarter: quarter % 96 * 15)
    hours = st.lists(times, min_size=2, max_size=2, unique=True)
    days = st.sets(st.sampled_from([5, 6]) | st.integers(0, 6), min_size=1)
    windows = [(days, *hours, zone) for days, hours in draw(st.lists(st.tuples(days, hours), min_size=1, max_size=2))]
    day = draw(st.sampled_from(CHANGES[zone]))
    midnight = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)).astimezone(UTC)
    return windows, midnight + QUARTER * draw(st.integers(-12, 20) | st.integers(-200, 100))


def written(days, start, end, zone):
    return f"{','.join(DAYS[day] for day in days)} {start // 60}:{start % 60:02}-{end // 60}:{end % 60:02} {zone}"


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(cases(), st.integers(0, 899), st.integers(0, 3))
def test_windows_follow_the_wall_clock_over_both_changes(case, seconds, quarters):
    windows, quarter = case
    texts, now = parsed(*(written(*each) for each in windows)), quarter + timedelta(seconds=seconds)
    moments = (quarter + QUARTER * number for number in range(96 * 60))
    open_quarters = (at for at in moments if any(is_open(*each, at) for each in windows))
    first = next(open_quarters)
    assert next_open(texts, now) == max(first, now)
    expected = [first, *(next(open_quarters) for _ in range(quarters))][-1]
    assert end_of(QUARTER * quarters, texts, quarter) == expected


@pytest.mark.parametrize(
    ("window", "now", "opens"),
    [
        ("Sun 02:00-03:00 Europe/Berlin", "2024-03-30T12:00Z", "2024-04-07T00:00Z"),
        ("Sun 02:30-04:00 Europe/Berlin", "2024-03-30T12:00Z", "2024-03-31T01:00Z"),
        ("Sat 22:00-02:30 Europe/Berlin", "2024-10-27T00:30Z", "2024-10-27T01:00Z"),
        ("Fri 22:00-04:00 UTC", "2024-01-06T03:59Z", "2024-01-06T03:59Z"),
        ("Fri 22:00-04:00 UTC", "2024-01-05T03:59Z", "2024-01-05T22:00Z"),
        ("Mon 00:00-24:00 pacific/kiritimati", "2024-01-07T09:00Z", "2024-01-07T10:00Z"),
    ],
)
def test_the_next_opening(window, now, opens):
    assert next_open(parsed(window), datetime.fromisoformat(now)) == datetime.fromisoformat(opens)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("mon-fri 9:00-17:00 UTC", "Mon-Fri 09:00-17:00 UTC"),
        ("Sat,Sun 22:00\N{EN DASH}04:00 Asia/Tokyo", "Sat-Sun 22:00-04:00 Asia/Tokyo"),
        (" Monday \N{EN DASH} Thurs,  SAT\N{NO-BREAK SPACE}22:00 - 0:00\tUTC\r\n", "Mon-Thu,Sat 22:00-24:00 UTC"),
        ("Fri-Mon 0:00-24:00 Etc/GMT+2", "Mon,Fri-Sun 00:00-24:00 Etc/GMT+2"),
        ("1:00-2:00 UTC", "Mon-Sun 01:00-02:00 UTC"),
    ],
)
def test_windows_as_people_type_them(typed, plain):
    assert parsed(typed) == parsed(plain) == (plain,)


@pytest.mark.parametrize(
    ("windows", "cause"),
    [
        (["Mon 22:00-04:00"], "has no time zone"),
        (["Mon 22:00-22:00 UTC"], "has no length"),
        (["Mno 22:00-04:00 UTC"], "unknown day 'Mno'"),
        (["Mon- 22:00-04:00 UTC"], "unknown day ''"),
        (["Mon 22:00-25:00 UTC"], "impossible time 25:00"),
        (["Mon 9-5 UTC"], "24-hour clock"),
        (["Mon 9:00-5:00 pm UTC"], "24-hour clock"),
        (["Mon 1:00-2:00 ../../etc/passwd"], "unknown time zone"),
        (["Mon 1:00-2:00 UTC, Tue 1:00-2:00 UTC"], "not one window"),
        (["Sat", "Sun 09:00-17:00 UTC"], "put each in quotes"),
        ([""], "not one window"),
        ([None], "not a window"),
        ([" " * 60_000], "not one window"),
        (["Mon 1:00-2:00 UTC"] * 51, "more than 50"),
    ],
    ids=lambda each: str(each)[:40],
)
def test_a_bad_window_is_refused_with_a_right_one(windows, cause):
    with pytest.raises(InputError) as raised:
        parsed(*windows)
    assert cause in str(raised.value)
    assert "Mon-Thu 22:00-04:00 Europe/Berlin" in str(raised.value)


@pytest.mark.parametrize("zone", ["Berlin", "CEST", "UTC+2", "localtime", "Europe", "pm"])
def test_a_time_zone_must_be_an_iana_name(zone):
    assert f"unknown time zone {zone}" in unknown_zone(parsed(f"1:00-2:00 {zone}"))
