import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { plainSchema } from "../src/grammar/format.js";
import { resolveSchema } from "../src/grammar/schema-option.js";
import { FORMAT_PATTERNS } from "../src/grammar/string-formats.js";
import { matcherOf, spell, validatorOf } from "./grammar-harness.js";

const tree = z.object({
  name: z.string().describe("Any"),
  get children() {
    return z.array(tree).max(2);
  },
});
const pet = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("cat") }),
  z.object({ kind: z.literal("dog"), age: z.int() }),
]);

test.each([
  [
    "a record",
    z.object({ a: z.int(), b: z.enum(["x", "é"]).optional(), c: z.boolean().nullable() }),
    { a: -9007199254740991, c: null },
  ],
  ["recursion", tree, { name: 'a"\n😀', children: [{ name: "", children: [] }] }],
  ["a tagged union", pet, { kind: "dog", age: 3 }],
  [
    "unions within a union",
    z.discriminatedUnion("kind", [pet, z.object({ kind: z.union([z.literal("cow"), z.literal("ox")]) })]),
    { kind: "dog", age: 3 },
  ],
  ["multiples", z.tuple([z.number().multipleOf(7), z.int().min(1).max(90).multipleOf(15)]), [-1001, 45]],
  ["a map", z.record(z.string().min(2), z.number().gt(0).lte(1)), { ab: 0.001, cd: 1 }],
  ["a tuple", z.tuple([z.string(), z.literal(2)], z.null()), ["a", 2, null]],
  ["an address", z.email().max(30), "ada.l@example.org"],
  ["a time", z.iso.datetime(), "2024-02-29T23:59:01Z"],
  [
    "others",
    z.tuple([z.uuid(), z.ipv4(), z.string().startsWith("a.").endsWith("z"), z.iso.duration()]),
    ["123e4567-e89b-42d3-a456-426614174000", "10.0.0.255", "a.z", "P1DT2H"],
  ],
  ["anything", z.json(), { a: [1.5, true, { b: null }] }],
])("zod's schema for %s takes a valid value, and only such", async (_, schema, value) => {
  const { json, parse } = resolveSchema(schema);
  const { takes, samples } = matcherOf(json);
  expect(takes(spell(value))).toBe(true);
  const texts = samples(20);
  expect(texts.length).toBeGreaterThan(0);
  for (const text of texts) await parse(text);
});

test("pydantic's references, defaults and discriminators are taken", () => {
  const kind = (name) => ({
    title: name,
    type: "object",
    properties: { kind: { const: name, default: name, type: "string" } },
  });
  const { takes } = matcherOf({
    $defs: { Cat: kind("cat"), "a/Dog": kind("dog") },
    type: "object",
    properties: {
      pet: { discriminator: { propertyName: "kind" }, oneOf: [{ $ref: "#/$defs/Cat" }, { $ref: "#/$defs/a~1Dog" }] },
      next: { anyOf: [{ $ref: "#" }, { type: "null" }], default: null, "x-order": 1 },
    },
  });
  const values = [{ pet: { kind: "dog" }, next: { next: null } }, { pet: { kind: "cow" } }, { pet: {} }, { other: 1 }];
  expect(values.map((value) => takes(spell(value)))).toEqual([true, false, false, false]);
});

test.each([...FORMAT_PATTERNS.keys()])("every %s is valid", (format) => {
  const validate = validatorOf({ format: format.replace("uuid4", "uuid") });
  const texts = matcherOf({ type: "string", format }).samples(40);
  expect(texts.length).toBeGreaterThan(20);
  expect(texts.filter((text) => !validate(JSON.parse(text)))).toEqual([]);
});

test("a pattern and a length take just the strings that JavaScript's do", () => {
  const patterns = [
    "a+b",
    "^(a|bé)*$",
    '^(?!a)(?=.*")[^b]{2,}$',
    "^a|\\\\$",
    "^\\P{Ll}\\s?.$",
    "(^|b)😀",
    "^[\\W\\d]?$",
  ];
  const strings = fc.sample(fc.string({ unit: fc.constantFrom(...'aabé"\\\n😀1'), maxLength: 5 }), {
    seed: 1,
    numRuns: 300,
  });
  for (const pattern of patterns) {
    const { takes } = matcherOf({ type: "string", pattern, maxLength: 4 });
    const expected = strings.filter((text) => new RegExp(pattern, "u").test(text) && [...text].length <= 4);
    expect(
      strings.filter((text) => takes(JSON.stringify(text))),
      pattern,
    ).toEqual(expected);
  }
});

test("bounds take just the numbers between them", () => {
  const numbers = [-100, -12.5, -12.49, -1, -0.05, 0, 0.001, 0.1, 0.11, 1, 9, 10, 12.5, 99, 100, 101, 1e20];
  const [bound, either] = [fc.constantFrom(...numbers), fc.constantFrom];
  const cases = [
    either("number", "integer"),
    either("minimum", "exclusiveMinimum"),
    bound,
    either("maximum", "exclusiveMaximum"),
    bound,
  ];
  fc.assert(
    fc.property(...cases, (type, lower, least, upper, most) => {
      const schema = { type: [type, "null"], [lower]: least, [upper]: most };
      const [{ takes, samples }, validate] = [matcherOf(schema), validatorOf(schema)];
      expect(numbers.filter((number) => takes(String(number)))).toEqual(numbers.filter((number) => validate(number)));
      expect(samples(8).filter((text) => !validate(JSON.parse(text)))).toEqual([]);
    }),
    { seed: 1, numRuns: 40 },
  );
  expect(matcherOf({ exclusiveMinimum: 0.1 }).takes("0.10000000000000000001")).toBe(false);
});

test.each([
  [{ properties: { "a/b": { uniqueItems: true } } }, '"uniqueItems" at #/properties/a~1b cannot be enforced'],
  [{ items: { if: true } }, '"if" at #/items '],
  [{ requried: [] }, '"requried" at # '],
  [{ required: true }, /"required" at # .* be true/],
  [{ not: { type: "null" } }, '"not" at # '],
  [{ multipleOf: 0.5 }, '"multipleOf" at # '],
  [{ oneOf: [{ anyOf: [{ const: 1 }, { const: 2 }] }, { const: 2 }] }, '"oneOf" at # '],
  [{ minProperties: 2 }, '"minProperties" at # '],
  [{ format: "jwt" }, /"format" at # .*"jwt"/],
  [{ pattern: "(a)\\1" }, /"pattern" at # .*\\1/],
  [{ pattern: "a\\Z" }, /"pattern" at # .*JavaScript/],
  [{ pattern: "\\ba" }, /"pattern" at # .*looks behind/],
  [{ oneOf: [{ type: "number" }, { type: "integer" }] }, /"oneOf" at # .*"anyOf"/],
  [{ $ref: "other.json" }, /"\$ref" at # .*not a path/],
  [{ $ref: "#/$defs/gone" }, "there is no schema at #/$defs/gone"],
  [{ type: "object", properties: { a: { $ref: "#" } }, required: ["a"] }, "No value"],
  [{ type: "string", pattern: "^ab$", maxLength: 1 }, "No value"],
])("%j is refused", (schema, message) => {
  expect(() => matcherOf(schema)).toThrow(message);
});

test("two lists of objects allow what they share, whatever the order of keys", () => {
  const { takes } = matcherOf({ enum: [{ a: 1, b: [2] }, [1], "1"], allOf: [{ enum: [{ b: [2], a: 1 }, "[1]", 1] }] });
  expect(['{"a": 1, "b": [2]}', "[1]", '"1"'].map(takes)).toEqual([true, false, false]);
});

test("a schema that is too large, too deep or not one is refused before it is read", () => {
  const circular = {};
  circular.items = circular;
  expect(() => plainSchema(circular)).toThrow("more than 64 levels");
  expect(() => plainSchema({ description: "a".repeat(100_000) })).toThrow("over 100000 characters");
  expect(() => plainSchema("{}")).toThrow("Give a JSON Schema");
  expect(() => resolveSchema(z.date())).toThrow("types that JSON has");
});
