// The allow-list of JSON Schema's keywords, and the way round a schema's document.
import { unescape as unescapeUri } from "node:querystring";
import { InputError, isRecord } from "@offramp/base";
import { z } from "zod";
import { isJsonSchema, type JsonSchema } from "./format.js";

export const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"] as const;
export type TypeName = (typeof TYPES)[number];

const schema = z.custom<JsonSchema>(isJsonSchema);
const [count, type, schemas] = [z.int().min(0), z.enum(TYPES), z.array(schema)];
// Before draft 6 it was a flag on the plain bound.
const exclusiveBound = z.union([z.number(), z.boolean()]);

const ENFORCED = {
  ...{ type: z.union([type, z.array(type)]), nullable: z.boolean(), enum: z.array(z.unknown()), const: z.unknown() },
  ...{ $ref: z.string(), allOf: schemas, anyOf: schemas, oneOf: schemas, not: schema },
  ...{ properties: z.record(z.string(), schema), required: z.array(z.string()), additionalProperties: schema },
  ...{ propertyNames: schema, minProperties: count, maxProperties: count },
  ...{ items: z.union([schema, schemas]), prefixItems: schemas, additionalItems: schema },
  ...{ minItems: count, maxItems: count, uniqueItems: z.boolean() },
  ...{ minLength: count, maxLength: count, pattern: z.string(), format: z.string() },
  ...{ minimum: z.number(), maximum: z.number(), exclusiveMinimum: exclusiveBound, exclusiveMaximum: exclusiveBound },
  multipleOf: z.number().positive(),
};

/** These, and any that start with "x-", say nothing of what is valid. */
const ANNOTATIONS: readonly string[] = [
  ...["$schema", "$id", "id", "$anchor", "$comment", "$defs", "definitions", "title", "description", "default"],
  ...["examples", "example", "deprecated", "readOnly", "writeOnly", "discriminator"],
  ...["contentEncoding", "contentMediaType", "contentSchema"],
];

export type Keywords = { readonly [Name in keyof typeof ENFORCED]?: z.output<(typeof ENFORCED)[Name]> };

/** A schema within a document. There is one for each path. */
export class Subschema {
  readonly keywords: Keywords;
  readonly #children: Map<string, Subschema> = new Map();
  readonly #root: Subschema;
  /** Whether an "$id" of its own, or above it, gives "#" another meaning. */
  readonly #isRebased: boolean;
  #isChecked: boolean = false;
  #target: Subschema | undefined;

  constructor(
    /** On the way to a subschema it may also be a list or a map of them. */
    private readonly json: unknown,
    /** The key of refusals. */
    private readonly key: string,
    readonly path: string = "#",
    parent?: Subschema,
  ) {
    this.keywords = json === false ? { not: true } : isRecord(json) ? json : {};
    this.#root = parent ? parent.#root : this;
    const { $id, id } = this.keywords as Record<string, unknown>;
    // Since draft 6 an "id" is only a name, as zod's are.
    const hasBase = (typeof $id === "string" && $id[0] !== "#") || (typeof id === "string" && /[./]/.test(id));
    this.#isRebased = parent !== undefined && (parent.#isRebased || hasBase);
  }

  refuse(keyword: string, why: string, remedy: string = "Leave it out, and check the value afterwards"): never {
    const problem = `"${keyword}" at ${this.path} cannot be enforced${why && `: ${why}`}. ${remedy}.`;
    throw new InputError(problem, { key: this.key, fault: "unsupported-schema" });
  }

  /** Refuses any keyword that is not on the list, or has a value of the wrong kind. */
  check(): void {
    if (this.#isChecked) return;
    for (const [name, value] of Object.entries(this.keywords)) {
      if (ANNOTATIONS.includes(name) || name.startsWith("x-")) continue;
      if (!Object.hasOwn(ENFORCED, name)) this.refuse(name, "");
      if (!ENFORCED[name as keyof Keywords].safeParse(value).success)
        this.refuse(name, `JSON Schema does not let it be ${JSON.stringify(value).slice(0, 60)}`, "Correct it");
    }
    this.#isChecked = true;
  }

  #child(step: string, json: unknown): Subschema {
    const path = `${this.path}/${step.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    const child = this.#children.get(step) ?? new Subschema(json, this.key, path, this);
    this.#children.set(step, child);
    return child;
  }

  at(...steps: readonly (string | number)[]): Subschema | undefined {
    let found: Subschema = this;
    for (const step of steps) {
      const holder = Object(found.json);
      if (!Object.hasOwn(holder, step)) return undefined;
      found = found.#child(String(step), holder[step]);
    }
    return found;
  }

  listAt(keyword: "allOf" | "anyOf" | "oneOf"): Subschema[] {
    return (this.keywords[keyword] ?? []).map((_, index) => this.at(keyword, index) as Subschema);
  }

  /** A schema that is not in the document, but stands for a part of this one. */
  implied(json: JsonSchema): Subschema {
    return this.#child(JSON.stringify(json), json);
  }

  /** The property that tells its branches apart, if OpenAPI's "discriminator" names one. */
  get tag(): string | undefined {
    const { propertyName } = Object(this.at("discriminator")?.json);
    return typeof propertyName === "string" ? propertyName : undefined;
  }

  /** What its "$ref" points to, if it has one. */
  get target(): Subschema | undefined {
    const { $ref } = this.keywords;
    if ($ref !== undefined) this.#target ??= this.#resolve($ref);
    return this.#target;
  }

  #resolve($ref: string): Subschema {
    const remedy = 'Put that schema in "$defs", and refer to "#/$defs/NAME"';
    if (this.#isRebased) this.refuse("$ref", 'it is under an "$id" that is not the root\'s', "Leave out that id");
    if (!/^#(\/|$)/.test($ref)) this.refuse("$ref", `${$ref} is not a path within this schema`, remedy);
    const steps = unescapeUri($ref).split("/").slice(1);
    const target = this.#root.at(...steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~")));
    if (target && isJsonSchema(target.json)) return target;
    return this.refuse("$ref", `there is no schema at ${$ref}`, remedy);
  }
}
