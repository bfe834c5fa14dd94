// Asks the server. Every address is relative, so the page works under any prefix.

const PATIENCE_MS = 20_000;
const MAX_LINE = 16 << 20;

/** The server answered, and said no. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Whether asking again soon would only get the same answer. */
export const isLasting = (error) => [400, 401, 403, 404].includes(error.status);

export const explain = (error) => (error instanceof Refusal ? error.message : "The server cannot be reached. Trying again.");

/** Any answer, within a time limit. */
export function ask(path, signal) {
  const signals = [AbortSignal.timeout(PATIENCE_MS), signal].filter(Boolean);
  return fetch(path, { cache: "no-store", signal: AbortSignal.any(signals) });
}

export async function accepted(answer) {
  if (answer.ok) return answer;
  const status = await answer.json().catch(() => null);
  throw new Refusal(answer.status, status?.message ?? `The server answered ${answer.status}.`);
}

export async function getJson(path, query, signal) {
  return parse(await (await accepted(await ask(address(path, query), signal))).text());
}

/** Yields the values of a stream of JSON lines, a batch for each piece that arrives. The first is empty. */
export async function* getLines(path, query, signal) {
  const answer = await accepted(await fetch(address(path, query), { cache: "no-store", signal }));
  const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    yield [];
    for (let unread = "", piece; !(piece = await reader.read()).done; ) {
      const lines = piece.value.split("\n");
      lines[0] = unread + lines[0];
      unread = lines.pop();
      if (unread.length > MAX_LINE) throw new RangeError("a line is too long");
      yield lines.filter(Boolean).map(parse);
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

export const queryOf = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString();

const address = (path, query = {}) => [path, queryOf(query)].filter(Boolean).join("?");

/** An object's 64-bit integers keep their digits, where the browser tells them. */
function parse(text) {
  const exact = (_, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value;
  return JSON.parse(text, /[ :,[]-?\d{16}/.test(text) ? exact : undefined);
}

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/** Runs `round` again after the milliseconds that it gives, while the page is in view. Returns a way to run it now. */
export function poll(round) {
  let timer;
  let current;
  async function run() {
    clearTimeout(timer);
    current?.abort();
    if (document.hidden) return;
    const { signal } = (current = new AbortController());
    const delay = await round(signal);
    if (!signal.aborted) timer = setTimeout(run, delay);
  }
  document.addEventListener("visibilitychange", run);
  run();
  return run;
}
