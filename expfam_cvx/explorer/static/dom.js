// Elements are built here and never parsed, so that a user's text stays text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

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

/** Fit a drawing's coordinates to its element, at 16 units to the em. Returns its size in them. */
export function measure(drawing) {
  const unit = parseFloat(getComputedStyle(drawing).fontSize) / 16;
  const [width, height] = [drawing.clientWidth / unit, drawing.clientHeight / unit];
  drawing.setAttribute("viewBox", `0 0 ${width} ${height}`);
  return [width, height];
}

/** Where a pointer is, in a drawing's coordinates. */
export function pointerIn(drawing, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
    drawing.getScreenCTM().inverse(),
  );
  return [x, y];
}
