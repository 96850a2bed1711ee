// The state, which is never changed in place, with its history; and what the user is pointing at.

const MOST_STEPS = 500;

export class Store {
  selected = null;
  hovered = null;
  /** The class of the next new point. */
  brush = 0;
  /** Why the last thing that was asked for could not be done. */
  notice = "";
  past = [];
  future = [];
  /** Whether a drag is going on, all of which is one step to undo. */
  isMoving = false;

  constructor(state, onChange) {
    Object.assign(this, { state, onChange });
  }

  change(changes, { moving = false } = {}) {
    const state = { ...this.state, ...changes };
    if (JSON.stringify(state) === JSON.stringify(this.state)) return;
    if (!(moving && this.isMoving)) this.past = [...this.past.slice(-MOST_STEPS), this.state];
    this.point({ state, future: [], isMoving: moving, notice: "" });
  }

  /** Set anything that is no step to undo. */
  point(fields) {
    Object.assign(this, fields);
    for (const name of ["selected", "hovered"]) {
      if (this[name] >= this.state.points.length) this[name] = null;
    }
    this.onChange();
  }

  rest() {
    if (this.isMoving) this.point({ isMoving: false });
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.state);
    this.point({ state: from.pop(), isMoving: false, notice: "" });
  }
}

export const toBookmark = (state) =>
  encodeURIComponent(JSON.stringify(state)).replace(/%2C|%3A|%5B|%5D/g, decodeURIComponent);

export const fromBookmark = (text) => JSON.parse(decodeURIComponent(text));
