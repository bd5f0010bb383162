/** `unchecked` means that nothing was refused, and that a rule which could have refused something did not run. */
export const exitCodes = { passed: 0, failed: 1, couldNotRun: 2, unchecked: 3 };

export type Outcome = keyof typeof exitCodes;
