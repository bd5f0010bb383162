/** Who sent a review is read from this many of its first bytes, so that a flood is refused without being buffered. */
export const headBytes = 4096;
/** Reviews whose user cannot be read share one sender, so hiding the user gains a tenant no more than one share. */
export const unknownSender = "";

// The API server writes `userInfo` before the objects, and escapes every quote in a name. So the first key that this
// pattern finds is the API server's own, whatever a tenant has put in a name or an object.
const userOrObject = /"userInfo":\{"username":"((?:[^"\\]|\\.)*)"|"(?:object|oldObject|options)":/;
const serviceAccountsOfNamespace = /^system:serviceaccount:[^:]*:/;

/**
 * Whose share of the replica a review uses: its user's, or its namespace's if the user is a ServiceAccount, since a
 * tenant can make any number of those. This decides who waits, and never a verdict.
 */
export function senderOf(body: Buffer): string {
  const username = userOrObject.exec(body.toString("latin1", 0, headBytes))?.[1] ?? unknownSender;
  return serviceAccountsOfNamespace.exec(username)?.[0] ?? username;
}
