// Comforts only: every link and form also works without these scripts.
import "./controls.js";
import "./keyboard.js";
import "./requests.js";
