/** The part of JSON Schema that the API's models use. */
import type { Body } from "../api/types";

export type Schema = {
  $ref?: string;
  $defs?: Models;
  type?: string;
  format?: string;
  title?: string;
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  discriminator?: { propertyName: string; mapping: Record<string, string> };
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  patternProperties?: Record<string, Schema>;
  maxLength?: number;
  readOnly?: boolean;
};

export type Models = Record<string, Schema>;

/** With references followed and null taken out of a union. */
export function resolve(schema: Schema, models: Models): Schema {
  const { $ref, anyOf, oneOf, ...own } = schema;
  if ($ref) return { ...resolve(models[$ref.split("/").at(-1) ?? ""] ?? {}, models), ...own };
  const members = (anyOf ?? oneOf)
    ?.filter((member) => member.type !== "null")
    .map((member) => resolve(member, models))
    .flatMap((member) => member.anyOf ?? [member]);
  if (members?.length === 1) {
    // A constant that may be null is a choice.
    const { const: only, ...member } = members[0] as Schema;
    const isChoice = only !== undefined && anyOf?.some((each) => each.type === "null");
    return { ...(isChoice ? { ...member, enum: [only] } : members[0]), ...own };
  }
  return { ...own, anyOf: members };
}

/** The schema of a map's values, unless they may be anything. */
export function valuesOf(schema: Schema): Schema | undefined {
  const values = Object.values(schema.patternProperties ?? {})[0] ?? schema.additionalProperties;
  return typeof values === "object" && Object.keys(values).length ? values : undefined;
}

export type Shape =
  | ("choice" | "switch" | "text" | "secret" | "lines" | "number" | "scalar" | "scalars" | "words")
  | ("object" | "tagged" | "shorthand" | "list" | "map" | "json");

/** Which control edits a value of this resolved schema. */
export function shapeOf(schema: Schema, models: Models): Shape {
  if (schema.discriminator) return "tagged";
  if (schema.enum) return "choice";
  if (schema.anyOf) {
    if (schema.anyOf.some((member) => member.properties)) return "shorthand";
    return schema.anyOf.some((member) => member.type === "object") ? "json" : "scalar";
  }
  switch (schema.type) {
    case "boolean":
      return "switch";
    case "integer":
    case "number":
      return "number";
    case "string":
      if (schema.format === "password") return "secret";
      return (schema.maxLength ?? 0) > 10_000 ? "lines" : "text";
    case "array": {
      const item = shapeOf(resolve(schema.items ?? {}, models), models);
      if (item === "text") return "words";
      if (item === "scalar" || item === "number") return "scalars";
      return item === "json" ? "json" : "list";
    }
    case "object": {
      if (schema.properties) return "object";
      const values = valuesOf(schema);
      return values && shapeOf(resolve(values, models), models) !== "json" ? "map" : "json";
    }
    default:
      return "json";
  }
}

/** What a new value starts as: its required parts, empty. */
export function blankOf(given: Schema, models: Models): unknown {
  const schema = resolve(given, models);
  if (schema.const !== undefined) return schema.const;
  if (schema.enum) return schema.enum[0];
  if (schema.discriminator) return blankOf(schema.anyOf?.[0] ?? {}, models);
  if (schema.type === "array") return [];
  if (schema.type === "string" || shapeOf(schema, models) === "shorthand") return "";
  if (schema.type !== "object") return undefined;
  const required = Object.entries(schema.properties ?? {}).filter(([name]) =>
    schema.required?.includes(name),
  );
  return Object.fromEntries(required.map(([name, each]) => [name, blankOf(each, models)])) as Body;
}
