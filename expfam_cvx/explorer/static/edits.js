// What can be done to the points. A point is [across, up, class, weight].

import { fitted, rounded } from "./frame.js";

function edit(store, change, options) {
  if (store.selected === null) return;
  const points = store.state.points.map((each, at) =>
    at === store.selected ? change(each) : each,
  );
  store.change({ points }, options);
}

export function add({ store, menu, frame }, position) {
  const { points, snap } = store.state;
  if (points.length >= menu.mostPoints) {
    const notice = `The explorer takes at most ${menu.mostPoints} points.`;
    return store.point({ selected: null, notice });
  }
  const point = [...frame.place(position, snap), store.brush, 1];
  store.change({ points: [...points, point] }, { moving: true });
  store.point({ selected: points.length });
}

export function move({ store, frame }, position) {
  const place = frame.place(position, store.state.snap);
  edit(store, ([, , ...rest]) => [...place, ...rest], { moving: true });
}

export function relabel({ store }, own) {
  edit(store, ([x, y, , weight]) => [x, y, own, weight]);
}

/** To the next of the classes that are in use or chosen for new points, which are at least two. */
export function relabelToNext(app) {
  const { state, selected, brush } = app.store;
  const used = [...new Set([0, 1, brush, ...state.points.map((point) => point[2])])].sort();
  relabel(app, used.find((own) => own > state.points[selected][2]) ?? used[0]);
}

export function remove({ store }) {
  const points = store.state.points.filter((_, at) => at !== store.selected);
  store.point({ selected: null, hovered: null });
  store.change({ points });
}

export function snapTo({ store }, snap) {
  const onGrid = ([x, y, ...rest]) => [rounded(x, snap), rounded(y, snap), ...rest];
  store.change({ snap, points: snap ? store.state.points.map(onGrid) : store.state.points });
}

export const withView = (state) => ({ ...state, view: state.view ?? fitted(state.points) });

export function load({ store }, state) {
  store.point({ selected: null, hovered: null });
  store.change(withView(state));
}
