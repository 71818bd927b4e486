// The fixture comes from tools/python/jinja_fixture.py.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compileTemplate } from "../src/chat/jinja.js";

const { variables, cases } = JSON.parse(readFileSync(new URL("fixtures/jinja.json", import.meta.url), "utf8"));

test.each(cases)("%j renders as in Python", (template, expected) => {
  const render = () => compileTemplate(template)(variables);
  if (expected === null) expect(render).toThrow(/Value/);
  else expect(render()).toBe(expected);
});

test("a run of the first release keeps that release's rendering", () => {
  const template =
    "{{ true }}{{ none }} {{ [1 == '1'] }} {{ 'xax'.strip('x') }} {% for i in [1, 2] %}{{ n }}{% set n = i %}{% endfor %}";
  const render = compileTemplate(template);
  expect([render({}), render({}, undefined, true)]).toEqual(["TrueNone [False] a ", "true [true] a 1"]);
});

/** `big` is a text of 900,000 characters, and `n.v` a small list that holds it a billion times. */
const HUGE =
  "{% set big = ('a' * 899 + '\\n') * 1000 %}{% set n = namespace(v=[big]) %}" +
  "{% for i in range(30) %}{% set n.v = [n.v, n.v] %}{% endfor %}";

test.each([
  "n.v",
  "n",
  "n.v | tojson",
  "n.v | string",
  "n.v | join",
  "n.v | trim",
  "n.v ~ ''",
  "{'a': n.v} | tojson(indent=1)",
  "[[1]] | tojson(indent=400000000)",
  "range(999) | list | tojson(separators=(big, big))",
  "range(999) | join(big)",
  "big.join(range(999))",
  "big.replace('a', big)",
  "big | replace('', big)",
  "big | indent(400000)",
  "big | indent(big)",
  "big * 500",
])("{{ %s }} is refused before it is built", (expression) => {
  expect(() => compileTemplate(`${HUGE}{{ ${expression} }}`, 100)({})).toThrow(/too much text/);
});

test.each([
  ["n.v + ''", /applies \+/],
  ["raise_exception(n.v)", /not a text/],
  ["range(n.v)", /whole numbers/],
  ["raise_exception(n.v == '')", /false/],
])("{{ %s }} makes no text of a list", (expression, message) => {
  expect(() => compileTemplate(`${HUGE}{{ ${expression} }}`, 100)({})).toThrow(message);
});

test("many small values are weighed together", () => {
  const template = "{% for word in ('a ' * 400000).split() %}{% set _ = word.upper %}{% endfor %}";
  expect(() => compileTemplate(template, 100)({})).toThrow(/too much memory/);
});
