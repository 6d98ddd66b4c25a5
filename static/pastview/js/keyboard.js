// Keyboard shortcuts, and the keys of the "Go to file" dialog.
import { byId, on } from "./page.js";

const shortcutsOn = () => localStorage.getItem("pastview-shortcuts") !== "off";

function moveAmong(items, step) {
  items[Math.max(0, Math.min(items.length - 1, items.indexOf(document.activeElement) + step))]?.focus();
}

const shortcuts = {
  "/": () => (byId("query") ? byId("query").focus() : byId("search-tab").click()),
  t: () => byId("jump").showModal(),
  j: () => moveAmong([...document.querySelectorAll("[data-row]")], 1),
  k: () => moveAmong([...document.querySelectorAll("[data-row]")], -1),
  "[": () => byId("past-older")?.click(),
  "]": () => byId("past-newer")?.click(),
  "?": () => byId("shortcuts").showModal(),
};

function handleJumpKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const list = byId("jumps").querySelector("ul");
  const input = byId("jump").querySelector("[name=name]");
  if (step) {
    event.preventDefault();
    moveAmong([input, ...byId("jumps").querySelectorAll("a")], step);
  } else if (event.key === "Enter" && event.target === input && list?.dataset.name === input.value.trim()) {
    event.preventDefault();
    list.querySelector("a").click();
  }
}

on("keydown", (event) => {
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("#jump")) return handleJumpKey(event);
  const typing = event.target.closest("input, textarea, select, dialog");
  if (typing || !shortcutsOn() || !byId("shortcuts") || !Object.hasOwn(shortcuts, event.key)) return;
  event.preventDefault();
  shortcuts[event.key]();
});

// The dialog opens with the focus on this box.
on("focusin", ({ target }) => {
  if (target.id === "shortcuts-on") target.checked = shortcutsOn();
});

on("change", ({ target }) => {
  if (target.id === "shortcuts-on") localStorage.setItem("pastview-shortcuts", target.checked ? "on" : "off");
});
