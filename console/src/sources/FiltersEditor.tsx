import type { Api } from "../api/types";
import { Fields } from "../forms/Fields";
import { Items } from "../forms/Items";
import { Select } from "../forms/inputs";
import { Labelled } from "../forms/Labelled";

type Filter = Api["Filter"];
type Condition = Api["Condition"];

const ACTIONS = { exclude: "Exclude rows where", keep: "Keep only rows where" };
const BLANK: Condition = { column: "", op: "eq" };

/** Changing the operator can leave a value that the new one does not accept. */
function dropUnusedValue({ value, ...condition }: Condition): Condition {
  if (condition.op === "is_null") return condition;
  const takesList = condition.op === "in" || condition.op === "between";
  return { ...condition, value: Array.isArray(value) && !takesList ? undefined : value };
}

export function FiltersEditor(props: { filters: Filter[]; onChange: (filters: Filter[]) => void }) {
  return (
    <Items<Filter>
      ordered
      noun="filter"
      items={props.filters}
      onChange={props.onChange}
      blank={() => ({ exclude: BLANK })}
    >
      {(filter, change, index) => {
        const action = filter.keep ? "keep" : "exclude";
        const condition = filter[action] ?? BLANK;
        return (
          <>
            <Labelled label="Action">
              {(id) => (
                <Select
                  id={id}
                  options={ACTIONS}
                  value={action}
                  onChange={(to) => change({ [to]: condition })}
                />
              )}
            </Labelled>
            <Fields
              of="Condition"
              path={`filters[${index}].${action}`}
              omit={condition.op === "is_null" ? ["value"] : []}
              value={condition}
              onChange={(changed) => change({ [action]: dropUnusedValue(changed) })}
            />
          </>
        );
      }}
    </Items>
  );
}
