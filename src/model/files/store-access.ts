export * from "../store-access.ts";
