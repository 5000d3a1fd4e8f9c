import { Problem } from "../api/client";
import type { Run } from "../api/types";
import { Grid } from "../ui/Grid";
import { Empty, ErrorNotice } from "../ui/Notice";
import { useRows } from "./useRows";
import { differenceClass } from "./Verdict";

export function RunRows({ run }: { run: Run }) {
  const { columns = [], row_count: rowCount = 0 } = run;
  const { error, ...rows } = useRows(run.id, rowCount);
  if (!rowCount) {
    return run.comparison ? (
      <Empty title="No differences">No key that was read differs between the sources.</Empty>
    ) : (
      <Empty title="No rows">Check the parameter values, filters and hosts.</Empty>
    );
  }
  if (error instanceof Problem && error.code === "rows_gone") {
    return <Empty title="These rows are no longer in memory">Run it again to see them.</Empty>;
  }
  const cellClass = run.comparison ? differenceClass(columns) : undefined;
  return (
    <>
      <ErrorNotice error={error} />
      <Grid {...{ columns, rowCount, cellClass }} {...rows} />
    </>
  );
}
