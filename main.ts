#!/usr/bin/env node
import { runCli } from "./index.ts";

process.exitCode = await runCli({ name: "gatehouse", defaultNamespace: "terraform-system" });
