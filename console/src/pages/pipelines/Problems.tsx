import type { Api } from "../../api/types";
import { Prose } from "../../ui/Notice";

export function Problems({ problems }: { problems: Api["MessageProblem"][] }) {
  return (
    <ul class="notes">
      {problems.map(({ row, column, message }) => {
        const place = [row !== null && `Message ${row + 1}`, column && `column ${column}`];
        const text = [place.filter(Boolean).join(", "), message].filter(Boolean).join(": ");
        return (
          <li key={text}>
            <Prose text={text} />
          </li>
        );
      })}
    </ul>
  );
}
