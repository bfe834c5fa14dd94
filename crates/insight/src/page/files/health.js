// The masthead: the server's version, and its readiness with each check.

import { accepted, ask, explain, getJson, poll } from "./api.js";
import { byId, el, setState, update } from "./dom.js";
import { plural } from "./format.js";

const INTERVAL_MS = 5000;
const MAX_CHECKS = 200;

export function showHealth() {
  let knowsVersion = false;
  poll(async (signal) => {
    try {
      showChecks(await readChecks(signal));
      knowsVersion ||= await showVersion(signal).catch(() => false);
    } catch (error) {
      if (signal.aborted) return;
      // It may come back as another version.
      knowsVersion = false;
      const isRefused = [401, 403].includes(error.status);
      show(isRefused ? "idle" : "bad", isRefused ? "Health is hidden" : "Unreachable", el("li", explain(error)));
    }
    return INTERVAL_MS;
  });

  const details = byId("health");
  document.addEventListener("click", (event) => (details.open &&= details.contains(event.target)));
  document.addEventListener("keydown", (event) => (details.open &&= event.key !== "Escape"));
}

/** A server that is not ready lists its checks too, with a 500. */
async function readChecks(signal) {
  const answer = await ask("../readyz?verbose", signal);
  const lines = [...(await answer.clone().text()).matchAll(/^\[([+-])\](\S+)/gm)];
  if (!lines.length) await accepted(answer);
  return lines.slice(0, MAX_CHECKS).map(([, sign, name]) => ({ name, passes: sign === "+" }));
}

function showChecks(checks) {
  const failing = checks.filter((check) => !check.passes);
  const rows = [...failing, ...checks.filter((check) => check.passes)].map(({ name, passes }) =>
    el("li", el("code", name), el("span.state", { "data-tone": passes ? "good" : "bad" }, passes ? "ok" : "failing")),
  );
  if (failing.length) show("bad", `Not ready: ${plural(failing.length, "check")} failing`, rows);
  else show("good", "Ready", rows);
}

function show(tone, verdict, rows) {
  setState(byId("verdict"), tone, verdict);
  update(byId("checks"), rows);
  document.title = tone === "bad" ? `${verdict} · keelson` : "keelson";
}

async function showVersion(signal) {
  const { gitVersion } = await getJson("../version", {}, signal);
  update(byId("version"), `Kubernetes ${gitVersion}`);
  return true;
}
