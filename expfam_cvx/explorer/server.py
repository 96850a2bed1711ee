"""The page, served to this machine alone."""

import asyncio
import contextlib
import errno
import os
import re
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import TypeAdapter
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from expfam_cvx._support import clock
from expfam_cvx.errors import ExpfamError, InputError
from expfam_cvx.explorer.session import Explorer
from expfam_cvx.explorer.state import MOST_BYTES, out_of_time

STATIC = Path(__file__).with_name("static")
GRACE = 1.2
"""A solve stops itself at the time limit. This much later, the page is told so in any case."""
TICK = 0.05
"""The least seconds between two looks at the clock, which may be standing just short of a limit."""
_JSON: TypeAdapter[Any] = TypeAdapter(Any)
"""It writes floats several times as fast as `json` does."""
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def application(explorer: Explorer) -> ASGIApp:
    files = {file.name: file for file in STATIC.iterdir() if file.suffix in _TYPES}

    async def page(request: Request) -> Response:
        file = files.get(request.path_params.get("name", "index.html"))
        if file is None:
            return _refusal(404, "The explorer has no such file.")
        return Response(file.read_bytes(), headers=_HEADERS, media_type=_TYPES[file.suffix])

    async def ask(request: Request) -> Response:
        # Another site's form cannot send this type, and its script must ask first.
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            return _refusal(415, "A request must be JSON.")
        body = b""
        try:
            async with asyncio.timeout(GRACE * explorer.seconds):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MOST_BYTES:
                        return _refusal(413, f"A request may have at most {MOST_BYTES:,} bytes.")
        except TimeoutError:
            return _refusal(503, out_of_time(explorer.seconds))
        return await _response(explorer, body)

    routes = [Route("/", page), Route("/ask", ask, methods=["POST"]), Route("/{name}", page)]
    inner = Starlette(routes=routes)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        """Any site can reach loopback, under its own name (DNS rebinding) or from its own page."""
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        is_ours = _LOOPBACK.fullmatch(host) and headers.get("origin") in (None, f"http://{host}")
        app = inner if is_ours else _refusal(403, "The explorer answers only its own page.")
        with contextlib.suppress(asyncio.CancelledError):  # by a second Ctrl-C, which is no fault
            await app(scope, receive, send)

    return guarded


async def _response(explorer: Explorer, body: bytes) -> Response:
    """If Numba starts to compile, a header says so at once, and the same reply follows later."""
    loop = asyncio.get_running_loop()
    compiling = asyncio.Event()
    too_late = out_of_time(explorer.seconds)
    deadline = clock.now() + GRACE * explorer.seconds
    work = asyncio.create_task(asyncio.to_thread(explorer.reply, body))

    async def wait(*others: asyncio.Future[Any]) -> None:
        """For the work or any of the others, but only until the deadline."""
        while (left := deadline - clock.now()) > 0:
            done, _ = await asyncio.wait(
                [work, *others], timeout=max(left, TICK), return_when=asyncio.FIRST_COMPLETED
            )
            if done:
                return

    async def later() -> AsyncIterator[bytes]:
        yield b" "  # some browsers hold the headers back until the body begins
        await wait()
        yield _JSON.dump_json(work.result() if work.done() else {"error": too_late})

    notice = asyncio.create_task(compiling.wait())
    with clock.on_compiling(lambda: loop.call_soon_threadsafe(compiling.set)):
        await wait(notice)
    notice.cancel()
    if work.done():
        return Response(_JSON.dump_json(work.result()), media_type="application/json")
    if compiling.is_set():
        return StreamingResponse(later(), headers={"Compiling": "1"}, media_type="application/json")
    work.cancel()  # if it is still waiting for a thread
    return _refusal(503, too_late)


def listen(port: int) -> socket.socket:
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise InputError(f"A port is a whole number from 0 to 65535, not {port!r}.")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        why = "is in use, perhaps by another explorer"
        if error.errno != errno.EADDRINUSE:
            why = f"cannot be opened: {os.strerror(error.errno or 0)}"
        raise InputError(f"Port {port} {why}. Choose another, or port 0 for any.") from None
    # Connections inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(explorer: Explorer, port: int, browser: bool) -> None:
    with contextlib.suppress(RuntimeError):
        asyncio.get_running_loop()
        raise InputError("A notebook cannot serve the page. End a cell with the explorer instead.")
    app = application(explorer)
    config = uvicorn.Config(app, log_config=None, log_level="warning", lifespan="off", ws="none")
    server = uvicorn.Server(config)

    def require_running() -> None:
        """So that Ctrl-C waits for one function to be compiled, and not for all."""
        if server.should_exit:
            raise ExpfamError("The server was stopped.")

    with (
        listen(port) as listener,
        contextlib.suppress(KeyboardInterrupt),
        clock.on_compiling(require_running),
    ):
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        print(f"The explorer is at {address} until you press Ctrl-C.", flush=True)
        if browser:  # a text browser does not return until it is closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run([listener])


def _refusal(status: int, why: str) -> Response:
    return JSONResponse({"error": why}, status)
