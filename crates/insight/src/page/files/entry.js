// One change in the timeline: a summary, which opens to who did it and the whole diff.

import { el } from "./dom.js";
import { filterLink, qualified } from "./filters.js";
import { clock, day, isToday, objectName, plural } from "./format.js";

const GLANCED = 2;
const MAX_LINES = 600;
const MAX_GLANCE = 120;
const SIGNS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

export function entry(item) {
  const time = el("time", { datetime: item.time, title: item.time }, !isToday(item.time) && el("span", day(item.time)), clock(item.time));
  if (item.type === "gap") return el("li.gap", time, el("span", `Changes may be missing here: ${item.reason}.`));

  const verb = item.beginsDeletion ? "deleting" : item.type;
  const summary = el("summary",
    time,
    el("span.verb", { "data-type": verb }, verb),
    el("span.subject",
      el("span.kind", item.kind ?? item.resource), " ",
      el("span.name", objectName(item)),
      item.subresource && el("span.tag", item.subresource),
      item.admission && el("span.tag.admitted", "admission"),
    ),
    el("span.who", { title: item.user ?? "" }, item.user ?? item.manager),
    glance(item),
  );
  const details = el("details", summary);
  // Only an open entry has a diff, which bounds the document.
  details.addEventListener("toggle", () => {
    details.querySelector(".whole")?.remove();
    if (details.open) details.append(el("div.whole", facts(item), diff(item)));
  });
  return el("li", details);
}

/** The first few fields of an update. What the user changed comes before what followed from it. */
function glance({ type, changes }) {
  if (type !== "updated" || !changes.length) return null;
  const isDerived = ({ path, by }) => !!by || /^(status|metadata\.generation)\b/.test(path);
  const first = changes.toSorted((one, other) => isDerived(one) - isDerived(other)).slice(0, GLANCED);
  const more = changes.length - first.length;
  return el("span.glance", first.map((change, place) =>
    el("span", el("span.path", change.path), " ", outcome(change), more > 0 && place === GLANCED - 1 && el("span.more", ` and ${more} more`)),
  ));
}

function outcome({ before, after, lines }) {
  if (lines) {
    const counted = (sign) => sign + lines.filter((line) => line.startsWith(sign)).length;
    return [el("ins", counted("+")), " ", el("del", counted("-"))];
  }
  const brief = (value) => (isLeaf(value) ? scalar(value).slice(0, MAX_GLANCE) : Array.isArray(value) ? "[…]" : "{…}");
  if (after === undefined) return el("del", "removed");
  return [before !== undefined && [el("del", brief(before)), " → "], el("ins", brief(after))];
}

function facts(item) {
  const { namespace, name, user } = item;
  const admitter = ({ plugin, webhook, configuration, paths = [] }) =>
    el("div", el("b", plugin ?? webhook), webhook ? ` (a webhook of ${configuration})` : " (a plugin)", paths.length > 0 && [" set ", el("code", paths.join(", "))]);
  const rows = [
    ["Object", filterLink({ namespace, resource: qualified(item), name }, `${qualified(item)} ${objectName(item)}`)],
    ["Revision", [item.revision, item.previousRevision && `, after ${item.previousRevision}`]],
    ["User", user && [filterLink({ user }, user), item.impersonator && [", impersonated by ", el("bdi", item.impersonator)]]],
    ["Client", item.client],
    ["Manager", item.manager],
    ["Admission", item.admission?.map(admitter)],
  ];
  return el("dl", rows.filter(([, value]) => value).map(([term, value]) => [el("dt", term), el("dd", value)]));
}

function diff({ changes, clipped, unreadable }) {
  const blocks = [];
  let room = MAX_LINES;
  for (const change of changes) {
    if (--room < 0) break;
    const lines = change.lines ?? [...signed("-", change.before), ...signed("+", change.after)];
    blocks.push(el(change.by ? "div.field.admitted" : "div.field",
      el("div.path", change.path, change.by && el("span.tag.admitted", `by ${change.by.join(", ")}`)),
      lines.slice(0, room).map((line) => el(`div.line.${SIGNS[line[0]] ?? "kept"}`, SIGNS[line[0]] === "hunk" ? line : `${line[0] ?? " "} ${line.slice(1)}`)),
    ));
    room -= lines.length;
  }
  const remark = unreadable ?? (room < 0 ? `Only ${plural(MAX_LINES, "line")} are shown here.` : clipped && "Some of this change is too large to show.");
  return [blocks.length > 0 && el("div.diff", blocks), remark && el("p.quiet", remark)];
}

const signed = (sign, value) => (value === undefined ? [] : yaml(value).map((line) => sign + line));

const isLeaf = (value) => value === null || typeof value !== "object" || Object.keys(value).length === 0;

/** Text has quotes if it could be taken for anything else. */
function scalar(value) {
  if (typeof value === "bigint") return String(value);
  const isPlain = typeof value === "string" && /^[^\s"[{].*$/.test(value) && !/\s$|^(true|false|null|-?[\d.]+)$/.test(value);
  return isPlain ? value : JSON.stringify(value);
}

/** The lines of a value, for reading. */
function yaml(value) {
  if (typeof value === "string" && value.includes("\n")) return ["|", ...value.replace(/\n$/, "").split("\n").map((line) => `  ${line}`)];
  if (isLeaf(value)) return [scalar(value)];
  if (Array.isArray(value)) return value.flatMap((item) => yaml(item).map((line, place) => (place ? "  " : "- ") + line));
  return Object.entries(value).flatMap(([key, member]) => {
    const lines = yaml(member);
    if (isLeaf(member)) return lines.with(0, `${key}: ${lines[0]}`);
    return [`${key}:`, ...(Array.isArray(member) ? lines : lines.map((line) => `  ${line}`))];
  });
}
