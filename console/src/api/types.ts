import type { components } from "./openapi";

/** The API's models by name, generated from docs/openapi.json. */
export type Api = components["schemas"];

export type Body = Record<string, unknown>;
export type Named<T> = T & { name: string };
export type Column = Api["Column"];
export type Row = unknown[];
export type Run = Api["RunRecord"];
export type Source = Api["Source"];
export type NestedSource = Source | Api["SourceCopy"] | string;
export type Collection = Api["Collection"];
export type Driver = Api["DriverInfo"];

/** What connections have in common. The rest comes from each driver's schema. */
export type Connection = Body & {
  type: string;
  description?: string;
  groups?: Record<string, "view" | "query">;
  logins?: Record<string, { user?: string | null; password?: string | null } | null>;
  writable?: boolean;
  secrets_set?: string[];
};
