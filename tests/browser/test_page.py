"""The explorer in a real browser, against a real server."""

import json
import threading
from itertools import combinations
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import pytest
import uvicorn
from playwright.sync_api import expect

import expfam_cvx as ef
from benchmarks.browser import centre, chromium, served, settle
from expfam_cvx.explorer.server import STATIC, application, listen
from tests.explorer.asking import example, setting, slow_compiler

expect.set_options(timeout=30_000)
SIDES = (("left", "right"), ("top", "bottom"))


@pytest.fixture(scope="module")
def address():
    with served("iris", "--time-limit", "60") as found:
        yield found


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found


@pytest.fixture
def visit(address, browser):
    """Opens a state. No page may raise an error, or ask for anything from elsewhere."""
    faults, pages = [], []

    def opened(state, size=(1280, 720), **options):
        page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **options)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("console", lambda each: "attribute" in each.text and faults.append(each.text))
        page.on("request", lambda each: address[:-1] in each.url or faults.append(each.url))
        page.goto(f"{address}#{quote(json.dumps(state)) if isinstance(state, dict) else state}")
        settle(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert faults == []


def point(page, row):
    return centre(page, f".plane [data-row='{row}']")


def place(page, x, y):
    """Where (x, y) is on the screen, from rows 1 at (-3, 1) and 5 at (3, 2) of the six."""
    (left, low), (right, high) = point(page, 1), point(page, 5)
    return left + (right - left) * (x + 3) / 6, low + (high - low) * (y - 1)


def drag(page, row, to):
    page.mouse.move(*point(page, row))
    page.mouse.down()
    page.mouse.move(*to, steps=4)
    page.mouse.up()


def bookmarked(page):
    settle(page)
    return json.loads(unquote(page.evaluate("location.hash")[1:]))


def fact(page, name):
    return page.locator(f"[data-fact='{name}'] dd")


def drawn(page, role):
    return page.locator(f"[data-role={role}]").evaluate("(each) => each.outerHTML")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def saved(page, name):
    with page.expect_download() as download:
        page.get_by_label("Save").select_option(name)
    return download.value.path().read_text(encoding="utf-8")


def test_only_a_support_vector_moves_the_boundary_and_nothing_moves_the_axes(visit):
    page = visit(example())
    boundary, axes = drawn(page, "boundary"), drawn(page, "axes")
    drag(page, 2, place(page, -4.1, -1.2))
    assert bookmarked(page)["points"][2] == [-4, -1, 0, 1]
    assert drawn(page, "boundary") == boundary
    drag(page, 0, place(page, -2, 0))
    settle(page)
    assert drawn(page, "boundary") != boundary
    expect(fact(page, "primal")).to_have_text("10/49")  # 2/d², for d = 7/√5
    drag(page, 3, (1279, 1))
    assert bookmarked(page)["points"][3][:2] == [4, 3]
    assert drawn(page, "axes") == axes


def test_the_mouse_adds_relabels_deletes_and_undoes(visit):
    page = visit(example())
    press(page, "C")
    page.mouse.click(*place(page, 4, -3))
    assert bookmarked(page)["points"][6] == [4, -3, 2, 1]
    expect(page.locator("[data-role=region]")).to_have_count(3)
    press(page, "Relabel")
    assert bookmarked(page)["points"][6] == [4, -3, 0, 1]
    press(page, "Delete")
    corner = place(page, -4, -2)
    page.mouse.click(*point(page, 2), button="right")
    assert len(bookmarked(page)["points"]) == 5
    drag(page, 0, corner)
    for _ in range(5):  # a whole drag is one step
        press(page, "Undo")
    assert bookmarked(page)["points"] == [list(each) for each in example()["points"]]
    expect(page.get_by_text("Undo")).to_be_disabled()
    press(page, "Redo")
    assert len(bookmarked(page)["points"]) == 7


def test_the_keyboard_does_it_all(visit):
    page = visit(example())
    page.locator(".plane").focus()
    for key in ("n", "n", "ArrowUp", "ArrowLeft", "3", "Enter", "p", "Delete"):
        page.keyboard.press(key)
    points = bookmarked(page)["points"]
    assert (points[1], points[5], len(points)) == ([-4, 2, 2, 1], [-3, 2, 2, 1], 6)
    page.keyboard.press("Control+z")
    assert len(bookmarked(page)["points"]) == 7


def test_a_finger_adds_and_drags_on_a_narrow_screen(visit):
    page = visit(example(), (375, 740), has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.touchscreen.tap(*place(page, -4, -1))
    assert bookmarked(page)["points"][6] == [-4, -1, 0, 1]
    screen = page.context.new_cdp_session(page)
    path = [place(page, -1, 0), place(page, -1, -1), place(page, 0, -2)]
    for kind, (x, y) in zip(("touchStart", "touchMove", "touchMove"), path, strict=True):
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert bookmarked(page)["points"][0] == [0, -2, 0, 1]


def test_a_reload_loses_nothing(visit):
    page = visit(example())
    drag(page, 0, place(page, -2, 0))
    page.get_by_label("C", exact=True).fill("1/10")
    press(page, "Compare")
    page.get_by_label("kernel").last.select_option("rbf")
    settle(page)
    before = page.locator(".facts").all_inner_texts()
    page.reload()
    settle(page)
    assert page.locator(".facts").all_inner_texts() == before
    expect(page.get_by_label("C", exact=True)).to_have_value("1/10")


@pytest.mark.parametrize("bookmark", ["%7B%22points", example(points=[[0, 0, 9, 1]])])
def test_a_damaged_bookmark_is_said_to_be_so(visit, bookmark):
    page = visit(bookmark)
    expect(page.get_by_role("alert")).to_contain_text("This bookmark cannot be opened")
    expect(page.locator(".plane [data-row]")).to_have_count(150)


def test_a_late_answer_is_never_shown_as_current(visit):
    page, held = visit(example()), []
    page.route("**/ask", lambda route: held.append(route))
    for x in (-2, -3, -4):
        drag(page, 0, place(page, x, -1))
    expect(page.locator(".explorer")).to_have_class("explorer faded")
    expect(page.locator(".status")).to_have_text("solving…")
    assert len(held) == 1
    with page.expect_request("**/ask") as newest:
        held[0].continue_()
    assert newest.value.post_data_json["state"]["points"][0][:2] == [-4, -1]
    expect(page.locator(".explorer")).to_have_class("explorer faded")
    expect(page.locator(".status")).to_have_text("solving…")
    with page.expect_request("**/ask") as details:
        held[1].continue_()
    assert details.value.post_data_json["want"] == "answer"

    with page.expect_request("**/ask"):
        drag(page, 0, place(page, -1, 0))
    with page.expect_response("**/ask"):
        held[2].fulfill(json={"panels": [{"status": "exact", "notes": ["late"]}]})
    page.wait_for_timeout(200)
    expect(page.locator(".status")).to_have_text("solving…")
    assert "late" not in page.locator(".facts").inner_text()


def test_the_page_says_that_it_compiles_and_then_answers_the_newest_edit(browser, monkeypatch):
    may_finish = slow_compiler(monkeypatch)
    server = uvicorn.Server(uvicorn.Config(application(ef.explore()), lifespan="off", ws="none"))
    with listen(0) as listener, browser.new_page() as page:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        expect(page.get_by_role("alert")).to_contain_text("Compiling")
        drag(page, 0, place(page, -2, 0))
        expect(page.get_by_role("alert")).to_contain_text("Compiling")
        may_finish.set()
        expect(fact(page, "primal")).to_have_text("10/49")
        expect(page.locator(".notice")).to_be_empty()
        server.should_exit = True
        thread.join()


def test_many_bars_are_few_elements_of_the_right_height(visit):
    page = visit(example("Two moons"))
    assert page.locator(".bars *").count() < 30
    tops = [box["top"] for box in boxes(page, ".bars path[fill^='#']")]
    (cap,) = boxes(page, ".bars [stroke-dasharray]")
    assert tops == pytest.approx([cap["top"]] * 2, abs=1)  # each class has a point at C


def test_errors_leave_the_page_usable(visit):
    page = visit(example("Not separable"))
    expect(page.locator(".status")).to_have_text("not separable")
    expect(page.locator(".plane [data-role=mean]")).to_be_visible()
    expect(page.locator(".bars")).to_contain_text("weight")
    page.get_by_label("objective").select_option("soft-margin")
    for text, status in (("-1", "no answer"), ("2", "exact")):
        page.get_by_label("C", exact=True).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".status")).to_have_text(status)
    page.route("**/ask", lambda route: route.abort())
    page.get_by_label("intercept").click()
    expect(page.locator(".facts")).to_contain_text("The server does not answer")
    page.unroute("**/ask")
    press(page, "Undo")
    expect(page.locator(".status")).to_have_text("exact")


def test_bars_show_ranges_and_lead_to_their_points(visit):
    page = visit(example("α is not unique"))
    expect(page.locator(".bars [data-role=range]")).to_have_count(4)
    page.mouse.move(*centre(page, ".bars [data-row='3']"))
    expect(page.locator(".reading")).to_contain_text("Point 4 at (1, −1)")
    expect(page.locator(".reading")).to_contain_text("in [0, 0.5]")
    ring = centre(page, ".plane [data-role=pointer] path")
    assert ring == pytest.approx(point(page, 3), abs=1)


def test_the_plane_the_bars_and_the_saved_figure_count_from_1(visit):
    page = visit(example())
    numbers = list("123456")
    assert page.locator(".plane g.answered text").all_text_contents() == numbers
    assert page.locator(".bars [data-row] text:last-child").all_text_contents() == numbers
    page.mouse.click(*point(page, 0))
    expect(page.locator(".reading")).to_contain_text("Point 1 at (−1, 0) · class A · α = 2/5")
    figure = ElementTree.fromstring(saved(page, "Figure as SVG"))
    assert {"6", "x₁", "x₂", "free α"} <= set(figure.itertext())


def test_the_primal_of_several_classes_is_set_with_subscripts(visit):
    formula = visit(example("Five classes")).locator(".formula")
    expect(formula.locator("sub sub").first).to_have_text("i")
    assert not set(formula.inner_text()) & set("_{}")


def test_the_axes_follow_the_window_even_through_nothing(visit):
    page = visit(example())
    before = drawn(page, "axes"), drawn(page, "boundary")
    for width, height in ((1, 1), (1280, 720)):
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate("new Promise((drawn) => requestAnimationFrame(drawn))")
        settle(page)
    assert (drawn(page, "axes"), drawn(page, "boundary")) == before


def test_map_is_dense_beside_the_soft_margin(visit):
    page = visit(example())
    press(page, "Compare")
    expect(fact(page, "support vectors")).to_have_text(["3 of 6", "6 of 6"])


def test_the_grid_brings_fractions(visit):
    page = visit(example("Sparse beside dense"))
    page.get_by_label("Grid").select_option("1")
    expect(page.locator(".status")).to_have_text(["exact", "certified"])


def test_other_columns_of_the_file_are_chosen(visit):
    page = visit("")
    expect(page.locator(".source")).to_contain_text("Of 4 features")
    page.get_by_label("up", exact=True).select_option("petal width (cm)")
    assert bookmarked(page)["points"][0] == [5.1, 0.2, 0, 1]
    expect(page.locator("[data-role=axes]")).to_contain_text("petal width (cm)")


def test_labels_stay_text_on_the_page_and_in_what_is_saved(visit):
    labels = ["<img src=x>", "</text><script>", "=1+1", "D", "E"]
    page = visit(example(classes=labels, axes=["<b>&amp;\x01", "é😀"], note="<i>note</i>"))
    page.mouse.click(*point(page, 3))
    expect(page.locator(".reading")).to_contain_text(labels[1])
    expect(page.locator(".explorer").locator("img, script, b, i")).to_have_count(0)
    figure = ElementTree.fromstring(saved(page, "Figure as SVG"))
    assert {*labels[:2], "<b>&amp;\ufffd", "é😀", "boundary"} <= set(figure.itertext())
    assert len(figure.findall(".//*[@data-row]")) == 6
    assert saved(page, "Data as CSV").endswith(f"3.0,2.0,{labels[1]}\n")
    assert repr(labels[0]) in saved(page, "Python script")
    assert "Worked solution" in saved(page, "Worked solution as Markdown")


def boxes(page, selector):
    found = "(all) => all.map((each) => each.getBoundingClientRect().toJSON())"
    return page.locator(selector).evaluate_all(found)


def overlap(a, b):
    return all(a[low] < b[high] and b[low] < a[high] for low, high in SIDES)


def test_long_numbers_on_the_axes_can_be_read(visit):
    points = [[100000.1, -0.0011, 0, 1], [100000.4, -0.0046, 1, 1]]
    settings = [setting("soft-margin", C="0.00781")]
    page = visit(example(points=points, settings=settings, view=None, axes=["x", "a long name"]))
    assert not any(overlap(*two) for two in combinations(boxes(page, "[data-role=axes] text"), 2))
    for drawing in (".plane", ".bars"):
        (whole,), texts = boxes(page, drawing), boxes(page, f"{drawing} text")
        assert min(text["left"] for text in texts) >= whole["left"] - 2  # but for a white rim


def test_a_long_parameter_keeps_its_exponent_in_sight(visit):
    page = visit(example(settings=[setting("soft-margin", C="1.234567890123e-06")]))
    field = page.get_by_label("C", exact=True)
    expect(field).to_have_value("≈1.23e−6")
    assert field.evaluate("(each) => each.scrollWidth <= each.clientWidth")
    field.press("Enter")
    expect(field).to_have_value("1.234567890123e-06")
    expect(page.get_by_text("Undo")).to_be_disabled()


def test_two_panels_show_all_their_numbers(visit):
    page = visit(example("Sparse beside dense"))
    hidden = "(all) => all.map((each) => each.scrollHeight - each.clientHeight)"
    assert page.locator(".numbers").evaluate_all(hidden) == [0, 0]


def test_a_regressions_kernel_starts_as_wide_as_its_feature_not_its_target(visit):
    points, settings = [[0, 0, 0, 1], [4, 1e5, 0, 1]], [setting("least-squares")]
    page = visit(example(points=points, settings=settings, view=[0, 0, 4, 1e5]))
    page.get_by_label("kernel").select_option("rbf")
    expect(page.get_by_label("gamma", exact=True)).to_have_value("1")


def test_sliders_have_room_for_a_finger_on_a_narrow_screen(visit):
    page = visit(example("XOR"), (375, 740))
    press(page, "Compare")
    settle(page)
    assert [box["width"] > 150 for box in boxes(page, "[type=range]")] == [True] * 7


def test_a_slider_that_is_put_back_lets_go(visit):
    page = visit(example())
    x, y = centre(page, "[type=range]")
    page.mouse.move(x, y)
    page.mouse.down()
    for to in (x + 40, x):
        page.mouse.move(to, y)
    page.mouse.up()
    page.mouse.move(*point(page, 0))
    page.mouse.down()
    expect(page.get_by_text("Delete", exact=True)).to_be_enabled()


def test_the_keys_reach_every_example_and_the_point_of_a_bar(visit):
    page = visit(example())
    page.mouse.click(*centre(page, ".bars [data-row='3']"))
    page.keyboard.press("ArrowLeft")
    assert bookmarked(page)["points"][3] == [-1, 3, 1, 1]
    page.get_by_label("Examples").press("ArrowDown")
    assert len(bookmarked(page)["points"]) == 6
    for key in ("End", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("objective")).to_have_value("epsilon-tube")


def test_ranges_and_fractions_do_not_hold_up_a_drag(visit):
    page, wants = visit(example()), []
    start, end = point(page, 0), place(page, -2, 0)
    page.on("request", lambda each: wants.append(each.post_data_json["want"]))
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    while not page.locator("[data-answer=sketch]").count():
        page.clock.run_for(20)
    page.clock.run_for(300)
    page.wait_for_timeout(200)
    assert wants == ["sketch"]
    page.mouse.up()
    with page.expect_request("**/ask"):
        page.clock.run_for(150)
    assert wants == ["sketch", "answer"]


def test_a_notebook_links_the_same_modules_and_keeps_the_state(browser):
    explorer = ef.explore()
    sources = {file.name: file.read_text(encoding="utf-8") for file in STATIC.iterdir()}
    with browser.new_page() as page:
        page.expose_function("reply", explorer.reply)
        page.evaluate(
            """async (sources) => {
              const file = new Blob([sources["notebook.js"]], { type: "text/javascript" });
              const traits = (window.traits = { sources, bookmark: "" });
              const compiled = new Promise((resolve) => (window.finish = resolve));
              const model = {
                get: (name) => traits[name],
                set: (name, value) => (traits[name] = value),
                save_changes() {},
                on: (_, listener) => (model.tell = listener),
                async send({ id, request }) {
                  model.tell({ id, isCompiling: true });
                  if (JSON.parse(request).want !== "opening") await compiled;
                  model.tell({ id, reply: await reply(request) });
                },
              };
              const widget = await import(URL.createObjectURL(file));
              widget.default.render({ model, el: document.body });
            }""",
            sources,
        )
        expect(page.get_by_role("alert")).to_contain_text("Compiling")
        page.evaluate("finish()")
        settle(page)
        drag(page, 0, place(page, -2, 0))
        expect(fact(page, "primal")).to_have_text("10/49")
        assert json.loads(unquote(page.evaluate("traits.bookmark")))["points"][0] == [-2, 0, 0, 1]
    assert explorer.problem.X[0].tolist() == [-2, 0]
