// @huggingface/jinja's interpreter, corrected where chat templates would notice that it is not Python's Jinja. This
// overrides methods that the library keeps private, which is why its version is pinned.

import { Environment, Interpreter } from "@huggingface/jinja";
import { areEqual, type LengthCheck, textOf, type Value } from "./jinja-values.js";

type Child = "callee" | "object" | "property" | "left" | "right" | "operator" | "iterable" | "lhs";

export interface SyntaxNode extends Readonly<Partial<Record<Child, SyntaxNode>>> {
  readonly type: string;
  readonly value?: unknown;
  readonly computed?: boolean;
  readonly args?: readonly SyntaxNode[];
  readonly body?: readonly SyntaxNode[];
}

export interface Scope {
  tests: ReadonlyMap<string, Test>;
  set(name: string, value: unknown): Value;
}

type Test = (operand: Value, argument: Value) => boolean;

// The library's own typings resolve to `any` under nodenext.
declare class LibraryInterpreter {
  constructor(scope: Scope);
  run(program: SyntaxNode): Value;
  evaluate(node: SyntaxNode | undefined, scope: Scope): Value;
  evaluateArguments(args: readonly SyntaxNode[], scope: Scope): [Value[], Map<string, Value>];
  evaluateBinaryExpression(node: SyntaxNode, scope: Scope): Value;
  evaluateCallExpression(node: SyntaxNode, scope: Scope): Value;
  applyFilter(operand: Value, filter: SyntaxNode, scope: Scope): Value;
  renderBlock(statements: readonly SyntaxNode[], scope: Scope): string;
  renderFor(node: SyntaxNode, scope: Scope): string;
}
const BaseInterpreter: typeof LibraryInterpreter = Interpreter;

/** The library exports no class of values, so each is found from an example. */
function maker<Content>(example: Content): (content: Content) => Value {
  const Class: new (content: Content) => Value = new Environment().set("example", example).constructor;
  return (content) => new Class(content);
}
const [text, truth, integer, list] = [maker(""), maker(true), maker(0), maker<readonly Value[]>([])];
const UNDEFINED: Value = maker(undefined)(undefined);

/** A node that stands for a value which is already known. */
const known = (value: Value): SyntaxNode => ({ type: "Known", value });
const isTrue = (value: Value | undefined): boolean => value?.__bool__().value ?? false;

/** What a loop goes through: a string's characters, a mapping's keys, and nothing for what is undefined. */
function itemsOf({ type, value }: Value): readonly Value[] {
  if (Array.isArray(value)) return value;
  if (typeof value === "string" || value instanceof Map)
    return Array.from(value instanceof Map ? value.keys() : value, text);
  if (type === "UndefinedValue") return [];
  throw new Error(`it takes a ${type} for a list`);
}

const isCollection: Test = ({ type }) => /^(Array|Tuple|Object|String|Undefined)Value$/.test(type);
const contains: Test = (item, within) =>
  typeof within.value === "string" && typeof item.value === "string"
    ? within.value.includes(item.value)
    : itemsOf(within).some((one) => areEqual(item, one));

const TESTS: ReadonlyMap<string, Test> = new Map([
  ...(new Environment() as Scope).tests,
  ...Object.entries<Test>({
    ...{ iterable: isCollection, sequence: isCollection, in: contains },
    ...{ equalto: areEqual, eq: areEqual, "==": areEqual },
    ...{ ne: (a, b) => !areEqual(a, b), "!=": (a, b) => !areEqual(a, b) },
    number: ({ value }) => typeof value === "number" || typeof value === "boolean",
    float: ({ type }) => type === "FloatValue",
  }),
]);

// biome-ignore lint/suspicious/noControlCharactersInRegex: Python counts the four ASCII separators as white space.
const PYTHON_SPACE = /[\p{White_Space}\u001c-\u001f]/u;
const STRING_METHODS: readonly unknown[] = ["strip", "lstrip", "rstrip", "replace", "join"];
/** These give nothing to print. */
const SILENT: readonly string[] = ["Set", "Macro", "Comment"];

function strip(whole: string, method: string, characters: unknown): string {
  const goes = (at: number): boolean =>
    typeof characters === "string" ? characters.includes(whole.charAt(at)) : PYTHON_SPACE.test(whole.charAt(at));
  let [start, end] = [0, whole.length];
  while (method !== "rstrip" && start < end && goes(start)) start++;
  while (method !== "lstrip" && start < end && goes(end - 1)) end--;
  return whole.slice(start, end);
}

/** `select` and `reject`, by a test of each item or, with `attr` after them, of one of its attributes. */
function select(name: string, items: readonly Value[], args: readonly Value[]): Value[] {
  const [attribute, testName, argument = UNDEFINED] = name.endsWith("attr") ? args : [undefined, ...args];
  const test = testName ? TESTS.get(String(testName.value)) : isTrue;
  if (!test) throw new Error(`Unknown test: ${testName?.value}`);
  const attributeOf = ({ value }: Value, key: string): Value => (value instanceof Map && value.get(key)) || UNDEFINED;
  const path = attribute ? String(attribute.value).split(".") : [];
  return items.filter((item) => test(path.reduce(attributeOf, item), argument) === name.startsWith("select"));
}

/** Whatever can make a text far longer than its operands asks `check` first. */
export class JinjaInterpreter extends BaseInterpreter {
  /** A `break` or `continue` on its way to its loop. The library would drop what that turn has written. */
  private jump: string | undefined;

  constructor(
    scope: Scope,
    protected readonly check: LengthCheck,
    /** Corrects nothing but the stripping of text, for a stored run whose tokens were made that way. */
    private readonly asFirstReleased: boolean,
  ) {
    super(scope);
  }

  override evaluate(node: SyntaxNode | undefined, scope: Scope): Value {
    if (this.asFirstReleased) return super.evaluate(node, scope);
    switch (node?.type) {
      case "Known":
        return node.value as Value;
      case "Items":
        return list(itemsOf(this.evaluate(node.iterable, scope)));
      case "Turn": {
        // What one turn of a loop sets, the next does not see.
        const written = this.jump ? "" : this.renderBlock(node.body ?? [], new Environment(scope));
        if (this.jump === "Continue") this.jump = undefined;
        return text(written);
      }
      case "Break":
      case "Continue":
        this.jump = node.type;
        return UNDEFINED;
      case "TestExpression":
        scope.tests = TESTS;
    }
    return super.evaluate(node, scope);
  }

  override renderBlock(statements: readonly SyntaxNode[], scope: Scope): string {
    if (this.asFirstReleased) return super.renderBlock(statements, scope);
    let written = "";
    for (const statement of statements) {
      const value = this.evaluate(statement, scope);
      if (!SILENT.includes(statement.type)) written += textOf(value, this.check);
      this.check(written.length);
      if (this.jump) break;
    }
    return written;
  }

  override renderFor(node: SyntaxNode, scope: Scope): string {
    if (this.asFirstReleased) return super.renderFor(node, scope);
    const iterable =
      node.iterable?.type === "SelectExpression"
        ? { ...node.iterable, lhs: { type: "Items", iterable: node.iterable.lhs } }
        : { type: "Items", iterable: node.iterable };
    const written = super.renderFor({ ...node, iterable, body: [{ type: "Turn", body: node.body }] }, scope);
    this.jump = undefined;
    return written;
  }

  override evaluateBinaryExpression(node: SyntaxNode, scope: Scope): Value {
    const operator = node.operator?.value;
    if (this.asFirstReleased || operator === "and" || operator === "or")
      return super.evaluateBinaryExpression(node, scope);
    const [left, right] = [this.evaluate(node.left, scope), this.evaluate(node.right, scope)];
    if (operator === "==" || operator === "!=") return truth(areEqual(left, right) === (operator === "=="));
    if (operator === "in" || operator === "not in") return truth(contains(left, right) === (operator === "in"));
    if (operator === "~") return this.join([left, right], "");
    if ((typeof left.value === "string") !== (typeof right.value === "string")) {
      const [piece, times] = typeof left.value === "string" ? [left, right] : [right, left];
      if (operator !== "*" || times.type !== "IntegerValue") {
        throw new Error(`it applies ${operator} to a ${left.type} and a ${right.type}`);
      }
      this.check(String(piece.value).length * Number(times.value));
      return text(String(piece.value).repeat(Math.max(0, Number(times.value))));
    }
    return super.evaluateBinaryExpression({ ...node, left: known(left), right: known(right) }, scope);
  }

  override evaluateCallExpression(node: SyntaxNode, scope: Scope): Value {
    const { callee, args = [] } = node;
    const method = !callee?.computed && callee?.property?.value;
    if (!callee || !STRING_METHODS.includes(method)) return super.evaluateCallExpression(node, scope);
    const object = this.evaluate(callee.object, scope);
    if (typeof object.value !== "string") throw new Error(`it calls ${method} on a ${object.type}`);
    if (method === "replace")
      return this.applyFilter(object, { type: "CallExpression", callee: callee.property, args }, scope);
    const argument = this.evaluate(args[0], scope);
    if (method === "join") return this.join(itemsOf(argument), object.value);
    return text(strip(object.value, String(method), argument.value));
  }

  override applyFilter(operand: Value, filter: SyntaxNode, scope: Scope): Value {
    const name = String((filter.callee ?? filter).value);
    if (this.asFirstReleased && name !== "trim") return super.applyFilter(operand, filter, scope);
    const [args, named] = this.evaluateArguments(filter.args ?? [], scope);
    const argument = (at: number, key: string): Value | undefined => args[at] ?? named.get(key);
    const string = (value: Value = UNDEFINED): string => textOf(value, this.check);
    const inLibrary = (value: Value): Value => super.applyFilter(value, filter, scope);
    switch (name) {
      case "string":
        return text(string(operand));
      case "tojson": {
        const [indent, separators] = [argument(1, "indent")?.value, argument(2, "separators")?.value];
        const style = {
          ensureAscii: isTrue(argument(0, "ensure_ascii")),
          indent: typeof indent === "number" ? indent : undefined,
          separators: Array.isArray(separators) ? separators.slice(0, 2).map(string) : undefined,
          sortKeys: isTrue(argument(3, "sort_keys")),
        };
        return text(textOf(operand, this.check, style));
      }
      case "trim":
        return text(strip(string(operand), "strip", argument(0, "chars")?.value));
      case "upper":
      case "lower":
      case "title":
        return inLibrary(text(string(operand)));
      case "capitalize":
        return inLibrary(text(string(operand).toLowerCase()));
      case "replace":
        this.check(string(operand).split(string(args[0])).length * string(args[1]).length);
        return inLibrary(text(string(operand)));
      case "indent": {
        const width = argument(0, "width");
        this.check(
          string(operand).split("\n").length *
            (width?.type === "IntegerValue" ? Number(width.value) : string(width).length),
        );
        return inLibrary(operand);
      }
      case "join":
        return this.join(itemsOf(operand), string(argument(0, "d")));
      case "length":
      case "count":
        return integer(typeof operand.value === "string" ? [...operand.value].length : itemsOf(operand).length);
      case "list":
        return list(itemsOf(operand));
      case "first":
      case "last":
        return itemsOf(operand).at(name === "first" ? 0 : -1) ?? UNDEFINED;
      case "items":
        return operand.type === "UndefinedValue" ? list([]) : inLibrary(operand);
      case "select":
      case "reject":
      case "selectattr":
      case "rejectattr":
        return list(select(name, itemsOf(operand), args));
      case "map": {
        if (!args[0]) return inLibrary(list(itemsOf(operand)));
        const each = { type: "Identifier", value: args[0].value };
        return list(
          itemsOf(operand).map((item) =>
            this.evaluate({ type: "FilterExpression", ...{ operand: known(item), filter: each } }, scope),
          ),
        );
      }
      default:
        return inLibrary(operand);
    }
  }

  private join(items: readonly Value[], separator: string): Value {
    let joined = "";
    for (const [at, item] of items.entries()) {
      joined += (at > 0 ? separator : "") + textOf(item, this.check);
      this.check(joined.length);
    }
    return text(joined);
  }
}
