// Conveniences only: every page works without this script. The server renders all that is shown.

const POLL_MILLISECONDS = 700;
const SILENCE_MILLISECONDS = 10_000;
const TYPING_MILLISECONDS = 200;
const MOST_FOUND = 500;
const one = (selector) => document.querySelector(selector);
const all = (selector) => document.querySelectorAll(selector);
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

// Parts of a page come and go, so every listener is on the document.
function on(type, selector, listener) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) listener(element, event);
  });
}

// ---- Asking the service ----

// Gives a `page`, or an address to go `next`. It gives neither if the service is away, or a proxy answers for it.
async function fetchPage(url, options) {
  try {
    const response = await fetch(url, { headers: { "leanfit-in-place": "yes" }, ...options });
    if (response.ok && response.headers.has("location")) return { next: response.headers.get("location") };
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return { page: page.getElementById("contact") && prepared(page), status: response.status };
  } catch {
    return {};
  }
}

function showContact(fault = "") {
  if (one("#contact").textContent !== fault) one("#contact").textContent = fault;
}

function prepared(page) {
  for (const time of page.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
  // The browser would restore fields by their places, and beside an answer for other values. `restore` does it instead.
  for (const form of page.querySelectorAll("form[data-kept]")) form.autocomplete = "off";
  return page;
}

// Makes a node like a fresh one without replacing it, so that focus, scrolling, open sections and a chosen file stay.
function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = fresh.nodeValue);
  for (const name of node.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...node.children]) if (child.id && !wanted.has(child.id)) child.remove();
  let next = node.firstChild;
  for (const child of [...fresh.childNodes]) {
    const same = child.id ? document.getElementById(child.id) : !next?.id && next;
    if (same?.parentNode !== node || same.nodeName !== child.nodeName) {
      node.insertBefore(child, next);
      continue;
    }
    while (same.previousSibling && next !== same) next = removed(next);
    update(same, child);
    next = same.nextSibling;
  }
  while (next) next = removed(next);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

// ---- Live pages ----

// When the server no longer renders the live part, the page has moved on.
async function follow() {
  for (let part; (part = one("[data-live]")); ) {
    await pause(POLL_MILLISECONDS);
    if (document.hidden) continue;
    const { page, status } = await fetchPage(location.href, { signal: AbortSignal.timeout(SILENCE_MILLISECONDS) });
    const lost = !page || status >= 500;
    if (lost) showContact("Contact with the service is lost, so this page may be out of date. It keeps trying.");
    else if (part.classList.contains("stale")) showContact(); // what a form has to say stays
    part.classList.toggle("stale", lost);
    if (lost) continue;
    const fresh = page.getElementById(part.id);
    if (fresh) update(part, fresh);
    else document.body.replaceWith(page.body);
    document.title = page.title;
  }
}

// ---- Forms that are answered in place ----

const states = new WeakMap();
const stateOf = (form) => states.get(form) ?? states.set(form, { turn: 0, edits: 0 }).get(form);
const fieldsOf = (form) => [...new FormData(form)];

// Sends the form, with the field of the button that was pressed. An answer to fields that have changed since is not shown.
async function ask(form, pressed = ["read", ""], fields = fieldsOf(form)) {
  const state = stateOf(form);
  const [turn, edits] = [++state.turn, state.edits];
  clearTimeout(state.timer);
  keep(form, fields);
  const body = form.enctype === "multipart/form-data" ? new FormData() : new URLSearchParams();
  for (const field of [...fields, pressed]) body.append(...field);
  form.classList.add("waiting");
  const { page, next, status } = await fetchPage(form.action, { method: "POST", body });
  if (turn !== state.turn) return;
  if (next) return location.assign(next);
  const fresh = page?.getElementById(form.id);
  if (!fresh) return showFailure(form, faultOf(page, status), () => ask(form, pressed));
  showContact();
  if (edits !== state.edits) return ask(form, pressed[0] === "change" ? pressed : undefined);
  update(form, fresh);
  showServersValues(form);
  keep(form);
  all("[data-filter]").forEach(filterRows);
  if (pressed[0] !== "typed") form.querySelector("[autofocus]")?.focus();
}

function faultOf(page, status) {
  if (page) return page.querySelector("[data-fault]")?.dataset.fault ?? page.querySelector("main .alert")?.textContent;
  if (status === 413) return "That is larger than the proxy in front of the service allows.";
  return "Contact with the service is lost.";
}

function showFailure(form, fault, retry) {
  form.classList.remove("waiting");
  form.classList.add("stale");
  const typed = "typed" in form.dataset;
  showContact(`${fault} What you entered is still here${typed ? ", and the page keeps trying" : ""}.`);
  if (typed) stateOf(form).timer = setTimeout(retry, POLL_MILLISECONDS);
}

function showServersValues(form) {
  for (const field of form.querySelectorAll("input:not([type=file], [type=search]), textarea, select")) {
    if (field.options) field.selectedIndex = Math.max([...field.options].findIndex((option) => option.defaultSelected), 0);
    else if (field.type === "checkbox") field.checked = field.defaultChecked;
    else if (field.value !== field.defaultValue) field.value = field.defaultValue;
  }
}

// The fields go with the entry of the history, and so come back with Back, Forward and Reload.
function keep(form, fields = fieldsOf(form)) {
  if ("kept" in form.dataset) history.replaceState({ fields: fields.filter(([, value]) => typeof value === "string") }, "");
}

function restore(form) {
  if (history.state?.fields) ask(form, undefined, history.state.fields);
}

on("submit", "form[data-in-place]", (form, event) => {
  if (event.submitter?.name === "download") return;
  event.preventDefault();
  ask(form, event.submitter?.name ? [event.submitter.name, event.submitter.value] : undefined);
});

on("input", "form[data-in-place]", (form, { target }) => {
  if (target.type === "search") return;
  const state = stateOf(form);
  state.edits++;
  clearTimeout(state.timer);
  if ("typed" in form.dataset) {
    form.classList.add("waiting");
    state.timer = setTimeout(() => ask(form, ["typed", ""]), TYPING_MILLISECONDS);
  } else if ("asks" in target.dataset) ask(form);
  else if (target.matches("[type=file], [data-rereads] select")) {
    if (form.querySelector("[type=file]")?.files.length !== 0) ask(form);
  } else state.timer = setTimeout(() => keep(form), TYPING_MILLISECONDS);
});
on("change", "form[data-kept]", (form) => keep(form));

on("keydown", "[data-rereads] :is(input, select)", (field, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (field.form.querySelector("[type=file]")?.files.length !== 0) ask(field.form);
});

// ---- Small things ----

function filterRows(search) {
  const wanted = search.value.toLowerCase();
  let found = 0;
  for (const row of document.getElementById(search.dataset.filter).tBodies[0].children) {
    const name = row.firstElementChild.textContent.toLowerCase();
    row.hidden = !name.includes(wanted);
    row.classList.toggle("found", Boolean(wanted) && !row.hidden && (++found <= MOST_FOUND || name === wanted));
  }
}
on("input", "[data-filter]", filterRows);
on("keydown", "[data-filter]", (_, event) => event.key === "Enter" && event.preventDefault());

on("click", "a[data-field]", (link, event) => {
  const field = document.getElementById(link.hash.slice(1));
  if (!field) return;
  event.preventDefault();
  field.closest("details")?.setAttribute("open", "");
  field.focus();
});

addEventListener("dragover", (event) => {
  if (!one(".drop")) return;
  event.preventDefault();
  one(".drop").classList.add("over");
});
addEventListener("dragleave", () => one(".drop")?.classList.remove("over"));
addEventListener("drop", (event) => {
  const { files } = event.dataTransfer;
  one(".drop")?.classList.remove("over");
  if (!one(".drop") || !files.length) return;
  event.preventDefault();
  if (files.length > 1) return void (one("#file-mistake").textContent = `That is ${files.length} files. Drop one at a time.`);
  one("#file").files = files;
  one("#file").dispatchEvent(new Event("input", { bubbles: true }));
});

addEventListener("click", (event) => all(".menu[open]").forEach((menu) => (menu.open = menu.contains(event.target))));
on("keydown", ".menu", (menu, event) => (menu.open &&= event.key !== "Escape"));
addEventListener("pageshow", ({ persisted }) => persisted && all(".waiting").forEach((form) => form.classList.remove("waiting")));

prepared(document);
all("form[data-kept]").forEach(restore);
follow();
