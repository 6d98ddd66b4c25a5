// Helpers for the other scripts.
export const byId = (id) => document.getElementById(id);
export const word = (name) => byId("words").dataset[name];
export const on = (name, listener, options) => document.addEventListener(name, listener, options);
export const address = () => location.pathname + location.search;

export function announce(text) {
  byId("announcer").textContent = text;
}
