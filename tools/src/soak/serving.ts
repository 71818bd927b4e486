import assert from "node:assert/strict";
import { $ } from "zx";
import { median } from "../bench/statistics.js";
import { startServing } from "../served.js";
import { REAL_MODELS } from "../workspace.js";
import { OPENINGS } from "./openings.js";

const REQUESTS = 2000;
const CLIENTS = 64;
/** A prime, so that every one of them is also aborted now and then. */
const KINDS = 97;
const WINDOW = 400;
/** Far more than a full queue takes. */
const HANG_MS = 120_000;

interface Ask {
  readonly method: string;
  readonly path: string;
  readonly body: string;
}

function askOf(kind: number): Ask {
  const [text, tokens] = [OPENINGS[kind % OPENINGS.length] as string, 2 + (kind % 19)];
  const exit = [{ mode: "full" }, { mode: "speculative" }, { threshold: 0.3 }][kind % 3];
  const shared = {
    seed: kind,
    max_tokens: tokens,
    stream: kind % 2 === 0,
    n: kind % 11 === 0 ? 2 : 1,
    top_p: 0.9,
    exit,
  };
  const [method, path, body] = [
    ["POST", "/v1/completions", { ...shared, prompt: text, stop: ["."] }],
    ["POST", "/v1/chat/completions", { ...shared, messages: [{ role: "user", content: text }] }],
    ["POST", "/v1/completions", { ...shared, prompt: [text, "Once"], echo: true, logprobs: 2 }],
    ["POST", "/v1/chat/completions", { ...shared, messages: [{ role: "user", content: text }], logprobs: true }],
    ["PUT", "/api", { prompts: [text], tokens_to_generate: tokens, temperature: 1, random_seed: kind, logprobs: true }],
  ][kind % 5] as [string, string, object];
  return { method, path, body: JSON.stringify(body) };
}

function spoilt(ask: Ask, way: number): Ask {
  const { body } = ask;
  const bodies = [
    body.slice(0, -5),
    body.replace("{", '{"no_such_thing": 1, '),
    body.replace(/"(max_tokens|tokens_to_generate)":/, "$&-"),
    body.replace(/"(max_tokens|tokens_to_generate)":/, "$&99999"),
    `${"[".repeat(5000)}${"]".repeat(5000)}`,
  ];
  return { ...ask, body: bodies[way % bodies.length] as string };
}

/** All of a reply that a seed decides. The events of different choices may come in any order. */
function contentOf(text: string): string {
  const varying = new Set(["id", "created", "exit", "requst_time"]);
  const events = text.startsWith("data: ")
    ? text
        .split("\n\n")
        .slice(0, -2)
        .map((event) => event.slice(6))
    : [text];
  const parsed = events.map((event) => JSON.parse(event, (key, value) => (varying.has(key) ? undefined : value)));
  assert.ok(!text.startsWith("data: ") || text.endsWith("data: [DONE]\n\n"), `a stream failed: ${text.slice(-200)}`);
  return JSON.stringify(parsed.sort((one, other) => one.choices[0].index - other.choices[0].index));
}

/** Of the server and its engine. */
async function residentMegabytes(pid: number): Promise<number> {
  const rows = (await $`ps -A -o pid=,ppid=,rss=`.quiet()).lines().map((line) => line.trim().split(/ +/).map(Number));
  return rows.reduce(
    (sum, [own, parent, kib = 0]) => sum + (own === pid || parent === pid ? (kib * 1024) / 1e6 : 0),
    0,
  );
}

/** Under mixed load, with a tenth aborted and a tenth malformed: no 5xx, no hang, level memory, and the idle replies. */
export async function checkServing(): Promise<void> {
  // The model's own head at that layer stands in for an exit, so that every mode runs.
  const flags = ["--exits", "20", "--set", "prefixCacheTokens=1024", "--kv-memory", "64MB"];
  // Garbage and the cache would otherwise grow by a tenth before they level off, and hide a leak as large.
  const smallHeap = ["--max-old-space-size=96"];
  const { url, pid, stop } = await startServing(REAL_MODELS[1] as string, flags, smallHeap);
  const send = async ({ path, ...ask }: Ask, milliseconds: number = HANG_MS): Promise<[number, string]> => {
    const headers = { "content-type": "application/json" };
    const response = await fetch(url + path, { ...ask, headers, signal: AbortSignal.timeout(milliseconds) });
    return [response.status, await response.text()];
  };
  try {
    const idle: string[] = [];
    for (let kind = 0; kind < KINDS; kind++) idle.push(contentOf((await send(askOf(kind)))[1]));

    const counts = { same: 0, refused: 0, aborted: 0 };
    const megabytes: number[][] = Array.from({ length: REQUESTS / WINDOW }, () => []);
    const request = async (index: number): Promise<void> => {
      if (index % 40 === 0) megabytes[Math.floor(index / WINDOW)]?.push(await residentMegabytes(pid));
      const ask = askOf(index % KINDS);
      if (index % 10 === 3) {
        assert.equal((await send(spoilt(ask, Math.floor(index / 10))))[0], 400);
        counts.refused++;
      } else if (index % 10 === 7) {
        // Longer, so that it is still queued or running when its client leaves.
        const body = ask.body.replace(/"(max_tokens|tokens_to_generate)":/, "$&20").replace(',"stop":["."]', "");
        await send({ ...ask, body }, (index * 7) % 3000).catch(() => counts.aborted++);
      } else {
        const [status, text] = await send(ask);
        assert.deepEqual([status, contentOf(text)], [200, idle[index % KINDS]]);
        counts.same++;
      }
    };
    let started = 0;
    await Promise.all(
      Array.from({ length: CLIENTS }, async () => {
        while (started < REQUESTS) await request(started++);
      }),
    );

    const windows = megabytes.map(median);
    console.log(
      `${counts.same} replies were the idle ones, ${counts.refused} requests were refused and ${counts.aborted} aborted; ` +
        `median resident MB in each ${WINDOW}: ${windows.map((size) => size.toFixed(0)).join(", ")}`,
    );
    const metrics = await (await fetch(`${url}/metrics`)).text();
    assert.doesNotMatch(metrics, /status="5/);
    assert.match(metrics, /^offramp_engine_restarts 0$/m);
    assert.ok((windows.at(-1) as number) <= 1.05 * (windows[1] as number), "memory must stay within 5%");
  } finally {
    await stop();
  }
}
