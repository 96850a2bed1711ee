"""How a result shows itself. This is the one place that reaches up to the report layer."""


class Displayed:
    """A record that prints as its report, and is typeset in a notebook."""

    def __str__(self) -> str:
        from expfam_cvx.report import as_text, describe

        return as_text(describe(self))

    def _repr_markdown_(self) -> str:
        from expfam_cvx.report import as_markdown, describe

        return as_markdown(describe(self))
