// Comforts only: every link and form also works without this file.
const byId = (id) => document.getElementById(id);
const shortcutsOn = () => localStorage.getItem("pastview-shortcuts") !== "off";

function announce(text) {
  byId("announcer").textContent = text;
}

function showFailure(text) {
  Object.assign(byId("failure"), { textContent: text, hidden: false }).scrollIntoView({ block: "nearest" });
}

function labelThemeSwitch() {
  document.querySelector("[data-theme-switch]").textContent = `Theme: ${document.documentElement.dataset.theme}`;
}

function switchTheme() {
  const themes = ["system", "light", "dark"];
  const root = document.documentElement;
  root.dataset.theme = themes[(themes.indexOf(root.dataset.theme) + 1) % themes.length];
  localStorage.setItem("pastview-theme", root.dataset.theme);
  labelThemeSwitch();
}

function showShortcuts() {
  byId("shortcuts-on").checked = shortcutsOn();
  byId("shortcuts").showModal();
}

async function copy(button) {
  if (!navigator.clipboard) return getSelection().selectAllChildren(button);
  await navigator.clipboard.writeText(button.dataset.copy);
  announce("Copied");
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1200);
}

function moveRow(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(document.activeElement) + step))]?.focus();
}

const shortcuts = {
  "/": () => (byId("query") ? byId("query").focus() : byId("search-tab").click()),
  j: () => moveRow(1),
  k: () => moveRow(-1),
  "?": showShortcuts,
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.matches("[data-copy]")) copy(button);
  if (button?.matches("[data-theme-switch]")) switchTheme();
  if (button?.matches("[data-shortcuts]")) showShortcuts();
});

document.addEventListener("change", (event) => {
  if (event.target.id === "shortcuts-on") localStorage.setItem("pastview-shortcuts", event.target.checked ? "on" : "off");
});

document.addEventListener("keydown", (event) => {
  const typing = event.isComposing || event.target.closest("input, textarea, select, dialog");
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (typing || modified || !shortcutsOn() || !byId("shortcuts") || !Object.hasOwn(shortcuts, event.key)) return;
  event.preventDefault();
  shortcuts[event.key]();
});

document.addEventListener("htmx:afterSettle", (event) => {
  if (event.detail.target === document.body) {
    labelThemeSwitch();
    (document.querySelector("[autofocus]") ?? byId("main")).focus({ preventScroll: true });
    announce(document.title);
  } else if (event.detail.target?.id === "results") {
    announce(byId("results").querySelector("[data-announce]")?.dataset.announce ?? "");
  }
});

document.addEventListener("htmx:responseError", ({ detail: { xhr, elt } }) => {
  if (elt.matches("[data-background]") || xhr.status === 401) return;
  const cause = new DOMParser().parseFromString(xhr.responseText, "text/html").querySelector("main .empty");
  const parts = cause ? [...cause.querySelectorAll("p")].map((part) => part.textContent) : [`The server answered ${xhr.status}.`];
  showFailure(parts.join(" "));
});

document.addEventListener("htmx:sendError", ({ detail: { elt } }) => {
  if (elt.matches("[data-background]")) elt.textContent = "The server can't be reached";
  else showFailure("The server can't be reached. What you typed is still here; try again in a moment.");
});

labelThemeSwitch();
