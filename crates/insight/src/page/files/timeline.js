// The live list of changes. It is a window of bounded size, which holds still while someone reads it.

import { explain, getJson, getLines, isLasting, sleep } from "./api.js";
import { byId, say, setState, update } from "./dom.js";
import { entry } from "./entry.js";
import { focusFilters, followFilters, suggest } from "./filters.js";
import { moment, plural } from "./format.js";

const PAGE = 50;
const MAX_ITEMS = 300;
/** Of the items' JSON, in characters: once for those that are shown, and once for those that wait. */
const MAX_WEIGHT = 4 << 20;
const DRAW_EVERY_MS = 400;
const RETRY_MS = { first: 1000, most: 15_000, lasting: 30_000 };

const list = byId("timeline");
const scroller = byId("scroller");

let filters;
/** Both have the newest first, as `{item, weight}`. */
let shown = [];
let waiting = [];
/** Where the stream goes on. Without it, a first page is needed. */
let latest;
/** Where the next older page begins, and since when anything is kept. */
let older, since;
/** Newer changes were dropped, so the way forward is to begin again. */
let isDetached = false;
let isPaused = false;
let connection = new AbortController();
let flow = ["idle", ""];
let drawing;

export function showTimeline() {
  followFilters((chosen) => {
    filters = chosen;
    restart();
  });
  // A browser has six connections to a server, so a tab that is out of view gives up its own.
  document.addEventListener("visibilitychange", () => (document.hidden || isHeld() ? connect() : restart()));
  byId("pause").addEventListener("click", ({ currentTarget }) => {
    currentTarget.ariaPressed = isPaused = !isPaused;
    draw();
  });
  byId("resume").addEventListener("click", resume);
  byId("older").addEventListener("click", showOlder);
  scroller.addEventListener("scroll", drawSoon, { passive: true });
  list.addEventListener("toggle", drawSoon, { capture: true });
  document.addEventListener("keydown", onKey);
}

function restart() {
  [shown, waiting, latest, older, since, isDetached] = [[], [], undefined, undefined, undefined, false];
  list.replaceChildren();
  connect();
}

async function connect() {
  connection.abort();
  const { signal } = (connection = new AbortController());
  for (let delay = RETRY_MS.first; !signal.aborted && !document.hidden && !isDetached; ) {
    try {
      if (!latest) await showFirstPage(signal);
      for await (const items of getLines("history", { ...filters.query, watch: "true", bookmarks: "true", after: latest }, signal)) {
        if (signal.aborted) return;
        if (flow[0] !== "good" && flow[0] !== "warn") report("good", "Live");
        if (items.length) delay = RETRY_MS.first;
        receive(items);
      }
    } catch (error) {
      if (signal.aborted) return;
      report(isLasting(error) ? "idle" : "bad", isLasting(error) ? "" : "Reconnecting", explain(error));
      delay = isLasting(error) ? RETRY_MS.lasting : Math.min(2 * delay, RETRY_MS.most);
    }
    await sleep(delay);
  }
}

function report(tone, word, notice) {
  flow = [tone, word];
  say(byId("changes-notice"), notice);
  draw();
}

async function showFirstPage(signal) {
  const page = await getJson("history", { ...filters.query, limit: PAGE }, signal);
  latest = page.latest ?? "0";
  append(page);
  if (page.stalled) report("warn", "Stalled", `Changes are not being recorded: ${page.stalled}.`);
  else report("good", "Live");
}

async function showOlder() {
  const [before, query] = [older, filters.query];
  try {
    const page = await getJson("history", { ...query, limit: PAGE, before });
    if (before === older && query === filters.query) append(page);
    draw();
  } catch (error) {
    update(byId("end"), explain(error));
  }
}

function append(page) {
  const fresh = weighed(page.items);
  shown.push(...fresh);
  list.append(...fresh.map(({ item }) => entry(item)));
  [older, since] = [page.continue, page.since];
  for (let surplus = shown.length - fitting(shown.toReversed()); surplus > 0; surplus--) {
    shown.shift();
    list.firstChild.remove();
    detach();
  }
}

function receive(items) {
  if (!items.length) return;
  latest = items.at(-1).id ?? latest;
  if (items.every((item) => item.type === "bookmark")) return;
  if (flow[0] === "warn") report("good", "Live");
  waiting = weighed(items).reverse().concat(waiting);
  if (fitting(waiting) < waiting.length) {
    if (isHeld()) detach();
    else draw();
  }
  drawSoon();
}

function detach() {
  [isDetached, waiting] = [true, []];
  connection.abort();
}

function weighed(items) {
  const weigh = (item) => JSON.stringify(item, (_, value) => (typeof value === "bigint" ? 0 : value)).length;
  return items.filter((item) => item.time && filters.passes(item)).map((item) => ({ item, weight: weigh(item) }));
}

/** How many of these may be kept, counting from the first. */
function fitting(entries) {
  let weight = 0;
  const excess = entries.findIndex((each, place) => place >= MAX_ITEMS || (place > 0 && (weight += each.weight) > MAX_WEIGHT));
  return excess < 0 ? entries.length : excess;
}

const isHeld = () => isPaused || scroller.scrollTop > 4 || !!list.querySelector("details[open]");

function resume() {
  byId("pause").ariaPressed = isPaused = false;
  for (const details of list.querySelectorAll("details[open]")) details.open = false;
  scroller.scrollTop = 0;
  if (isDetached) restart();
  else draw();
}

function drawSoon() {
  drawing ??= setTimeout(draw, DRAW_EVERY_MS);
}

function draw() {
  drawing = void clearTimeout(drawing);
  if (waiting.length && !isHeld()) showWaiting();
  const isStill = isDetached || (isPaused && flow[0] === "good");
  setState(byId("flow"), ...(isStill ? ["idle", "Paused"] : flow));
  say(byId("resume"), isDetached ? "Back to the latest" : waiting.length > 0 && plural(waiting.length, "new change"));
  byId("older").hidden = !older;
  const nothing = filters.isNarrowed ? "No change that you may see matches. Filters match exactly, as in shop, deployments and web." : "No changes that you may see yet. That takes get on an object and on its history.";
  say(byId("end"), latest && !older && (shown.some(({ item }) => item.type !== "gap") ? since && `History begins at ${moment(since)}.` : nothing));
  if (!byId("filters").contains(document.activeElement)) suggest(shown.map(({ item }) => item));
}

function showWaiting() {
  const all = waiting.concat(shown);
  shown = all.slice(0, fitting(all));
  if (shown.length < all.length) older = shown.at(-1).item.id;
  const fresh = waiting.slice(0, shown.length).map(({ item }) => entry(item));
  fresh.forEach((element) => element.classList.add("fresh"));
  list.prepend(...fresh);
  while (list.childElementCount > shown.length) list.lastChild.remove();
  waiting = [];
  // The browser would keep the entry in view that was at the top.
  scroller.scrollTop = 0;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest?.("#filters")) return;
  if (event.key === "/") {
    event.preventDefault();
    focusFilters();
  } else if (event.key === "j" || event.key === "k") {
    const summaries = [...list.querySelectorAll("summary")];
    const place = summaries.findIndex((summary) => summary.parentNode.contains(document.activeElement));
    summaries[Math.max(0, place + (event.key === "j" ? 1 : -1))]?.focus();
  }
}
