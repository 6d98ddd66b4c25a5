from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.template.defaultfilters import date
from django.utils import timezone, translation
from django.utils.html import strip_tags

from console.web.common.templatetags import when
from memory.core.errors import InvalidInput
from memory.text.times import parse_moment, parse_range, parse_span

SHANGHAI = ZoneInfo("Asia/Shanghai")
SECOND = datetime(2020, 12, 29, 2, 20, 56, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "2020-12-29 10:20:56 UTC+8",
        " 2020-12-29\xa010:20:56\tutc+08:00\n",
        "2020-12-29 10:20:56 UTC 8",
        "2020-12-29 02:20:56 UTC",
        "2020-12-28 22:50:56 UTC\N{MINUS SIGN}3:30",
        "2020-12-29 10:20:56 +0800",
        "2020-12-29 10:20:56",
        "2020/12/29 10:20:56",
        "2020-12-29T02:20:56Z",
        "2020-12-29T10:20:56 08:00",
        "2020年12月29日 星期二 10\N{FULLWIDTH COLON}20\N{FULLWIDTH COLON}56 UTC+8",
        "Tuesday, 29 December 2020 10:20:56 UTC+8",
    ],
)
def test_the_forms_of_one_second(text):
    assert parse_range(text, text, SHANGHAI) == (SECOND, SECOND + timedelta(seconds=1))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "America/St_Johns", "Pacific/Kiritimati", "America/Denver"])
@pytest.mark.parametrize("parts", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"])
def test_a_shown_time_includes_the_moment_that_it_was_shown_for(zone, parts):
    moment = SECOND + timedelta(milliseconds=700)
    with timezone.override(zone):
        text = strip_tags(when(moment, parts))
    assert moment <= parse_moment(text, SHANGHAI) < moment + timedelta(seconds=4)


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_the_heading_of_a_day_names_that_day(language):
    with translation.override(language):
        text = date(datetime(2020, 3, 1, tzinfo=UTC), translation.gettext("l, j F Y"))
    assert parse_range(text, text) == (datetime(2020, 3, 1, tzinfo=UTC), datetime(2020, 3, 2, tzinfo=UTC))


def test_a_day_on_which_the_clocks_change_has_its_own_length():
    span = parse_span("2020-10-25", ZoneInfo("Europe/Berlin"))
    assert span.end - span.start == timedelta(hours=25)


@pytest.mark.parametrize("text", ["2020-12-29T02:20:56Z", "2020-12-29T02:20:56.000", "20201229T022056Z"])
def test_a_timestamp_is_an_exact_moment(text):
    assert parse_moment(text) == SECOND


def test_an_end_with_a_fraction_is_left_out():
    assert parse_range(None, "2020-12-29T02:20:56.000Z") == (None, SECOND)


@pytest.mark.parametrize("text", ["0001-01-01 UTC+14", "9999-12-31", "9999-12-31 23:59:59 UTC-12"])
def test_the_calendars_ends_are_taken(text):
    assert 1969 <= parse_span(text).end.year <= 9999


@pytest.mark.parametrize(
    "text", ["", "soon", "10:20:56 UTC+8", "2020-02-30", "2020-12-29 25:00", "2020-12-29 1:00 UTC+99"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(InvalidInput, match="is not a date or a time such as"):
        parse_span(text)
