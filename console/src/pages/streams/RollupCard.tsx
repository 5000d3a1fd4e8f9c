import { useState } from "preact/hooks";
import { get } from "../../api/client";
import type { Api } from "../../api/types";
import { useLoad } from "../../api/useLoad";
import { Chart } from "../../charts/Chart";
import { Select } from "../../forms/inputs";
import { Await } from "../../ui/Await";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { counted } from "../../ui/format";
import { Grid } from "../../ui/Grid";
import { Empty, Notice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { figuresOf, marginsOf, seriesOf, tableOf } from "./rollupSeries";

const EVERY_MS = 10_000;
const SPANS = {
  15: "Last 15 minutes",
  60: "Last hour",
  360: "Last 6 hours",
  1440: "Last 24 hours",
};
const MAX_STEPS = 96;
const WHY_NO_MARGIN =
  "too few sampled keys support one, or the step's sketches were dropped. That value may be far off.";

type Props = { path: string; title: string; rollup: Api["Rollup"] };

export function RollupCard({ path, title, rollup }: Props) {
  const [span, setSpan] = useState("15");
  const [chosen, choose] = useState("");
  const [asTable, setAsTable] = useState(false);
  const stepMinutes = Math.ceil(Number(span) / MAX_STEPS);
  const since = () => new Date(Date.now() - Number(span) * 60_000).toISOString();
  const read = () => get<Api["RollupRows"]>(`${path}?since=${since()}&step_minutes=${stepMinutes}`);
  const loaded = useLoad(`${path} ${span}`, read, EVERY_MS);
  const figures = loaded.data && figuresOf(rollup, loaded.data);
  const names = [...(figures?.keys() ?? [])];
  const name = names.includes(chosen) ? chosen : (names[0] ?? "");
  const figure = figures?.get(name);
  const accuracy = figure && loaded.data?.accuracy[figure.measure];

  function body(reply: Api["RollupRows"]) {
    if (!figure || !reply.rows.length)
      return (
        <Empty title="No events in this period">Choose a longer period, or wait for events.</Empty>
      );
    if (asTable) {
      const { columns, rows } = tableOf(reply);
      return (
        <>
          <Grid columns={columns} rowCount={rows.length} rowAt={(at) => rows.at(-1 - at)} />
          {columns.length > reply.columns.length && (
            <p class="footnote">
              A ± column is the half-width of a 95% interval. It is null where {WHY_NO_MARGIN}
            </p>
          )}
        </>
      );
    }
    const margins = marginsOf(reply, figure.measure);
    const { groupsNotDrawn, ...lines } = seriesOf(rollup, reply, figure);
    const isSampled =
      rollup.group_by?.length && reply.coverage.some((step) => step.sample_one_in > 1);
    const partialSteps = reply.coverage.flatMap(({ seconds }, at) =>
      seconds > 0 && seconds < stepMinutes * 60 ? [at] : [],
    );
    return (
      <>
        <Chart label={`${title}: ${name}`} shaded={partialSteps} {...lines} />
        <p class="footnote">
          A gap is a period when the stream was not being read
          {isSampled ? ", or when the sample missed that group." : "."}
          {partialSteps.length > 0 &&
            " A shaded step is still in progress, or was only partly read."}
          {margins && " The topic was sampled, and a band is a 95% interval."}
          {margins?.includes(null) && ` There is no band where ${WHY_NO_MARGIN}`}
          {groupsNotDrawn > 0 && ` Only in the table: ${counted(groupsNotDrawn, "smaller group")}.`}
        </p>
      </>
    );
  }

  const actions = (
    <>
      {accuracy && <Badge>{accuracy}</Badge>}
      {names.length > 1 && (
        <Select label={`Measure of ${title}`} options={names} value={name} onChange={choose} />
      )}
      <Select label={`Time span of ${title}`} options={SPANS} value={span} onChange={setSpan} />
      <Button onClick={() => setAsTable(!asTable)}>{asTable ? "Show chart" : "Show table"}</Button>
    </>
  );
  const by = rollup.group_by?.length ? ` by ${rollup.group_by.join(", ")}` : "";
  const reasons = loaded.data?.incomplete_reasons ?? [];
  return (
    <Card
      title={title}
      about={`${name}${by}, in steps of ${counted(stepMinutes, "minute")}`}
      actions={actions}
    >
      {reasons.length > 0 && (
        <Notice tone="warn" title="Not complete:">
          {reasons.join(", ")}
        </Notice>
      )}
      {loaded.data?.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      <Await loaded={loaded}>{body}</Await>
    </Card>
  );
}
