import { expect, test } from "vitest";
import { describeLabels } from "../src/index.js";
import { lines, modelWith, readSplit } from "./example-helpers.js";
import { filesOf } from "./helpers.js";

const models = [];

async function labelsOf(records, more = {}) {
  models[0] ??= await modelWith("SmolLM2");
  const paths = [filesOf({ "data.jsonl": lines(...records) })("data.jsonl")];
  const options = { paths, seed: 1, longest: 1000, validationFraction: 0.1, ...more };
  return (await readSplit(models[0], options)).labels;
}

const recordsOf = (replies, more = {}) =>
  replies.map((completion, at) => ({ prompt: `Case ${at}`, completion, ...more }));
const twice = (items) => [...items, ...items];
const numbers = (count) => Array.from({ length: count }, (_, at) => `${at}`);

test("a few replies that recur are labels, with what every example was asked with", async () => {
  const replies = ["bug", "bug ", "Bug", "fee", "fee", "fee", "other"];
  const labels = await labelsOf(recordsOf(replies, { system: "Sort it." }));
  expect(labels).toEqual({ replies: ["Bug", "bug", "bug ", "fee", "other"], format: "chat", system: "Sort it." });
  expect(describeLabels(labels)).toMatch(/4 labels.* only in case.*: "Bug", "bug"\.$/);
  const differing = recordsOf(twice(["a", "b"])).map((record, at) => ({ ...record, system: `Sort ${at}.` }));
  expect(await labelsOf(differing, { format: "completion" })).toEqual({ replies: ["a", "b"], format: "completion" });
});

const turn = (reply) => [
  { role: "user", content: "Which?" },
  { role: "assistant", content: reply },
];

test.each([
  ["all differ", recordsOf(numbers(20))],
  ["recur only in copies of a record", twice(recordsOf(numbers(6)))],
  ["are often new", recordsOf([...twice(twice(["yes", "no"])), "Ann", "Bob", "Cy"])],
  ["are mostly two, and then many others", recordsOf([...Array(30).fill(["yes", "no"]).flat(), ...numbers(5)])],
  ["are all the same", recordsOf(["a", "a", "a"])],
  ["are too many", recordsOf(twice(numbers(257)))],
  ["are long", recordsOf(twice(["a", "b".repeat(65)]))],
  ["have several lines", recordsOf(twice(["a", "b\nc"]))],
  ["are several to a record", numbers(4).map((at) => ({ messages: [...turn(at), ...turn(`${at % 2}`)] }))],
])("replies that %s are not labels", async (_, records) => {
  expect(await labelsOf(records, { format: "completion" })).toBeUndefined();
});
