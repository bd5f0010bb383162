import { domainToASCII } from "node:url";

/** The parts of a module's address. Each is `""` when absent. */
export interface ModuleSource {
  /** In lower case, without a user or port. */
  host: string;
  /** The repository, without `.git` or outer slashes. */
  path: string;
  subdirectory: string;
  ref: string;
}

// git::https://user@host:port/path//subdirectory?query, where all before the host is optional. The shell cuts at "&".
const address = /^(\w+::)?([a-z][\w+.-]*:\/\/)?(?:[^/?&]*@)?([^/?&:]*)([^?&]*)(?:\?([^&]*))?/i;

/** What Terranetes would fetch, in whichever way the address is spelled. Any text gives an answer. */
export function parseModule(text: string): ModuleSource {
  const [, getter, scheme, name = "", rest = "", query = ""] = address.exec(text) ?? [];
  const host = (/^[a-z\d.-]*$/.test(name) ? name : domainToASCII(name) || name.toLowerCase()).replace(/\.$/, "");
  // After a scheme, a colon begins a port. Without one it begins the path, as in git@host:path.
  const [repository = "", ...inside] = rest.replace(scheme ? /^:\d*/ : /^:/, "").split("//");
  const segments = segmentsOf(repository);
  // In these short forms, whatever follows the owner and the repository is a subdirectory.
  const isShort = !getter && !rest.startsWith(":") && (host === "github.com" || (host === "gitlab.com" && !scheme));
  const subdirectory = [...(isShort ? segments.splice(2) : []), ...inside.flatMap(segmentsOf)].join("/");
  const path = segments.join("/").replace(/\/?\.git$/, "");
  return { host, path, subdirectory, ref: new URLSearchParams(query).get("ref") ?? "" };
}

function segmentsOf(path: string): string[] {
  return path.split("/").filter(Boolean);
}

/** The text as written, and the forms that all spellings of its module share. Git hosts ignore the case of a path. */
export function spellingsOf(text: string): string[] {
  const { host, path, subdirectory, ref } = parseModule(text);
  const end = `${subdirectory && `//${subdirectory}`}${ref && `?ref=${ref}`}`;
  const shared = [path, path.toLowerCase()].map((cased) => `https://${host}/${cased}${end}`);
  return [...new Set([text, ...shared, ...shared.map((url) => `git::${url}`)])];
}
