/** A field's name as the API's errors give it. The top of a form has no path. */
export const fieldPath = (path: string | undefined, name: string) =>
  path ? `${path}.${name}` : name;
