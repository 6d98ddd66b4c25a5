// These scripts are optional: every link and form also works without them.
import "./controls.js";
import "./keyboard.js";
import "./requests.js";
