import { toJson } from "../../api/json";
import type { Api } from "../../api/types";
import { Code, Facts } from "../../ui/Facts";
import { counted } from "../../ui/format";

const MESSAGES_SHOWN = 20;

/** A dead letter's first messages. One from Kafka is decoded, and has its key and headers. */
export function Messages({ letter }: { letter: Api["DeadLetter"] }) {
  const { messages, records, encoding, origin } = letter;
  const shown = messages.slice(0, MESSAGES_SHOWN);
  const isBase64 = encoding === "base64";

  function withRecord(message: string, index: number) {
    const { partition, offset, key, headers, decoded } = records?.[index] ?? {};
    const form = decoded ? "Decoded JSON" : isBase64 ? "Base64" : null;
    return (
      <div key={index}>
        <Facts
          of={{
            From: origin || offset == null ? null : `partition ${partition}, offset ${offset}`,
            Key: key && <code>{key}</code>,
            Headers: Object.keys(headers ?? {}).length ? <code>{toJson(headers)}</code> : null,
            "Shown as": form,
          }}
        />
        <Code>{decoded ?? message}</Code>
      </div>
    );
  }

  return (
    <>
      {records ? (
        shown.map(withRecord)
      ) : (
        <>
          {isBase64 && <Facts of={{ "Shown as": "Base64" }} />}
          <Code>{shown.join("\n")}</Code>
        </>
      )}
      {messages.length > shown.length && (
        <p class="muted">And {counted(messages.length - shown.length, "more message")}.</p>
      )}
    </>
  );
}
