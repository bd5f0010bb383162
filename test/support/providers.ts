import { kinds, type Cluster } from "kube-gatehouse";
import { Provider } from "../../apis/provider.ts";

const namespace = "terraform-system";
const keys = { AWS_ACCESS_KEY_ID: btoa("id"), AWS_SECRET_ACCESS_KEY: btoa("a longer secret") };

/** Providers that each have a Secret of the same name, which decides whether they are Ready. */
export function providersIn(cluster: Cluster) {
  return {
    put: (name: string, summary = "") =>
      cluster.apply(Provider, {
        metadata: { name },
        spec: { provider: "aws", source: "secret", secretRef: { namespace, name }, summary },
      }),
    delete: (name: string) => cluster.delete(Provider, { name }),
    count: async () => (await cluster.listMetadata(Provider)).length,
    setSecret: (name: string, state: "good" | "broken" | "absent") =>
      state === "absent"
        ? cluster.delete(kinds.Secret, { namespace, name })
        : cluster.apply(kinds.Secret, { metadata: { namespace, name }, data: state === "good" ? keys : { other: "" } }),
    /** The Providers whose status does not match their spec and their Secret, as stored now. */
    async stale() {
      const [providers, secrets] = await Promise.all([
        cluster.list(Provider),
        cluster.list(kinds.Secret, { namespace }),
      ]);
      const good = new Set(secrets.filter(({ data }) => data?.["AWS_ACCESS_KEY_ID"]).map((one) => one.metadata.name));
      const isTrue = ({ metadata, status }: Provider) => {
        const ready = status?.conditions?.find(({ type }) => type === "Ready");
        const expected = good.has(metadata.name) ? "True" : "False";
        return ready?.status === expected && ready.observedGeneration === metadata.generation;
      };
      return providers.filter((provider) => !isTrue(provider)).map(({ metadata }) => metadata.name);
    },
  };
}
