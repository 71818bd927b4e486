// The packages inside a user's own program: under tsx, in esbuild's bundles, and as examples/triage.
import assert from "node:assert/strict";
import { cp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ProcessOutput } from "zx";
import { ROOT } from "../workspace.js";
import { installWithPnpm } from "./installs.js";
import type { Release } from "./pack.js";
import { knownRanges, packageNamed, readManifest } from "./packages.js";
import { copyNotes } from "./project.js";

const TOOLS = { tsx: "4.23.18", esbuild: "0.28.2" };
/** What tools/fixtures/script/main.ts prints, if no request is cut off. */
const PRINTED = "thread 40\nprocess 40\nranks 40\nprovider 40\n";
/** A script that has not ended by then is being kept alive. */
const ENDS = { timeout: "90s" } as const;

/** The one setting of a bundler, as docs/applications.md gives it. */
export async function documentedSetting(name: "packages" | "serverExternalPackages"): Promise<string> {
  const page = await readFile(join(ROOT, "docs", "applications.md"), "utf8");
  const [, setting] = new RegExp(`\`(${name}: .*?)\``).exec(page) ?? [];
  assert(setting, `docs/applications.md does not give ${name}`);
  return setting;
}

export async function checkScripts(folder: string, release: Release, notes: string): Promise<void> {
  const names = ["@offramp/ai-sdk", "@offramp/text-generation", "@offramp/trainer", "ai", "zod"];
  const { run } = await installWithPnpm(folder, release, { ...knownRanges(packageNamed("ai-sdk"), names), ...TOOLS });
  await copyNotes(notes, folder);
  const bin = (name: string): string => join(folder, "node_modules", ".bin", name);
  const setting = await documentedSetting("packages");

  for (const format of ["esm", "cjs"]) {
    const main = join(folder, format, "main.ts");
    await cp(join(ROOT, "tools", "fixtures", "script", "main.ts"), main);
    await writeFile(join(folder, format, "package.json"), JSON.stringify(format === "esm" ? { type: "module" } : {}));
    assert.equal((await run(ENDS)`${bin("tsx")} ${main} runs/tsx-${format}`).stdout, PRINTED);

    const runBundle = async (name: string, line: string): Promise<ProcessOutput> => {
      const outfile = join(format, `${name}.js`);
      const options = JSON.stringify({ entryPoints: [main], bundle: true, platform: "node", format, outfile });
      const build = `require("esbuild").buildSync({ ...${options}, ${line} })`;
      await run`${process.execPath} --input-type=commonjs --eval ${build}`;
      return run({ ...ENDS, nothrow: line !== setting })`${process.execPath} ${outfile} runs/${name}-${format}`;
    };
    assert.equal((await runBundle("bundle", setting)).stdout, PRINTED);
    // `ai` has a CommonJS dependency that fails in an ESM bundle before any of our code runs.
    const { ok, stderr } = await runBundle("unconfigured", 'external: ["ai"]');
    assert(!ok && stderr.includes(setting), `A whole ${format} bundle does not fail by naming ${setting}:\n${stderr}`);
  }
}

/** The example as it stands, on a chat model that has had one step and a random embedder. */
export async function checkTriage(folder: string, release: Release, notes: string): Promise<void> {
  const example = join(ROOT, "examples", "triage");
  const { run } = await installWithPnpm(folder, release, readManifest(example).dependencies ?? {});
  for (const name of ["triage.js", "tickets.csv"]) await cp(join(example, name), join(folder, name));
  await copyNotes(notes, folder);

  const tiny = {
    ...{ data: ["notes.txt"], out: "runs/tiny", backend: "native", tokenizer: "runs/notes", valTokens: 1024 },
    ...{ model: { layers: 2, hidden: 32, heads: 2 }, training: { steps: 1, batchSize: 1, seqLength: 1024 } },
    calibration: { measureSeconds: 0, tokens: 256 },
  };
  const pretrain = `await (await import("@offramp/trainer")).pretrain(${JSON.stringify(tiny)})`;
  await run`${process.execPath} --input-type=module --eval ${pretrain}`;
  const model = join(folder, "runs", "tiny", "model");
  const template = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}";
  await writeFile(
    join(model, "chat_template.jinja"),
    `${template}{% if add_generation_prompt %}assistant: {% endif %}`,
  );

  const embedder = join(packageNamed("models").folder, "test", "encoders", "fixtures", "embedder");
  const { stdout } = await run(ENDS)`${process.execPath} triage.js ${model} ${embedder}`;
  const answer =
    /^ +team +(billing|bug|account) \(.*\n +facts +\{"customer":.*\}\n( +similar .*\(-?[01]\.\d\d\)\n){2}/gm;
  assert.equal(stdout.match(answer)?.length, 3, `examples/triage did not answer three tickets:\n${stdout}`);
}
