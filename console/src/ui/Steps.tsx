import { useEffect, useRef } from "preact/hooks";

type Props = { names: readonly string[]; current: number; onBack: (step: number) => void };

/** Where the user is in a task of several steps. Those that are done can be opened again. */
export function Steps({ names, current, onBack }: Props) {
  const here = useRef<HTMLButtonElement>(null);
  const shown = useRef(current);
  useEffect(() => {
    // The button that led here is gone or far below, so the keyboard starts again at the top.
    if (shown.current !== current) here.current?.focus();
    shown.current = current;
  }, [current]);
  return (
    <nav class="steps" aria-label="Steps">
      {names.map((name, step) => (
        <button
          key={name}
          ref={step === current ? here : undefined}
          type="button"
          aria-current={step === current && "step"}
          disabled={step > current}
          onClick={() => onBack(step)}
        >
          <span class="tally">{step + 1}</span> {name}
        </button>
      ))}
    </nav>
  );
}
