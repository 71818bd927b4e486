import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { foldersOf, locateModel, openTokenizer } from "@offramp/models";
import { formatTable } from "@offramp/terminal";
import { startServing } from "../served.js";
import { REAL_MODELS } from "../workspace.js";
import { Decoder } from "./decode/decoder.js";
import { type Entrant, type Launch, llamaCppEntrant, ourEntrant } from "./decode/entrants.js";
import type { Replies, Settings } from "./decode/protocol.js";
import { type RequestOf, readDemoText, Workload } from "./decode/workload.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { formatRange, median, ratiosOf } from "./statistics.js";

const CLIENTS: readonly number[] = [1, 8, 32];
const TRIAL_TOKENS = 24;

type Wave = RequestOf<"requests">;
type Outcome = Replies["requests"];

/** Those of llama.cpp's settings that matter to a batch. */
const PEER_SETTINGS: readonly Settings[] = [true, false].flatMap((flashAttention) =>
  [
    { cacheType: "f16", unifiedCache: false },
    { cacheType: "f16", unifiedCache: true },
    { cacheType: "f32", unifiedCache: false },
  ].map((cache) => ({ flashAttention, ...cache, microBatch: 256, threadPool: true, mmap: false, repack: true })),
);

/** Each client streams one reply. Their reading takes its share of the same cores. */
async function overHttp(url: string, { prompts, tokens }: Wave): Promise<Outcome> {
  const start = performance.now();
  const client = async (prompt: readonly number[]): Promise<number> => {
    const request = httpRequest(`${url}/v1/completions`, {
      method: "POST",
      headers: { "content-type": "application/json" },
    });
    request.end(
      JSON.stringify({
        prompt,
        max_tokens: tokens,
        temperature: 0,
        ignore_eos: true,
        stream: true,
        exit: { mode: "full" },
      }),
    );
    const [response] = (await once(request, "response")) as [IncomingMessage];
    let [text, firstAt] = ["", 0];
    for await (const chunk of response) {
      firstAt ||= performance.now();
      text += chunk;
    }
    // An event for each token, one for the ending and [DONE].
    if (text.split("\n\n").length - 1 !== tokens + 2) throw new Error(`A reply was not whole: ${text.slice(-300)}`);
    return (firstAt - start) / 1000;
  };
  const firstTokenSeconds = await Promise.all(prompts.map(client));
  return { seconds: (performance.now() - start) / 1000, firstTokenSeconds };
}

async function fastestSettings(peer: Decoder, wave: Wave): Promise<Settings> {
  const trial = (settings: Settings, tokens: number): Promise<Outcome> => peer.send({ ...wave, tokens }, settings);
  const seconds: number[] = [];
  for (const settings of PEER_SETTINGS) {
    const { seconds: all, firstTokenSeconds } = await trial(settings, TRIAL_TOKENS);
    const reading = Math.max(...firstTokenSeconds);
    seconds.push(reading + ((all - reading) * wave.tokens) / TRIAL_TOKENS);
  }
  return PEER_SETTINGS[seconds.indexOf(Math.min(...seconds))] as Settings;
}

function rowOf(name: string, { prompts, tokens }: Wave, outcomes: Outcome[], served: Outcome[]): string[] {
  const speeds = (all: Outcome[]): number[] => all.map(({ seconds }) => (prompts.length * tokens) / seconds);
  const waits = outcomes.flatMap(({ firstTokenSeconds }) => firstTokenSeconds).sort((a, b) => a - b);
  const percentile = (share: number): string =>
    (1000 * (waits[Math.ceil(share * waits.length) - 1] as number)).toFixed(0);
  const ratios = ratiosOf(speeds(served), speeds(outcomes));
  return [
    ...[String(prompts.length), name, median(speeds(outcomes)).toFixed(0), percentile(0.5), percentile(0.99)],
    outcomes === served ? "-" : `${median(ratios).toFixed(2)} (${formatRange(ratios)})`,
  ];
}

async function benchModel(launch: Launch, workload: Workload, rounds: number): Promise<void> {
  const running: (() => Promise<void>)[] = [];
  const start = async (entrant: Entrant): Promise<Decoder> => {
    const decoder = await Decoder.start(entrant, launch);
    running.push(() => decoder.close());
    return decoder;
  };
  try {
    const [library, peer] = [await start(ourEntrant("int8")), await start(llamaCppEntrant("Q8_0"))];
    const { url, stop } = await startServing(launch.folder, [
      ...["--device", "cpu", "--threads", launch.threads, "--weight-type", "int8"],
      ...["--set", "prefixCacheTokens=0"],
    ]);
    running.push(stop);
    const rows: string[][] = [];
    for (const clients of CLIENTS) {
      const wave = workload.requests(clients);
      const settings = await fastestSettings(peer, wave);
      console.error(`  ${clients} clients; llama.cpp with ${JSON.stringify(settings)}`);
      const contenders: [string, (wave: Wave) => Promise<Outcome>][] = [
        ["offramp serve", (one) => overHttp(url, one)],
        ["the library alone", (one) => library.send(one)],
        ["llama.cpp", (one) => peer.send(one, settings)],
      ];
      for (const [, run] of contenders) await run({ ...wave, tokens: TRIAL_TOKENS });
      const waves = Array.from({ length: rounds }, () => workload.requests(clients));
      const outcomes = await interleave(contenders, rounds, ([, run], round) => run(waves[round] as Wave));
      rows.push(
        ...contenders.map(([name], at) => rowOf(name, wave, outcomes[at] as Outcome[], outcomes[0] as Outcome[])),
      );
    }
    console.log(formatTable(["clients", "contender", "tokens/s", "first token: p50 ms", "p99 ms", "serve / it"], rows));
  } finally {
    await Promise.all(running.map((stop) => stop()));
  }
}

/** Waves of requests that arrive together: over HTTP, in turns with the library alone and llama.cpp's batched decoding. */
export async function benchServe({ models, rounds, threads, only }: BenchOptions): Promise<void> {
  if (only) throw new Error("The serving benchmark always runs every contender. Leave out --only.");
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  const text = await readDemoText(scratch).finally(() => rm(scratch, { recursive: true, force: true }));
  for (const model of models.length > 0 ? models : REAL_MODELS) {
    const folder = foldersOf(await locateModel(model)).base;
    const workload = new Workload((await openTokenizer(folder)).encodeDocument(text));
    console.log(`\n${model}: ${rounds} rounds, ${threads} threads, ${cpus()[0]?.model}`);
    await benchModel({ folder, threads: String(threads) }, workload, rounds);
  }
}
