/** Almost none of a Pod's spec can change, so a rule that is newer than a Pod must not block every update of it. */
import { cloneJson, isRecord, jsonEqual } from '../core/json.ts';
import { silentLog } from '../core/log.ts';
import { timeLimited } from '../core/time-limit.ts';
import {
  type AdmissionContext,
  type AdmissionHook,
  type AdmissionRequest,
  type Finding,
  warn,
} from '../hooks/admission.ts';
import { hookContext, invocationOf } from '../hooks/context.ts';
import { conditionsOf } from '../hooks/match-rules.ts';
import type { AnyObject } from '../kube/objects.ts';
import { returnedFindings } from './findings.ts';
import { hasLabels, isPodUpdate, matchedVia } from './matching.ts';

/** `now`, except that `onRead` is called when code learns anything from it in which it differs from `before`. */
function watchChanges<T>(now: T, before: unknown, onRead: () => void): T {
  if (jsonEqual(now, before)) return now;
  if (!isRecord(now) || !isRecord(before)) {
    onRead();
    return now;
  }
  const checkKeys = (keys: (string | symbol)[]): void => {
    if (keys.some((key) => Object.hasOwn(now, key) !== Object.hasOwn(before, key))) onRead();
  };
  return new Proxy(now, {
    get: (_, key) => watchChanges(Reflect.get(now, key), Reflect.get(before, key), onRead),
    has(_, key) {
      checkKeys([key]);
      return key in now;
    },
    getOwnPropertyDescriptor(_, key) {
      if (!jsonEqual(Reflect.get(now, key), Reflect.get(before, key))) onRead();
      return Reflect.getOwnPropertyDescriptor(now, key);
    },
    ownKeys() {
      checkKeys([...Object.keys(now), ...Object.keys(before)]);
      return Reflect.ownKeys(now);
    },
  });
}

const isDenial = ({ verdict }: Finding): boolean => verdict === 'deny';

/** Runs the hook again, as a dry run that logs nothing, and returns the messages of its denials. */
async function rerun(hook: AdmissionHook, first: AdmissionContext, given: AdmissionRequest): Promise<string[]> {
  const { environment, deadline } = invocationOf(first);
  const request = { ...given, dryRun: true };
  const { object, oldObject, operation, userInfo, namespace = '' } = request;
  const context = hookContext(
    { hook, environment: { ...environment, log: silentLog }, deadline, dryRun: true },
    {
      object: object as AnyObject,
      oldObject: oldObject ?? undefined,
      operation,
      userInfo,
      namespace,
      dryRun: true,
      request,
    },
  );
  const findings = returnedFindings(await timeLimited(() => hook.run(context), deadline));
  return findings.filter(isDenial).map(({ message }) => message);
}

/**
 * The denials that are due to the Pod's spec alone: those that the hook gives when it reviews the Pod as a creation,
 * provided that it reads the spec, and reads neither the user nor anything that the update changes. Comparing with the
 * old Pod's denials would not do, because under one message a second bad label could join the first.
 */
async function denialsOfSpec(
  hook: AdmissionHook,
  first: AdmissionContext,
  update: AdmissionRequest,
): Promise<string[]> {
  let [readsSpec, readsChange] = [false, false];
  const onRead = (): void => {
    readsChange = true;
  };
  const { spec, ...rest } = cloneJson(update.object as AnyObject);
  const pod = {
    ...rest,
    get spec(): unknown {
      readsSpec = true;
      return spec;
    },
  };
  const object = watchChanges(pod, update.oldObject, onRead);
  // That compared the two Pods, which does not count as a read by the hook.
  readsSpec = false;
  // The Pod may have been created by anyone, so every field of the user counts as changed.
  const userInfo = watchChanges(
    cloneJson(update.userInfo),
    { username: null, uid: null, groups: null, extra: null },
    onRead,
  );
  const creation = {
    ...update,
    operation: 'CREATE',
    subResource: undefined,
    object,
    oldObject: null,
    userInfo,
  } as const;
  const denials = await rerun(hook, first, creation);
  return readsSpec && !readsChange ? denials : [];
}

/**
 * A hook that returns at its first denial never gets to its rules about labels or users. So it also reviews the update
 * with an empty spec, which passes most rules about the spec. If that is denied too, only a hook that lists all its
 * findings can be trusted to have no more.
 */
async function mayDenyForMore(
  hook: AdmissionHook,
  first: AdmissionContext,
  update: AdmissionRequest,
  listsFindings: boolean,
): Promise<boolean> {
  async function deniesWith(containers: object[]): Promise<boolean> {
    const emptied = (pod?: AnyObject | null): AnyObject => cloneJson({ ...(pod as AnyObject), spec: { containers } });
    const request = (): AdmissionRequest => ({
      ...update,
      object: emptied(update.object),
      oldObject: emptied(update.oldObject),
    });
    const denials = await rerun(hook, first, request());
    const ofSpec = listsFindings && denials.length > 0 ? await denialsOfSpec(hook, first, request()) : [];
    return denials.some((message) => !ofSpec.includes(message));
  }
  // No real Pod is without containers, so a hook may well throw at that.
  return deniesWith([]).catch(() => deniesWith([{ name: 'main', image: 'image', resources: {} }]));
}

/** Whether the hook may be running only because of who is asking, or of what the update changes. */
function isSelectedByUpdate(hook: AdmissionHook, { object, oldObject }: AdmissionRequest): boolean {
  const conditions = conditionsOf(hook).map(({ expression }) => expression);
  const sensitive = /\b(request|authorizer|oldObject|metadata|status)\b/;
  return hasLabels(hook, [object]) !== hasLabels(hook, [oldObject]) || conditions.some((text) => sensitive.test(text));
}

/** The validator, made to only warn about a Pod's spec if this request is an update that leaves the spec as it is. */
export function toleratingOldSpec(hook: AdmissionHook, request: AdmissionRequest): AdmissionHook {
  if (!isPodUpdate(request) || !jsonEqual(request.object?.spec, request.oldObject?.spec)) return hook;
  const reviewsCreation = matchedVia(hook, { ...request, operation: 'CREATE', subResource: undefined });
  if (!reviewsCreation || isSelectedByUpdate(hook, request)) return hook;
  return {
    ...hook,
    async run(context) {
      const returned = await hook.run(context);
      const findings = returnedFindings(returned);
      if (!findings.some(isDenial)) return findings;
      // If a further run fails, the denials stand.
      const tolerated = await denialsOfSpec(hook, context, request).catch((): string[] => []);
      if (tolerated.length === 0) return findings;
      if (await mayDenyForMore(hook, context, request, Array.isArray(returned)).catch(() => true)) return findings;
      return findings.map((finding) =>
        isDenial(finding) && tolerated.includes(finding.message)
          ? warn(`${finding.message} (allowed, as this update does not change the Pod's spec)`)
          : finding,
      );
    },
  };
}
