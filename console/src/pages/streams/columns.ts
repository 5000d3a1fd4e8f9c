import type { Api, Column } from "../../api/types";

/** Each object's members in its place, named as SQL reads them: `shop.city`. */
export function flattened(columns: Api["StreamColumn"][], prefix = ""): Column[] {
  return columns.flatMap(({ name, type, fields }) =>
    fields?.length ? flattened(fields, `${prefix}${name}.`) : [{ name: prefix + name, type }],
  );
}
