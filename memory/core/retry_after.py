"""Parses HTTP's Retry-After header, for model endpoints and webhook receivers alike."""

import math
import time
from email.utils import mktime_tz, parsedate_tz


def seconds_to_wait(header: str | None) -> float | None:
    """Return the seconds to wait that a Retry-After header asks for, or None if it is absent or malformed."""
    if not header:
        return None
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
