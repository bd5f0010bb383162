import type { X509Certificate } from "node:crypto";
import { posix } from "node:path";
import { certificatesIn, covers, expiryOf, fromBase64, isValidAt, lifeLeft, trusts } from "../../../certs/x509.ts";
import { objectNames } from "../../../runtime/operator/options.ts";
import { publishesBundle } from "../../../runtime/operator/rbac.ts";
import { nameList } from "../../../runtime/base/text.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { keyOf, secondsTime } from "../../../runtime/kube/object.ts";
import { hostOf } from "../../../runtime/kube/system-kinds.ts";
import { couldNotCheck, fine, notChecked, problem, warning, type Diagnosis } from "../diagnosis.ts";
import { clientConfigsOf, type Installation } from "../installation.ts";
import { servingContainer } from "../workload.ts";

/** The certificate that the replicas serve, with any intermediates. */
interface Served {
  /** Names the Secret that holds it. */
  title: string;
  chain: string;
  leaf: X509Certificate;
}

const dayMs = 24 * 3_600_000;

/** The serving certificate is in date, names the hosts that are called, and is trusted by every `caBundle`. */
export async function checkCertificates(installation: Installation): Promise<Diagnosis[]> {
  const { assembly, options, now } = installation;
  const callers = await clientConfigsOf(installation);
  if (callers.length === 0) return [];
  const renew = options.tlsDir ? "Reissue the certificate." : "Start a replica to reissue it, or read its log.";
  const publish = publishesBundle(options)
    ? "A running replica writes the caBundle: start one, and stop anything else that writes it, such as a CA injector."
    : `Put the certificate's CA in the caBundle. Under these flags, ${assembly.name} does not write it.`;
  const read = await servedCertificate(installation, renew).catch(couldNotCheck);
  const served = "leaf" in read ? read : undefined;
  const found = "leaf" in read ? [validity(read.leaf, `the certificate in ${read.title}`, now, renew)] : [read];

  for (const host of new Set(callers.map(({ clientConfig }) => hostOf(clientConfig)))) {
    if (!served || covers(served.leaf, host)) continue;
    found.push(problem(`the certificate in ${served.title} is not for ${host}, which the webhooks call`, renew));
  }
  for (const bundle of new Set(callers.map(({ clientConfig }) => clientConfig.caBundle))) {
    const users = callers.filter(({ clientConfig }) => clientConfig.caBundle === bundle).map(({ name }) => name);
    const title = `the caBundle of ${users.length === callers.length ? "every webhook" : nameList(users, 3)}`;
    if (bundle || publishesBundle(options)) found.push(checkBundle(fromBase64(bundle), title, served, now, publish));
    else found.push(notChecked(`${title} is empty, so the API server goes by its own system's CAs`));
  }
  return found;
}

function checkBundle(bundle: string, title: string, served: Served | undefined, now: number, fix: string): Diagnosis {
  const cas = certificatesIn(bundle);
  if (cas.length === 0) return problem(`${title} ${bundle ? "holds no certificate" : "is empty"}`, fix);
  const signers = served ? cas.filter((ca) => trusts(String(ca), served.chain)) : cas;
  const byExpiry = signers.sort((a, b) => expiryOf(b) - expiryOf(a));
  const best = byExpiry.find((ca) => isValidAt(ca, now)) ?? byExpiry[0];
  if (!best) return problem(`${title} does not trust the certificate in ${served?.title}`, fix);
  const dated = validity(best, `the CA in ${title}`, now, `Renew the CA. ${fix}`);
  if (dated.status !== "fine") return dated;
  return served
    ? fine(`${title} trusts that certificate`)
    : notChecked(`${title} has a CA that is in date, and there is no certificate to compare it with`);
}

function validity(certificate: X509Certificate, title: string, now: number, fix: string): Diagnosis {
  const [start, end] = [Date.parse(certificate.validFrom), expiryOf(certificate)];
  if (now >= end) return problem(`${title} expired at ${secondsTime(end)}`, fix);
  if (now < start) return problem(`${title} is not valid until ${secondsTime(start)}`, `Check the clocks. ${fix}`);
  // Both our own issuer and cert-manager renew with a third of the lifetime left, so less than a quarter is overdue.
  const isOverdue = lifeLeft(certificate, now) < 1 / 4 && end - now < 30 * dayMs;
  if (isOverdue) return warning(`${title} expires soon, at ${secondsTime(end)}`, fix);
  return fine(`${title} is valid until ${secondsTime(end)}`);
}

async function servedCertificate(installation: Installation, renew: string): Promise<Served | Diagnosis> {
  const { client, assembly, options, workload } = installation;
  const source = options.tlsDir
    ? mountedSecret(installation, posix.resolve("/", options.tlsDir, options.tlsCert))
    : { name: objectNames(assembly, options).certificateSecret, key: "tls.crt" };
  if (!source) return notChecked(`the certificate in ${options.tlsDir} does not come from a mounted Secret`);
  const ref = { namespace: assembly.namespace, name: source.name };
  const title = `Secret ${keyOf(ref)}`;
  const secret = await client.get(kinds.Secret, ref);
  if (!secret && workload) return problem(`${title} does not exist`, renew);
  if (!secret) return notChecked(`${title} does not exist, and the replicas may be serving files instead`);
  const chain = fromBase64(secret.data?.[source.key]);
  const [leaf] = certificatesIn(chain);
  return leaf ? { title, chain, leaf } : problem(`${title} has no certificate under ${source.key}`, renew);
}

/** The Secret, and the key in it, that a file in the serving container comes from. */
function mountedSecret({ workload }: Installation, file: string): { name: string; key: string } | undefined {
  for (const { name, mountPath, subPath = "" } of (workload && servingContainer(workload)?.volumeMounts) ?? []) {
    const secret = workload?.template.spec?.volumes?.find((volume) => volume.name === name)?.secret;
    const inside = posix.relative(mountPath, file);
    if (!secret?.secretName || inside.startsWith("../")) continue;
    const path = posix.join(subPath, inside);
    return { name: secret.secretName, key: secret.items?.find((item) => item.path === path)?.key ?? path };
  }
  return undefined;
}
