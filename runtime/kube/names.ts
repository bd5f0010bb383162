const dnsLabel = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";
const dnsSubdomain = new RegExp(`^${dnsLabel}(?:\\.${dnsLabel})*$`);
const wholeDnsLabel = new RegExp(`^${dnsLabel}$`);
const labelText = /^[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?$/;

/** Whether Kubernetes accepts the text as an object's name: a DNS subdomain of at most 253 characters. */
export function isObjectName(text: string): boolean {
  return text.length <= 253 && dnsSubdomain.test(text);
}

export function isNamespaceName(text: string): boolean {
  return text.length <= 63 && wholeDnsLabel.test(text);
}

/** Whether Kubernetes accepts the text as a label's value. An empty value is allowed. */
export function isLabelValue(text: string): boolean {
  return text === "" || (text.length <= 63 && labelText.test(text));
}

export function isLabelKey(text: string): boolean {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1);
  return name !== "" && isLabelValue(name) && (slash < 0 || isObjectName(text.slice(0, slash)));
}
