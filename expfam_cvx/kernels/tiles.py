"""Cut a large matrix into strips of rows, for threads to share."""


def strips(
    n_rows: int, n_columns: int, most_entries: int = 2**22, least_rows: int = 8
) -> list[slice]:
    """Eight strips, unless that makes them too small to pay or larger than `most_entries`.

    They do not depend on the number of cores, so that the rounding of a sum does not either.
    """
    entries = min(max(n_rows * n_columns / 8, 2**16), most_entries)
    height = max(least_rows, int(entries // max(n_columns, 1)) + 1)
    return [slice(start, start + height) for start in range(0, n_rows, height)]
