// Starts the page's three parts. Each asks for itself, so that one refusal leaves the others working.

import { showHealth } from "./health.js";
import { showTimeline } from "./timeline.js";
import { showTop } from "./top.js";

showHealth();
showTop();
showTimeline();
