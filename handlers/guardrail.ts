import { Guardrail, ruleNamesOf } from "../apis/guardrail.ts";
import { defineHandler, type Fault } from "../index.ts";
import { breachesBy, changesNothing, matchesSomething, runnablesWhere } from "./guardrails/impact.ts";
import { prepare, type PreparedGuardrail } from "./guardrails/prepared.ts";
import { impactReads } from "./guardrails/source-edits.ts";

async function prepared(guardrail: Guardrail): Promise<PreparedGuardrail> {
  return (await prepare([guardrail]))[0] as PreparedGuardrail;
}

export const guardrailHandler = defineHandler(Guardrail, {
  reads: impactReads,
  rules: [
    {
      id: "guardrail/rules",
      description: "It has a rule, a plan rule or an approval. Names differ, and a plan rule reads nothing of a write.",
      fix: "See kubectl explain guardrail.spec.",
      alwaysEnforced: true,
      async check({ object }) {
        const names = ruleNamesOf(object);
        const repeated = names.filter((name, at) => names.indexOf(name) < at);
        const faults: Fault[] = repeated.map((name) => ({ field: "spec", message: `two rules are named ${name}` }));
        if (names.length === 0) faults.push({ field: "spec", message: "it needs rules, planRules or approval" });
        for (const [at, { resources, actions, isAboutWrite }] of (await prepared(object)).planRules.entries()) {
          const field = `spec.planRules[${at}]`;
          if (actions && !resources)
            faults.push({ field, message: "actions need resources", fix: 'For all, give ["*"].' });
          if (isAboutWrite) faults.push({ field, message: "a plan has no oldObject, oldTerraform or request" });
        }
        return faults;
      },
    },
    {
      id: "guardrail/expressions-valid",
      description: "Each expression is valid CEL, and passes the type check.",
      fix: "Correct it there. kubectl explain guardrail.spec.rules says what an expression can read.",
      alwaysEnforced: true,
      check: async ({ object }) => (await prepared(object)).errors,
    },
    {
      id: "guardrail/fields-exist",
      description: "Its expressions name only fields that the objects can have.",
      fix: "Correct the name. Such a field is always absent, so the rule does not judge what it was meant to.",
      check: async ({ object }) => (await prepared(object)).misspelt,
    },
    {
      id: "guardrail/match-valid",
      description: "Its selectors can be parsed, and its module patterns are valid RE2 that needs no white space.",
      fix: "Write selectors as Kubernetes does, and patterns in RE2, where .* matches anything.",
      alwaysEnforced: true,
      check: async ({ object }) => (await prepared(object)).match.mistakes,
    },
    matchesSomething,
    {
      id: "guardrail/refuses-existing",
      severity: "warn",
      description: "No stored Configuration or CloudResource breaks its rules.",
      fix: "They keep running, and can be deleted. Mend or waive them; audit --with lists them all.",
      async check(request, cluster) {
        if (changesNothing(request)) return;
        const guardrail = await prepared(request.object);
        const isBroken = guardrail.match.faults.length > 0 || guardrail.errors.length > 0;
        if (isBroken || guardrail.rules.length === 0) return;
        const change = { field: "spec.match", candidates: await runnablesWhere(cluster), after: cluster };
        return breachesBy(change, [guardrail], (rule) => `spec.rules[${guardrail.rules.indexOf(rule)}]`);
      },
    },
  ],
});
