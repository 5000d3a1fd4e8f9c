/** The catalog's document types. A page's route is the same as its API path. */
export type Kind = { path: string; noun: string; plural: string };

const kind = (path: string, noun: string, plural: string): Kind => ({ path, noun, plural });

export const CHECKS = kind("checks", "check", "Checks");
export const COLLECTIONS = kind("library/collections", "collection", "Collections");
export const CONNECTIONS = kind("connections", "connection", "Connections");
export const GROUPS = kind("groups", "group", "Groups");
export const LOCATIONS = kind("locations", "location", "Locations");
export const PIPELINES = kind("pipelines", "pipeline", "Pipelines");
export const SOURCES = kind("library/sources", "source", "Library");
export const STREAMS = kind("streams", "stream", "Streams");
export const USERS = kind("users", "user", "Users");
export const VARIABLES = kind("library/variables", "variable", "Variables");
