"""A page on which points are moved. The page only draws: every answer comes from `solve`.

The page holds a `State`, and sends all of it with each request. `Explorer.reply` answers, whether
the request came through `server` or through `widget`. The front end is in `static/`.
"""

from expfam_cvx.explorer.session import explore

__all__ = ["explore"]
