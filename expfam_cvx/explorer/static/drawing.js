// Drawings are described as plain records. Of the elements, only those that differ are touched,
// since building them all anew would take most of the time that a drag has.

/** The size that a drawing is taken to have while it is hidden or squeezed. */
const SMALLEST = 80;

/** Lists of children are flattened, and what is false or missing is left out. */
const listed = (children) => (children.length ? children.flat(Infinity).filter(Boolean) : children);

export const svg = (tag, attributes = {}, ...children) => ({
  tag,
  attributes,
  children: listed(children),
});

/** The element for a record. It is `node`, brought up to date, if that is of the right kind. */
export function realised(record, node) {
  if (node?.record === record) return node;
  if (typeof record === "string") return Object.assign(new Text(record), { record });
  if (node?.localName !== record.tag) {
    node = document.createElementNS("http://www.w3.org/2000/svg", record.tag);
  }
  const [old, now] = [node.record?.attributes ?? {}, record.attributes];
  for (const name in old) {
    if (now[name] === undefined && old[name] !== undefined) node.removeAttribute(name);
  }
  for (const name in now) {
    if (now[name] !== undefined && now[name] !== old[name]) node.setAttribute(name, now[name]);
  }
  adopt(node, record.children);
  node.record = record;
  return node;
}

/** Make these records the children of `parent`. */
export const draw = (parent, ...children) => adopt(parent, listed(children));

function adopt(parent, records) {
  let old = parent.firstChild;
  for (const record of records) {
    const node = realised(record, old);
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
    old = node.nextSibling;
  }
  while (old?.nextSibling) old.nextSibling.remove();
  old?.remove();
}

/** `describe`, which gives its last record again for as long as its arguments are the same. */
export function remembered(describe) {
  let [given, record] = [[], null];
  return (...now) => {
    if (now.some((each, at) => each !== given[at])) [given, record] = [now, describe(...now)];
    return record;
  };
}

/** Fit a drawing's coordinates to its element, at 16 units to the em. Returns its size in them. */
export function measure(drawing) {
  const unit = parseFloat(getComputedStyle(drawing).fontSize) / 16;
  const lengths = [drawing.clientWidth, drawing.clientHeight];
  const [width, height] = lengths.map((length) => Math.max(length / unit || 0, SMALLEST));
  drawing.setAttribute("viewBox", `0 0 ${width} ${height}`);
  return [width, height];
}

/** Where a pointer is, in a drawing's coordinates. */
export function pointerIn(drawing, { clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(drawing.getScreenCTM().inverse());
  return [x, y];
}
