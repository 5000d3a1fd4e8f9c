import { send } from "../api/client";
import type { Run } from "../api/types";
import { isComplete } from "./Caveats";

export const FORMATS = {
  csv: "CSV",
  xlsx: "Excel",
  json: "JSON",
  ndjson: "NDJSON",
  parquet: "Parquet",
  arrow: "Arrow",
};

const REVOKE_AFTER_MS = 60_000;

/**
 * A file cannot show the page's warnings, so its name says when it is incomplete.
 * Returns the export warning if the format lost values.
 */
export async function download(run: Run, format: string) {
  const reply = await send("GET", `runs/${run.id}/rows?format=${format}`);
  const name = (run.source ?? run.check ?? "query").split("/").at(-1);
  const loss = reply.headers.get("Headrace-Export-Warning") ?? undefined;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await reply.blob());
  link.download = `${name}${isComplete(run) && !loss ? "" : "-incomplete"}.${format}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), REVOKE_AFTER_MS);
  return loss;
}
