import type { ComponentChildren } from "preact";
import { Problem } from "../api/client";
import type { Api } from "../api/types";
import { splitAtNames, withLabels, withPlaces } from "../api/wording";
import { Icon } from "./Icon";

export type Tone = "good" | "warn" | "bad" | "info";

const ICONS = { good: "check", warn: "alert", bad: "alert", info: "info" } as const;

type Props = {
  tone: Tone;
  title?: string;
  action?: ComponentChildren;
  children?: ComponentChildren;
};

export function Notice({ tone, title, action, children }: Props) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={ICONS[tone]} />
      <div class="grow">
        {title && <strong>{title} </strong>}
        {typeof children === "string" ? <Prose text={children} /> : children}
      </div>
      {action}
    </div>
  );
}

export function ErrorNotice({ error, action }: { error?: Error } & Pick<Props, "action">) {
  if (!error) return null;
  const code = error instanceof Problem ? error.code : "";
  return (
    <Notice tone="bad" action={action}>
      <FailureText of={{ code, detail: error.message }} />
    </Notice>
  );
}

/** These quote a database or an admin, whose backticks and names are their own. */
const VERBATIM = [
  "query_failed",
  "permission_denied",
  "not_read_only",
  "not_ready",
  "connection_paused",
];

export function FailureText({ of }: { of?: Api["Failure"] | null }) {
  if (!of) return null;
  if (VERBATIM.includes(of.code)) return <span class="verbatim">{withPlaces(of.detail)}</span>;
  return <Prose text={of.detail} />;
}

/** The API writes names in backticks. A field's becomes its label, and any other is code. */
export function Prose({ text }: { text: string }) {
  const parts = splitAtNames(withLabels(text));
  return <>{parts.map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}
