// Numbers, times and names, as they are shown.

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const threeDigits = formatter({ maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const dayOfYear = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

export const count = formatter({ maximumFractionDigits: 0 });
export const rate = (number) => (number < 100 ? String(+number.toFixed(number < 1 ? 2 : 1)) : count(number));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const duration = (seconds) => (seconds < 1 ? `${threeDigits(seconds * 1000)} ms` : `${threeDigits(seconds)} s`);

export function bytes(number) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(number || 1) / 10)));
  const scaled = number / 1024 ** power;
  return `${power && scaled < 100 ? +scaled.toFixed(1) : count(scaled)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const clock = (time) => timeOfDay.format(new Date(time));
export const day = (time) => dayOfYear.format(new Date(time));
export const isToday = (time) => new Date(time).toDateString() === new Date().toDateString();
export const moment = (time) => (isToday(time) ? clock(time) : `${day(time)}, ${clock(time)}`);

export const objectName = ({ namespace, name }) => [namespace, name].filter(Boolean).join("/");

/** The program and its version, without the platform that follows them in a User-Agent. */
export const product = (agent = "") => (agent.startsWith("Mozilla/") ? "a browser" : agent.split(" ")[0]);
