// A user's operator, written against the release. Never edit this folder to make a test pass: users cannot edit theirs.
import {
  defineController,
  defineHandler,
  defineKind,
  defineOperator,
  defineWatcher,
  kinds,
  schema,
  setCondition,
  type Condition,
  type Handler,
  type ObjectOf,
  type Rule,
} from "kube-gatehouse";

const { array, integer, object, optional, raw, string } = schema;

export const Note = defineKind({
  group: "notes.example",
  version: "v1",
  kind: "Note",
  plural: "notes",
  scope: "Namespaced",
  fields: {
    spec: object({ text: string(), topic: optional(string()), board: optional(string()) }),
    status: optional(object({ length: optional(integer()), conditions: optional(array(raw<Condition>())) })),
  },
});
type Note = ObjectOf<typeof Note>;

const boardExists: Rule<Note> = {
  id: "note/board-exists",
  description: "Its board is a Namespace.",
  async check({ object: { spec } }, cluster) {
    if (!spec.board || (await cluster.get(kinds.Namespace, { name: spec.board }))) return;
    return { field: "spec.board", message: `no Namespace is named ${spec.board}` };
  },
};

export function noteHandler(maxLength: number, skip: string): Handler<Note> {
  return defineHandler(Note, {
    reads: [kinds.Namespace],
    skipNamespaces: [skip],
    mutations: [
      {
        id: "note/default-board",
        description: "Fills in the board.",
        mutate({ object: { spec } }) {
          if (spec) spec.board ??= "boards";
        },
      },
    ],
    rules: [
      boardExists,
      {
        id: "note/short",
        description: "It is short.",
        *check({ object: { spec } }) {
          if (spec.text.length > maxLength) yield { field: "spec.text", message: "is too long" };
        },
      },
    ],
    unique: [
      {
        id: "note/one-a-topic",
        description: "A topic has one note.",
        field: "spec.topic",
        key: ({ spec }) => spec.topic,
      },
    ],
  });
}

const pinning = defineController(Note, {
  name: "pinning",
  owns: [kinds.ConfigMap],
  finalizer: { name: "notes.example/unpin", cleanUp: (_note, { setChildren }) => setChildren([]) },
  async reconcile(note, { setChildren, updateStatus }) {
    const { text, board } = note.spec;
    const pinned = {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: board, name: note.metadata.name },
      data: { text },
    };
    await setChildren([pinned]);
    const conditions = setCondition(note, { type: "Ready", status: "True", reason: "Pinned" });
    await updateStatus({ length: text.length, conditions });
  },
});

export const notes = defineOperator({
  name: "notes",
  flags: {
    "max-length": { description: "the longest text", default: 20 },
    skip: { description: "a namespace whose notes are not reviewed", default: "drafts" },
  },
  configure({ flags, metrics }) {
    const bannerLength = metrics.gauge({ name: "notes_banner_length", help: "The length of the banner." });
    const banner = defineWatcher(kinds.ConfigMap, {
      name: "banner",
      parse: ({ data }) => data?.["text"] ?? "",
      onChange: (text) => bannerLength.set(text.length),
    });
    return { handlers: [noteHandler(flags["max-length"], flags.skip)], controllers: [pinning], watchers: [banner] };
  },
});
