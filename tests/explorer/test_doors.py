"""The server, the command and the widget."""

import asyncio
import json
import re
import socket
import sys
import threading

import httpx
import pytest
import uvicorn
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from expfam_cvx.explorer.server import STATIC, application, listen
from expfam_cvx.explorer.session import Explorer
from tests.explorer.asking import ask, example, panel, setting, slow_compiler

OPENING = {"want": "opening"}
TWO_PANELS = {"want": "sketch", "state": example(settings=[setting("map")] * 2)}
JSON = {"content-type": "application/json"}


def call(method, path, served=None, then=lambda: None, **options):
    """A request to the application itself, without a socket."""

    async def request():
        transport = httpx.ASGITransport(served or application(ef.explore()))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1:8642") as to:
            response = await to.request(method, path, **options)
        then()
        return response

    return asyncio.run(request())


def test_the_page_and_all_that_it_names_are_served_from_here():
    assert "default-src 'self'" in call("GET", "/").headers["content-security-policy"]
    text = "".join(file.read_text(encoding="utf-8") for file in STATIC.iterdir())
    for name in set(re.findall(r'"(?:\./)?(\w+\.(?:js|css))"', text)):
        assert call("GET", f"/{name}").content == (STATIC / name).read_bytes()
    assert re.findall(r"https?://[\w./]+", text) == ["http://www.w3.org/2000/svg"]
    assert not re.search(r"innerHTML|insertAdjacentHTML|\beval\(", text)


@pytest.mark.parametrize("path", ["/server.py", "/..%2Fserver.py", "/static/page.js"])
def test_no_other_file_is_served(path):
    assert call("GET", path).status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"origin": "http://127.0.0.1:8642"}, 200),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "other.test:8642", "origin": "http://other.test:8642"}, 403),
        ({"host": "localhost.other.test"}, 403),
        ({"origin": "http://other.test"}, 403),
        ({"origin": "http://127.0.0.1:8888"}, 403),
        ({"origin": "null"}, 403),
        ({"content-type": "text/plain"}, 415),
    ],
)
def test_only_its_own_page_is_answered(headers, status):
    assert call("POST", "/ask", json=OPENING, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{", "Invalid JSON"),
        ("[" * 50_000, "Invalid JSON"),
        (" " * 100_001, "at most 100,000 bytes"),
        ({"want": "exec"}, "want"),
        ({"want": "answer"}, "no state"),
        ({"want": "csv", "path": "points.csv"}, "path"),
        ({"want": "answer", "state": example(points=[(0, 0, 0, 1)] * 601)}, "at most 600"),
        ({"want": "answer", "state": example(points=[(float("nan"), 0, 0, 1)])}, "points.0.0"),
        ({"want": "answer", "state": example(points=[(0, 0, 5, 1)])}, "less than 5"),
        ({"want": "answer", "state": example(classes=list("AABCD"))}, "different names"),
        ({"want": "answer", "state": example(), "window": [0, 0, 0, 1]}, "a width and a height"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(body, message):
    content = body if isinstance(body, str) else json.dumps(body)
    assert message in call("POST", "/ask", content=content, headers=JSON).json()["error"]


def test_a_request_that_cannot_be_stopped_is_still_answered_at_the_time_limit():
    explorer, over = Explorer(time_limit=0.01), threading.Event()
    explorer.reply = lambda body: over.wait(60)
    response = call("POST", "/ask", application(explorer), over.set, json=OPENING)
    assert response.json() == {"error": "The time limit of 0.01 s ran out."}


def test_a_solve_has_the_time_limit():
    assert "time limit" in panel(Explorer(time_limit=1e-6), example())["notes"][0]


def test_it_listens_on_loopback_and_says_when_the_port_is_taken():
    with listen(0) as taken:
        host, port = taken.getsockname()
        result = CliRunner().invoke(app, ["explore", "--no-browser", "--port", str(port)])
    assert host == "127.0.0.1"
    assert result.exit_code == 1
    assert f"Port {port} is in use" in result.output


def test_ctrl_c_ends_the_server_and_frees_its_port(monkeypatch):
    opened, called = [], threading.Event()

    def interrupted(server, sockets):
        called.wait(60)
        raise KeyboardInterrupt

    monkeypatch.setattr(uvicorn.Server, "run", interrupted)
    monkeypatch.setattr("webbrowser.open", lambda address: (opened.append(address), called.set()))
    ef.explore().serve(0)
    socket.create_server(("127.0.0.1", httpx.URL(opened[0]).port)).close()


def test_the_server_says_that_it_compiles_and_then_answers(monkeypatch):
    may_finish = slow_compiler(monkeypatch)
    inner = application(Explorer(time_limit=0.01))

    async def watched(scope, receive, send):
        async def sent(message):
            await send(message)
            may_finish.set()  # only once the page has been told

        await inner(scope, receive, sent)

    response = call("POST", "/ask", watched, json=TWO_PANELS)
    assert "compiling" in response.headers
    assert [each["status"] for each in response.json()["panels"]] == ["certified"] * 2
    assert "compiling" not in call("POST", "/ask", watched, json=TWO_PANELS).headers


def test_the_widget_says_that_it_compiles_and_then_answers(monkeypatch):
    from expfam_cvx.explorer.widget import Widget

    may_finish, sent = slow_compiler(monkeypatch), []
    widget = Widget(Explorer(time_limit=0.01))
    widget.send = lambda message: (sent.append(message), may_finish.set())
    widget._handle_custom_msg({"id": "7", "request": json.dumps(TWO_PANELS)}, [])
    notice, answer = sent
    assert notice == {"id": "7", "isCompiling": True}
    assert [each["status"] for each in answer["reply"]["panels"]] == ["certified"] * 2


def test_ctrl_c_gives_up_compiling(monkeypatch):
    explorer, found = ef.explore(), []
    slow_compiler(monkeypatch).set()

    def interrupted(server, sockets):
        server.should_exit = True
        found.append(panel(explorer, example()))

    monkeypatch.setattr(uvicorn.Server, "run", interrupted)
    explorer.serve(0, browser=False)
    assert found[0]["notes"] == ["The server was stopped."]


def test_a_notebook_is_told_that_it_needs_no_server():
    async def cell():
        ef.explore().serve(0, browser=False)

    with pytest.raises(ef.InputError, match="End a cell with the explorer"):
        asyncio.run(cell())


@pytest.fixture
def command(monkeypatch):
    """Runs the command up to its server. Returns its output, and the explorer if there is one."""
    served = [None]
    monkeypatch.setattr(Explorer, "serve", lambda self, *_, **__: served.append(self))
    return lambda line: (CliRunner().invoke(app, ["explore", *line.split()]).output, served[-1])


def test_the_command_takes_two_columns_and_says_which(command):
    output, explorer = command("iris --kernel rbf --gamma 2 --C 1/3 --solver CLARABEL")
    assert "The axes are 'sepal length (cm)' and 'sepal width (cm)'" in output
    assert explorer.problem.X.tolist() == ef.read_data("iris").X[:, :2].tolist()
    assert (str(explorer.problem.objective.C), explorer.problem.kernel) == ("1/3", ef.RBF(2))
    assert panel(explorer, example(), "sketch")["facts"]["solver"] == "CLARABEL"


def test_the_commands_gamma_suits_the_columns_that_are_shown(command):
    problem = command("wine --kernel rbf")[1].problem
    assert problem.kernel.gamma == pytest.approx(1 / (2 * problem.X.var()))


@pytest.mark.parametrize("name", ["map", "one-class", "least-squares"])
def test_without_data_the_command_starts_from_an_example_that_suits(command, name):
    _, explorer = command(f"--objective {name} --kernel rbf")
    state = ask(explorer, "opening")["state"]
    assert state["settings"][0]["objective"]["name"] == name
    assert panel(explorer, state)["status"] == "certified"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("digits", "at most 600 points"),
        ("--standardize", "--standardize needs DATA"),
        ("--nu 0.5", "--nu does not apply"),
        ("--time-limit 0", "time_limit must be"),
    ],
)
def test_the_command_refuses_before_it_serves(command, line, message):
    output, explorer = command(line)
    assert message in output
    assert explorer is None


def test_the_widget_carries_the_same_modules_and_replies():
    from expfam_cvx.explorer.widget import Widget

    explorer, sent = ef.explore(), []
    widget = Widget(explorer)
    widget.send = sent.append
    widget._handle_custom_msg({"id": "7", "request": json.dumps(OPENING)}, [])
    assert sent == [{"id": "7", "reply": explorer.reply(json.dumps(OPENING))}]
    assert widget.sources["explorer.js"] == call("GET", "/explorer.js").text
    assert "application/vnd.jupyter.widget-view+json" in explorer._repr_mimebundle_()[0]


def test_a_notebook_without_the_extra_is_told_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", None)
    monkeypatch.delitem(sys.modules, "expfam_cvx.explorer.widget", raising=False)
    with pytest.raises(ef.ExpfamError, match="pip install anywidget"):
        ef.explore()._repr_mimebundle_()
