// Runs before the first paint, so that a chosen theme never flashes.
document.documentElement.classList.add("js");
document.documentElement.dataset.theme = localStorage.getItem("pastview-theme") ?? "system";
