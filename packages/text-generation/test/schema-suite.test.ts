// `pnpm soak schemas` fetches the JSON Schema Test Suite, and runs this with its `tests` folder in JSON_SCHEMA_SUITE.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isInputError } from "@offramp/base";
import { expect, test } from "vitest";
import { matcherOf, spell, validatorOf } from "./grammar-harness.js";

const SUITE = process.env.JSON_SCHEMA_SUITE;

/** Its spellings with the keys in any order, or a few hundred of them. */
function spellingsOf(value) {
  if (typeof value !== "object" || value === null) return [spell(value)];
  const isList = Array.isArray(value);
  const join = (entries) =>
    entries.length === 0
      ? [[]]
      : entries
          .slice(0, isList || entries.length > 6 ? 1 : undefined)
          .flatMap((entry) => {
            const rests = join(entries.filter((other) => other !== entry));
            const start = isList ? "" : `${spell(entry[0])}: `;
            return spellingsOf(entry[1]).flatMap((text) => rests.map((rest) => [start + text, ...rest]));
          })
          .slice(0, 720);
  return join(Object.entries(value)).map((parts) => (isList ? `[${parts.join(", ")}]` : `{${parts.join(", ")}}`));
}

/** Ajv judges random replies too, wherever it agrees with the suite's own examples. */
function judgeOf(schema, tests) {
  try {
    const validate = validatorOf(structuredClone(schema));
    return tests.every(({ data, valid }) => validate(data) === valid) ? validate : undefined;
  } catch {
    return undefined;
  }
}

function unlessRefused(schema) {
  try {
    return matcherOf(schema);
  } catch (error) {
    if (isInputError(error)) return undefined;
    throw error;
  }
}

function verdictOn({ schema, tests }, usesAjv) {
  const matcher = unlessRefused(schema);
  if (!matcher) return "refused";
  const taken = tests.map(({ data }) => spellingsOf(data).some(matcher.takes));
  const [judge, values] = [usesAjv && judgeOf(schema, tests), matcher.samples(200).map((text) => JSON.parse(text))];
  if (tests.some(({ valid }, at) => taken[at] && !valid) || (judge && !values.every((value) => judge(value))))
    return "wrong";
  return tests.every(({ valid }, at) => taken[at] === valid)
    ? "enforced"
    : "enforced, but some valid example is never written";
}

test.runIf(SUITE).each(["draft2020-12", "draft7", "draft4", "draft2020-12/optional/format"])(
  "no schema of %s lets an invalid value through",
  (draft) => {
    const folder = join(SUITE, draft);
    const verdicts = { enforced: [], refused: [], wrong: [] };
    for (const file of readdirSync(folder).filter((name) => name.endsWith(".json"))) {
      for (const group of JSON.parse(readFileSync(join(folder, file), "utf8"))) {
        const verdict = verdictOn(group, draft.startsWith("draft2020"));
        verdicts[verdict] = [...(verdicts[verdict] ?? []), `${file}: ${group.description}`];
      }
    }
    const total = Object.values(verdicts).flat().length;
    const shares = Object.entries(verdicts).map(
      ([name, { length }]) => `${length} (${((100 * length) / total).toFixed(1)}%) ${name}`,
    );
    console.log(`${draft}, ${total} schemas: ${shares.join("; ")}`);
    expect(verdicts.wrong).toEqual([]);
  },
  120_000,
);
