import type { Api, Row } from "../../api/types";
import { Badge } from "../../ui/Badge";
import { count, counted } from "../../ui/format";
import { Grid } from "../../ui/Grid";
import { Notice } from "../../ui/Notice";
import { Problems } from "./Problems";

type Props = { reply: Api["Preview"] };

const NOT_SENT = "not sent";

/** What would become of the messages. */
export function Outcome({ reply }: Props) {
  const { rows, row_messages, actions, problems, skipped, filtered } = reply;
  const misfits = problems.filter(({ row }) => row === null);
  const refused = problems.filter(({ row }) => row !== null);
  const deadLetters = new Set(refused.map(({ row }) => row)).size;
  const deletes = actions.filter((action) => action === "delete").length;
  const outcomes = [
    `${counted(rows.length - deletes, "row")} to write`,
    deletes && `${count(deletes)} to delete`,
    filtered.length && `${count(filtered.length)} filtered out`,
    skipped.length && `${count(skipped.length)} skipped`,
    deadLetters && counted(deadLetters, "dead letter"),
  ];
  const tried = new Set(row_messages).size + filtered.length + skipped.length + deadLetters;
  const summary = `Of ${counted(tried, "message")} tried: ${outcomes.filter(Boolean).join(", ")}.`;
  return (
    <>
      {misfits.length > 0 ? (
        <Notice tone="bad" title="Nothing would be written:">
          <Problems problems={misfits} />
        </Notice>
      ) : (
        tried > 0 && <p role="status">{summary}</p>
      )}
      {deadLetters > 0 && (
        <Notice tone="warn" title="These would become dead letters:">
          <div class="problems" tabIndex={0}>
            <Problems problems={refused} />
          </div>
        </Notice>
      )}
    </>
  );
}

export function PreviewRows({ reply: { columns, rows, row_messages, actions, omitted } }: Props) {
  if (!rows.length) return null;
  const isOmitted = (at: number, column: number) =>
    omitted[at]?.includes(columns[column]?.name ?? "");
  const shown = rows.map<Row>((row, at) =>
    row.map((value, column) => (isOmitted(at, column) ? NOT_SENT : value)),
  );
  function origin(row: Row) {
    const at = shown.indexOf(row);
    const action = actions[at] ?? "write";
    return (
      <>
        {count((row_messages[at] ?? at) + 1)}
        {action !== "write" && <Badge>{action}</Badge>}
      </>
    );
  }
  return (
    <>
      <Grid
        columns={columns}
        rowCount={shown.length}
        rowAt={(at) => shown[at]}
        lead={{ name: "message", width: 14, cell: origin }}
        cellClass={(row, column) => (isOmitted(shown.indexOf(row), column) ? "null" : undefined)}
      />
      {omitted.some((names) => names.length) && (
        <p class="footnote">
          Where a value is <em>{NOT_SENT}</em>, a new row gets the column's default, and an existing
          row keeps its value.
        </p>
      )}
    </>
  );
}
