// The explorer in a browser: requests go to the server, and the address holds the state.

import { mount } from "./explorer.js";

async function send(request, onCompiling) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch("ask", { method: "POST", headers, body: request });
    if (response.headers.has("Compiling")) onCompiling();
    return await response.json();
  } catch {
    return { error: "The server does not answer. Start it again: your points are still here." };
  }
}

// Opening another bookmark changes only the part after #, which reloads nothing by itself.
addEventListener("hashchange", () => location.reload());

mount(document.getElementById("explorer"), {
  send,
  style: await (await fetch("explorer.css")).text(),
  keys: document,
  bookmark: location.hash.slice(1),
  keep: (bookmark) => history.replaceState(null, "", `#${bookmark}`),
});
