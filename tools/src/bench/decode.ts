import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { foldersOf, locateModel } from "@offramp/models";
import { findPython } from "../python.js";
import { REAL_MODELS } from "../workspace.js";
import { compileTool } from "./compile.js";
import { Contender } from "./contender.js";
import { prepareAgreementCheck } from "./decode/agreement.js";
import { Decoder } from "./decode/decoder.js";
import { ENTRANTS, type Entrant, type Launch, MEASURES, TRANSFORMERS } from "./decode/entrants.js";
import { measureScaling, race } from "./decode/measure.js";
import type { Ready } from "./decode/protocol.js";
import { formatReport } from "./decode/report.js";
import { benchSchemas } from "./decode/schemas.js";
import { tune } from "./decode/tune.js";
import { readDemoText, Workload } from "./decode/workload.js";
import type { BenchOptions } from "./options.js";

interface Contest {
  readonly entrants: readonly Entrant[];
  readonly memory: Contender;
  readonly text: string;
  readonly rounds: number;
}

function chooseEntrants(only: readonly string[] | undefined): readonly Entrant[] {
  const names = ENTRANTS.map(({ name }) => name);
  const unknown = only?.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new Error(`There is no contender "${unknown}". Choose from ${names.join(", ")}.`);
  return ENTRANTS.filter(({ name }) => only?.includes(name) ?? true);
}

async function benchModel(launch: Launch, { entrants, memory, text, rounds }: Contest): Promise<string> {
  const started: Decoder[] = [];
  const start = async (entrant: Entrant): Promise<Decoder> => {
    const decoder = new Decoder(entrant, await entrant.command(launch));
    started.push(decoder);
    await decoder.ready;
    return decoder;
  };
  try {
    // It runs even when it is not to be timed, to tokenise and to judge the others.
    const reference = await start(TRANSFORMERS);
    const workload = new Workload((await reference.send({ kind: "encode", text })).ids);
    const checkAgreement = await prepareAgreementCheck(reference, workload);
    const decoders: Decoder[] = [];
    for (const entrant of entrants) {
      console.error(`  preparing ${entrant.name}`);
      const decoder = entrant === TRANSFORMERS ? reference : await start(entrant);
      for (const measure of MEASURES) {
        await tune(decoder, measure, workload, Math.ceil(rounds / 3));
        // transformers is the judge, and no target depends on its speed.
        if (decoder !== reference) await checkAgreement(decoder, decoder.settings[measure]);
      }
      decoders.push(decoder);
    }
    console.error("  timing");
    const results = await race(decoders, memory, workload, rounds);
    const ours = decoders.find(({ entrant }) => entrant.role === "ours");
    return formatReport(results, ours && (await measureScaling(ours, workload, rounds)));
  } finally {
    await Promise.all(started.map((decoder) => decoder.close()));
  }
}

/** Decodes each model with 8-bit weights, in turns with two builds of llama.cpp, transformers and the memory itself. */
export async function benchDecode({ models, rounds, threads, only }: BenchOptions): Promise<void> {
  if (only?.join() === "schemas") return benchSchemas(rounds, threads, models[0]);
  const entrants = chooseEntrants(only);
  const folders = new Map<string, string>();
  for (const model of models.length > 0 ? models : REAL_MODELS)
    folders.set(model, foldersOf(await locateModel(model)).base);
  const python = await findPython(entrants.some(({ role }) => role === "llama.cpp") ? "llama" : undefined);
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  let memory: Contender | undefined;
  try {
    const text = await readDemoText(scratch);
    memory = new Contender("The bandwidth meter", [await compileTool("memory_bandwidth", scratch), String(threads)]);
    await memory.read<Ready>();
    for (const [model, folder] of folders) {
      console.log(`\n${model}: ${rounds} rounds, ${threads} threads, ${cpus()[0]?.model}`);
      console.log(await benchModel({ python, folder, threads: String(threads) }, { entrants, memory, text, rounds }));
    }
  } finally {
    await memory?.close();
    await rm(scratch, { recursive: true, force: true });
  }
  if (!only && models.length === 0) await benchSchemas(rounds, threads);
}
