#!/usr/bin/env node
import { gatehouse } from "./gatehouse.ts";
import { runCli } from "./index.ts";

process.exitCode = await runCli(gatehouse);
