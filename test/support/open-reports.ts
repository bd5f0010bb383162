import { standInCrd } from "./stand-in-crd.ts";

const openReports = { group: "openreports.io", versions: ["v1alpha1"] };

/** Stand-ins for the two OpenReports CRDs. */
export const openReportsCrds = [
  standInCrd({ ...openReports, kind: "Report" }),
  standInCrd({ ...openReports, kind: "ClusterReport", scope: "Cluster" }),
];
