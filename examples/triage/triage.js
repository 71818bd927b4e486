// Support tickets: learn which team takes each, then route a new one, pull out its facts and find others like it.
// Usage: node triage.js [CHAT_MODEL] [EMBEDDING_MODEL]
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { loadEmbedder, loadGenerator } from "@offramp/text-generation";
import { finetune } from "@offramp/trainer";
import { parse } from "csv-parse/sync";
import { z } from "zod";

const [model = "HuggingFaceTB/SmolLM2-135M-Instruct", embeddingModel = "sentence-transformers/all-MiniLM-L6-v2"] =
  process.argv.slice(2);
const csv = join(import.meta.dirname, "tickets.csv");
const incoming = [
  "This is Priya. You took the money for the Team plan twice this month, and I need it back today.",
  "Tom here. The Android app closes whenever I attach a photo.",
  "My name is Ana, and my new phone does not get the sign-in codes.",
];

// Fine-tune. A second run finds the finished model, and one that was stopped resumes.
const { folder } = await finetune(
  { model, data: [csv], promptField: "text", replyField: "team", out: "runs/triage", training: { epochs: 3 } },
  { onStep: ({ step, loss }) => console.error(`step ${step}: loss ${loss.toFixed(2)}`), onNotice: console.error },
);

// Classify. The model remembers its labels, and calls that overlap run as one batch.
const router = await loadGenerator(folder);
const routes = await Promise.all(incoming.map((ticket) => router.choose(ticket)));

// Extract, with the original model: the tuned one has learnt to answer with a team's name.
const schema = z.object({ customer: z.string().max(30), problem: z.string().max(80) });
const reader = await loadGenerator(model);
const facts = await Promise.all(
  incoming.map(async (ticket) => {
    const content = `Ticket: ${ticket}\n\nGive the customer's name and their problem.`;
    return (await reader.chat([{ role: "user", content }], { schema, temperature: 0 })).value;
  }),
);

// Find similar tickets. These embeddings have a length of 1, so a dot product is a cosine.
const past = parse(await readFile(csv), { columns: true }).map(({ text }) => text);
const embedder = await loadEmbedder(embeddingModel);
const [known, asked] = await Promise.all([embedder.embed(past), embedder.embed(incoming)]);
const dot = (one, other) => one.reduce((sum, value, at) => sum + value * other[at], 0);

for (const [at, ticket] of incoming.entries()) {
  const { choice, probabilities } = routes[at];
  const similar = past
    .map((text, index) => ({ text, cosine: dot(asked.embeddings[at], known.embeddings[index]) }))
    .sort((one, other) => other.cosine - one.cosine);
  console.log(`\n${ticket}`);
  console.log(`  team     ${choice} (${probabilities[choice].toFixed(2)})`);
  console.log(`  facts    ${JSON.stringify(facts[at])}`);
  for (const { text, cosine } of similar.slice(0, 2)) console.log(`  similar  ${text} (${cosine.toFixed(2)})`);
}
