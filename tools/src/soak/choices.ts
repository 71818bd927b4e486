import assert from "node:assert/strict";
import { foldersOf, locateModel } from "@offramp/models";
import { loadGenerator } from "@offramp/text-generation";
import { $, argv } from "zx";
import { findPython, pythonScript } from "../python.js";

const MODEL: string = argv.model ?? "HuggingFaceTB/SmolLM2-135M-Instruct";
const TOLERANCE = 1e-3;

const KINDS = ["bug", "bug report", "billing", "billing question", "feature request", "account access"];
const system = { role: "system", content: `Sort each ticket. Reply with one of: ${KINDS.join(", ")}.` };
const CASES = [
  { prompt: "The film was long, but I liked it. Sentiment:", choices: ["positive", "negative", "neutral"] },
  { prompt: "Ticket: I was charged twice.\nCategory: ", choices: KINDS },
  { prompt: "She flew to", choices: ["New York", "New York City", "New Delhi", "San Francisco", "São Paulo", "Paris"] },
  ...["The app crashes when I upload a photo 📷.", "Why was I charged €9 twice?"].map((content) => ({
    prompt: [system, { role: "user", content }],
    choices: KINDS,
  })),
  { prompt: [{ role: "user", content: "Is 7 a prime? Say only Yes or No." }], choices: ["Yes", "No", "Yes.", "No."] },
];

/** In fp32 and in one batch, each choice's probability must be that of transformers. */
export async function checkChoices(): Promise<void> {
  const folder = foldersOf(await locateModel(MODEL)).base;
  const python = $({ input: JSON.stringify(CASES), quiet: true });
  const peer = await python`${await findPython()} ${pythonScript("read_choices.py")} ${folder}`;
  const expected: Record<string, number>[] = JSON.parse(peer.stdout);
  const generator = await loadGenerator(folder, { weightType: "fp32" });
  const results = await Promise.all(CASES.map(({ prompt, choices }) => generator.choose(prompt, choices))).finally(() =>
    generator.dispose(),
  );
  for (const [at, { choice, probabilities }] of results.entries()) {
    const gaps = Object.entries(probabilities).map(([name, ours]) => Math.abs(ours - Number(expected[at]?.[name])));
    const largest = Math.max(...gaps);
    console.log(
      `${choice}, at ${probabilities[choice]?.toFixed(4)}: the largest difference is ${largest.toExponential(1)}`,
    );
    assert.ok(largest <= TOLERANCE);
  }
}
