import type * as z from 'zod';
import type { AnyKind, AnyObject, KubeObject, ObjectOf } from '../kube/objects.ts';
import type { HookContext } from './context.ts';
import { type Awaitable, define, type Named, splitOptions, type WithOptions } from './definition.ts';
import type { mutateOptions, validateOptions, webhookRule } from './schemas/admission.ts';
import type { SubresourceObject } from './subresources.ts';

export interface UserInfo {
  username?: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

/** The `request` of an AdmissionReview. */
export interface AdmissionRequest {
  uid: string;
  kind: { group: string; version: string; kind: string };
  resource: { group: string; version: string; resource: string };
  subResource?: string;
  name?: string;
  namespace?: string;
  operation: Operation;
  userInfo: UserInfo;
  object?: AnyObject | null;
  oldObject?: AnyObject | null;
  dryRun?: boolean;
  options?: unknown;
}

/** The options of `mutate`. */
export type AdmissionOptions = z.input<typeof mutateOptions>;

/** The options of `validate`. */
export type ValidateOptions = z.input<typeof validateOptions>;

export type Operation = NonNullable<AdmissionOptions['operations']>[number];
export type Mode = NonNullable<AdmissionOptions['mode']>;
export type MatchCondition = Exclude<NonNullable<AdmissionOptions['matchConditions']>[number], string>;

/** What a validator or mutator is called with. */
export interface AdmissionContext<T = AnyObject> extends HookContext {
  /** On DELETE, the object being deleted. */
  object: T;
  /** Set on UPDATE and DELETE. */
  oldObject: T | undefined;
  operation: Operation;
  /** Empty for cluster-scoped objects. */
  namespace: string;
  userInfo: UserInfo;
  dryRun: boolean;
  /** The request as the API server sent it. */
  request: AdmissionRequest;
}

/** What a finding may say besides its message. */
export interface FindingDetails {
  /** The field at fault, such as `spec.containers[0].image` or `metadata.labels[app.kubernetes.io/name]`. */
  field?: string;
  /** A page that explains the rule. */
  url?: string;
}

/** A denial or a warning, made by `deny` or `warn`. */
export interface Finding extends FindingDetails {
  verdict: 'deny' | 'warn';
  message: string;
}

/** What a hook returns. Returning nothing allows. A list may hold empty entries, as in `[bad && deny('…')]`. */
// biome-ignore lint/suspicious/noConfusingVoidType: a hook that allows returns nothing
export type Findings = void | null | Finding | (Finding | undefined | null | false)[];

/** Return this from a validator or mutator to deny the request. The user sees the hook's name and `message`. */
export function deny(message: string): Finding;
/**
 * Denies the request, and points at the field at fault or at a page about the rule.
 *
 * @example
 * deny('must not use the host network', { field: 'spec.hostNetwork', url: 'https://example.com/rules' });
 */
export function deny(message: string, details: FindingDetails | undefined): Finding;
// With one signature and an optional parameter, `messages.map(deny)` would not compile.
export function deny(message: string, details?: FindingDetails): Finding {
  return { ...details, verdict: 'deny', message };
}

/** Return this from a validator or mutator to show the user a warning. It does not deny the request. */
export function warn(message: string): Finding;
/** Shows the user a warning that points at the field at fault or at a page about the rule. */
export function warn(message: string, details: FindingDetails | undefined): Finding;
export function warn(message: string, details?: FindingDetails): Finding {
  return { ...details, verdict: 'warn', message };
}

/** A raw rule of a webhook configuration, for what a kind cannot express, such as wildcards. */
export type WebhookRule = z.input<typeof webhookRule>;

export type AdmissionTarget = AnyKind | WebhookRule;

export const isWebhookRule = (target: AdmissionTarget): target is WebhookRule => 'resources' in target;

export interface AdmissionDefinition<Type extends 'validate' | 'mutate' = 'validate' | 'mutate'> {
  type: Type;
  targets: AdmissionTarget[];
  options: ValidateOptions & AdmissionOptions;
  run(context: AdmissionContext): Awaitable<Findings>;
  /** Set by the build if the compiler has shown that `run` cannot loop for ever. */
  mustEnd?: boolean;
}

export type AdmissionHook<Type extends 'validate' | 'mutate' = 'validate' | 'mutate'> = Named<
  AdmissionDefinition<Type>
>;

type Admit<T> = (context: AdmissionContext<T>) => Awaitable<Findings>;

type Targets = AdmissionTarget | AdmissionTarget[];

/** With `generateName`, an object has no name yet when mutators see it. */
type MaybeUnnamed<T> = T extends KubeObject
  ? { [Key in keyof T]: Key extends 'metadata' ? Partial<T[Key]> : T[Key] }
  : never;

/**
 * Allows, denies or warns about requests for one or more kinds.
 *
 * @example
 * export const hasTeam = validate(Namespace, ({ object }) =>
 *   object.metadata.labels?.team ? undefined : deny('needs a team label'));
 */
export function validate<K extends AdmissionTarget>(
  kinds: K | K[],
  ...args: WithOptions<ValidateOptions & { subresources?: undefined }, Admit<ObjectOf<K>>>
): AdmissionDefinition<'validate'>;
/** With `subresources`, `object` is what the API server sends for them, such as a Scale or the options of an exec. */
export function validate<K extends AdmissionTarget, Sub extends string>(
  kinds: K | K[],
  options: Omit<ValidateOptions, 'subresources'> & { subresources?: Sub[] },
  run: Admit<SubresourceObject<ObjectOf<K>, Sub>>,
): AdmissionDefinition<'validate'>;
export function validate(kinds: Targets, ...args: WithOptions<ValidateOptions, Admit<never>>): AdmissionDefinition {
  const [options, run] = splitOptions(args);
  return define({ type: 'validate', targets: [kinds].flat(), options, run: run as Admit<AnyObject> });
}

/**
 * Changes objects before they are stored. The hook edits `object` in place, and podless computes the patch.
 *
 * @example
 * export const noTokens = mutate(Pod, { operations: ['CREATE'] }, ({ object }) => {
 *   if (object.spec) object.spec.automountServiceAccountToken ??= false;
 * });
 */
export function mutate<K extends AdmissionTarget>(
  kinds: K | K[],
  ...args: WithOptions<AdmissionOptions & { subresources?: undefined }, Admit<MaybeUnnamed<ObjectOf<K>>>>
): AdmissionDefinition<'mutate'>;
/** With `subresources`, `object` is what the API server sends for them, such as a Scale or the options of an exec. */
export function mutate<K extends AdmissionTarget, Sub extends string>(
  kinds: K | K[],
  options: Omit<AdmissionOptions, 'subresources'> & { subresources?: Sub[] },
  run: Admit<SubresourceObject<MaybeUnnamed<ObjectOf<K>>, Sub>>,
): AdmissionDefinition<'mutate'>;
export function mutate(kinds: Targets, ...args: WithOptions<AdmissionOptions, Admit<never>>): AdmissionDefinition {
  const [options, run] = splitOptions(args);
  return define({ type: 'mutate', targets: [kinds].flat(), options, run: run as Admit<AnyObject> });
}
