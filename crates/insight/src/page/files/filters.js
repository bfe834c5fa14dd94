// The timeline's filters. They live in the address, so that links set them and Back undoes them.

import { queryOf } from "./api.js";
import { byId, el, update } from "./dom.js";

const TEXTS = ["namespace", "resource", "name", "user"];
const FIELDS = [...TEXTS, "show"];
const MAX_SUGGESTIONS = 50;

const form = byId("filters");

export const qualified = ({ resource, group }) => (group ? `${resource}.${group}` : resource);

export const filterLink = (fields, ...content) => el("a", { href: `#${queryOf(fields)}` }, content);

/** Calls `changed` now and at each change, with the server's filters and a test for the rest. */
export function followFilters(changed) {
  function read() {
    const given = new URLSearchParams(location.hash.slice(1));
    const fields = Object.fromEntries(FIELDS.map((field) => [field, given.get(field) ?? ""]));
    for (const field of FIELDS) form.elements[field].value = fields[field];
    byId("clear").hidden = !queryOf(fields);

    const { show, ...exact } = fields;
    const [resource, ...group] = exact.resource.split(".");
    const passes = (item) =>
      item.type === "gap" || (show === "spec" ? item.subresource !== "status" : show !== "admission" || !!item.admission);
    changed({ query: { ...exact, resource, group: group.join(".") }, passes, isNarrowed: !!queryOf(fields) });
  }
  form.addEventListener("change", () => {
    location.hash = queryOf(Object.fromEntries(FIELDS.map((field) => [field, form.elements[field].value.trim()])));
  });
  addEventListener("hashchange", read);
  read();
}

/** Offers what these items have, since a filter must match exactly. */
export function suggest(items) {
  for (const field of TEXTS) {
    const values = new Set(items.map((item) => (field === "resource" ? qualified(item) : item[field])).filter(Boolean));
    update(byId(`seen-${field}`), [...values].slice(0, MAX_SUGGESTIONS).sort().map((value) => el("option", { value })));
  }
}

export const focusFilters = () => form.elements.namespace.focus();
