// Mouse, touch and keyboard.

import { pointerIn } from "./drawing.js";
import { add, move, relabel, remove } from "./edits.js";

/** How near a pointer must come to a point, and how far it must go before that is a drag. */
const REACH = { mouse: 16, other: 26 };
const TREMOR = 3;
/** How far an arrow key moves a point that is on no grid, and with Shift, how many times that. */
const NUDGE = 5;
const STRIDE = 5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const STEPS = { n: 1, p: -1, PageDown: 1, PageUp: -1 };

export const KEYS = "N and P select, arrows move, 1 to 5 relabel, Enter adds, Delete deletes";

const distance = ([x, y], [u, v]) => Math.hypot(x - u, y - v);

export function listenToPlane(drawing, app) {
  const { store } = app;
  let grip = null;

  function pointAt(event) {
    const here = pointerIn(drawing, event);
    const distances = store.state.points.map((each) => distance(app.frame.toDrawing(each), here));
    const least = Math.min(...distances);
    return least <= (REACH[event.pointerType] ?? REACH.other) ? distances.lastIndexOf(least) : null;
  }

  drawing.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || event.ctrlKey || !event.isPrimary) return;
    const start = pointerIn(drawing, event);
    store.point({ selected: pointAt(event), hovered: null });
    if (store.selected === null && app.frame.holds(app.frame.toData(start))) {
      add(app, app.frame.toData(start));
    }
    if (store.selected === null) return;
    const [x, y] = app.frame.toDrawing(store.state.points[store.selected]);
    grip = { start, offset: [x - start[0], y - start[1]] };
    drawing.setPointerCapture(event.pointerId);
  });
  // pointermove waits for the next frame. Where there is a raw event, the solve starts before that.
  for (const kind of ["pointerrawupdate", "pointermove"]) {
    drawing.addEventListener(kind, (event) => {
      if (!event.isPrimary) return;
      if (!grip) return hover(pointAt(event));
      const [x, y] = pointerIn(drawing, event);
      grip.isDrag ||= distance([x, y], grip.start) > TREMOR;
      if (grip.isDrag) move(app, app.frame.toData([x + grip.offset[0], y + grip.offset[1]]));
    });
  }
  drawing.addEventListener("lostpointercapture", () => {
    grip = null;
    store.rest();
  });
  drawing.addEventListener("pointerleave", () => hover(null));
  drawing.addEventListener("contextmenu", (event) => {
    event.preventDefault();
    event.stopPropagation();
    if (grip) return; // a finger that rests on a point
    store.point({ selected: pointAt(event) });
    remove(app);
  });
  drawing.addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey || event.altKey) && press(app, event)) {
      event.preventDefault();
    }
  });
  for (const end of ["keyup", "blur"]) drawing.addEventListener(end, () => grip || store.rest());

  function hover(hovered) {
    drawing.classList.toggle("grabs", hovered !== null);
    if (hovered !== store.hovered) store.point({ hovered });
  }
}

/** Whether the key is one of ours. */
function press(app, { key, shiftKey }) {
  const { store, frame } = app;
  const { points, snap, classes } = store.state;
  const [left, bottom, right, top] = frame.window;
  const [x, y] = points[store.selected] ?? [(left + right) / 2, (bottom + top) / 2];
  const [dx, dy] = frame.scales.map((scale) => snap || NUDGE / scale);
  const step = STEPS[key] ?? STEPS[key.toLowerCase()];
  if (key in ARROWS) {
    const [across, up] = ARROWS[key].map((sign) => sign * (shiftKey ? STRIDE : 1));
    if (store.selected === null) store.point({ selected: 0 });
    else move(app, [x + across * dx, y + up * dy]);
  } else if (step) {
    const next = (store.selected ?? (step > 0 ? -1 : 0)) + step + points.length;
    store.point({ selected: next % points.length || 0, hovered: null });
  } else if (key >= 1 && key <= classes.length) {
    store.point({ brush: key - 1 });
    relabel(app, key - 1);
  } else if (key === "Enter") {
    add(app, [store.selected === null ? x : x + dx * (snap ? 1 : STRIDE), y]);
  } else if (key === "Delete" || key === "Backspace") remove(app);
  else if (key === "Escape") store.point({ selected: null });
  else return false;
  return true;
}

export function listenForUndo(target, store) {
  target.addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    const isTyping = event.composedPath()[0].type === "text";
    if (isTyping || !(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key)) return;
    event.preventDefault();
    if (key === "y" || event.shiftKey) store.redo();
    else store.undo();
  });
}
