import { useRef } from "preact/hooks";
import { get, post } from "../../api/client";
import { useSession } from "../../api/session";
import type { Api } from "../../api/types";
import { useAction } from "../../api/useAction";
import { useLoad } from "../../api/useLoad";
import { LiveChart } from "../../charts/LiveChart";
import { Await } from "../../ui/Await";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Facts } from "../../ui/Facts";
import { count, counted, dateTime, inWords } from "../../ui/format";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { inputOf, outputOf, type Pipeline } from "./describe";

const EVERY_MS = 1500;
const RATE_OVER_SECONDS = 10;

type Recovery = {
  label: string;
  question: string;
  route: string;
  body?: Api["ResolveRestoreRequest"];
  needsKafka?: boolean;
};

const SKIP: Recovery = {
  label: "Skip the gap",
  question: "The messages in the gap will never be written. Continue without them?",
  route: "skip-gap",
};
/** What an admin can do about each error that waits for one. */
const RECOVERIES: Record<string, Recovery[]> = {
  log_truncated: [SKIP],
  message_too_large: [SKIP],
  offsets_removed: [SKIP],
  topic_replaced: [SKIP],
  unreadable_batch: [SKIP],
  restored: [
    {
      label: "Go on from the group",
      question: "Messages read since the backup was made will not be sent again. Continue?",
      route: "resolve-restore",
      body: { position: "consumer_group" },
      needsKafka: true,
    },
    {
      label: "Set doubtful rows aside",
      question:
        "Every row that may have been sent since the backup was made will become a dead letter. Continue?",
      route: "resolve-restore",
      body: { position: "set_aside" },
    },
    {
      label: "Send again",
      question:
        "Everything sent since the backup was made will be written a second time. Continue?",
      route: "resolve-restore",
      body: { position: "saved" },
    },
  ],
};

/** The status, with the rate between the oldest and the newest of its recent readings. */
function useStatus(path: string) {
  const readings = useRef<{ second: number; rows: number }[]>([]);
  async function read() {
    const status = await get<Api["PipelineStatus"]>(`${path}/status`);
    const now = { second: Date.now() / 1000, rows: status.rows_written };
    const recent = readings.current.filter((each) => each.second > now.second - RATE_OVER_SECONDS);
    readings.current = [...recent, now];
    const [oldest] = recent;
    const rate = oldest ? (now.rows - oldest.rows) / (now.second - oldest.second) : null;
    return { ...status, second: now.second, rate };
  }
  return useLoad(`rate of ${path}`, read, EVERY_MS);
}

function describeGaps(messages: number, uncounted: number) {
  const known = `${counted(messages, "message")} not read`;
  return uncounted ? `${known}, plus ${counted(uncounted, "gap")} of unknown size.` : `${known}.`;
}

function describeNextRun(at: string) {
  return Date.parse(at) > Date.now()
    ? `The next run is at ${dateTime(at)}.`
    : `A run has been due since ${dateTime(at)}.`;
}

export function PipelineStatus({ path, pipeline }: { path: string; pipeline: Pipeline }) {
  const { admin } = useSession().me;
  const loaded = useStatus(path);
  const recovery = useAction();
  const buttonsFor = (code: string) =>
    RECOVERIES[code]
      ?.filter((each) => !each.needsKafka || pipeline.input.type === "kafka")
      .map(({ label, question, route, body }) => (
        <Button
          key={label}
          disabled={recovery.busy}
          onClick={() =>
            confirm(question) && recovery.perform(() => post(`${path}/${route}`, body))
          }
        >
          {label}
        </Button>
      ));
  return (
    <Await loaded={loaded}>
      {({ error, last_run: run, ...status }) => (
        <>
          <ErrorNotice error={recovery.error} />
          {error && (
            <Notice
              tone={["failed", "held"].includes(status.state) ? "bad" : "warn"}
              title={status.state === "held" ? "Held:" : "Last error:"}
              action={admin && buttonsFor(error.code)}
            >
              {error.detail}
            </Notice>
          )}
          {status.dead_letter_rows > 0 && (
            <Notice
              tone="warn"
              title={`${counted(status.dead_letter_rows, "row")} in dead letters.`}
            >
              {admin ? (
                <a href={`#/${path}/dead-letters`}>See why, and replay</a>
              ) : (
                "An admin can see why, and replay them."
              )}
            </Notice>
          )}
          {status.null_columns.length > 0 && (
            <Notice
              tone="warn"
              title={`No recent row has a value for ${status.null_columns.join(", ")}.`}
            >
              A field may have been renamed. <a href={`#/${path}/mapping`}>See the mapping</a>
            </Notice>
          )}
          {status.rows_ambiguous > 0 && (
            <Notice
              tone="warn"
              title={`${counted(status.rows_ambiguous, "row")} got a default that may stand for null.`}
            >
              To keep nulls, give Debezium's JSON converter{" "}
              <code>replace.null.with.default=false</code>.
            </Notice>
          )}
          {status.gaps_skipped > 0 && (
            <Notice tone="info" title={`${counted(status.gaps_skipped, "gap")} skipped.`}>
              {describeGaps(status.rows_passed_over, status.gaps_of_unknown_size)}
            </Notice>
          )}
          {run && (
            <Notice tone={run.complete ? "info" : "warn"}>
              <a href={`#/runs/${run.id}`}>The source's last run</a>, {dateTime(run.started_at)},
              gave {counted(run.row_count, "row")}
              {run.complete
                ? "."
                : ` and was not complete: ${run.incomplete_reasons.map(inWords).join(", ")}.`}
            </Notice>
          )}
          {status.next_run_at && <Notice tone="info">{describeNextRun(status.next_run_at)}</Notice>}
          <Card
            title={
              status.rate === null ? "Measuring the rate…" : `${count(status.rate)} rows a second`
            }
            about={`${inputOf(pipeline)} → ${outputOf(pipeline)}`}
            actions={<Badge>{status.state}</Badge>}
          >
            <LiveChart label="Rows a second" second={status.second} value={status.rate} />
            <Facts
              look="figures"
              of={{
                Lag: status.lag === null ? "unknown" : count(status.lag),
                "In the outbox": count(status.outbox_rows),
                "Rows written": count(status.rows_written),
                Batches: count(status.batches_written),
                "Rows skipped": count(status.rows_skipped),
                "Rows filtered": count(status.rows_filtered),
                "Ever dead-lettered": count(status.rows_dead_lettered),
              }}
            />
          </Card>
        </>
      )}
    </Await>
  );
}
