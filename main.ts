#!/usr/bin/env node
import { join } from "node:path";
import { addInit } from "./cli/init/command.ts";
import { runCliWith } from "./cli/run-cli.ts";
import { gatehouse } from "./gatehouse.ts";

// This file runs as dist/main.js, one folder below the package's root.
const root = join(import.meta.dirname, "..");

process.exitCode = await runCliWith((program) => addInit(program, root), gatehouse);
