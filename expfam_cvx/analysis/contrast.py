"""Numbers for a sentence that says that they differ."""

LEAST_DIGITS = 6
ALL_DIGITS = 17
"""So many tell any two floats apart."""


def digits_apart(first: float, second: float, least: int = LEAST_DIGITS) -> int:
    """The significant digits that show a difference between two numbers, if there is one."""
    counts = range(least, ALL_DIGITS + 1)
    return next((n for n in counts if f"{first + 0.0:.{n}g}" != f"{second + 0.0:.{n}g}"), least)


def told_apart(first: float, second: float, least: int = LEAST_DIGITS) -> tuple[str, str]:
    """Both numbers, to so many digits."""
    digits = digits_apart(first, second, least)
    return f"{first + 0.0:.{digits}g}", f"{second + 0.0:.{digits}g}"


def apart(first: float, second: float, words: str) -> str:
    """The same, around a comma and some words."""
    return f", {words} ".join(told_apart(first, second))
