"""Soft thresholds: a hard one would make a track flip on a rounding error."""


def ramp(value: float, zero_at: float, one_at: float, least: float = 0.0) -> float:
    """A straight line from 0 to 1, rising or falling, held between `least` and 1."""
    return min(max((value - zero_at) / (one_at - zero_at), least), 1.0)
