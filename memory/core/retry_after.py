"""Reads HTTP's Retry-After header, for model endpoints and webhook receivers alike."""

import math
import time
from email.utils import mktime_tz, parsedate_tz


def seconds_to_wait(header: str | None) -> float | None:
    """Return the delay that the header asks for, as seconds or as a date. None if it is absent or malformed."""
    if not header:
        return None
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
