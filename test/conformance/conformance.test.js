import { test } from "vitest";
import { CASES, checkCase } from "./cases.js";

test.for(CASES)("$name", (example) => checkCase(example));
