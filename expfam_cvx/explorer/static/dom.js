// Elements are built here and never parsed, so that a user's text stays text.

export function html(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened, and what is false or missing is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** The same, unless `key` is as it was the last time: a control that is rebuilt loses the focus. */
export function refill(element, key, children) {
  const text = JSON.stringify(key);
  if (element.filledFor !== text) fill(element, children());
  element.filledFor = text;
}

export const option = (value, name = value) => html("option", { value }, name);

export const button = (name, title, onclick) =>
  html("button", { type: "button", title, onclick }, name);

export const clipped = (text, most) =>
  [...`${text}`].length > most ? `${[...`${text}`].slice(0, most - 1).join("")}…` : `${text}`;
