// Makes the stored runs that formats.test.ts opens: node packages/trainer/test/make-format-fixtures.js VERSION
// Run it once for each new version of a format. The folder of a version that has been released never changes.
import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { loadGenerator } from "../../text-generation/dist/index.js";
import { COMMANDS, extend, outputsOf } from "./format-runs.js";

const version = Number(process.argv[2]);
const target = join(import.meta.dirname, "fixtures", "formats", `v${version}`);
if (!Number.isInteger(version) || existsSync(target)) throw new Error("Give a version that has no folder yet.");

const shared = {
  ...{ data: ["text.txt"], cacheDir: "cache", threads: 1, valTokens: 32 },
  training: { steps: 4, seqLength: 8, batchSize: 2, precision: "fp32" },
  calibration: { measureSeconds: 0, tokens: 32 },
  saving: { keep: 1 },
};
/** Between them they have every format, both optimizers, and files that are whole and in shards. */
const RUNS = {
  pretrained: {
    command: "pretrain",
    settings: {
      ...{ ...shared, out: "pretrained", split: [8, 1, 1], splitFile: "split.json", tokenizerKind: "wordpiece" },
      model: { layers: 2, hidden: 4, heads: 1, ffn: 4, vocabSize: 16 },
      exits: { layers: [1], head: "mlp" },
      training: { ...shared.training, precision: "fp16" },
      optimizer: { lr: 0.1 },
      parallel: { data: 2 },
    },
  },
  tuned: {
    command: "tuneExits",
    settings: {
      ...{ ...shared, out: "tuned", model: "pretrained/model" },
      exits: { layers: [1], vocabSize: 6 },
      states: { sequences: 4, keep: true },
      optimizer: { lr: 0.1 },
      calibration: { ...shared.calibration, measureSeconds: 0.05 },
    },
  },
  finetuned: {
    command: "finetune",
    settings: {
      ...shared,
      out: "finetuned",
      model: "pretrained/model",
      exits: { layers: [] },
      optimizer: { lr: 0.05 },
    },
  },
};

const pick = (words, at) => words[Math.floor(1e4 * Math.abs(Math.sin(at))) % words.length];
const sentence = (_, at) =>
  `${pick(["a", "b"], at)} ${pick(["cab", "dab", "bad"], 3 * at)} ${pick(["c", "d"], 7 * at)}.`;

/** Tuned exits name their base by its absolute path, which must not be this machine's. */
function disownBase(folder) {
  const path = join(folder, "exits.json");
  const exits = JSON.parse(readFileSync(path, "utf8"));
  const text = `${JSON.stringify({ ...exits, base: { ...exits.base, model: "/pretrained/model" } }, null, 2)}\n`;
  writeFileSync(path, text);
  if (!existsSync(join(folder, "manifest.json"))) return;
  const manifest = JSON.parse(readFileSync(join(folder, "manifest.json"), "utf8"));
  manifest.files["exits.json"] = { size: text.length, sha256: createHash("sha256").update(text).digest("hex") };
  writeFileSync(join(folder, "manifest.json"), `${JSON.stringify(manifest, null, 2)}\n`);
}

const scratch = mkdtempSync(join(tmpdir(), "offramp-formats-"));
process.chdir(scratch);
writeFileSync("text.txt", Array.from({ length: 60 }, sentence).join(" "));
for (const { command, settings } of Object.values(RUNS)) await COMMANDS[command](settings, { loadGenerator });
for (const path of readdirSync("tuned", { recursive: true }))
  if (basename(path) === "exits.json") disownBase(join("tuned", dirname(path)));

mkdirSync(target, { recursive: true });
const isRemade = (path) => ["cache", "tensorboard", "report.html"].includes(basename(path));
cpSync(scratch, target, { recursive: true, filter: (path) => !isRemade(path) });
for (const run of Object.values(RUNS)) run.outputs = await outputsOf(scratch, run);
// The base goes last, since extending it changes it.
for (const run of Object.values(RUNS).reverse()) run.nextLosses = (await extend(scratch, run)).losses;
writeFileSync(join(target, "recorded.json"), `${JSON.stringify(RUNS)}\n`);
process.chdir(tmpdir());
rmSync(scratch, { recursive: true });
