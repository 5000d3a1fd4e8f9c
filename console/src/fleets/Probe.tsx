import { useState } from "preact/hooks";
import { post } from "../api/client";
import type { Api } from "../api/types";
import { useAction } from "../api/useAction";
import { Badge } from "../ui/Badge";
import { duration } from "../ui/format";
import { ErrorNotice, Notice, Prose } from "../ui/Notice";
import { Table } from "../ui/Table";

export function useProbe() {
  const { perform, ...action } = useAction();
  const [result, setResult] = useState<Api["Probe"]>();
  const test = (request: { connection: unknown; collection?: unknown }) => {
    setResult(undefined);
    perform(async () => setResult(await post<Api["Probe"]>("probes", request)));
  };
  return { ...action, result, test, forget: () => setResult(undefined) };
}

const TONES = { succeeded: "good", partial: "warn", failed: "bad" } as const;

export function ProbeResult({
  probe: { busy, error, result },
}: {
  probe: ReturnType<typeof useProbe>;
}) {
  if (busy) return <Notice tone="info">Testing…</Notice>;
  if (!result) return <ErrorNotice error={error} />;
  return (
    <>
      <Notice tone={TONES[result.status]}>{result.message}</Notice>
      {result.hosts.length > 1 && (
        <Table
          items={result.hosts}
          cells={{
            Host: (each) => each.host,
            Outcome: (each) => <Badge>{each.outcome}</Badge>,
            "#Time": (each) => duration(each.duration_ms),
            Error: (each) => <Prose text={each.error?.detail ?? ""} />,
          }}
        />
      )}
    </>
  );
}
