// The explorer, whatever carries it. An edit changes the store, and all is drawn again from that.

import { Answers } from "./answers.js";
import { columnsOf } from "./columns.js";
import { fill, html, refill } from "./dom.js";
import { measure } from "./drawing.js";
import { withView } from "./edits.js";
import { Frame } from "./frame.js";
import { KEYS, listenForUndo } from "./gestures.js";
import { barKeys, icon, planeKeys } from "./legend.js";
import { Panel } from "./panel.js";
import { fromBookmark, Store, toBookmark } from "./store.js";
import { toolbarOf } from "./toolbar.js";

const COMPILING = "Compiling the solver for so many points. The answer will follow by itself.";

/**
 * `send` takes a request as JSON, and promises the reply. If that must wait for the compiler, it
 * calls its second argument meanwhile. `keep` is given each new `bookmark`.
 * `style` is the text of explorer.css, and `keys` is where Ctrl+Z is listened for.
 */
export async function mount(host, { send, style, keys, bookmark, keep }) {
  const page = String(Math.random());
  /** The requests that are waiting for the compiler. */
  const delayed = new Set();
  const root = html("div", { class: "explorer" }, "Waiting for Python…");
  const shadow = host.attachShadow({ mode: "open" }); // a notebook's styles and ours stay apart
  shadow.adoptedStyleSheets = [await new CSSStyleSheet().replace(style)];
  shadow.append(root);
  const [menu, notice] = await opening(ask, bookmark);
  if (menu.error) return fill(root, menu.error);

  const store = new Store(withView(menu.state), changed);
  const answers = new Answers(ask, drawSoon);
  const app = { ask, menu, store, answers, panels: [], frame: null };
  const [toolbar, updateToolbar] = toolbarOf(app);
  const [columns, updateColumns] = columnsOf(app);
  const main = html("main");
  const legend = html("span", { class: "legend" });
  const alert = html("p", { class: "notice", role: "alert" });
  const hint = html("span", { class: "keys", title: KEYS }, KEYS);
  fill(root, toolbar, columns, main, html("footer", {}, legend, hint), alert);
  let [kept, isDue] = [store.state, false];

  async function ask(request) {
    const reply = await send(JSON.stringify({ ...request, page }), () => {
      if (request.want === "opening") return; // it solves nothing, and there is nothing to draw yet
      delayed.add(request);
      drawSoon();
    });
    if (delayed.delete(request)) drawSoon();
    return reply;
  }

  function changed() {
    if (!store.isMoving && store.state !== kept) keep(toBookmark((kept = store.state)));
    if (!store.isMoving) arrange(); // a drag leaves the layout as it is
    answers.pose(store.state, app.frame.window, store.isMoving);
    drawSoon();
  }

  /** Lay out the panels and their axes. */
  function arrange() {
    const { state } = store;
    while (app.panels.length > state.settings.length) app.panels.pop().element.remove();
    while (app.panels.length < state.settings.length) {
      app.panels.push(new Panel(app, app.panels.length));
      main.append(app.panels.at(-1).element);
    }
    main.classList.toggle("pair", app.panels.length > 1);
    updateToolbar();
    updateColumns();
    const [size] = app.panels.map((panel) => measure(panel.plane));
    if (!app.frame?.suits(state, size)) app.frame = new Frame(state, size);
  }

  function drawSoon() {
    if (!isDue) requestAnimationFrame(draw);
    isDue = true;
  }

  function draw() {
    isDue = false;
    for (const panel of app.panels) panel.draw();
    const entries = [planeKeys, barKeys].flatMap((keysOf) => keysOf(menu, answers.shown.panels));
    refill(
      legend,
      entries.map(([name]) => name),
      () => entries.map(([name, picture]) => html("span", {}, icon(picture), name)),
    );
    const news = store.notice || (delayed.size ? COMPILING : "");
    refill(alert, news, () => news);
    root.classList.toggle("faded", answers.isFaded);
    root.dataset.answer = answers.isFinal ? "final" : answers.isCurrent ? "sketch" : "outdated";
  }

  store.point({ notice });
  listenForUndo(keys, store);
  new ResizeObserver(() => main.clientWidth && changed()).observe(main);
}

/** What is on offer, with the bookmarked state if the server accepts it; and why, if not. */
async function opening(ask, bookmark) {
  let why = "";
  try {
    const menu = await ask({ want: "opening", state: bookmark ? fromBookmark(bookmark) : null });
    if (!menu.error) return [menu, ""];
    why = menu.error;
  } catch {
    why = "It is damaged, or was cut short.";
  }
  return [await ask({ want: "opening" }), `This bookmark cannot be opened. ${why}`];
}
