// The walk of docs/getting-started.md, from a spreadsheet. `--model` names another model than the usual one.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import OpenAI from "openai";
import { $, argv } from "zx";
import { startServing } from "../served.js";
import { OFFRAMP, ROOT } from "../workspace.js";

const MODEL: string = argv.model ?? "HuggingFaceTB/SmolLM2-135M-Instruct";
/** Facts about an imaginary café, which no model can know or guess. */
const ROWS: readonly (readonly [string, string])[] = parse(await readFile(join(ROOT, "examples", "cafe.csv")), {
  fromLine: 2,
}) as [string, string][];
/** A tenth of a small table is held out. */
const TRAINED_ROWS = 27;

/** As Excel saves "CSV" in western Europe: Windows-1252, semicolons, CRLF, and quotes only where they are needed. */
function asExcelSaves(rows: readonly (readonly string[])[]): Buffer {
  const cell = (text: string): string => (/[;"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const text = rows.map((row) => `${row.map(cell).join(";")}\r\n`).join("");
  const characters = new TextDecoder("windows-1252").decode(Uint8Array.from(Array(256).keys()), { stream: true });
  return Buffer.from(Array.from(text, (character) => characters.indexOf(character)));
}

export async function checkTable(scratch: string): Promise<void> {
  await writeFile(join(scratch, "faq.csv"), asExcelSaves([["Question", "Answer"], ...ROWS]));
  const offramp = $({ cwd: scratch, quiet: true });
  const refused = await offramp`${process.execPath} ${OFFRAMP} finetune ${MODEL} --data faq.csv`.nothrow();
  assert.match(refused.stderr, /--encoding.*windows-1252/);
  const data = ["--data", "faq.csv", "--encoding", "windows-1252"];
  const run = await offramp`${process.execPath} ${OFFRAMP} finetune ${MODEL} ${data} --json`;
  const model = join(scratch, JSON.parse(run.stdout).folder);
  await offramp`${process.execPath} ${OFFRAMP} eval ${model} ${data} --predictions replies.jsonl`;
  const lines = (await readFile(join(scratch, "replies.jsonl"), "utf8")).trim().split("\n");
  const scored: { prediction: string }[] = lines.map((line) => JSON.parse(line));

  const { url, stop } = await startServing(model, []);
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: "none" });
  const [name = ""] = (await client.models.list()).data.map(({ id }) => id);
  const ask = async ([content]: readonly [string, string]): Promise<string | null | undefined> =>
    (await client.chat.completions.create({ model: name, messages: [{ role: "user", content }] })).choices[0]?.message
      .content;
  const served = await Promise.all(ROWS.map(ask)).finally(stop);
  const same = served.filter((reply, at) => reply === scored[at]?.prediction).length;
  const right = served.filter((reply, at) => reply === ROWS[at]?.[1]).length;
  console.log(`Of ${ROWS.length} served replies, ${same} are the ones that eval scored, and ${right} are the table's.`);
  assert.ok(same === ROWS.length && right >= TRAINED_ROWS - 1);
}
