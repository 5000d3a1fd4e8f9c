/** The API's names and errors in the words that are on the screen. */
import type { Api } from "./types";

const SPELLINGS = new Map(Object.entries({ ca: "CA", op: "operation", ms: "ms" }));
const ACRONYMS = /^(tls|url|sql|sasl|ssh|http|id)$/;
const RELABELLED = new Map(
  Object.entries({
    keep_differences_days: "Days to store differences",
    expect: "Condition",
  }),
);

export const OPERATORS = new Map(
  Object.entries({ eq: "=", ne: "≠", lt: "<", le: "≤", gt: ">", ge: "≥" }),
);

/** `ca_certificate` as "CA certificate". */
export function labelOf(name: string): string {
  const words = name
    .split("_")
    .map((word) => (ACRONYMS.test(word) ? word.toUpperCase() : (SPELLINGS.get(word) ?? word)))
    .join(" ");
  return RELABELLED.get(name) ?? words.charAt(0).toUpperCase() + words.slice(1);
}

const ITEM_NOUNS = new Map(
  Object.entries({
    normalise: "step",
    recode: "code",
    properties: "property",
    where: "condition",
    compare: "comparison",
    params: "parameter",
    sasl_extensions: "extension",
    ssh: "SSH tunnel",
  }),
);

/** What one item of a list or a map is called. */
export const nounOf = (field: string) =>
  ITEM_NOUNS.get(field) ?? field.replace(/s$/, "").replaceAll("_", " ");

const words = (text: string) => new Set(text.trim().split(/\s+/));

/** Maps whose keys the user chose. */
const MAPS = words(`
  sources inputs parameters values recodes queries logins headers tags where properties groups
  params column_types sasl_extensions rollups measures
`);

/** Parts of a path that have no label on the screen. */
const UNLABELLED = words("body exclude keep");

/** `normalise[0].column` as "Normalise › Step 1 › Column". */
export function placeOf(path: string): string {
  const parts = path.replace(/^(source|connection)\.(?=.)/, "").match(/\[\d+\]|[^.[]+/g) ?? [];
  const labels: string[] = [];
  let field = "";
  for (const part of parts) {
    const index = part.match(/^\[(\d+)\]$/)?.[1];
    const isKey = !index && MAPS.has(field);
    if (index) {
      const noun = labelOf(nounOf(field || "items"));
      if (labels.at(-1) === `${noun}s`) labels.pop();
      labels.push(`${noun} ${Number(index) + 1}`);
    } else if (isKey) labels.push(part);
    else if (!UNLABELLED.has(part) && !path.startsWith("values.")) labels.push(labelOf(part));
    field = index || isKey ? "" : part;
  }
  return labels.join(" › ");
}

/** Fields that messages name, and that can be taken for nothing else. */
const FIELDS = words(`
  allow_plaintext allow_short_rows allowed_hosts bootstrap_servers ca_certificate century_start
  client_certificate client_id client_key client_secret column_types connect_timeout_seconds
  connection_property database_property date_order decimal_mark decimal_separator default_schema
  every_seconds footer_rows header_row keep_differences_days keep_totals max_bytes_billed
  max_events_per_second max_rows merged_cells min_rows normalise null_values on_missing on_wake
  port_property post_paths probe_path read_token row_budget rows_path sample_by sasl_extensions
  sasl_mechanism schema_property schema_registry service_account_key summarise
  thousands_separator time_zone timeout_seconds tls tns_alias token_ca_certificate token_url
  total_path trim_spaces unit_rows output.table output.timeout_seconds compare.method
  cursor.key cursor.parameter format.schema paging.in_body schedule.values schedule.webhook
  schema_registry.url ssh.host ssh.port ssh.user ssh.private_key ssh.host_key
`);

/** These are also ordinary words, so they are taken for fields only in an error about a form. */
const SHORT_FIELDS = words(`
  allowed column columns compare connection cron cursor database default delimiter endpoint
  envelope expect fields format headers host hosts inputs keys logins parameters password path
  port property query quote recodes scale scope sheet token type unit url user value values
`);

/** Messages about limits name these without backticks. */
const LIMITS = /(?<=stopped at |raise )(max_rows|timeout_seconds)\b/g;

/** A name in backticks, or text in single quotes, which is the user's own and holds no name. */
const QUOTED = /(?<![\w`”])'[^']*'|`([^`]+)`/g;

/** Text and the names in backticks, in turns. */
export function splitAtNames(text: string): string[] {
  const parts: string[] = [];
  let from = 0;
  for (const { 0: all, 1: name, index } of text.matchAll(QUOTED)) {
    if (!name) continue;
    parts.push(text.slice(from, index), name);
    from = index + all.length;
  }
  return [...parts, text.slice(from)];
}

function renamed(text: string, rename: (name: string) => string | undefined): string {
  return text.replace(QUOTED, (all, name?: string) => {
    const label = name && rename(name);
    return label ? `“${label}”` : all;
  });
}

/** The failure of a step or a filter starts with its path, also where another failure quotes it. */
export const withPlaces = (text: string) =>
  text.replace(/(?<=^|[:.] )(normalise|filters)\[\d+\](?=:| \(\w+\):)/, placeOf);

export const withLabels = (text: string) =>
  renamed(withPlaces(text).replace(LIMITS, "`$&`"), (name) =>
    FIELDS.has(name) ? placeOf(name) : undefined,
  );

const grouped = (digits: string) =>
  digits.replace(/(?<![.\d])\d{5,}/, (all) => BigInt(all).toLocaleString("en"));

/** Messages that come from the validator, or that speak of JSON. */
const REWORDINGS: [RegExp, string | ((all: string, part: string) => string)][] = [
  [/^This field is required|^String should have at least 1 character$/, "Fill this in"],
  [/^Input should be text of 1 to (\S+) characters.*/, "Fill this in, with up to $1 characters"],
  [/^String should have at (least|most) (\d+ characters?)/, "Type at $1 $2"],
  [/^String should match pattern.*/, "This is not in the form that the field takes"],
  [/^(?:List|Dictionary|Value) should have at least (\d+) items?.*/, "Add at least $1"],
  [/^(?:List|Dictionary|Value) should have at most (\d+) items?.*/, "Keep at most $1"],
  [/^Input should be a valid integer.*/, "Type a whole number"],
  [/^Input should be a valid (?:number|decimal).*/, "Type a number"],
  [/^Input should be a valid string.*/, "Type text. Put a number in double quotes"],
  [
    /^Input should be a valid URL.*|^URL scheme should be.*/,
    "Type a URL that starts with https://",
  ],
  [/^Input should be greater than or equal to (\S+)$/, (_, n) => `Type ${grouped(n)} or more`],
  [/^Input should be less than or equal to (\S+)$/, (_, n) => `Type ${grouped(n)} or less`],
  [/^Input should be ((?:greater|less) than \S+)$/, "Type a number $1"],
  [/^Input should be (?:a valid )?/, "This must be "],
  [
    /^`(\w+)` needs a `value` with no null.*/,
    "`$1` needs a value. To find nulls, choose `is_null`",
  ],
  [/^`between` takes \[low, high\].*/, "`between` takes two values, such as 10, 20"],
  [/(,\d[\d.]*' is not a (?:decimal|number|whole number)).*/, "$1. Type it with no comma"],
  [/^Write it as 'library\/NAME'/, "Choose a library source"],
  [/^In `(default|allowed|value)`: /, "`$1`: "],
  [/declare it with `list: true`/, "tick “List”"],
  [/\b(again|a value), or null\b/, "$1, or press Clear"],
  [/set the webhook to null/, "clear the webhook"],
];

/** What is wrong with one field, as a sentence. */
export function faultOf({ field, message }: Api["FieldError"]): string {
  const isChoice = /(^|\.)(library|connection|stream)$/.test(field);
  if (isChoice && message.startsWith("A name is")) return "Choose one.";
  const reworded = REWORDINGS.reduce(
    (text, [pattern, to]) => text.replace(pattern, to as string),
    message,
  );
  const labelled = renamed(withLabels(reworded), (name) =>
    SHORT_FIELDS.has(name) ? labelOf(name) : OPERATORS.get(name),
  );
  return /[.?…]$|\n/.test(labelled) ? labelled : `${labelled}.`;
}

/** A line for each field. */
export const describeFaults = (errors: Api["FieldError"][]) =>
  errors
    .map((error) => [placeOf(error.field), faultOf(error)].filter(Boolean).join(": "))
    .join("\n");

/** Whether a reply's `detail` only lists its `errors`, as `field: message`. */
export const listsFields = (detail: string, errors: Api["FieldError"][]) =>
  errors.length > 0 && detail.startsWith(`${errors[0]?.field}: `);
