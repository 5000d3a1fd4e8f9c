import { useMemo, useRef } from "preact/hooks";
import type { Page } from "../api/client";
import type { Column, Run } from "../api/types";
import { useGet } from "../api/useLoad";

/** The fetched and final columns of the latest run that had any, for autocompletion. */
export function useKnownColumns(reference: string | undefined, latest?: Run): Column[] {
  const earlier = useGet<Page<Run>>(
    reference ? `runs?source=${reference}&limit=5&max_hosts=0` : null,
  ).data;
  const known = useRef<Column[]>([]);
  return useMemo(() => {
    const runs = latest ? [latest] : known.current.length ? [] : (earlier?.items ?? []);
    const run = runs.find((each) => each.fetched_columns?.length);
    if (run) {
      const all = [...(run.fetched_columns ?? []), ...(run.columns ?? [])];
      known.current = [...new Map(all.map((column) => [column.name, column])).values()];
    }
    return known.current;
  }, [earlier, latest]);
}
