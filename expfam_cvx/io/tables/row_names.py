"""R's write.table starts each row with its name, and gives that column no cell in the header."""

from expfam_cvx._support.warning import warn
from expfam_cvx.io.tables.layout import SAMPLE, Row
from expfam_cvx.io.tables.numerals import is_number
from expfam_cvx.io.tables.roles import ENOUGH_ROWS
from expfam_cvx.io.tables.table import option


def without_row_names(source: str, rows: list[Row], delimiter: str) -> list[Row] | None:
    """The header and the rows without their names, if the table is written so."""
    top = next((at for at, row in enumerate(rows) if not row.cells[0].startswith("#")), len(rows))
    if len(rows) < top + 2:
        return None
    header, *body = rows[top:]
    sample = body[:SAMPLE]
    fitting = sum(len(row.cells) == len(header.cells) + 1 == row.reach for row in sample)
    if 2 * fitting <= len(sample) or not all(header.cells) or body[0].line > header.line + 1:
        return None
    names = [row.cells[0] for row in body]
    if len(set(names)) < len(names) or not all(names):
        return None
    is_quoted = all(row.text.lstrip().startswith('"') for row in (header, *sample))
    is_count = names == [str(n + 1) for n in range(len(names))]
    is_repeated = any(row.cells[-1] == body[0].cells[-1] for row in sample[1:])
    if not (is_count or is_repeated or any(map(is_number, body[0].cells))):
        return None  # a title, and then a header
    if not is_quoted:
        is_numeric = any(map(is_number, names))
        if any(map(is_number, header.cells)) or (is_numeric and not "".join(names).isdecimal()):
            return None
        # Decimal commas would also split each row into one cell too many.
        may_be_split = delimiter == "," and not any("." in row.text for row in sample)
        if is_numeric and may_be_split and not (is_count and len(names) >= ENOUGH_ROWS):
            return None
        if may_be_split or not is_count:
            warn(
                f"{source}, line {header.line} is one cell short, so the first column is taken "
                f"for R's row names and left out. If the line is a title, set "
                f"{option('skip_rows')} to {header.line}."
            )
    return [header, *(row._replace(cells=row.cells[1:]) for row in body if any(row.cells[1:]))]
