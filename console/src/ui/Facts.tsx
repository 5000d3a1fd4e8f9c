import type { ComponentChildren } from "preact";

type Props = { of: Record<string, ComponentChildren>; look?: "facts" | "figures" | "basis" };

/** Labels with their values, as a list, large figures or a line. An absent value is left out. */
export function Facts({ of, look = "facts" }: Props) {
  const known = Object.entries(of).filter(([, value]) => value != null && value !== "");
  return (
    <dl class={look}>
      {known.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Code({ children }: { children: string }) {
  return <pre tabIndex={0}>{children}</pre>;
}
