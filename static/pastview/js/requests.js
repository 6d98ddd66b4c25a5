// What happens around htmx's requests: focus, announcements, failures, and typing that is not saved yet.
import { announce, byId, on, word } from "./page.js";

const isBackground = (element) => element.matches("[data-background]");
const hasUnsavedTyping = () => document.querySelector("[data-unsaved]") !== null;
let focusToKeep = "";
let announcedNews = "";

function showFailure(...content) {
  byId("failure").replaceChildren(...content);
  byId("failure").hidden = false;
  byId("failure").scrollIntoView({ block: "nearest" });
}

// A live search swaps the fields' errors, but never the fields, in which the person may be typing.
function markInvalidFields() {
  for (const error of document.querySelectorAll(".field-error")) {
    const input = error.parentElement.querySelector("input, select, textarea");
    input.ariaInvalid = !error.hidden;
    input.setAttribute("aria-describedby", error.id);
  }
}

on("input", ({ target }) => target.closest("[data-editor]")?.toggleAttribute("data-unsaved", true));
addEventListener("beforeunload", (event) => hasUnsavedTyping() && event.preventDefault());

// htmx ignores this method, and would send the form. See forms/no_default_action.html.
on("submit", (event) => event.submitter?.formMethod === "dialog" && event.stopPropagation(), { capture: true });

on("htmx:configRequest", ({ detail }) => {
  // A login in another tab has changed the token that this page was made with.
  const token = document.cookie.match(/(?:^|; )pastview_csrf=([^;]+)/)?.[1];
  if (token && detail.verb === "post") detail.parameters.csrfmiddlewaretoken = token;
});

on("htmx:beforeRequest", (event) => {
  const { elt, target, requestConfig } = event.detail;
  const leaves = target === document.body;
  if (isBackground(elt) && document.hidden) event.preventDefault();
  if (leaves && hasUnsavedTyping() && requestConfig.verb === "get" && !confirm(word("leaving"))) event.preventDefault();
  if (leaves) focusToKeep = document.activeElement.matches("[data-keeps-focus]") ? document.activeElement.id : "";
});

on("htmx:beforeOnLoad", (event) => {
  const { elt, xhr } = event.detail;
  // The redirect to the login would take the typed text with it.
  if (xhr.status === 401 && hasUnsavedTyping()) {
    event.preventDefault();
    const link = Object.assign(document.createElement("a"), { href: "/login", target: "_blank", text: word("logIn") });
    if (byId("failure").hidden || !isBackground(elt)) showFailure(word("expired"), " ", link);
  } else if (xhr.status >= 400 && xhr.status !== 401 && isBackground(elt)) {
    event.preventDefault();
  }
});

on("htmx:afterSettle", ({ detail: { target } }) => {
  if (target === document.body) {
    const kept = focusToKeep && byId(focusToKeep.replace("control-", "past-"));
    const invalid = document.querySelector("main [aria-invalid=true]");
    (invalid || kept || document.querySelector("main [autofocus]") || byId("main")).focus({ preventScroll: true });
    // htmx scrolls to the top right after this event.
    queueMicrotask(() => invalid?.scrollIntoView({ block: "center" }));
    announce(document.title);
    announcedNews = "";
  } else if (target?.id === "results" || target?.id === "jumps") {
    if (target.matches("[data-live]")) markInvalidFields();
    announce(target.querySelector("[data-announce]")?.dataset.announce ?? "");
  } else if (byId("show-news") && byId("show-news").text !== announcedNews) {
    announce((announcedNews = byId("show-news").text));
  }
});

on("htmx:responseError", ({ detail: { xhr } }) => {
  if (xhr.status === 401) return;
  const causes = new DOMParser().parseFromString(xhr.responseText, "text/html").querySelectorAll("[data-failure]");
  showFailure([...causes].map((cause) => cause.textContent).join(" ") || `${word("failed")} ${xhr.status}`);
});

on("htmx:sendError", ({ detail: { elt } }) => {
  if (elt.id === "health") elt.textContent = word("offline");
  else if (!isBackground(elt)) showFailure(word("unreachable"));
});
