import { Guardrail, guardrailRuleId, notByAuthor } from "../../apis/guardrail.ts";
import { annotations } from "../../apis/keys.ts";
import { approvesRun, givesApproval } from "../../apis/run.ts";
import type { AdmissionRequest, Fault, KubeObject, Mutation, Reader, Rule } from "../../index.ts";
import { prepare, type PreparedGuardrail } from "../guardrails/prepared.ts";
import { isByController, type ControllerAccounts } from "../resolved/owner.ts";
import type { Subject } from "../resolved/subject.ts";
import type { Runnable } from "../resolved/view.ts";
import { subjectOfRun } from "./run.ts";

/** Those who have changed its spec since the last approval. */
function authorsOf(object: KubeObject | undefined): string[] {
  try {
    const authors: unknown = JSON.parse(object?.metadata.annotations?.[annotations.authors] ?? "[]");
    return Array.isArray(authors) ? authors.map(String) : [];
  } catch {
    return [];
  }
}

/** The Guardrails that ask for a second pair of eyes on an object. */
async function askingForReview(subjectOf: () => Promise<Subject>, cluster: Reader): Promise<PreparedGuardrail[]> {
  const stored = await cluster.list(Guardrail);
  if (!stored.some(({ spec }) => spec.approval?.notByAuthor)) return [];
  const [guardrails, subject] = await Promise.all([prepare(stored), subjectOf()]);
  const asking = guardrails.filter((guardrail) => guardrail.notByAuthor);
  const applies = await Promise.all(asking.map(({ match }) => match.appliesTo(subject)));
  return asking.filter((_, at) => applies[at]);
}

/** The record follows from the stored object and the request alone, so whatever a writer puts there is overwritten. */
export function recordingAuthors(accounts: ControllerAccounts): Mutation<Runnable> {
  return {
    id: "run/authors",
    description: `Under \`approval.notByAuthor\`, keeps those who changed the spec since the last approval in the annotation \`${annotations.authors}\`.`,
    async mutate(request, cluster) {
      const { object, oldObject, specUnchanged } = request as AdmissionRequest<Runnable>;
      const isController = isByController(request as AdmissionRequest, accounts);
      // Nobody is asking, as in an audit.
      if (isController === undefined) return;
      const authors = new Set(specUnchanged && approvesRun({ object, oldObject }) ? [] : authorsOf(oldObject));
      const isAuthor = !specUnchanged && !isController && object.spec !== undefined;
      const subjectOf = (): Promise<Subject> => subjectOfRun(object, cluster);
      if (isAuthor && (await askingForReview(subjectOf, cluster)).length > 0) authors.add(request.user.username);
      if (authors.size > 0) (object.metadata.annotations ??= {})[annotations.authors] = JSON.stringify([...authors]);
      else delete object.metadata.annotations?.[annotations.authors];
    },
  };
}

/** One rule for each Guardrail that asks for it. For a Job, `configuration` is the one that it would apply. */
export async function notByAuthorRules(
  subject: Subject,
  accounts: ControllerAccounts,
  cluster: Reader,
  configuration?: Runnable,
): Promise<Rule<Runnable>[]> {
  return (await askingForReview(async () => subject, cluster)).map(({ name, mode }) => ({
    id: guardrailRuleId(name, notByAuthor),
    severity: mode,
    description: "Someone other than its authors approves each run.",
    ratcheting: (request) => !approvesRun(request),
    *check(request): Generator<Fault> {
      const { object, oldObject, specUnchanged } = request;
      if ((configuration ?? object).spec?.enableAutoApproval) {
        const message = "each run must be approved by someone who did not write it";
        yield { field: "spec.enableAutoApproval", message, fix: "Remove spec.enableAutoApproval." };
      }
      if (configuration || !givesApproval(request) || object.metadata.deletionTimestamp) return;
      const { username } = request.user;
      const authors = [...authorsOf(oldObject), ...authorsOf(subject.object)];
      if (accounts.has(username) || (specUnchanged && !authors.includes(username))) return;
      const message = `${username} has changed the spec since the last approval, and so cannot approve it`;
      yield { field: `metadata.annotations[${annotations.apply}]`, message, fix: "Ask a colleague to approve it." };
    },
  }));
}
