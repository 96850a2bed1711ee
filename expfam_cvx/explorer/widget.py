"""The same page in a notebook, where requests travel as the widget's messages."""

from pathlib import Path
from typing import Any

from expfam_cvx._support import clock
from expfam_cvx.errors import ExpfamError
from expfam_cvx.explorer.session import Explorer

try:
    import anywidget
    import traitlets
except ImportError:
    raise ExpfamError(
        "In a notebook the explorer needs anywidget. Run `pip install anywidget`, and restart "
        "Jupyter."
    ) from None

_SOURCES = {
    file.name: file.read_text(encoding="utf-8")
    for file in Path(__file__).with_name("static").iterdir()
    if file.suffix in (".js", ".css")
}


class Widget(anywidget.AnyWidget):
    _esm = _SOURCES["notebook.js"]
    sources = traitlets.Dict(_SOURCES).tag(sync=True)
    bookmark = traitlets.Unicode().tag(sync=True)
    """What the address holds in a browser, so that reloading the notebook loses nothing."""

    def __init__(self, explorer: Explorer) -> None:
        super().__init__()

        def reply(_: object, message: dict[str, Any], buffers: object) -> None:
            with clock.on_compiling(lambda: self.send({"id": message["id"], "isCompiling": True})):
                self.send({"id": message["id"], "reply": explorer.reply(message["request"])})

        self.on_msg(reply)
