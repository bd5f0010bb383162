import type { Operator } from "../index.ts";

export type DoctorCheck = NonNullable<Operator["doctorChecks"]>[string];
export type Diagnosis = Exclude<Awaited<ReturnType<DoctorCheck>>, readonly unknown[]>;
