// The axes: which part of the plane is seen, and where on the drawing.

import { LETTER } from "./marks.js";

const EDGE = { left: 58, right: 8, top: 8, bottom: 44 };
/** The room between ticks, and that which the name of the upright axis takes. */
const TICK_SPACING = 52;
const NAME = 28;
/** A view that is more oblong than this is stretched. Any other keeps its right angles. */
const MOST_OBLONG = 4;
/** How far a fitted view reaches from its middle, if its points reach 1. */
const ROOM = 1.15;

/** The least of 1, 2, 5, 10, 20 … that is at least `size`. */
export function roundStep(size) {
  const power = Math.floor(Math.log10(size));
  return [1, 2, 5, 10].map((lead) => Number(`${lead}e${power}`)).find((step) => step >= size);
}

/** The nearest multiple of `step`, as it would be typed: 0.3, not 0.30000000000000004. */
export const rounded = (value, step) => Number((Math.round(value / step) * step).toPrecision(15));

export function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 500);
  return Array.from({ length }, (_, at) => rounded((first + at) * step, step));
}

export function tickText(value) {
  const [plain, short] = [`${value}`, value.toExponential().replace("+", "")];
  const isModest = Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6;
  return (isModest || plain.length <= short.length ? plain : short).replaceAll("-", "−");
}

const widest = (ticks) => LETTER * Math.max(0, ...ticks.map((tick) => tickText(tick).length));

/** A view is [left, bottom, right, top]. */
const middleOf = (view) => [0, 1].map((axis) => (view[axis] + view[axis + 2]) / 2);
export const reachOf = (view) => [0, 1].map((axis) => (view[axis + 2] - view[axis]) / 2);
const viewOf = ([x, y], [dx, dy]) => [x - dx, y - dy, x + dx, y + dy];

export const zoomed = (view, factor) =>
  viewOf(
    middleOf(view),
    reachOf(view).map((reach) => reach * factor),
  );

export function fitted(points) {
  const ends = [Math.min, Math.max].flatMap((end) =>
    [0, 1].map((axis) => end(...points.map((point) => point[axis]))),
  );
  const [middle, reach] = [middleOf(ends), reachOf(ends)];
  const otherwise = Math.max(...reach) || Math.max(...middle.map(Math.abs), 1);
  return viewOf(
    middle,
    reach.map((each) => ROOM * (each || otherwise)),
  );
}

export class Frame {
  /** It holds the view and all points, and is then widened to the drawing's shape. */
  constructor({ view, points }, size) {
    Object.assign(this, { view, size, left: EDGE.left, top: EDGE.top });
    this.right = size[0] - EDGE.right;
    this.bottom = size[1] - EDGE.bottom;
    this.#fit(points);
    this.left = Math.max(this.left, Math.min(NAME + widest(this.ticks(1)), this.right / 2));
    this.#fit(points);
  }

  #fit(points) {
    const [middle, asked] = [middleOf(this.view), reachOf(this.view)];
    const reach = asked.map((least, axis) =>
      Math.max(least, ...points.map((point) => 1.05 * Math.abs(point[axis] - middle[axis]))),
    );
    const halves = [(this.right - this.left) / 2, (this.bottom - this.top) / 2];
    this.scales = halves.map((half, axis) => half / reach[axis]);
    if (Math.max(...asked) < MOST_OBLONG * Math.min(...asked)) {
      this.scales.fill(Math.min(...this.scales));
    }
    this.window = viewOf(
      middle,
      halves.map((half, axis) => half / this.scales[axis]),
    );
  }

  /** Round numbers along an axis, far enough apart to be read. */
  ticks(axis) {
    const every = (room) =>
      multiples(roundStep(room / this.scales[axis]), this.window[axis], this.window[axis + 2]);
    const ticks = every(TICK_SPACING);
    return axis ? ticks : every(Math.max(TICK_SPACING, widest(ticks) + LETTER));
  }

  /** Whether it can stay as it is. The axes must not move under a drag. */
  suits({ view, points }, size) {
    const isSame = `${[view, size]}` === `${[this.view, this.size]}`;
    return isSame && points.every((point) => this.holds(point));
  }

  holds([x, y]) {
    const [left, bottom, right, top] = this.window;
    return left <= x && x <= right && bottom <= y && y <= top;
  }

  toDrawing([x, y]) {
    return [
      this.left + (x - this.window[0]) * this.scales[0],
      this.bottom - (y - this.window[1]) * this.scales[1],
    ];
  }

  toData([x, y]) {
    return [
      this.window[0] + (x - this.left) / this.scales[0],
      this.window[1] + (this.bottom - y) / this.scales[1],
    ];
  }

  /** The nearest place in sight that is on the grid; without one, to about a pixel. */
  place(position, snap) {
    return [0, 1].map((axis) => {
      const step = snap || 10 ** Math.floor(Math.log10(1 / this.scales[axis]));
      const least = Math.ceil(this.window[axis] / step) * step;
      const most = Math.floor(this.window[axis + 2] / step) * step;
      return rounded(Math.min(Math.max(position[axis], least), most), step) + 0;
    });
  }
}
