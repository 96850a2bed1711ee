// A panel's controls: the objective, the kernel, their parameters, and the intercept.

import { html, option, refill } from "./dom.js";
import { reachOf, roundStep, tickText } from "./frame.js";

const TASKS = { classes: "Classes", novelty: "Novelty", regression: "Regression" };
const SYMBOLS = { sigma2: "σ²", nu: "ν", rho: "ρ", epsilon: "ε", gamma: "γ" };
/** In characters, of a parameter as it is shown. */
const LONGEST = 8;

export const named = (choices, name) => choices.find((choice) => choice.name === name);

/** A choice as it starts, but with the parameters that it shares with the `old` one. */
export function picked({ name, parameters }, old = {}) {
  const values = Object.entries(parameters).map(([key, { initial }]) => [key, old[key] ?? initial]);
  return { name, parameters: Object.fromEntries(values) };
}

/** Returns the element, and the function that brings it up to date. */
export function settingsOf({ menu, store }, at) {
  const setting = () => store.state.settings[at];
  const task = () => named(menu.objectives, setting().objective.name)?.task;
  const set = (changes, options) => {
    const settings = store.state.settings.with(at, { ...setting(), ...changes });
    store.change({ settings }, options);
  };

  function chooser(part, choices, options, inherited) {
    const onchange = () => set({ [part]: picked(named(choices, select.value), inherited()) });
    const select = html("select", { "aria-label": part, onchange }, options);
    const sliders = html("span", { class: "parameters" });
    const type = (key, text, how) => {
      const parameters = { ...setting()[part].parameters, [key]: text };
      set({ [part]: { ...setting()[part], parameters } }, how);
    };
    function update() {
      const { name, parameters } = setting()[part];
      const stopsOf = (key) => named(choices, name)?.parameters[key]?.stops ?? menu.stops;
      const keys = Object.keys(parameters);
      select.value = name;
      refill(sliders, [name, keys], () =>
        keys.map((key) => slider(key, stopsOf(key), type, store)),
      );
      keys.forEach((key, place) => sliders.children[place].show(parameters[key]));
    }
    return { select, sliders, update };
  }

  const groups = Object.entries(TASKS).map(([task, label]) => {
    const own = menu.objectives.filter((choice) => choice.task === task);
    return html(
      "optgroup",
      { label },
      own.map(({ name }) => option(name)),
    );
  });
  const objective = chooser(
    "objective",
    menu.objectives,
    groups,
    () => setting().objective.parameters,
  );
  const kernels = menu.kernels.map(({ name }) => option(name, `${name} kernel`));
  // A kernel starts with a width that suits the view, in whatever units the data have.
  const kernel = chooser("kernel", menu.kernels, kernels, () => {
    const [across, up] = reachOf(store.state.view);
    const reach = task() === "regression" ? across : Math.max(across, up); // up is then the target
    const power = { rbf: 2, laplacian: 1 }[kernel.select.value];
    return power ? { gamma: `${roundStep((2 / reach) ** power)}` } : {};
  });
  const intercept = html("input", {
    type: "checkbox",
    onchange: () => set({ intercept: intercept.checked }),
  });
  const element = html(
    "div",
    { class: "settings" },
    html("div", {}, objective.select, objective.sliders, html("label", {}, intercept, "intercept")),
    html("div", {}, kernel.select, kernel.sliders),
  );
  function update() {
    objective.update();
    kernel.update();
    intercept.disabled = task() === "novelty";
    intercept.checked = setting().intercept && !intercept.disabled;
  }
  return [element, update];
}

/** A number that is cut off in its field may lose its exponent, and be read as another. */
const abridged = (text) =>
  text.length > LONGEST && +text ? `≈${tickText(+(+text).toPrecision(3))}` : text;

function slider(key, stops, type, store) {
  const range = html("input", {
    type: "range",
    max: stops.length - 1,
    "aria-label": `${key} slider`,
    oninput: () => type(key, stops[range.value], { moving: true }),
    onchange: () => store.rest(),
    onpointerup: () => store.rest(), // a slider that is back where it began reports no change
  });
  const enter = () => type(key, field.value.trim());
  const field = html("input", {
    type: "text",
    maxlength: 40,
    "aria-label": key,
    onchange: enter,
    onfocus: () => (field.value = shown),
    onblur: () => (field.value = abridged(shown)),
    onkeydown: (event) => event.key === "Enter" && enter(), // JupyterLab cancels the change
  });
  const element = html("span", { class: "parameter" }, SYMBOLS[key] ?? key, field, range);
  let shown;
  element.show = (text) => {
    if (text === shown) return; // what is being typed stays
    shown = text;
    field.value = field.matches(":focus") ? text : abridged(text);
    field.style.minWidth = `${Math.min(abridged(text).length, LONGEST + 1) + 2.5}ch`;
    const [top, bottom = 1] = text.split("/");
    const misses = stops.map((stop) => Math.abs(stop - top / bottom));
    range.value = misses.indexOf(Math.min(...misses));
    range.ariaValueText = text;
  };
  return element;
}
