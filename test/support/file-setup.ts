// Runs in every test file, and ends whatever the file left running.
import { afterAll } from "vitest";
import { killChildren } from "./processes.js";

afterAll(killChildren);
