// What `keelson top` shows: the load, the clients, the fights, the slowest requests and the largest resources.

import { explain, getJson, isLasting, poll } from "./api.js";
import { byId, el, say, update } from "./dom.js";
import { filterLink } from "./filters.js";
import { bytes, clock, count, duration, objectName, plural, product, rate } from "./format.js";
import { StackedPlot, bar, sparkline, swatch } from "./plot.js";

const INTERVAL_MS = 2500;
const REFUSED_INTERVAL_MS = 30_000;
const ROWS = 8;
const SLOW_ROWS = 5;
/** The style sheet has this many, and "rest". */
const COLOURS = 6;
const MEASURES = {
  requests: { title: "Requests per second", unit: 1000, format: (value) => `${rate(value)}/s` },
  bytes: { title: "Bytes sent per second", unit: 1024, format: (value) => `${bytes(value)}/s` },
  refusals: { title: "Refusals per second", unit: 1000, format: (value) => `${rate(value)}/s` },
};

/** Each colour's client. One keeps its colour for as long as it is among the first. */
let owners = Array(COLOURS).fill();

export function showTop() {
  const plot = new StackedPlot(byId("plot"));
  const refresh = poll(async (signal) => {
    const measure = byId("measures").querySelector(":checked").value;
    try {
      const top = await getJson("top", { sort: measure, limit: ROWS }, signal);
      const colourOf = colours(top.clients);
      showTotals(top);
      plot.show({ ...MEASURES[measure], layers: layers(top, measure, colourOf), time: top.time, stepSeconds: top.stepSeconds });
      update(byId("clients"), clients(top.clients, measure, colourOf));
      update(byId("fights"), listed(top.fights.map(fight), "None that you may see."));
      update(byId("slowest"), listed(top.slowest.slice(0, SLOW_ROWS).map(slowRequest), "None yet."));
      update(byId("resources"), resources(top.resources));
      setCondition("current");
      return INTERVAL_MS;
    } catch (error) {
      if (!signal.aborted) setCondition(isLasting(error) ? "refused" : "stale", explain(error));
      return isLasting(error) ? REFUSED_INTERVAL_MS : INTERVAL_MS;
    }
  });
  byId("measures").addEventListener("change", refresh);
}

function setCondition(condition, notice) {
  document.body.dataset.top = condition;
  say(byId("load-notice"), notice);
}

function colours(clients) {
  const key = ({ user, agent }) => JSON.stringify([user, agent]);
  const first = clients.slice(0, COLOURS).map(key);
  const newcomers = first.filter((each) => !owners.includes(each));
  owners = owners.map((owner) => (first.includes(owner) ? owner : newcomers.shift()));
  return (client) => (owners.includes(key(client)) ? owners.indexOf(key(client)) : "rest");
}

const userName = ({ user }) => user || "credentials refused";

function showTotals({ total, stepSeconds }) {
  const show = (measure, figure, remark) => update(byId(`total-${measure}`), el("b", figure), el("small", remark));
  const lately = total.series.bytes.slice(-3, -1);
  show("requests", `${rate(total.requestsPerSecond)}/s`, `${count(total.requests)} in 5 min`);
  show("bytes", `${bytes((lately[0] + lately[1]) / (2 * stepSeconds))}/s`, `${bytes(total.bytes)} in 5 min`);
  show("refusals", count(total.refusals), "in 5 min");
}

function layers({ total, clients, stepSeconds }, measure, colourOf) {
  const named = clients.slice(0, COLOURS).map((it) => ({ name: userName(it), colour: colourOf(it), counts: it.series[measure] }));
  const rest = total.series[measure].map((all, step) => Math.max(0, named.reduce((left, { counts }) => left - counts[step], all)));
  return [...named, { name: "all others", colour: "rest", counts: rest }].map(({ counts, ...layer }) => ({
    ...layer,
    values: counts.map((each) => each / stepSeconds),
  }));
}

function table(headings, rows) {
  const head = headings.map(([selector, text]) => el(selector, { scope: "col" }, text));
  return el("table", el("thead", el("tr", head)), el("tbody", rows.map((cells) => el("tr", cells))));
}

const listed = (rows, otherwise) => (rows.length ? el("ul.rows", rows) : el("p.empty", otherwise));

function clients(all, measure, colourOf) {
  const row = (client) => [
    el("td.client",
      el("div.clip", { title: client.user }, swatch(colourOf(client)), client.user ? filterLink({ user: client.user }, client.user) : userName(client)),
      el("div.clip.quiet", { title: `${client.agent} at ${client.address}` }, client.agent && [el("bdi", product(client.agent)), " · "], el("bdi", client.latest)),
    ),
    el("td.trend", sparkline(client.series[measure], colourOf(client))),
    el("td.number", count(client.requests)),
    el("td.number", bytes(client.bytes)),
    el(client.refusals ? "td.number.bad" : "td.number.quiet", count(client.refusals)),
  ];
  const headings = [["th", "User"], ["th.trend", "Trend"], ["th.number", "Requests"], ["th.number", "Sent"], ["th.number", "Refused"]];
  return table(headings, all.map(row));
}

function fight(it) {
  const { resource, namespace, name } = it;
  const side = ({ manager, user, changes, value }) =>
    el("div.side",
      el("div.clip", { title: manager }, el("b", manager), value === null ? " removes it" : value && [" sets ", el("code", { title: value }, value)]),
      el("div.clip.quiet", { title: user }, `${plural(changes, "time")}`, user && [" as ", el("bdi", user)]),
    );
  return el("li",
    el("div.spread",
      el("span.clip", filterLink({ namespace, resource, name }, `${resource} ${objectName(it)}`), " ", el("code", { title: it.field }, it.field)),
      el("span.quiet", `last ${clock(it.last)}`),
    ),
    el("div.sides", it.managers.map(side)),
  );
}

function slowRequest(it) {
  const phases = it.phases.slice(0, 3);
  const part = ({ name, seconds }, colour) => el("span", swatch(colour), `${name} ${duration(seconds)}`);
  return el("li",
    el("div.spread",
      el("span.clip", el("bdi", it.request), " ", el("code", objectName(it))),
      el("b", duration(it.seconds)),
    ),
    el("div.clip.quiet", { title: it.agent }, `${clock(it.time)} · ${it.code ?? "abandoned"} · `, el("bdi", userName(it))),
    bar(phases.map(({ seconds }, place) => [Math.min(1, seconds / it.seconds || 0), `shade${place}`])),
    el("div.parts.quiet",
      phases.map((phase, place) => part(phase, `shade${place}`)),
      it.webhooks.map(({ name, purpose, seconds }) => el("span.tag.admitted", { title: `A ${purpose} webhook` }, `${name} ${duration(seconds)}`)),
    ),
  );
}

function resources(all) {
  const most = Math.max(1, ...all.map((it) => it.bytes));
  const row = (it) => [
    el("td", el("div.clip", { title: it.resource }, filterLink({ resource: it.resource }, it.resource))),
    el("td.trend", bar([[it.bytes / most, "shade0"]])),
    el("td.number", count(it.objects)),
    el("td.number", bytes(it.bytes)),
  ];
  return table([["th", "Resource"], ["th.trend", "Share"], ["th.number", "Objects"], ["th.number", "Size"]], all.map(row));
}
