import type { ComponentChildren } from "preact";
import { useId, useRef } from "preact/hooks";
import { Prose } from "../ui/Notice";
import { validateControls } from "../ui/Page";

export type Segment = { label: string; about: string };

type Props<K extends string> = {
  label: string;
  options: Partial<Record<K, Segment>>;
  value: K;
  onChange: (value: K) => void;
  actions?: ComponentChildren;
  /** The fields of the chosen kind. */
  children?: ComponentChildren;
};

/** A choice of one among a few kinds, with a sentence about the chosen one. */
export function Segments<K extends string>(props: Props<K>) {
  const { label, options, value, onChange, actions, children } = props;
  const group = useId();
  const fields = useRef<HTMLDivElement>(null);
  // Leaving the kind would discard invalid text and silently keep the previous value.
  const guard = (event: Event) => validateControls(fields.current) || event.preventDefault();
  return (
    <div class="stack kinds" ref={fields}>
      <div class="row">
        <div class="segments" role="radiogroup" aria-label={label}>
          {(Object.keys(options) as K[]).map((key) => (
            <label key={key}>
              <input
                type="radio"
                name={group}
                checked={key === value}
                onClick={guard}
                onChange={() => onChange(key)}
              />
              {options[key]?.label}
            </label>
          ))}
        </div>
        <p class="muted grow">
          <Prose text={options[value]?.about ?? ""} />
        </p>
        {actions}
      </div>
      {children}
    </div>
  );
}
