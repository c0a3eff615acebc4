// Conveniences only: every page works without this script. The server renders all that is shown.

const POLL_MILLISECONDS = 700;
const TYPING_MILLISECONDS = 200;
const all = (selector) => document.querySelectorAll(selector);

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function inLocalTime(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
  return root;
}

// Keeps a part of the page up to date. When the server no longer renders that part, the page has moved on.
function follow(part) {
  setTimeout(async () => {
    const page = document.hidden ? null : await fetchPage(location.href).catch(() => null);
    if (!page || part.contains(document.activeElement)) return follow(part);
    const fresh = inLocalTime(page).getElementById(part.id);
    if (!fresh) return location.reload();
    if (fresh.innerHTML !== part.innerHTML) part.replaceChildren(...fresh.childNodes);
    document.title = page.title;
    if ("live" in fresh.dataset) follow(part);
  }, POLL_MILLISECONDS);
}

// Shows a form's answer without leaving the page, so that the focus and a chosen file stay.
function answerInPlace(form) {
  let asked = 0;
  let typing;
  async function ask() {
    const turn = ++asked;
    const page = await fetchPage(form.action, { method: "POST", body: new FormData(form) }).catch(() => null);
    if (turn !== asked) return;
    if (!page?.getElementById(form.id)) return form.submit();
    for (const part of form.querySelectorAll("[data-swap]")) {
      part.replaceChildren(...page.getElementById(part.id).childNodes);
      if (part.textContent) part.closest("details")?.setAttribute("open", "");
    }
  }
  form.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => form.checkValidity() && ask(), TYPING_MILLISECONDS);
  });
  form.addEventListener("submit", (event) => {
    if (event.submitter?.name) return;
    event.preventDefault();
    ask();
  });
}

function acceptDrops(zone) {
  const input = zone.querySelector("input");
  addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  addEventListener("dragleave", () => zone.classList.remove("over"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (event.dataTransfer.files.length !== 1) return;
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
  if ("submit" in input.dataset) input.addEventListener("input", () => input.form.requestSubmit());
}

function filterRows(search) {
  search.hidden = false;
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  search.addEventListener("input", () => {
    for (const row of document.getElementById(search.dataset.filter).tBodies[0].rows) {
      row.hidden = !row.cells[0].textContent.toLowerCase().includes(search.value.toLowerCase());
    }
  });
}

function closeWhenLeft(menu) {
  addEventListener("click", (event) => (menu.open &&= menu.contains(event.target)));
  menu.addEventListener("keydown", (event) => (menu.open &&= event.key !== "Escape"));
}

// A large file takes a while to send and check, and a second click would start a second job.
function showWaiting(form) {
  form.addEventListener("submit", () => (form.ariaBusy = "true"));
  addEventListener("pageshow", () => (form.ariaBusy = null));
}

inLocalTime(document);
all("form:not([data-in-place])").forEach(showWaiting);
all("[data-live]").forEach(follow);
all("form[data-in-place]").forEach(answerInPlace);
all(".drop").forEach(acceptDrops);
all("[data-filter]").forEach(filterRows);
all(".menu").forEach(closeWhenLeft);
