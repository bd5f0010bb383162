// Assignability alone would miss two breaks: TypeScript lets an optional field vanish, and lets a method's parameter
// narrow. So these types walk both declarations side by side, and name each place where a user's code could break.

/**
 * Whether values of a type go "in" to the library, where it may only widen, or come "out", where it may only narrow.
 */
type Flow = "in" | "out";
type Reversed<F extends Flow> = F extends "in" ? "out" : "in";

type Identical<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
type Fits<Old, New, F extends Flow> = F extends "in" ? IsAssignable<Old, New> : IsAssignable<New, Old>;
type IsAssignable<From, To> = [From] extends [To] ? true : false;

/** Some types contain themselves, so below this many levels only assignability is checked. */
type MaxDepth = 12;

/** A message for each break at or below `Path`, or `never` if there is none. */
export type Breaks<Old, New, Path extends string, F extends Flow, Depth extends 0[] = []> =
  Identical<Old, New> extends true
    ? never
    : | (Fits<Old, New, F> extends true ? never : `${Path} ${F extends "in" ? "accepts less" : "promises less"}`)
      | (Depth["length"] extends MaxDepth
          ? never
          : InMembers<NonNullable<Old>, NonNullable<New>, Path, F, [...Depth, 0]>);

/** Pairs each member of a union with the new members that resemble it. */
type InMembers<Old, New, Path extends string, F extends Flow, Depth extends 0[], WholeNew = New> = Old extends object
  ? New extends unknown
    ? true extends IsAssignable<WholeNew, New> | IsAssignable<Old, New> | IsAssignable<New, Old>
      ? Inside<Old, New, Path, F, Depth>
      : never
    : never
  : never;

type Inside<Old, New, Path extends string, F extends Flow, Depth extends 0[]> = [Old, New] extends [
  (...given: infer OldParameters) => infer OldResult,
  (...given: infer NewParameters) => infer NewResult,
]
  ? | InParameters<OldParameters, NewParameters, Path, Reversed<F>, Depth>
    | Breaks<OldResult, NewResult, `${Path}()`, F, Depth>
  : [Old, New] extends [readonly (infer OldItem)[], readonly (infer NewItem)[]]
    ? Breaks<OldItem, NewItem, `${Path}[]`, F, Depth>
    : [Old, New] extends [Promise<infer OldValue>, Promise<infer NewValue>]
      ? Breaks<OldValue, NewValue, Path, F, Depth>
      : InFields<Old, New, Path, F, Depth>;

type InParameters<
  Old extends unknown[],
  New extends unknown[],
  Path extends string,
  F extends Flow,
  Depth extends 0[],
> = {
  [At in keyof Old & `${number}`]: At extends keyof New
    ? Breaks<Old[At], New[At], `${Path}(${At})`, F, Depth>
    : `${Path}(${At}) is gone`;
}[keyof Old & `${number}`];

type InFields<Old, New, Path extends string, F extends Flow, Depth extends 0[]> = {
  [Name in keyof Old & string]: Name extends keyof New
    ? Breaks<Old[Name], New[Name], `${Path}.${Name}`, F, Depth>
    : `${Path}.${Name} is gone`;
}[keyof Old & string];

/** Inference sees only a function's last overload. This gives the one before it. */
export type EarlierOverload<Overloaded> = Overloaded extends {
  (...given: infer Parameters): infer Result;
  (...given: never): unknown;
}
  ? (...given: Parameters) => Result
  : never;
