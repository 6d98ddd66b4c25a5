// Runs before the first paint, so that a chosen theme never flashes.
document.documentElement.classList.add("js");
document.documentElement.dataset.theme = localStorage.getItem("pastview-theme") ?? "system";
// The server writes times in this zone, unless the viewer has chosen another.
document.cookie = `pastview_browser_zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=/; max-age=31536000; samesite=lax`;
