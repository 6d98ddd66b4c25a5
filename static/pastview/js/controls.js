// Menus, dialogs, the theme, copying, calendars, and the slider.
import { address, announce, byId, on, word } from "./page.js";

function markTheme() {
  for (const button of document.querySelectorAll("button[data-theme]")) {
    button.ariaPressed = button.dataset.theme === document.documentElement.dataset.theme;
  }
}

function chooseTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("pastview-theme", theme);
  markTheme();
}

async function copy(button) {
  // Browsers offer the clipboard only over HTTPS and on localhost.
  if (!navigator.clipboard) return getSelection().selectAllChildren(button.parentElement.querySelector(".chip") ?? button);
  await navigator.clipboard.writeText(button.dataset.copy);
  announce(word("copied"));
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1200);
}

function showPlaceInTree() {
  const here = document.querySelector(".tree [aria-current]");
  const tree = here?.closest(".tree");
  if (tree) tree.scrollTop = here.offsetTop - tree.clientHeight / 3;
}

function commentOn(number) {
  const box = number.closest("[data-commentable]").querySelector(".commenting");
  box.open = true;
  box.querySelector("[name$=-line]").value = number.textContent;
  box.querySelector("[name$=-comment]").focus();
}

function takeFromCalendar(calendar) {
  const field = calendar.closest(".time-input").querySelector("[type=text]");
  field.value = calendar.value.replace("T", " ");
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

// A link from the inbox names the line to edit.
function selectLineInEditor() {
  const editor = document.querySelector("[data-editor]:not([data-unsaved]) textarea");
  const number = Number(new URLSearchParams(location.search).get("line"));
  const lines = editor?.value.split("\n") ?? [];
  if (lines[number - 1] === undefined) return;
  const text = editor.value;
  // Browsers don't scroll to a selection, so the text up to the line is measured alone.
  editor.value = lines.slice(0, number).join("\n");
  const [end, height] = [editor.value.length, editor.scrollHeight];
  editor.value = text;
  editor.focus();
  editor.setSelectionRange(end - lines[number - 1].length, end);
  editor.scrollTop = height > editor.clientHeight ? height - editor.clientHeight / 2 : 0;
}

function preparePage() {
  // This waits for the new page's own focus, which requests.js sets.
  setTimeout(selectLineInEditor);
  markTheme();
  showPlaceInTree();
}

on("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(target) || target.closest("[href^='#'], [data-open]")) menu.open = false;
  }
  if (target.matches("dialog") && !target.matches(":has(:hover)")) target.close();
  if (target.matches("[data-commentable] .candidate td.number:nth-last-child(3)")) commentOn(target);
  const button = target.closest("button");
  if (button?.dataset.copy) copy(button);
  if (button?.dataset.theme) chooseTheme(button.dataset.theme);
  if (button?.dataset.open) byId(button.dataset.open).showModal();
  if (button?.matches("[data-opens-calendar]")) button.nextElementSibling.showPicker();
});

// The event does not bubble.
on("toggle", ({ target }) => target.matches(".inbox-item .menu[open], .group-foot .menu[open]") && target.querySelector("[name=reason]")?.focus(), { capture: true });

on("keydown", ({ key }) => {
  const menu = key === "Escape" && document.querySelector(".menu[open]");
  if (!menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

on("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
  if (target.matches("[data-replans]")) byId("replan").click();
  if (target.matches(".calendar")) takeFromCalendar(target);
});

// A live search changes the URL without loading a page, so the address to return to is read from the address bar.
on("submit", ({ target }) => {
  if (target.matches("[data-sends-address]")) target.elements.next.value = address();
});
on("htmx:configRequest", ({ detail }) => {
  if (!detail.elt.matches("details[data-sends-address]")) return;
  detail.parameters.next = address();
});
on("htmx:confirm", (event) => {
  if (event.target.matches("details:not([open])")) event.preventDefault();
});

on("htmx:afterSettle", ({ detail }) => detail.target === document.body && preparePage());
preparePage();
