// The explorer in a notebook: requests go to the kernel, and the widget holds the state.

/** anywidget loads this one file, so the others come as text, and their imports are linked here. */
function link(sources, name, addresses = {}) {
  const linked = (_, other) => `from "${link(sources, other, addresses)}"`;
  return (addresses[name] ??= URL.createObjectURL(
    new Blob([sources[name].replace(/from "\.\/(\w+\.js)"/g, linked)], { type: "text/javascript" }),
  ));
}

async function render({ model, el }) {
  const sources = model.get("sources");
  const { mount } = await import(link(sources, "explorer.js"));
  const waiting = new Map();
  model.on("msg:custom", ({ id, reply, isCompiling }) => {
    if (isCompiling) return waiting.get(id)?.onCompiling();
    waiting.get(id)?.resolve(reply);
    waiting.delete(id);
  });
  const host = el.appendChild(document.createElement("div"));
  host.style.cssText = "--height: 640px; font-size: 14px";
  host.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes the arrows and the digits
  mount(host, {
    send: (request, onCompiling) =>
      new Promise((resolve) => {
        const id = String(Math.random());
        waiting.set(id, { resolve, onCompiling });
        model.send({ id, request });
      }),
    style: sources["explorer.css"],
    keys: host,
    bookmark: model.get("bookmark"),
    keep(bookmark) {
      model.set("bookmark", bookmark);
      model.save_changes();
    },
  });
}

export default { render };
